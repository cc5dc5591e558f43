"""The commit that a session starts from, and the one that /sync brings in."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

from hydra_channels.escapes import code
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.text import counted
from hydra_gateway.base.timing import Timing
from hydra_gateway.features.coding.projects.origins import Origin, Origins
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.tools.workspace.git import Git, GitError
from hydra_gateway.tools.workspace.projects import Project

_REMOTES = "refs/remotes/"


class Base(NamedTuple):
    commit: str
    branch: str | None
    note: str = ""
    """What the user should know about it, in Markdown."""


class Upstream(NamedTuple):
    ref: str
    """Its remote-tracking ref."""
    commit: str | None
    problem: str = ""
    """Why `commit` is only what was last fetched."""

    @property
    def name(self) -> str:
        return self.ref.removeprefix(_REMOTES)


class SessionBases:
    def __init__(self, origins: Origins, workplaces: Workplaces, timing: Timing) -> None:
        self._origins, self._workplaces, self._timing = origins, workplaces, timing
        self._fetches: dict[tuple[str, str], tuple[Future[str | None], float]] = {}

    async def for_new_work(self, project: Project, head: str, wanted: str = "") -> Base:
        """The checkout's `head`, or its upstream if it is merely behind.

        With `wanted`, that branch as `origin` has it.
        """
        git = Git(project.root, self._workplaces.git_environment)
        checked_out = await asyncio.to_thread(git.branch)
        if not (branch := wanted or checked_out):
            return Base(head, None, f"Starting from {head[:7]}, as your checkout is on no branch.")
        upstream = await self.upstream(project, branch, self._timing.fetch_before_work)
        if wanted and upstream.commit:
            await asyncio.to_thread(remember, git, upstream)
            note = f"Starting from {code(upstream.name)}. {upstream.problem}"
            return Base(upstream.commit, branch, note.strip())
        if wanted:
            raise TurnError(f"{code(upstream.name)} could not be fetched. Try again later.")
        return await asyncio.to_thread(_choose, git, head, branch, upstream)

    async def upstream(self, project: Project, branch: str, seconds: float) -> Upstream:
        """Fetched now, if `origin` has it and answers within that time."""
        git = Git(project.root, self._workplaces.git_environment)
        listing = ("for-each-ref", "--format=%(upstream)", f"refs/heads/{branch}")
        ref, problem = await asyncio.to_thread(git, *listing), ""
        ref = ref if ref.startswith(_REMOTES) and "\n" not in ref else f"{_REMOTES}origin/{branch}"
        remote, _, theirs = ref.removeprefix(_REMOTES).partition("/")
        if remote != "origin":
            problem = f"Hydra fetches only `origin`, so {code(remote)} is as you last fetched it."
        elif origin := await self._origins.unchanged(project):
            try:
                return Upstream(ref, await self._tip(origin, theirs, seconds))
            except (GitError, TimeoutError):
                problem = "`origin` could not be fetched, so this may be out of date."
        elif await self._origins.has_one(project):
            problem = (
                "The address of `origin` has changed, so it was not fetched. "
                "Send /sync to confirm the new one."
            )
        return Upstream(ref, await asyncio.to_thread(git.commit_of, ref), problem)

    async def _tip(self, origin: Origin, branch: str, seconds: float) -> str | None:
        """A slow fetch goes on, and its time counts for later callers, so only one waits for it."""
        key, loop = (str(origin.project.root), branch), asyncio.get_running_loop()
        if key not in self._fetches or self._fetches[key][0].done():
            self._fetches[key] = _start_fetch(origin, branch), loop.time()
        fetch, began = self._fetches[key]
        async with asyncio.timeout_at(began + seconds):
            return await asyncio.wrap_future(fetch)


def _start_fetch(origin: Origin, branch: str) -> Future[str | None]:
    """In a thread of its own, since Hydra's exit waits for those of the pool."""
    result: Future[str | None] = Future()
    result.set_running_or_notify_cancel()

    def fetch() -> None:
        try:
            result.set_result(origin.remote().tip(branch))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=fetch, daemon=True).start()
    return result


def _choose(git: Git, head: str, branch: str, upstream: Upstream) -> Base:
    if upstream.commit in (None, head):
        return Base(head, branch, upstream.problem)
    counts = git("rev-list", "--left-right", "--count", f"{head}...{upstream.commit}")
    ahead, behind = map(int, counts.split())
    ours, theirs = code(branch), code(upstream.name)
    if ahead:
        lacks = f" and {behind:,} behind it" if behind else ""
        note = f"your {ours}, which is {counted(ahead, 'commit')} ahead of {theirs}{lacks}"
    else:
        remember(git, upstream)
        head = upstream.commit or head
        note = f"{theirs}, which is {counted(behind, 'commit')} ahead of your {ours}"
    return Base(head, branch, f"Starting from {note}. {upstream.problem}".strip())


def remember(git: Git, upstream: Upstream) -> None:
    """Move the remote-tracking ref as `git fetch` would, which tells its commits from ours."""
    if upstream.commit and not upstream.problem:
        with suppress(GitError):  # The user's own fetch may hold its lock.
            git("update-ref", "-m", "fetch: by Hydra", upstream.ref, upstream.commit)


def not_yet_pulled(git: Git, branch: str, commit: str) -> int:
    """How many commits `commit` has that a branch lacks, if it lacks them only for want of a pull.

    0 if any is on no remote, or was once on the branch and has been amended or reset away.
    """
    ref = f"refs/heads/{branch}"
    lacking = ("rev-list", "--count", "--ignore-missing", commit, f"^{ref}")
    earlier = (git.maybe("rev-list", "--walk-reflogs", ref, "--") or "").split()
    never_there = git(*lacking, "--stdin", stdin="".join(f"^{each}\n" for each in earlier))
    is_behind = git(*lacking) == never_there and git(*lacking, "--not", "--remotes") == "0"
    return int(never_there) if is_behind else 0
