"""Where a run works: its project, its worktree, and the files that its readers see."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hydra_channels.escapes import escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.projects import Project
from hydra_gateway.tools.workspace.worktree import Snapshot
from hydra_gateway.workflows.dependencies import RunDependencies
from hydra_gateway.workflows.engine.segment import RunSegment
from hydra_gateway.workflows.first_word import opening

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
class RunWorkspace:
    segment: RunSegment
    uses: RunDependencies

    def __post_init__(self) -> None:
        self._looking_at: str | None = None
        self._session_picker = asyncio.Lock()  # Parallel steps must not each make a worktree.

    async def project(self) -> Project:
        if not (path := self.segment.record.project):
            path = str((await self.uses.session_picker.project(self.segment.progress)).path)
            self.segment.change(project=path)
            self.segment.progress.label(escape(Path(path).name))
        return self.uses.projects.at(path)

    async def git(self) -> Git:
        """Git in the project's repository, which holds its worktrees' commits too."""
        return Git((await self.project()).root, self.uses.workplaces.git_environment)

    async def require_git(self) -> None:
        """Raise without git, before any call is spent on work that could not be committed."""
        if not self.present() and not await self._head():
            raise TurnError(
                f"{escape((await self.project()).name)} is not a git repository with a commit, and "
                "this needs one. Make one there, or choose another with /project."
            )

    async def is_sandboxed(self) -> bool:
        """Whether readers see the run's own files, and a sandbox would hold commands there."""
        sandboxes = self.uses.confinement.sandboxes
        is_wanted = self._looking_at is None and sandboxes.is_wanted(await self.project())
        return is_wanted and not await sandboxes.fault()

    def present(self) -> Workplace | None:
        session = self.uses.sessions.get(self.segment.record.session_id)
        return self.uses.workplaces.of(session) if session else None

    async def place(self, *, shared: bool = False) -> Workplace:
        """The workplace, made on first need: the run's own, or with `shared` the conversation's."""
        progress = self.segment.progress
        async with self._session_picker:
            if not (place := self.present()):
                if shared:
                    place = await self.uses.session_picker.workplace(progress)
                else:
                    project, words = await self.project(), self.segment.record.request
                    if lane := self.segment.record.options.get("word"):
                        words = opening(words, [lane]).rest or words
                    session = await self.uses.session_picker.up_to_date_session(
                        progress, project, words
                    )
                    place = self.uses.workplaces.of(session)
                self.segment.change(session_id=place.session.id, project=place.session.project)
                progress.note(session_id=place.session.id)
                progress.label(escape(place.session.name))
            worktree = place.in_git()
            if not (place.session.prepared and worktree.exists):
                async with self.uses.workplaces.holding(place):
                    await self._recreate_worktree(place)
                    await self.uses.workplace_setup.prepare(place, progress)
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
        """The change between two trees or commits. By default, all since the run's first write."""
        if not (old := old or self.segment.record.base):
            return Change([], "")
        git, new = await self.git(), new or (await self.snapshot()).tree
        files = await asyncio.to_thread(diffs.changes, git, old, new)
        patch = await asyncio.to_thread(diffs.readable_patch, git, old, new)
        return Change(files, clipped(patch, LONGEST_PATCH))

    def writes(self) -> list[Write]:
        """Its finished write steps, oldest first."""
        if not self.segment.record.base:
            return []
        steps = (each.details for each in self.segment.records.steps(self.segment.id))
        return [Write(each["before"], each["after"]) for each in steps if "after" in each]

    async def _recreate_worktree(self, place: Workplace) -> None:
        """Recreate a deleted worktree from its branch, which has every write as a commit."""
        if place.session.prepared and not place.in_git().exists:
            place.session = self.uses.sessions.change(place.session, prepared=False)
            news = f"its worktree had been deleted, and is made again for {place.label}."
            self.segment.tell_once(f"worktree/{self.segment.progress.turn.id}", news)
