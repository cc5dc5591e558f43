"""Squads' files: those that ship, and the user's own. A broken one disables only itself."""

import asyncio
import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from hydra_channels.escapes import code, escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.tools.agents.folder_setup import FolderSetup
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.workflows.engine.data_files import BadFile, checked, front_matter
from hydra_gateway.workflows.engine.roles import AgentRole
from hydra_gateway.workflows.engine.scope import Tools
from hydra_gateway.workflows.mission.messages import (
    BETWEEN_SQUADS,
    QUOTES,
    SUPERVISOR,
    Line,
    Name,
    Names,
    listed,
    slug,
)
from hydra_gateway.workflows.mission.servers import HOW_TO_GIVE_A_SECRET, Server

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


_SHIPPED = Path(str(files("hydra_gateway.workflows") / "squads"))
_SCAFFOLD = _SHIPPED / "_scaffold.md"
_MOST_SQUADS = 30
_ENDING = re.compile(r"(?:\.(?:md|markdown|txt)){1,4}$", re.I)  # Notepad adds .txt unseen.
_NOT_A_SQUAD = re.compile(
    r"^[._~#]|~$|\.(?:bak|sw.|tmp|orig)$|^(?:readme\b|thumbs\.db|desktop\.ini)|:zone", re.IGNORECASE
)
_NAMING = f"up to 30 letters, digits and hyphens, and not {SUPERVISOR}"


class Roster(BaseModel):
    squads: dict[str, Squad] = {}
    left_out: dict[str, str] = {}
    """Why, by name, in Markdown."""


@frozen
class Squads:
    settings: Settings
    analyst: Analyst
    redactor: Redactor

    @property
    def folder(self) -> Path:
        return self.settings.home / "squads"

    async def discover(self) -> Roster:
        roster = Roster()
        for name, found in (_files_in(_SHIPPED) | _files_in(self.folder)).items():
            try:
                if len(roster.squads) >= _MOST_SQUADS:
                    raise BadFile(found[0], f"is past the limit of {_MOST_SQUADS} squads.")
                roster.squads[name] = await self._load(name, found)
            except BadFile as fault:
                roster.left_out[name] = self.redactor.clean(str(fault))
        return roster

    def add(self, words: str) -> Path:
        """A shipped squad's name gives a copy of it, which then takes its place."""
        if not _is_a_name(name := slug(_ENDING.sub("", words))):
            raise TurnError(f"A squad's name has {_NAMING}.")
        if there := _files_in(self.folder).get(name):
            raise TurnError(f"{code(str(there[0]))} is there already. Edit it, or delete it first.")
        source, file = _files_in(_SHIPPED).get(name, [_SCAFFOLD])[0], self.folder / f"{name}.md"
        text = source.read_text(encoding="utf-8").replace("{name}", name.replace("-", " "))
        try:
            self.folder.mkdir(exist_ok=True)
            with file.open("x", encoding="utf-8") as target:
                target.write(text)
        except OSError as error:
            raise BadFile(file, f"cannot be written: {error.strerror}.") from None
        return file

    async def tools(self, squad: Squad) -> Tools:
        if not (squad.reach or squad.unasked):
            return Tools()
        for name, server in squad.servers.items():
            if fault := server.fault(self.settings):
                raise TurnError(escape(f"The server {name} of {squad.name} {fault}."))
        ready = {n: s.filled_in(self.settings, self.redactor) for n, s in squad.servers.items()}
        servers = await asyncio.to_thread(FolderSetup(servers=ready).acp_servers)  # It loads acp.
        return Tools(squad.name, servers, frozenset(squad.unasked))

    async def _load(self, name: str, found: list[Path]) -> Squad:
        file, *others = found
        if others:
            raise BadFile(file, f"and {others[0].name} name the same squad. Keep one of them.")
        if not _ENDING.search(file.name) or not file.is_file():
            raise BadFile(file, "is not a Markdown file. Save it as plain text, ending in .md.")
        if not _is_a_name(name):
            raise BadFile(file, f"needs a name of {_NAMING}.")
        squad = await asyncio.to_thread(read_squad, file, name)
        for called, server in squad.servers.items():
            text = server.literal_text
            if self.redactor.clean(text) != text or (await self.analyst.guard_text(text)).secrets:
                raise BadFile(file, f"spells out a secret for {called}. {HOW_TO_GIVE_A_SECRET}.")
            if fault := server.fault(self.settings):
                raise BadFile(file, f"has a server, {called}, that {fault}.")
        return squad


def _is_a_name(name: str) -> bool:
    return bool(NAME.fullmatch(name)) and name not in (SUPERVISOR, "readme")


def _files_in(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    try:
        for file in sorted(folder.iterdir()) if folder.is_dir() else ():
            if not _NOT_A_SQUAD.search(file.name) and not file.is_dir():
                found.setdefault(slug(_ENDING.sub("", file.name)), []).append(file)
    except OSError as error:
        raise BadFile(folder, f"cannot be read: {error.strerror}.") from None
    return found
