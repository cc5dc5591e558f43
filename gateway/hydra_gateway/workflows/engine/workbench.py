"""Where a run works: its project, its worktree, and the files that its readers see."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hydra_channels.quoting import code, escape
from hydra_gateway.coding.checkpoints import Checkpoints
from hydra_gateway.coding.choosing import Choosing
from hydra_gateway.coding.preparing import Preparing
from hydra_gateway.coding.sessions import Sessions
from hydra_gateway.coding.workplaces import Workplace, Workplaces
from hydra_gateway.turns.records import clipped
from hydra_gateway.turns.runner import Parked, TurnError
from hydra_gateway.workflows.control import Halt
from hydra_gateway.workflows.engine.stretch import Stretch
from hydra_gateway.workspace import diffs, merging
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


@dataclass
class Writing:
    place: Workplace
    before: str
    """The commit from which the step started."""
    is_continued: bool
    """The worktree holds what an earlier try at it left."""


@dataclass
class Workbench:
    stretch: Stretch
    projects: Projects
    choosing: Choosing
    workplaces: Workplaces
    sessions: Sessions
    preparing: Preparing
    checkpoints: Checkpoints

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
        """Between two trees or commits. By default, all that the run has written."""
        if not (old := old or self.stretch.record.base):
            return Change([], "")
        git, new = await self.git(), new or (await self.snapshot()).tree
        files = await asyncio.to_thread(diffs.changes, git, old, new)
        patch = await asyncio.to_thread(diffs.readable_patch, git, old, new)
        return Change(files, clipped(patch, LONGEST_PATCH))

    @asynccontextmanager
    async def writing(self, key: str) -> AsyncIterator[Writing]:
        """One writer at a time. A try that was cut off by a crash or a failure is set aside."""
        stretch, place = self.stretch, await self.place()
        worktree, turn_id = place.in_git(), stretch.progress.turn.id
        async with self.workplaces.holding(place):
            await self.preparing.prepare(place, stretch.progress)
            earlier = stretch.records.step(stretch.id, key)
            # Once anything else has worked here, going back would take that along.
            newest = [each.turn_id for each in self.checkpoints.of(place)[-1:]]
            is_continued = bool(earlier and (earlier.details["paused"] or newest != [turn_id]))
            async with self.checkpoints.recording(place, turn_id) as before_change:
                await before_change()
            if not earlier:
                message = f"{place.session.title}\n\nThe work before {stretch.record.name}."
                before = await asyncio.to_thread(merging.commit_all, worktree, message)
            else:
                before = earlier.details["before"]
                if not is_continued:
                    await self._set_aside(place, key, before)
            self._begin(key, before, paused=False)
            try:
                yield Writing(place, before, is_continued)
            except (asyncio.CancelledError, Parked, Halt):
                self._begin(key, before, paused=True)
                raise
            except Exception:
                await self._set_aside(place, key, before)
                raise

    async def commit(self, writing: Writing, key: str, account: str) -> str:
        place, record = writing.place, self.stretch.record
        message = f"{place.session.title}\n\n{account}\n\n{record.name}, step {key}."
        news = f"{record.name} has worked in this folder, and committed. Read files afresh."
        if news not in place.session.news:
            self.sessions.tell_agent(place.session, news)
        return await asyncio.to_thread(merging.commit_all, place.in_git(), message)

    def _begin(self, key: str, before: str, *, paused: bool) -> None:
        stretch = self.stretch
        with stretch.records.database.transaction():
            if not stretch.record.base:
                stretch.change(base=before)
            stretch.records.put_step(
                stretch.id, key, "ask", finished=False, before=before, paused=paused
            )

    async def _set_aside(self, place: Workplace, key: str, before: str) -> None:
        worktree = place.in_git()
        now = await asyncio.to_thread(worktree.snapshot)
        tree = await asyncio.to_thread(worktree.checkout(), "rev-parse", f"{before}^{{tree}}")
        if now.tree != tree:
            name = f"partial-{self.stretch.id}-{now.tree[:8]}"
            await self.checkpoints.keep(place, now, name)
            ref = code(f"refs/{worktree.branch}/{name}")
            self.stretch.tell_once(name, f"the half-done work of {code(key)} is kept as {ref}.")
        await asyncio.to_thread(worktree.restore, Snapshot(before, tree))
