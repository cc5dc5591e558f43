"""What the shapes of roles' answers have in common."""

import re
from typing import Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field

Output = TypeVar("Output", bound=BaseModel)

ANY_CASE = BeforeValidator(
    lambda word: re.sub(r"[ -]", "_", word.strip().lower()) if isinstance(word, str) else word
)
"""For a choice among words, which models capitalise and space as they please."""


class Written(BaseModel):
    """What every writer answers with."""

    commit: str = Field(
        "",
        description="If you changed files, their commit message: an imperative subject of under 60 "
        "characters, a blank line, and why. Nothing about yourself, or what was or was not run.",
    )


def cut_to(most: int) -> BeforeValidator:
    """A validator that truncates text or a list, which is cheaper than another call."""

    def cut(value: Any) -> Any:
        if isinstance(value, str) and len(value) > most:
            return f"{value[: most - 1]}…"
        return value[:most] if isinstance(value, list) else value

    return BeforeValidator(cut)
