"""Giving the agent a project's skills and sub-agents, and the programs that an owner trusts."""

import asyncio
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.frozen import frozen
from hydra_gateway.base.identity import Role
from hydra_gateway.base.processes import child_environment
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.settings.loader import secrets_in
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.agent.prompt_builder import rules_for
from hydra_gateway.features.coding.sessions.rules import PermissionRules, RuleScope
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.agents.folder_setup import NO_SETUP, FolderSetup
from hydra_gateway.tools.agents.project_config import ProjectConfig, Server, Skill
from hydra_gateway.tools.agents.toolbox import (
    AgentTool,
    ToolFailed,
    ToolResult,
    Tools,
    define,
    text_argument,
)
from hydra_gateway.tools.workspace.projects import Project

PROGRAMS = "project programs"
_OPTIONS = (Option("yes", "Trust them"), Option(NO, "Go on without"))
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^{}]*))?\}|\{env:(\w+)\}")
_LONGEST_SKILL = 40_000


class ProjectAdditions:
    def __init__(self, settings: Settings, rules: PermissionRules, redactor: Redactor) -> None:
        self._settings, self._rules, self._redactor = settings, rules, redactor
        self._told: set[tuple[int, str]] = set()

    async def read(self, place: Workplace) -> ProjectConfig:
        def read_all() -> ProjectConfig:
            config = ProjectConfig.of(place.project)
            _ = config.commands, config.skills, config.sub_agents, config.fingerprint
            return config

        return await asyncio.to_thread(read_all)

    async def setup(
        self, config: ProjectConfig, place: Workplace, progress: Progress, *, has_plugins: bool
    ) -> FolderSetup:
        """`has_plugins` says that the agent can load OpenCode's. May raise Parked."""
        servers, plugins = {}, config.plugins if has_plugins and place.worktree else []
        # They run unconfined, and a plugin may run what it finds in the worktree.
        if not ((config.servers or plugins) and await self._are_trusted(config, place, progress)):
            setup = FolderSetup(sub_agents=config.sub_agents)
        else:
            for name, server in config.servers.items():
                try:
                    servers[name] = self._ready(server, config.checkout)
                except KeyError as missing:
                    config.problems.append(
                        f"The MCP server {name} needs {missing.args[0]}. Set that in Hydra's .env, "
                        "and name it in HYDRA_AGENT_ENV."
                    )
            programs = (servers, tuple(plugins), str(config.checkout), config.fingerprint)
            setup = FolderSetup({}, config.sub_agents, *programs)
        self.tell(config.problems, place, progress)
        return replace(Skills(config.skills).added_to(setup), instructions=rules_for(place))

    def tell(self, problems: list[str], place: Workplace, progress: Progress) -> None:
        """Each once in a session."""
        if new := [each for each in problems if (place.session.id, each) not in self._told]:
            self._told.update((place.session.id, each) for each in new)
            lines = (escape(shorten(self._redactor.clean(each), 300)) for each in new[:10])
            progress.tell("\n".join(lines))

    async def _are_trusted(
        self, config: ProjectConfig, place: Workplace, progress: Progress
    ) -> bool:
        project, turn = place.session.project, progress.turn
        if not place.session.trusted:
            return False
        yes, no = (f"{word} {config.fingerprint}" for word in ("trusted", "left out"))
        if known := {yes, no} & set(earlier := self._rules.subjects(project, PROGRAMS)):
            return yes in known
        if turn.task_id:  # Nobody is there to ask.
            return False
        listed = [
            f"- {escape(name)}: {code(_shown(each))}" for name, each in config.servers.items()
        ]
        listed += (f"- {code(each.removeprefix(f'{config.checkout}/'))}" for each in config.plugins)
        text = (
            f"This project's MCP servers and plugins{' have changed. They' if earlier else ''} "
            "would run outside the sandbox, with all your files, logins and network:\n"
        )
        question = Question(PROGRAMS, text + "\n".join(listed), _OPTIONS, config.fingerprint)
        answer = await progress.ask(question)
        self._rules.clear(project, PROGRAMS)
        subject = no if answer.answer == NO else yes
        scope = RuleScope(project, Role.OWNER, PROGRAMS)
        self._rules.add(scope, [subject], answer.answered_by or turn.sender)
        return subject == yes

    def _ready(self, server: Server, checkout: Path) -> Server:
        """With its variables filled in, from those that the agent has. Raises KeyError."""
        known = {"CLAUDE_PROJECT_DIR": str(checkout), **child_environment(self._settings)}

        def value(found: re.Match[str]) -> str:
            name = found[1] or found[3]
            return known[name] if found[2] is None else known.get(name, found[2])

        command = [_VARIABLE.sub(value, word) for word in server.command]
        if command:  # In the worktree, `node server.js` would run what the agent has written.
            command[:0] = "/bin/sh", "-c", 'cd "$0" && exec "$@"', str(checkout)
        values = {name: _VARIABLE.sub(value, text) for name, text in server.values.items()}
        return Server(tuple(command), _VARIABLE.sub(value, server.url), values, server.is_sse)


@frozen
class Skills:
    by_name: Mapping[str, Skill]

    @classmethod
    async def of(cls, project: Project) -> "Skills":
        return cls(await asyncio.to_thread(lambda: ProjectConfig.of(project).skills))

    def added_to(self, setup: FolderSetup = NO_SETUP) -> FolderSetup:
        skills = tuple(self.by_name.values())
        fingerprint = f"{setup.fingerprint}{hash(skills) if skills else ''}"
        return replace(setup, skills=tuple(str(s.folder) for s in skills), fingerprint=fingerprint)

    @property
    def tools(self) -> Tools:
        listed = (
            f"\n- {name}: {shorten(each.description, 400)}" for name, each in self.by_name.items()
        )
        about = "Load one of this project's skills, before a task that it fits:" + "".join(listed)
        definition = define(about, 1, name=("string", "As listed"))
        return {"skill": AgentTool(definition, self._load)} if self.by_name else {}

    async def _load(self, arguments: Mapping[str, Any]) -> ToolResult:
        if not (skill := self.by_name.get(text_argument(arguments, "name", 200))):
            raise ToolFailed(f"The project's skills are {', '.join(self.by_name)}.")
        cut = " It goes on in SKILL.md there." * (len(skill.text) > _LONGEST_SKILL)
        where = f"This skill's files are in {skill.folder}, which is read-only.{cut}"
        return ToolResult(f"{where}\n\n{skill.text[:_LONGEST_SKILL]}")


def _shown(server: Server) -> str:
    """Variables can load code too, so a command's are shown. A header's value is only a login."""
    if server.url:
        return " ".join((server.url, *(f"{k}: {v}" for k, v in server.values.items() if "{" in v)))
    hidden = set(secrets_in(server.values))
    values = (f"{k}={'…' if v in hidden and '{' not in v else v}" for k, v in server.values.items())
    return " ".join((*values, shlex.join(server.command)))
