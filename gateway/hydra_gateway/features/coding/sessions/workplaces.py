"""Where a conversation's work happens, and who has it at the moment."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from hydra_channels.escapes import code, escape
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.processes import child_environment
from hydra_gateway.base.settings import Settings
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import OPEN, State, TurnRecords
from hydra_gateway.features.coding.sessions.change import (
    SessionChange,
    ShownChanges,
    base_of,
    tree_number,
)
from hydra_gateway.features.coding.sessions.records import SessionRecord, Sessions
from hydra_gateway.features.coding.sessions.secret_files import holds_secrets
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.folders import is_real
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.ignored_files import IgnoredFiles
from hydra_gateway.tools.workspace.projects import Project, Projects
from hydra_gateway.tools.workspace.worktree import Snapshot, Worktree


class WorktreeGivenUp(TurnError):
    """The session has only answered questions, and keeps no worktree until one is needed."""

    def __init__(self, place: "Workplace") -> None:
        super().__init__(f"{escape(place.session.name)} has changed nothing so far.")
        self.place = place


@dataclass
class Workplace:
    """A session together with its project and, under git, its worktree."""

    project: Project
    session: SessionRecord
    worktree: Worktree | None

    @property
    def directory(self) -> Path:
        return Path(self.session.directory)

    @property
    def project_directory(self) -> Path:
        """Where the setup and the check run: in a monorepo's worktree, the project's own folder."""
        inside = self.directory.resolve() / self.project.path.relative_to(self.project.root)
        return (
            inside
            if self.worktree and inside.is_dir() and is_real(inside)
            else self.directory.resolve()
        )

    @property
    def label(self) -> str:
        branch = f", branch {code(self.session.branch)}" if self.session.branch else ""
        return escape(self.project.name) + branch

    def button(self, label: str, command: str, seen: Snapshot | None = None) -> Button:
        """A button that runs a command on this session.

        With `seen`, the command can tell whether the files are still as its card described.
        """
        tree = tree_number(seen.tree) if seen else ""
        return Button(label, f"/{command} {self.session.id} {tree}".strip())

    @property
    def gave_up_its_worktree(self) -> bool:
        is_unmade = self.worktree and not (self.session.prepared or self.worktree.exists)
        return bool(is_unmade and self.session.briefed_to)

    def in_git(self) -> Worktree:
        if not self.worktree:
            raise TurnError(
                f"{escape(self.project.name)} is not a git repository with a commit, "
                "so Hydra keeps no record of its changes."
            )
        return self.worktree

    def require_repository(self) -> None:
        if self.worktree and not self.worktree.is_attached:
            raise TurnError(
                f"The repository at {code(str(self.project.path))} is gone. Put it back, or under "
                f"HYDRA_WORKDIR. This session's files are safe in {code(str(self.directory))}."
            )

    def base_of(self, now: Snapshot) -> str:
        return base_of(self.session, self.in_git(), now)

    def change(self, now: Snapshot | None = None, checkout: Git | None = None) -> SessionChange:
        """Blocks."""
        worktree = self.in_git()
        base = self.base_of(now := now or worktree.snapshot())
        files = diffs.changes(checkout or worktree.checkout(), base, now.tree)
        return SessionChange(base, now, files)

    async def still_has(self, tree: str) -> bool:
        """No ref holds the files as a turn left them, so `git gc` may drop them once changed."""
        return await asyncio.to_thread(self.in_git().checkout().has_object, tree)

    @property
    def ignored_files(self) -> IgnoredFiles:
        """An undo must not hand untrusted code the secrets that were taken from it."""
        is_trusted = self.session.trusted
        return IgnoredFiles(self.in_git(), lambda path: not is_trusted and holds_secrets(path))

    @property
    def shown(self) -> ShownChanges:
        return ShownChanges(self.in_git())

    async def change_for_card(self, now: Snapshot | None = None) -> SessionChange:
        """For a caller that shows it, after which it can be merged or pushed with no question."""
        self.shown.add(change := await asyncio.to_thread(self.change, now))
        return change


class Workplaces:
    def __init__(
        self,
        settings: Settings,
        projects: Projects,
        sessions: Sessions,
        records: TurnRecords,
        paused: Callable[[int], AbstractContextManager[None]],
        repair: Callable[[], None],
    ) -> None:
        """`paused` holds still what runs in the sandbox of the session with that id.

        `repair` follows whatever has been moved.
        """
        self._paused, self.repair = paused, repair
        self._projects, self._sessions, self._records = projects, sessions, records
        self.git_environment = child_environment(settings)
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    def of(self, session: SessionRecord) -> Workplace:
        project, worktree = self._projects.at(session.project), None
        if session.branch:
            directory, paused = Path(session.directory), partial(self._paused, session.id)
            worktree = Worktree(
                project.root, directory, session.branch, self.git_environment, paused
            )
        return Workplace(project, session, worktree)

    def current(
        self,
        conversation: str,
        role: Role,
        session_id: int | None = None,
        *,
        replied: int | None = None,
        needs_files: bool = True,
    ) -> Workplace:
        """The conversation's workplace, or that of an earlier session which a button names.

        `replied` is one that intake has bound the message to, which may be another conversation's.
        """
        self.repair()
        session, session_id = self._sessions.current(conversation), session_id or replied
        if session_id and (not session or session.id != session_id):
            session = self._sessions.get(session_id)
            is_bound = session_id == replied and role is Role.OWNER
            if not session or not (is_bound or session.conversation == conversation):
                raise TurnError("That session is gone, or belongs to another conversation.")
        if not session or not (place := self.of(session)).project.is_open_to(role):
            raise TurnError("There is no coding session here yet. Start one with /code.")
        if place.gave_up_its_worktree:
            if needs_files:
                raise WorktreeGivenUp(place)
            return place
        if place.worktree and not place.worktree.exists:
            raise TurnError("This session's worktree is not there yet, or has been deleted.")
        place.require_repository()
        return place

    def is_in_use(self, session: SessionRecord, *states: State) -> bool:
        return any(
            turn.session_id == session.id and turn.state in (states or OPEN)
            for turn in self._records.all_open()
        )

    def is_held(self, session: SessionRecord) -> bool:
        return session.id in self._locks

    @asynccontextmanager
    async def holding(self, place: Workplace) -> AsyncIterator[None]:
        """Lock a workplace, so that one thing at a time changes it, and reload its session."""
        async with self._locks.setdefault(place.session.id, asyncio.Lock()):
            if not (session := self._sessions.get(place.session.id)):
                raise TurnError("That session has just been cleaned up. Send your message again.")
            place.session = session
            yield

    @asynccontextmanager
    async def between_turns(
        self, progress: Progress, session_id: int | None = None, seen: int | None = None
    ) -> AsyncIterator[Workplace]:
        """Lock the workplace for a command that changes it. Refuses while the agent is at work."""
        place = self.of_command(progress, session_id)
        if self.is_in_use(place.session, State.RUNNING, State.WAITING):
            raise TurnError("The agent is still at work here. Wait for it, or /stop it first.")
        async with self.holding(place):
            if seen is not None and place.worktree and not place.session.trusted:
                now = await asyncio.to_thread(place.worktree.snapshot)
                if tree_number(now.tree) != seen:
                    raise TurnError(
                        "The code has changed since that card. /diff shows it as it is."
                    )
            yield place

    @asynccontextmanager
    async def after_turn(
        self, progress: Progress, session_id: int | None = None
    ) -> AsyncIterator[Workplace]:
        """The same for an offer that is made while the agent works: it waits instead."""
        place = self.of_command(progress, session_id)
        if self.is_held(place.session):
            progress.status("Waiting for the agent's turn to end…")
        async with self.holding(place):
            yield place

    def of_command(
        self, progress: Progress, session_id: int | None = None, *, labelled: bool = True
    ) -> Workplace:
        """The workplace that a command was sent to. A reply to its answer then goes there too."""
        turn = progress.turn
        # After a question the command runs again, and must not land on another session.
        place = self.current(
            turn.conversation,
            turn.role,
            turn.details.session or session_id,
            replied=target.session if (target := turn.details.target) else None,
        )
        progress.note(details=replace(turn.details, session=place.session.id))
        if labelled:
            progress.label(escape(place.session.name))
        return place
