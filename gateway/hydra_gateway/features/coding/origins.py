"""A project's `origin`. Its address is noted before any agent runs, since one could change it."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass

from hydra_channels.escapes import code, escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.git_programs import SSH, GitPrograms
from hydra_gateway.features.coding.workplaces import Workplaces
from hydra_gateway.tools.forges.github import GitHub
from hydra_gateway.tools.forges.pulls import repository_of
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.projects import Project, Projects
from hydra_gateway.tools.workspace.remote import Remote

_LOGIN = re.compile(r"(?<=://)[^/@]*:[^/@]*@|(?<=https://)[^/@]*@")


@dataclass(frozen=True)
class Origin:
    project: Project
    repository: str
    """`owner/name` on GitHub."""
    url: str
    environment: Mapping[str, str]
    config: Mapping[str, str]

    def remote(self, fork_url: str | None = None) -> Remote:
        return Remote(self.project.path, fork_url or self.url, self.environment, self.config)


@dataclass(frozen=True)
class Origins:
    git_programs: GitPrograms
    projects: Projects
    workplaces: Workplaces
    github: GitHub

    async def note(self, project: Project) -> None:
        if not self.projects.at(str(project.path)).remote:
            await self.git_programs.note(project)
            self.projects.change(project, remote=" ".join(await self._addresses(project)) or "none")

    async def of(self, project: Project, progress: Progress) -> Origin:
        await self.note(project)
        addresses = await self._addresses(project)
        if not addresses or not (repository := repository_of(addresses[0])):
            raise TurnError(f"{escape(project.name)} has no remote called `origin` on GitHub.")
        known, found = self.projects.at(str(project.path)).remote, " ".join(addresses)
        if known and known != found:
            shown = " by way of ".join(map(code, dict.fromkeys(addresses)))
            text = f"The `origin` of {escape(project.name)} has changed to {shown}. Was that you?"
            options = (Option("yes", "Use it"), Option(NO, "Stop"))
            await progress.confirm(Question("origin", text, options, found), "Nothing was sent.")
        self.projects.change(project, remote=found)
        environment = self.workplaces.git_environment | self.git_programs.variables
        config = self.github.git_config()
        if not addresses[1].startswith(("http:", "https:")):
            config |= await self.git_programs.approved(project, SSH, progress)
        return Origin(project, repository, addresses[1], environment, config)

    async def clones_of(self, repository: str, candidates: list[Project]) -> list[Project]:
        found = []
        for project in candidates:
            addresses = await self._addresses(project) if project.is_repository else ()
            if addresses and (repository_of(addresses[0]) or "").lower() == repository.lower():
                found.append(project)
        return found

    async def _addresses(self, project: Project) -> tuple[str, ...]:
        """The URL of `origin` as written, and as git rewrites it.

        Logins are removed, to keep them out of argument lists.
        """
        git = Git(project.path, self.workplaces.git_environment)
        written = await asyncio.to_thread(git.maybe, "config", "--get", "remote.origin.url")
        used = written and await asyncio.to_thread(git.maybe, "remote", "get-url", "origin")
        return (_LOGIN.sub("", written), _LOGIN.sub("", used)) if written and used else ()
