"""Slash commands that are not Hydra's: the project's, and the agent's own."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from hydra_channels.escapes import code, escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.coding.lifecycle.session_picker import SessionPicker
from hydra_gateway.tools.agents.pool import Agent, Agents
from hydra_gateway.tools.agents.project_config import AgentCommand, ProjectConfig
from hydra_gateway.tools.agents.session import Session

if TYPE_CHECKING:
    from hydra_gateway.tools.agents.connection import Connection

COMPACT = "compact"
_COMMAND = re.compile(r"\s*+/([\w$][\w:/.–—-]{0,80}+)(?:\s+|$)")
_MOST_PROJECTS = 10
# These would let the agent act unasked, elsewhere, or after its turn has ended.
_WITHHELD = {
    *("add-dir", "allow-all", "yolo", "permissions", "autopilot", "sandbox", "config", "cwd"),
    *("remote", "remote-control", "every", "after", "loop"),
}


@frozen
class CommandCall:
    name: str
    command: AgentCommand
    arguments: str


@frozen
class AgentCommands:
    agents: Agents
    conversations: Conversations
    session_picker: SessionPicker
    facts: Facts

    def knows(
        self, text: str, conversation: str, role: Role, project: str | None, taken: Collection[str]
    ) -> bool:
        """Whether a message starts with one whose name is not `taken`. It starts no agent."""
        found = _COMMAND.match(text)
        if not found or role < Role.MEMBER or _key(found[1]) in taken:
            return False
        agent = self.agents.named(self.conversations.get(conversation).agent)
        names = list(self.facts.get(_fact(agent)) or ()) if role is Role.OWNER else []
        with suppress(TurnError):
            for each in self.session_picker.fitting(conversation, role, project)[:_MOST_PROJECTS]:
                names += of_project(ProjectConfig.of(each))
        return _key(found[1]) in map(_key, names)

    def remember(self, agent: Agent, listed: Mapping[str, AgentCommand] | None) -> None:
        if listed and self.facts.get(_fact(agent)) != (names := sorted(offered(listed))):
            self.facts.set(_fact(agent), names)

    async def called_in(
        self, turn: Turn, config: ProjectConfig, connection: "Connection", session: Session
    ) -> CommandCall | None:
        """None if the turn's text is no command, as with "/tmp is full"."""
        if not (found := _COMMAND.match(turn.text)):
            return None
        key, arguments = _key(found[1]), turn.text[found.end() :].strip()
        own = {} if key == COMPACT else of_project(config)
        # The agent's own can hold its user's private prompts, and change its settings.
        if key not in map(_key, own) and (turn.role is Role.OWNER or key == COMPACT):
            own = await connection.commands(session)
        for name, command in own.items():
            if _key(name) == key and (command.takes_words or len(arguments.split()) < 3):
                if name not in offered(own):
                    raise TurnError(
                        f"{code('/' + name)} would bypass Hydra's approvals, so it was not "
                        "passed to the agent."
                    )
                return CommandCall(name, command, arguments)
        if key == COMPACT:
            raise TurnError(
                f"{escape(connection.name)} cannot be told to compact. /new starts afresh."
            )
        return None


def of_project(config: ProjectConfig) -> dict[str, AgentCommand]:
    """A skill can be called by its name too."""
    skills = {
        name: AgentCommand(each.description, f"{each.text}\n\nIts files are in {each.folder}.")
        for name, each in config.skills.items()
    }
    return skills | config.commands


def offered(commands: Mapping[str, AgentCommand]) -> dict[str, AgentCommand]:
    return {
        n: c for n, c in commands.items() if " " not in n and (c.template or n not in _WITHHELD)
    }


def _key(name: str) -> str:
    """Chat apps allow only underscores in a command's name."""
    return re.sub(r"[_:/–—]", "-", name.lower().removeprefix("$").rstrip(".:"))


def _fact(agent: Agent) -> str:
    return f"commands of {agent.preset.name}"
