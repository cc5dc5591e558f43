"""Keeping secret values out of everything that leaves the process."""

import json
from collections.abc import Iterable
from urllib.parse import quote

from hydra_channels.escapes import escape

MASK = "[secret]"
_CUT = "…"
_SHORTEST = 8  # Below this a value is a placeholder, and masking it would mangle ordinary words.


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        # A bot token's first half is the bot's public id; its second is worth hiding by itself.
        forms = {secret, quote(secret, safe=""), secret.rpartition(":")[2]}
        # Hydra itself escapes text for JSON and Markdown before it gets here.
        forms |= {json.dumps(form, ensure_ascii=False)[1:-1] for form in forms}
        forms |= {*map(escape, forms), *(form.replace("_", r"\_") for form in forms)}
        known = {*self._secrets, *(form for form in forms if len(form) >= _SHORTEST)}
        self._secrets = sorted(known, key=len, reverse=True)

    def clean(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        if _CUT in text:  # A title or a listing may have been shortened in the middle of one.
            for secret in (each for each in self._secrets if each[:_SHORTEST] in text):
                text = _without_cut_off(secret, text)
        return text

    def clean_bytes(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret.encode(), MASK.encode())
        return data

    def clean_unfinished(self, text: str) -> str:
        """Mask secrets in streamed text, and hold back an ending that may be the start of one."""
        text = self.clean(text)
        end = len(text)
        for secret in self._secrets:
            at = text.find(secret[0], max(0, len(text) - len(secret)))
            while at >= 0 and not secret.startswith(text[at:]):
                at = text.find(secret[0], at + 1)
            if at >= 0:
                end = min(end, at)
        return text[:end]


def _without_cut_off(secret: str, text: str) -> str:
    start = secret[:_SHORTEST]
    before, *pieces = text.split(start)
    for piece in pieces:
        rest, cut, after = piece.partition(_CUT)
        is_secret = cut and secret.startswith(start + rest)
        before += f"{MASK}{_CUT}{after}" if is_secret else start + piece
    return before
