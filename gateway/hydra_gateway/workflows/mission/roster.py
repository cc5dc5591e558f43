"""Finding the squads: those that ship, and the user's own. A broken one disables only itself."""

import asyncio
import importlib
import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from pydantic import BaseModel

from hydra_channels.escapes import code, escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.workflows.engine.attempt import Tools
from hydra_gateway.workflows.engine.data_files import BadFile
from hydra_gateway.workflows.mission.fields import slug
from hydra_gateway.workflows.mission.messages import SUPERVISOR
from hydra_gateway.workflows.mission.servers import HOW_TO_GIVE_A_SECRET
from hydra_gateway.workflows.mission.squads import NAME, Squad, read_squad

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


@dataclass(frozen=True)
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
        servers = []
        for name, server in squad.servers.items():
            if fault := server.fault(self.settings):
                raise TurnError(escape(f"The server {name} of {squad.name} {fault}."))
            await asyncio.to_thread(importlib.import_module, "acp")  # It takes a second.
            servers.append(server.for_acp(name, self.settings, self.redactor))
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
