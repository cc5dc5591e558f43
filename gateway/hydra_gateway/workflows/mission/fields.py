"""Bounded text for models' answers, and the forgiving forms of what people type in a file."""

import re
import unicodedata
from typing import Annotated, Any

from pydantic import BeforeValidator, StringConstraints

QUOTES = "\"'“”‘’„`"

Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1500)]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=30_000)]


def slug(words: str) -> str:
    """`“Launch plan”` and `launch_plan` are both `launch-plan`."""
    bare = unicodedata.normalize("NFC", words).strip().strip(QUOTES).strip()
    return re.sub(r"[\s_–—-]+", "-", bare.lower())


def listed(value: Any) -> Any:
    """A YAML list, or one line with commas."""
    if value is None or isinstance(value, str | int):
        parts = re.split(r"[,;，]", str(value or ""))
        return [bare for part in parts if (bare := part.strip().strip(QUOTES))]
    return value


Name = Annotated[
    str,
    StringConstraints(max_length=40),
    BeforeValidator(lambda value: slug(value) if isinstance(value, str) else value),
]
Names = Annotated[list[Name], BeforeValidator(listed)]
