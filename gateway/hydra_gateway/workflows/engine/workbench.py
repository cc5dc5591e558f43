"""Where a run works: its project, its worktree, and the files that its readers see."""

import asyncio
from dataclasses import dataclass
from typing import NamedTuple

from hydra_channels.quoting import escape
from hydra_gateway.coding.choosing import Choosing
from hydra_gateway.coding.preparing import Preparing
from hydra_gateway.coding.sessions import Sessions
from hydra_gateway.coding.workplaces import Workplace, Workplaces
from hydra_gateway.turns.records import clipped
from hydra_gateway.turns.runner import TurnError
from hydra_gateway.workflows.engine.stretch import Stretch
from hydra_gateway.workspace import diffs
from hydra_gateway.workspace.git import Git
from hydra_gateway.workspace.projects import Project, Projects
from hydra_gateway.workspace.worktree import Snapshot

LONGEST_PATCH = 120_000


@dataclass(frozen=True)
class Change:
    files: list[diffs.FileChange]
    patch: str
    """For a model: without binary files' contents, and cut in the middle past the limit."""

    @property
    def totals(self) -> str:
        return diffs.totals(self.files)


class Write(NamedTuple):
    """The commits from which a step started, and with which it ended."""

    before: str
    after: str


@dataclass
class Workbench:
    stretch: Stretch
    projects: Projects
    choosing: Choosing
    workplaces: Workplaces
    sessions: Sessions
    preparing: Preparing

    def __post_init__(self) -> None:
        self._looking_at: str | None = None
        self._choosing = asyncio.Lock()  # Parallel steps must not each make a worktree.

    async def project(self) -> Project:
        if not (path := self.stretch.record.project):
            path = str((await self.choosing.project(self.stretch.progress)).path)
            self.stretch.change(project=path)
        return self.projects.at(path)

    async def git(self) -> Git:
        """For reading the project's repository, which holds its worktrees' commits too."""
        return Git((await self.project()).path, self.workplaces.git_environment)

    async def require_git(self) -> None:
        """Before any call is spent on work that could not be committed."""
        if not self.present() and not await self._head():
            raise TurnError(
                f"{escape((await self.project()).name)} is not a git repository with a commit, and "
                "this needs one. Make one there, or choose another with /project."
            )

    def present(self) -> Workplace | None:
        session = self.sessions.get(self.stretch.record.session_id)
        return self.workplaces.of(session) if session else None

    async def place(self, *, shared: bool = False) -> Workplace:
        """Made on first need: the run's own, or with `shared` the conversation's."""
        progress = self.stretch.progress
        async with self._choosing:
            if not (place := self.present()):
                if shared:
                    place = await self.choosing.workplace(progress)
                else:
                    project, words = await self.project(), self.stretch.record.request
                    session = await self.choosing.new_session(
                        progress.turn, project, words, enter=False
                    )
                    place = self.workplaces.of(session)
                self.stretch.change(session_id=place.session.id, project=place.session.project)
                progress.note(session_id=place.session.id)
            worktree = place.in_git()
            if not (place.session.prepared and worktree.exists):
                async with self.workplaces.holding(place):
                    await self._bring_back(place)
                    await self.preparing.prepare(place, progress)
            return place

    def look_at(self, tree: str | None) -> None:
        """Show readers this tree or commit; with "", no files; with None, the run's work again."""
        self._looking_at = tree

    async def tree(self) -> str:
        """What readers see now. Empty if that is no files."""
        if self._looking_at is not None:
            return self._looking_at
        if self.present():
            return (await self.snapshot()).tree
        return await self._head()

    async def _head(self) -> str:
        if not (await self.project()).is_repository:
            return ""
        return await asyncio.to_thread((await self.git()).commit_of, "HEAD") or ""

    async def snapshot(self) -> Snapshot:
        return await asyncio.to_thread((await self.place()).in_git().snapshot)

    async def change(self, old: str | None = None, new: str | None = None) -> Change:
        """Between two trees or commits. By default, all since the run's first write."""
        if not (old := old or self.stretch.record.base):
            return Change([], "")
        git, new = await self.git(), new or (await self.snapshot()).tree
        files = await asyncio.to_thread(diffs.changes, git, old, new)
        patch = await asyncio.to_thread(diffs.readable_patch, git, old, new)
        return Change(files, clipped(patch, LONGEST_PATCH))

    def writes(self) -> list[Write]:
        """Its finished write steps, oldest first."""
        if not self.stretch.record.base:
            return []
        steps = (each.details for each in self.stretch.records.steps(self.stretch.id))
        return [Write(each["before"], each["after"]) for each in steps if "after" in each]

    async def _bring_back(self, place: Workplace) -> None:
        """Each write is a commit, so its branch has all that a deleted folder held of the run's."""
        if place.session.prepared and not place.in_git().exists:
            place.session = self.sessions.change(place.session, prepared=False)
            news = f"its worktree had been deleted, and is made again for {place.label}."
            self.stretch.tell_once(f"worktree/{self.stretch.progress.turn.id}", news)
