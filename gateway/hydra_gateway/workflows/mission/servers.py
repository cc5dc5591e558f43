"""A squad's MCP servers. Their secrets stay in Hydra's settings until a session needs them."""

import os
import re
import shlex
import shutil
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from hydra_gateway.base.processes import child_environment
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings, parsers
from hydra_gateway.base.settings.declarations import NEVER_FOR_AGENTS
from hydra_gateway.tools.agents import project_config

_REFERENCE = re.compile(r"\$\{?([A-Za-z_]\w*)\}?")
_SECRET_ARGUMENT = re.compile(r"(?i)(?:^|[\s?&])[\w-]*(?:api.?key|token|secret|password)=\S")
_SECRET_OPTION = re.compile(r"(?i)--[\w-]*(?:api.?key|token|secret|password)")
_SECRET_NAME = re.compile(r"(?i)(?:key|token|secret|password|authorization)$")
HOW_TO_GIVE_A_SECRET = "Set it in Hydra's .env, and write ${NAME} under env or headers"


class Server(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    command: str = ""
    args: list[str] = Field(default=[], max_length=50)
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}

    @model_validator(mode="after")
    def _is_whole_and_holds_no_secret(self) -> Self:
        if bool(self.command.strip()) == bool(self.url):
            raise ValueError("needs either a command or a url")
        if (self.url and (self.args or self.env)) or (self.command and self.headers):
            raise ValueError("args and env go with a command, and headers with a url")
        public = [parsers.url(self.url)] if self.url else self._words()
        if any(
            _REFERENCE.search(word)
            or _SECRET_ARGUMENT.search(word)
            or _SECRET_OPTION.fullmatch(word)
            for word in public
        ):
            raise ValueError(
                "an argument or an address is no place for a secret or a variable, since other "
                f"programs can read it. {HOW_TO_GIVE_A_SECRET}"
            )
        for name, value in (self.env | self.headers).items():
            if _SECRET_NAME.search(name) and not _REFERENCE.search(value):
                raise ValueError(f"{name} is written out. {HOW_TO_GIVE_A_SECRET}")
        return self

    @property
    def literal_text(self) -> str:
        """All that the file spells out, for a scan."""
        values = (_REFERENCE.sub("", value) for value in (self.env | self.headers).values())
        return "\n".join((self.command, *self.args, self.url, *values))

    def fault(self, settings: Settings) -> str | None:
        """Why it cannot be started on this machine. Plain text."""
        for name in self._variables():
            if name in NEVER_FOR_AGENTS:
                return f"names {name}, which no agent may have. Give it a token of its own"
            if name not in settings.variables:
                return f"needs {name}. Set it in Hydra's .env, and restart Hydra"
        if self.command and not self._program(settings):
            return "has a command that is not on PATH. Install it, or give its full path"
        return None

    def filled_in(self, settings: Settings, redactor: Redactor) -> project_config.Server:
        ordinary = child_environment(settings).keys() - set(settings.agent_variables)
        for variable in self._variables() - ordinary:
            redactor.add(settings.variables[variable])
        filled = {
            key: _REFERENCE.sub(lambda found: settings.variables[found[1]], value)
            for key, value in (self.env | self.headers).items()
        }
        arguments = (_from_home(word, settings) for word in self._words()[1:])
        command = () if self.url else (self._program(settings) or "", *arguments)
        return project_config.Server(command, self.url, filled)

    def _words(self) -> list[str]:
        return [self.command, *self.args] if self.args else shlex.split(self.command)

    def _variables(self) -> set[str]:
        return set(_REFERENCE.findall("\n".join((self.env | self.headers).values())))

    def _program(self, settings: Settings) -> str | None:
        """The program's path.

        Never a relative one, which would be found in a copy of the project.
        """
        wanted = _from_home(self._words()[0], settings)
        found = shutil.which(wanted, path=settings.variables.get("PATH", os.defpath))
        return found if found and found.startswith("/") else None


def _from_home(word: str, settings: Settings) -> str:
    return settings.variables.get("HOME", "~") + word[1:] if word.startswith("~/") else word
