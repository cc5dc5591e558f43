"""Keeping secret values out of everything that leaves the process."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

from hydra_channels.escapes import code, escape

MASK = "[secret]"
_CUT = "…"
_SHORTEST = 8  # Below this a value is a placeholder, and masking it would mangle ordinary words.
_WORD = re.compile(r"[A-Z]?[a-z]{1,14}|[A-Z]{1,14}")
_UNSAYABLE = re.compile(r"[^aeiouy]{5}", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"(pass(word)?|secret|admin|test|changeme)?(1|12|123|1234|12345|123456|12345678)"
    r"|(sk-)?no-key-required|postgresql",
    re.IGNORECASE,
)


def is_ordinary(value: str, most_words: int = 1) -> bool:
    """Whether a value is a plain word or two, such as other text holds by chance."""
    words = re.split(r"[-_. :]|(?<=[a-z]{2})(?=[A-Z][a-z])", value)
    is_few = len(words) <= most_words or (len(words) == 2 and len(value) <= 12)
    are_words = is_few and all(_WORD.fullmatch(w) and not _UNSAYABLE.search(w) for w in words)
    return are_words or bool(_PLACEHOLDER.fullmatch(value))


def masked_notice(name: str) -> str:
    return f"{code(name)} differs from the original: a secret in it reads {code(MASK)}."


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        # A bot token's first half is the bot's public id; its second is worth hiding by itself.
        forms = {secret, quote(secret, safe=""), secret.rpartition(":")[2]}
        forms = set() if is_ordinary(secret) else {each for each in forms if not is_ordinary(each)}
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
