"""Following Hydra's home and the projects when they move, since both are stored by their paths."""

import logging
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select, union

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.processes import child_environment
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.store.prepared import Prepared
from hydra_gateway.base.store.tables import core
from hydra_gateway.core.access.owner_notices import OwnerNotices
from hydra_gateway.features.coding.projects.git_programs import programs_fact
from hydra_gateway.features.coding.projects.proposals import env_fact
from hydra_gateway.features.coding.projects.watches import move_watch
from hydra_gateway.features.coding.sessions.records import SessionRecord, Sessions
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.projects import Project, Projects
from hydra_gateway.tools.workspace.reattach import reattach, record_in
from hydra_gateway.tools.workspace.worktree import Worktree

log = logging.getLogger(__name__)

_WITH_PROJECTS = [each for each in core.projects.metadata.tables.values() if "project" in each.c]
_paths = union(select(core.projects.c.path), *(select(t.c.project) for t in _WITH_PROJECTS))
_PROJECTS = Prepared(select(_paths.subquery().c.path))


class Relocation:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        facts: Facts,
        projects: Projects,
        sessions: Sessions,
        owner_notices: OwnerNotices,
    ) -> None:
        self._settings, self._database, self._facts = settings, database, facts
        self._projects, self._sessions, self._owner_notices = projects, sessions, owner_notices
        self._environment = child_environment(settings)
        self._tried: set[tuple[object, ...]] = set()
        self._records: dict[str, Path] = {}
        """For each worktree that was found in order, its repository's record of it."""

    def repair(self) -> None:
        """It only looks at a few files, unless something has moved. Then it blocks on git."""
        for path in self._stored_projects():
            if not Path(path).exists():
                with suppress(TurnError):
                    self._follow_project(path)
        for session in self._sessions.all():
            try:
                if session.branch:
                    self._follow_worktree(session)
            except (TurnError, OSError) as error:
                log.warning("The worktree of %s could not be repaired: %s", session.name, error)

    def _stored_projects(self) -> set[str]:
        rows = self._database.all(_PROJECTS)
        return {row["path"] for row in rows if (row["path"] or "").startswith("/")}

    def _follow_project(self, old: str) -> None:
        present = self._projects.open_to(Role.OWNER)
        if (attempt := (old, *((p.path, p.is_repository) for p in present))) in self._tried:
            return
        self._tried.add(attempt)
        was, taken = self._projects.at(old), self._stored_projects()
        sessions = [each for each in self._sessions.all() if each.project == old and each.branch]
        found = [each for each in present if self._made(each, sessions)] or [
            each for each in present if str(each.path) not in taken and self._is_like(each, was)
        ]
        if len(found := [each for each in found if each.name == was.name] or found) != 1:
            return
        new, run = str(found[0].path), self._database.run
        with self._database.transaction():
            for table in _WITH_PROJECTS:
                run(table.update().where(table.c.project == old).values(project=new))
            in_place = core.sessions.update().where(core.sessions.c.directory == old)
            run(in_place.values(directory=new, agent_session=None))
            if self._database.get(core.projects, new):
                run(core.projects.delete().filter_by(path=old))
            run(core.projects.update().filter_by(path=old).values(path=new))
            for fact in (programs_fact, env_fact):
                self._facts.set(fact(new), self._facts.get(fact(old)))
            move_watch(self._facts, old, new)
            self._owner_notices.send(
                f"{old} is gone, and {new} is the same project. Its sessions, check, "
                "rules and tasks have moved there."
            )

    def _made(self, project: Project, sessions: list[SessionRecord]) -> bool:
        """Whether its repository made one of these sessions' worktrees."""
        worktrees = [w for each in sessions if (w := self._worktree(each, project)).exists]
        if not project.is_repository or not worktrees:
            return False
        common = Git(project.root, self._environment).common_directory()
        return any(record_in(each, common) for each in worktrees)

    def _is_like(self, project: Project, was: Project) -> bool:
        """By its origin or its commits where those were noted, and otherwise by its name."""
        bases = {s.base for s in self._sessions.all() if s.base and s.project == str(was.path)}
        if (origin := was.remote.partition(" ")[0]) in ("", "none") and not bases:
            return project.name == was.name
        git = Git(project.root, self._environment)
        return project.is_repository and (
            git.maybe("config", "remote.origin.url") == origin or any(map(git.commit_of, bases))
        )

    def _worktree(self, session: SessionRecord, project: Project) -> Worktree:
        assert session.branch
        directory = self._settings.home / "worktrees" / Path(session.directory).name
        if not directory.is_dir():
            directory = Path(session.directory)
        return Worktree(project.root, directory, session.branch, self._environment)

    def _follow_worktree(self, session: SessionRecord) -> None:
        if (record := self._records.get(session.directory)) and record.exists():
            return  # Each coding turn comes here for every session.
        self._records.pop(session.directory, None)  # It may come back, and be out of date.
        project = self._projects.at(session.project)
        if not (worktree := self._worktree(session, project)).exists:
            return
        if worktree.directory.resolve() != Path(session.directory).resolve():
            # An agent's own session is tied to its folder. The next is told what was asked.
            self._sessions.change(session, directory=str(worktree.directory), agent_session=None)
        if worktree.is_attached:
            self._records[str(worktree.directory)] = worktree.git_directory / "gitdir"
            return
        if not project.is_repository:
            return
        if not (start := reattach(worktree, filter(None, [session.base]))):
            return
        pushed = session.pushed and worktree.checkout().commit_of(session.pushed)
        self._sessions.change(session, base=start, pushed=pushed)
        self._database.run(core.checkpoints.delete().filter_by(session_id=session.id))
        other = (
            ""
            if start == session.base
            else " The session now starts from a different commit; see /diff."
        )
        self._owner_notices.send(
            f"{project.name} has been cloned afresh. The files of {session.name} "
            f"are as they were, but its commits and what /undo kept went with the old clone.{other}"
        )
