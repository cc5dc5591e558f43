"""Where a run works: its project, its worktree, and the files that its readers see."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.features.coding.sessions.records import SessionRecord
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.projects import Project
from hydra_gateway.tools.workspace.worktree import Snapshot
from hydra_gateway.workflows.dependencies import RunDependencies
from hydra_gateway.workflows.engine.segment import RunSegment

LONGEST_PATCH = 120_000
_NO_GIT = (
    "{} is not a git repository with a commit, and this needs one. Use /code, choose another "
    "/project, or make a first commit there and send /new."
)


@frozen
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


class OwnWorktree(NamedTuple):
    """That of a part of the run which works apart from the rest."""

    session_id: int
    base: str
    prefix: str


@dataclass
class RunWorkspace:
    segment: RunSegment
    uses: RunDependencies
    own: OwnWorktree | None = None
    looking_at: str | None = None
    """The tree or commit that readers see. With "", no files; with None, the run's work."""
    making: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Parallel steps must not each make a worktree."""

    @property
    def base(self) -> str | None:
        return (self.own or self.segment.record).base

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
            raise TurnError(_NO_GIT.format(escape((await self.project()).name)))

    async def is_sandboxed(self) -> bool:
        """Whether readers see the run's own files, and a sandbox would hold commands there."""
        return self.looking_at is None and await self.uses.throwaways.cover(await self.project())

    def present(self) -> Workplace | None:
        session = self.uses.sessions.get((self.own or self.segment.record).session_id)
        if self.own and not session:
            raise TurnError("That attempt's worktree has been removed.")
        return self.uses.workplaces.of(session) if session else None

    async def place(self, *, shared: bool = False) -> Workplace:
        """The workplace, made on first need: the run's own, or with `shared` the conversation's."""
        progress, picker = self.segment.progress, self.uses.session_picker
        async with self.making:
            if not (place := self.present()):
                if shared:
                    place = self._take((await picker.workplace(progress)).session)
                else:
                    wanted = await self.project(), self.segment.record.words
                    place = self._take(await picker.up_to_date_session(progress, *wanted))
            if not place.worktree:
                raise TurnError(_NO_GIT.format(escape(place.project.name)))
            if not (place.session.prepared and place.worktree.exists):
                async with self.uses.workplaces.holding(place):
                    await self._recreate_worktree(place)
                    await self.uses.workplace_setup.prepare(place, progress)
            return place

    async def read_issue(self) -> None:
        """If the request names an issue, start from a session that has been given it."""
        record, picker = self.segment.record, self.uses.session_picker
        is_new = not (record.session_id or self.segment.records.steps(record.id))
        if is_new and (session := await picker.for_issue_in(record.words, self.segment.progress)):
            self._take(session)

    def _take(self, session: SessionRecord) -> Workplace:
        self.segment.change(session_id=session.id, project=session.project)
        self.segment.progress.note(session_id=session.id)
        self.segment.progress.label(escape(session.name))
        return self.uses.workplaces.of(session)

    async def tree(self) -> str:
        """What readers see now. Empty if that is no files."""
        if self.looking_at is not None:
            return self.looking_at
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
        if not (old := old or self.base):
            return Change([], "")
        git, new = await self.git(), new or (await self.snapshot()).tree
        files = await asyncio.to_thread(diffs.changes, git, old, new)
        patch = await asyncio.to_thread(diffs.readable_patch, git, old, new)
        return Change(files, clipped(patch, LONGEST_PATCH))

    def writes(self) -> list[Write]:
        """Its finished write steps, oldest first."""
        every, prefix = self.segment.records.steps(self.segment.id), self.own and self.own.prefix
        steps = (each.details for each in every if self.base and each.key.startswith(prefix or ""))
        return [Write(each["before"], each["after"]) for each in steps if "after" in each]

    async def _recreate_worktree(self, place: Workplace) -> None:
        """Recreate a deleted worktree from its branch, which has every write as a commit."""
        if place.session.prepared and not place.in_git().exists:
            place.session = self.uses.sessions.change(place.session, prepared=False)
            news = f"Its worktree had been deleted, so it is made again for {place.label}."
            self.segment.tell_once(f"worktree/{self.segment.progress.turn.id}", news)
