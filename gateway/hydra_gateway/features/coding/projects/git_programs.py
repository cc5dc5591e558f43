"""The programs for ssh and for signing that a repository's own configuration names.

They are noted before any agent runs there, since one with no sandbox could name others.
"""

import asyncio

from hydra_channels.escapes import block, escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.projects import Project

SSH = r"^core\.sshcommand$"
SIGNING = r"^gpg\.(.*\.)?(program|defaultkeycommand)$"
_KEY_AGENTS = ("SSH_AUTH_SOCK", "GNUPGHOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")


@frozen
class GitPrograms:
    settings: Settings
    facts: Facts
    workplaces: Workplaces

    @property
    def variables(self) -> dict[str, str]:
        """Those by which the programs find the user's keys. No agent gets them."""
        given = self.settings.variables
        return {name: given[name] for name in _KEY_AGENTS if name in given}

    async def note(self, project: Project) -> None:
        _, own = await self._configured(project, f"{SSH}|{SIGNING}")
        self.facts.set(programs_fact(str(project.path)), own)

    async def approved(
        self, project: Project, keys: str, progress: Progress | None
    ) -> dict[str, str]:
        """The settings with these keys. An owner is asked about any that came later.

        With nobody to ask, there are then none.
        """
        effective, own = await self._configured(project, keys)
        known = self.facts.get(fact := programs_fact(str(project.path))) or {}
        if new := "\n".join(f"{k} = {v}" for k, v in own.items() if known.get(k) != v):
            if not progress:
                return {}
            text = (
                f"The git settings of {escape(project.name)} name a program that I have not "
                f"seen there before. It would run outside the sandbox. Was that you?\n{block(new)}"
            )
            options = (Option("yes", "Use it"), Option(NO, "Stop"))
            await progress.confirm(Question("program", text, options, new), "It was not run.")
            self.facts.set(fact, known | own)
        return effective

    async def _configured(
        self, project: Project, keys: str
    ) -> tuple[dict[str, str], dict[str, str]]:
        """All that apply, and those of them that are the repository's own."""
        git = Git(project.root, self.workplaces.git_environment)
        search = ("config", "-z", "--show-scope", "--get-regexp", keys)
        fields = (await asyncio.to_thread(git.maybe, *search) or "").split("\0")[:-1]
        effective, own = {}, {}
        for scope, setting in zip(fields[::2], fields[1::2], strict=True):
            key, _, value = setting.partition("\n")
            effective[key] = value
            if scope not in ("system", "global"):
                own[key] = value
        return effective, own


def programs_fact(project: str) -> str:
    return f"git programs of {project}"
