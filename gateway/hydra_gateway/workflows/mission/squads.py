"""A squad, and the file that describes it: settings, a charter, and a section for each role."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from hydra_gateway.workflows.engine.data_files import BadFile, checked, front_matter
from hydra_gateway.workflows.engine.roles import AgentRole
from hydra_gateway.workflows.mission.fields import QUOTES, Line, Name, Names, listed, slug
from hydra_gateway.workflows.mission.messages import BETWEEN_SQUADS
from hydra_gateway.workflows.mission.servers import Server

BUILD = "/build"
NAME = re.compile(r"\w[\w-]{0,29}")
_ROLE = re.compile(r"^[^\S\n]*#{1,3}[^\S\n]*role[^\S\n]*:(.*)$", re.IGNORECASE | re.MULTILINE)
_NAME_AND_TIER = re.compile(r"([^()]*)(?:\(([^()]*)\))?")
_Words = Annotated[list[str], BeforeValidator(listed)]


class Squad(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str
    summary: Line
    keywords: _Words = []
    accepts: Names = []
    emits: Names = Field(min_length=1)
    workflow: list[list[str]] = Field(min_length=1, max_length=6)
    """Stages, each of roles that work side by side. The last is one role, which sends."""
    reviewer: Name | None = None
    web: bool = False
    servers: dict[Name, Server] = Field(default={}, max_length=8)
    unasked: _Words = []
    charter: str
    roles: dict[str, AgentRole]

    @property
    def builds(self) -> bool:
        return [BUILD] in self.workflow

    @property
    def reach(self) -> list[str]:
        """What it may use beyond the project's files."""
        return [*(["the web"] if self.web else []), *self.servers]

    def keywords_in(self, text: str) -> list[str]:
        return [k for k in self.keywords if re.search(rf"(?i)(?<!\w){re.escape(k)}", text)]

    @field_validator("workflow", mode="before")
    @classmethod
    def _as_stages(cls, value: Any) -> Any:
        if not isinstance(stages := listed(value), list):
            return value
        split = (each if isinstance(each, list) else str(each).split("+") for each in stages)
        return [list(dict.fromkeys(slug(str(name)) for name in stage)) for stage in split]

    @field_validator("web", mode="before")
    @classmethod
    def _unquoted(cls, value: Any) -> Any:
        return value.strip(QUOTES) if isinstance(value, str) else value

    @field_validator("accepts", "emits")
    @classmethod
    def _are_types(cls, names: list[str]) -> list[str]:
        if unknown := [name for name in names if name not in BETWEEN_SQUADS]:
            raise ValueError(f"{unknown[0]} is not among {', '.join(BETWEEN_SQUADS)}")
        return names

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        named = [name for stage in self.workflow for name in stage if stage != [BUILD]]
        named += [self.reviewer] if self.reviewer else []
        if BUILD in named or self.workflow.count([BUILD]) > 1:
            raise ValueError(f"{BUILD} is a stage by itself, and comes only once")
        if missing := [name for name in named if name not in self.roles]:
            raise ValueError(f"has no heading ## Role: {missing[0]}")
        if unused := [name for name in self.roles if name not in named]:
            raise ValueError(f"never uses the role {unused[0]}. Add it to the workflow")
        if len(self.workflow[-1]) > 1 or self.workflow[-1] == [BUILD]:
            raise ValueError("must end its workflow with one role, which writes the message")
        if not all(map(NAME.fullmatch, self.servers)):
            raise ValueError("can name a server only with letters, digits and hyphens")
        return self


def read_squad(file: Path, name: str) -> Squad:
    stated, body = front_matter(file)
    if not stated:
        raise BadFile(file, "must start with its settings, between two lines of three hyphens.")
    charter, *sections = _ROLE.split(body)
    roles: dict[str, AgentRole] = {}
    for heading, prompt in zip(sections[::2], sections[1::2], strict=True):
        found = _NAME_AND_TIER.fullmatch(heading.strip().rstrip("#").strip())
        if not found or not NAME.fullmatch(role := slug(found[1])):
            raise BadFile(file, "must head each role like this: ## Role: editor (strong)")
        if role in roles:
            raise BadFile(file, f"has two roles called {role}.")
        fields = {"name": f"{name}-{role}", "prompt": prompt, "tier": found[2] or "standard"}
        roles[role] = checked(AgentRole, fields, file)
    given = {setting: value for setting, value in stated.items() if value is not None}
    return checked(Squad, given | {"name": name, "charter": charter.strip(), "roles": roles}, file)
