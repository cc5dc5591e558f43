"""What the shapes of roles' answers have in common."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, create_model, model_validator

Output = TypeVar("Output", bound=BaseModel)

STORED = "stored"
"""The context in which a finished step's result is validated. An older release may have kept it."""


class Written(BaseModel):
    """What every writer answers with."""

    may_be_prose: ClassVar[bool] = True
    summary: str = Field(description="What now works, in two sentences. Then what is left undone.")
    commit: str = Field(
        "",
        description="If you changed files, their commit message: an imperative subject of under 60 "
        "characters, a blank line, and why. Nothing about yourself, or what was or was not run.",
    )


def with_rule(output: type[Output], fault: Callable[[Output], str | None]) -> type[Output]:
    """The same answer, refused for a fault that only this run can tell, so that it is mended."""

    def obeys(answer: Output) -> Output:
        if found := fault(answer):
            raise ValueError(found)
        return answer

    rules: dict[str, Any] = {"obeys": model_validator(mode="after")(obeys)}
    return create_model(output.__name__, __base__=output, __validators__=rules)


def cut_to(most: int) -> BeforeValidator:
    """A validator that truncates text or a list, which is cheaper than another call."""

    def cut(value: Any) -> Any:
        if isinstance(value, str) and len(value) > most:
            return f"{value[: most - 1]}…"
        return value[:most] if isinstance(value, list) else value

    return BeforeValidator(cut)
