"""Polling a project's forge for labelled issues and a red default branch, for /inbox to list."""

import asyncio
import logging
from dataclasses import asdict, replace
from pathlib import Path

from hydra_channels.escapes import shorten
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import Timing
from hydra_gateway.features.coding.projects.origins import Origins
from hydra_gateway.features.coding.stored_names import WATCHED_PROJECTS
from hydra_gateway.tools.forges.protocol import Forge, ForgeError
from hydra_gateway.tools.workspace.projects import Project, Projects

log = logging.getLogger(__name__)

_MOST_ISSUES = 50


@frozen
class Watch:
    label: str
    found: dict[str, str]
    """Titles, as other people's plain text, by issue number or by `ci-` and a commit."""
    started: list[str]
    problem: str = ""
    """Why the last look failed, in Markdown."""

    @property
    def waiting(self) -> dict[str, str]:
        return {key: title for key, title in self.found.items() if key not in self.started}


class ProjectWatches:
    def __init__(self, projects: Projects, origins: Origins, facts: Facts, timing: Timing) -> None:
        self._projects, self._origins, self._facts, self._timing = projects, origins, facts, timing
        self._added = asyncio.Event()

    def all(self) -> dict[str, Watch]:
        """By the project's path."""
        stored = (self._facts.get(WATCHED_PROJECTS) or {}).items()
        return {path: Watch(**each) for path, each in stored if Path(path).is_dir()}

    async def add(self, project: Project, forge: Forge, label: str) -> Watch:
        """It looks at once, so that a token which cannot read issues is an error now."""
        found = await _look(forge, label)
        earlier = self.all().get(str(project.path))
        self._store(project, watch := Watch(label, found, earlier.started if earlier else []))
        self._added.set()
        return watch

    def remove(self, project: Project) -> None:
        self._store(project, None)

    def take(self, project: Project, key: str) -> bool:
        """Mark something as started. False if it is not waiting."""
        if not (watch := self.all().get(str(project.path))) or key not in watch.waiting:
            return False
        self._store(project, replace(watch, started=[*watch.started, key]))
        return True

    async def run(self) -> None:
        while True:
            self._added.clear()
            waits = [await self._poll(self._projects.at(path)) for path in self.all()]
            if self._facts.get(WATCHED_PROJECTS):  # A project that is gone may come back.
                await asyncio.sleep(max([self._timing.project_poll, *waits]))
            else:
                await self._added.wait()
                await asyncio.sleep(self._timing.project_poll)

    async def _poll(self, project: Project) -> float:
        """Returns the seconds that a rate limit asks for."""
        if not (before := self.all().get(str(project.path))):
            return 0
        found, problem, wait = before.found, "", 0.0
        try:
            if not (origin := await self._origins.unchanged(project)):
                raise TurnError(
                    "The project's `origin` is gone or has changed. Send `/project watch` again."
                )
            found = await _look(origin.known_forge(), before.label)
        except TurnError as error:
            problem, wait = str(error), error.wait if isinstance(error, ForgeError) else 0
        except Exception:
            log.exception("%s could not be watched", project.name)
            problem = "Its forge gave an answer that I could not read."
        if (watch := self.all().get(str(project.path))) and watch.label == before.label:
            # An issue that loses its label and gets it again is offered again.
            after = Watch(watch.label, found, [k for k in watch.started if k in found], problem)
            if after != watch:
                self._store(project, after)
        return wait

    def _store(self, project: Project, watch: Watch | None) -> None:
        stored = (self._facts.get(WATCHED_PROJECTS) or {}) | {
            str(project.path): watch and asdict(watch)
        }
        self._facts.set(WATCHED_PROJECTS, {path: each for path, each in stored.items() if each})


def move_watch(facts: Facts, old: str, new: str) -> None:
    """For a project that has moved."""
    if old in (stored := facts.get(WATCHED_PROJECTS) or {}):
        facts.set(
            WATCHED_PROJECTS, {new if path == old else path: each for path, each in stored.items()}
        )


async def _look(forge: Forge, label: str) -> dict[str, str]:
    branch = await forge.default_branch()
    ci, found = await forge.branch_ci(branch), {}
    if ci.failed:
        names = ", ".join(each.name for each in ci.failed)
        found[f"ci-{ci.commit[:10]}"] = shorten(f"CI failed on {branch}: {names}", 80)
    for issue in (await forge.issues(label))[:_MOST_ISSUES]:
        found[str(issue.number)] = shorten(f"#{issue.number} {issue.title}", 80)
    return found
