"""Codes that people copy from one screen to another."""

import secrets

_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # No 0, O, 1, I or L.


def new_code() -> str:
    return "".join(secrets.choice(_ALPHABET) for _ in range(8))
