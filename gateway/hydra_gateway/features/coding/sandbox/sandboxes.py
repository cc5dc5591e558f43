"""Each session's sandbox: proven once, started at first need, and ended with its session."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, AsyncExitStack, nullcontext, suppress
from dataclasses import dataclass
from functools import partial

from hydra_channels.frozen import frozen
from hydra_gateway.base.folders import remove_folder, scratch_folder
from hydra_gateway.base.on_demand import OnDemand
from hydra_gateway.base.processes import Children
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import MINUTE, Timing, end_task
from hydra_gateway.core.access.owner_notices import OwnerNotices
from hydra_gateway.features.coding.sandbox.host_permissions import HostQuestions, is_granted
from hydra_gateway.features.coding.sandbox.policy import Openings, prepare_policy
from hydra_gateway.features.coding.sandbox.shared_packages import own_packages
from hydra_gateway.features.coding.sessions.rules import SANDBOX_OFF, PermissionRules
from hydra_gateway.features.coding.sessions.secret_files import withdraw_secret_files
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.sandbox.addresses import Destination, Resolver, look_up
from hydra_gateway.tools.sandbox.policy import SandboxError
from hydra_gateway.tools.sandbox.private_git import PrivateGit
from hydra_gateway.tools.sandbox.probe import Fault, backend_for, probe
from hydra_gateway.tools.sandbox.proxy import Proxy, Refused, forward
from hydra_gateway.tools.sandbox.sandbox import Job, Sandbox
from hydra_gateway.tools.workspace.projects import Project

log = logging.getLogger(__name__)

_PROBE_AGAIN = 10 * MINUTE


@frozen
class RunningSandbox:
    sandbox: Sandbox
    openings: Openings
    git: PrivateGit | None
    withdrawn: list[str]
    """A notice about secret files that were moved out, until it has been shown."""


@dataclass
class SessionSandbox:
    place: Workplace
    process: OnDemand[RunningSandbox]
    questions: HostQuestions | None = None
    """Those of the turn that is using it. Between turns nobody is asked."""
    used_at: float = 0


class Sandboxes:
    def __init__(
        self,
        settings: Settings,
        children: Children,
        rules: PermissionRules,
        owner_notices: OwnerNotices,
        timing: Timing,
    ) -> None:
        self._settings, self._children, self._rules = settings, children, rules
        self._owner_notices, self._timing = owner_notices, timing
        self._search_path = settings.variables.get("PATH", os.defpath)
        self.backend = backend_for(self._search_path)
        self.resolve: Resolver = look_up
        self._probe: asyncio.Task[Fault | None] | None = None
        self._probed_at = 0.0
        self._sessions: dict[int, SessionSandbox] = {}

    def is_wanted(self, project: Project) -> bool:
        return self._settings.sandbox and not self._rules.subjects(str(project.path), SANDBOX_OFF)

    async def fault(self) -> Fault | None:
        """Why none can be used here. A failed probe is made again later, since there are cures."""
        has_failed = self._probe and self._probe.done() and self._probe.result()
        if not self._probe or (has_failed and self._timing.now() > self._probed_at + _PROBE_AGAIN):
            self._probed_at = self._timing.now()
            self._probe = asyncio.create_task(self._run_probe())
        return await asyncio.shield(self._probe)

    async def covers(self, place: Workplace) -> bool:
        return self.is_wanted(place.project) and not await self.fault()

    def of(self, place: Workplace) -> SessionSandbox:
        """Only for a place that it `covers`."""
        number = place.session.id
        if not (session := self._sessions.get(number)):
            process = OnDemand(
                partial(self._start, number),
                self._timing.sandbox_idle,
                is_alive=partial(self._is_current, number),
                is_busy=partial(self._serves, number),
            )
            session = self._sessions[number] = SessionSandbox(place, process)
        session.place, session.used_at = place, self._timing.now()
        return session

    def session_ids(self) -> list[int]:
        return [number for number, each in self._sessions.items() if each.process.running]

    def running(self, session_id: int) -> Sandbox | None:
        session = self._sessions.get(session_id)
        return session.process.current.sandbox if session and session.process.current else None

    def jobs(self, session_id: int) -> list[Job]:
        return sandbox.jobs() if (sandbox := self.running(session_id)) else []

    def paused(self, session_id: int) -> AbstractContextManager[None]:
        return sandbox.paused() if (sandbox := self.running(session_id)) else nullcontext()

    async def end(self, session_id: int) -> None:
        """With all that runs in it. The next command starts another."""
        if session := self._sessions.get(session_id):
            await session.process.close()

    async def close(self) -> None:
        await asyncio.gather(*map(self.end, self._sessions), *filter(None, [self._probe]))

    async def start(
        self,
        sandbox: Sandbox,
        permit: Callable[[Destination], Awaitable[None]],
        cleanup: AsyncExitStack,
    ) -> None:
        """Start one with its proxy and its ports. `permit` raises Refused, or lets a host pass."""
        await sandbox.start(self._children, cleanup)
        proxy = Proxy(permit, self._settings.variables, sandbox.proxy_password, self.resolve)
        cleanup.push_async_callback(
            end_task, asyncio.create_task(proxy.serve(sandbox.proxy_listener))
        )
        for port in () if self.backend.shares_loopback else sandbox.policy.local_ports:
            with suppress(PermissionError):  # Nothing inside may listen below 1024.
                listener = cleanup.enter_context(await sandbox.listen(port))
                cleanup.push_async_callback(end_task, asyncio.create_task(forward(listener, port)))

    async def _run_probe(self) -> Fault | None:
        if fault := await probe(self.backend, self._children, self._search_path):
            log.warning("No sandbox can be used: %s", fault)
            self._owner_notices.send(f"There is no sandbox here, so commands ask first. {fault}")
        return fault

    def _serves(self, number: int, running: RunningSandbox) -> bool:
        """A server keeps its sandbox, but not for a session that its user has left behind."""
        unused_for = self._timing.now() - self._sessions[number].used_at
        return bool(running.sandbox.jobs()) and unused_for < self._timing.forgotten_server

    def _is_current(self, number: int, running: RunningSandbox) -> bool:
        place = self._sessions[number].place
        is_the_same = running.openings == Openings.of(place, self._rules)
        return running.sandbox.alive and is_the_same and place.directory.is_dir()

    async def _start(self, number: int, cleanup: AsyncExitStack) -> RunningSandbox:
        place = self._sessions[number].place
        openings = Openings.of(place, self._rules)
        scratch = scratch_folder(self._settings.home) / str(number)
        await asyncio.to_thread(remove_folder, scratch)
        withdrawn = []
        if place.worktree and not openings.trusted:
            withdrawn = await asyncio.to_thread(withdraw_secret_files, place.worktree)
        policy = await asyncio.to_thread(prepare_policy, self._settings, place, openings, scratch)
        sandbox = Sandbox(self.backend, policy, scratch)
        try:
            await self.start(sandbox, partial(self._permit, number), cleanup)
        except SandboxError:
            if not policy.layers:
                raise
            await cleanup.aclose()
            await own_packages(place)  # The system may have stopped allowing the mount.
            return await self._start(number, cleanup)
        git = PrivateGit(sandbox, place.worktree) if place.worktree else None
        return RunningSandbox(sandbox, openings, git, withdrawn)

    async def _permit(self, number: int, destination: Destination) -> None:
        session = self._sessions[number]
        if is_granted(self._rules, session.place.session, destination):
            return
        if not session.questions or not await session.questions.allows(destination):
            raise Refused(f"The user has not allowed this sandbox to reach {destination}.")
