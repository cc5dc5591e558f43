"""A project's `origin`. Its address is noted before any agent runs, since one could change it."""

import asyncio
import re
from collections.abc import Mapping

from hydra_channels.escapes import code, escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.projects.git_programs import SSH, GitPrograms
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.tools.forges.hosts import Forges, RemoteAddress
from hydra_gateway.tools.forges.protocol import Forge
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.projects import Project, Projects
from hydra_gateway.tools.workspace.remote import Remote

_LOGIN = re.compile(r"(?<=://)[^/@]*:[^/@]*@|(?<=https://)[^/@]*@")


@frozen
class Origin:
    project: Project
    address: RemoteAddress | None
    """None for a folder."""
    forge: Forge | None
    """None on a host that is not set up, where only git works."""
    url: str
    environment: Mapping[str, str]
    config: Mapping[str, str]

    @property
    def name(self) -> str:
        """In Markdown."""
        if self.forge:
            return self.forge.name
        return code(self.address.host if self.address else "origin")

    def remote(self, fork_url: str | None = None) -> Remote:
        return Remote(self.project.root, fork_url or self.url, self.environment, self.config)

    def known_forge(self) -> Forge:
        if not self.forge:
            where = code(self.address.host if self.address else self.url)
            raise TurnError(
                f"The `origin` of {escape(self.project.name)} is at {where}, where Hydra can only "
                "fetch and push. If that is a Gitea or Forgejo, set `GITEA_URL`; for GitHub "
                "Enterprise, `GITHUB_API_URL`."
            )
        return self.forge


@frozen
class Origins:
    git_programs: GitPrograms
    projects: Projects
    workplaces: Workplaces
    forges: Forges

    async def note(self, project: Project) -> None:
        if not self.projects.at(str(project.path)).remote:
            await self.git_programs.note(project)
            self.projects.change(project, remote=" ".join(await self._addresses(project)) or "none")

    async def of(self, project: Project, progress: Progress) -> Origin:
        await self.note(project)
        addresses = await self._addresses(project)
        if not addresses:
            raise TurnError(f"{escape(project.name)} has no remote called `origin`.")
        known, found = self.projects.at(str(project.path)).remote, " ".join(addresses)
        if known and known != found:
            shown = " by way of ".join(map(code, dict.fromkeys(addresses)))
            text = f"The `origin` of {escape(project.name)} has changed to {shown}. Was that you?"
            options = (Option("yes", "Use it"), Option(NO, "Stop"))
            await progress.confirm(Question("origin", text, options, found), "Nothing was sent.")
        self.projects.change(project, remote=found)
        return await self._origin(project, addresses, progress)

    async def has_one(self, project: Project) -> bool:
        return bool(await self._addresses(project))

    async def unchanged(self, project: Project) -> Origin | None:
        """For work that nobody watches. None if there is no `origin`, or it has changed."""
        addresses = await self._addresses(project) if project.is_repository else ()
        known = self.projects.at(str(project.path)).remote
        is_known = addresses and known in ("", " ".join(addresses))
        return await self._origin(project, addresses, None) if is_known else None

    async def _origin(
        self, project: Project, addresses: tuple[str, ...], progress: Progress | None
    ) -> Origin:
        environment = self.workplaces.git_environment | self.git_programs.variables
        address, forge = await self._forge(addresses)
        config = self.forges.git_config()
        if not addresses[1].startswith(("http:", "https:")):
            config |= await self.git_programs.approved(project, SSH, progress)
        return Origin(project, address, forge, addresses[1], environment, config)

    async def has_pull_requests(self, project: Project) -> bool:
        """Whether `origin` is on a forge that is set up. Elsewhere "PR #4" is only words."""
        addresses = await self._addresses(project) if project.is_repository else ()
        return bool((await self._forge(addresses))[1])

    async def _forge(self, addresses: tuple[str, ...]) -> tuple[RemoteAddress | None, Forge | None]:
        environment = self.workplaces.git_environment
        address = None
        for written in filter(None, map(RemoteAddress.parse, dict.fromkeys(addresses))):
            is_alias = not self.forges.at(written)
            address = (
                await asyncio.to_thread(written.resolved, environment) if is_alias else written
            )
            if forge := self.forges.at(address):
                return address, forge
        return address, None

    async def clones_of(self, repository: str, candidates: list[Project]) -> list[Project]:
        found = []
        for project in candidates:
            addresses = await self._addresses(project) if project.is_repository else ()
            parsed = filter(None, map(RemoteAddress.parse, addresses))
            if any((each.repository or "").lower() == repository.lower() for each in parsed):
                found.append(project)
        return found

    async def _addresses(self, project: Project) -> tuple[str, ...]:
        """The URL of `origin` as written, and as git rewrites it.

        Logins are removed, to keep them out of argument lists.
        """
        git = Git(project.root, self.workplaces.git_environment)
        written = await asyncio.to_thread(git.maybe, "config", "--get", "remote.origin.url")
        used = written and await asyncio.to_thread(git.maybe, "remote", "get-url", "origin")
        return (_LOGIN.sub("", written), _LOGIN.sub("", used)) if written and used else ()
