"""Roles: a Markdown prompt under a few lines that give its tier and its access."""

import re
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, field_validator

from hydra_gateway.workflows.engine.data_files import checked, front_matter

_SHIPPED = Path(str(files("hydra_gateway.workflows") / "roles"))


class Tier(StrEnum):
    FAST = "fast"
    STANDARD = "standard"
    STRONG = "strong"
    SECOND = "second"
    """Another vendor's. Where none is set, it is the standard one."""

    @property
    def below(self) -> "Tier":
        return {Tier.STRONG: Tier.STANDARD, Tier.STANDARD: Tier.FAST}.get(self, self)


class AgentRole(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    name: str
    prompt: str
    tier: Tier = Tier.STANDARD
    access: Literal["read", "run", "write"] = "read"
    """`run` has a sandboxed shell and leaves no change. With no sandbox it is `read`."""
    verifies: bool = False
    """It judges others' work, so it keeps its tier when the budget runs low."""

    @field_validator("tier", "access", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.strip("“”‘’ ").lower() if isinstance(value, str) else value

    @field_validator("prompt")
    @classmethod
    def _has_words(cls, value: str) -> str:
        if not value:
            raise ValueError("is empty. Write what the role is to do")
        return value


def load_role(name: str, home: Path) -> AgentRole:
    """Load a role. The user's file replaces what it states, and keeps the rest of ours."""
    assert re.fullmatch(r"[\w-]+", name), name
    found = [f for folder in (_SHIPPED, home / "roles") if (f := folder / f"{name}.md").is_file()]
    assert found, f"no role is called {name}"
    fields: dict[str, Any] = {"prompt": ""}
    for file in found:
        stated, prompt = front_matter(file)
        fields |= stated | ({"prompt": prompt} if prompt.strip() else {})
    return checked(AgentRole, fields | {"name": name}, found[-1])
