"""Telling a question from a request that is only put as one."""

import re

_QUESTION_START = re.compile(r"why\b|(what|how|which|where) (is|are|does|do|did|will)\b", re.I)
_REQUEST = re.compile(r"(can|could|would|will) (you|we)\b|(how|what) about\b|why not\b", re.I)


def is_question(text: str) -> bool:
    text = text.strip()
    asks = text.endswith(("?", "？", "؟")) or text.startswith("¿") or _QUESTION_START.match(text)
    return bool(asks) and not _REQUEST.match(text)
