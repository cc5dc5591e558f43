"""The four primitives that workflows are written in.

A workflow is run from its top after every gate and restart, and a finished key gives back its
stored result. So whatever it learns from outside, it must learn in a step.
"""

import asyncio
import inspect
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from types import NoneType
from typing import Any, Generic, TypeVar, overload

from pydantic import TypeAdapter, ValidationError

from hydra_channels.escapes import code, verbatim
from hydra_channels.frozen import frozen
from hydra_gateway.core.decisions import REVISE, Option
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import with_quote
from hydra_gateway.tools.forges.mentions import issue_in, mention_in
from hydra_gateway.workflows.dependencies import RunDependencies
from hydra_gateway.workflows.engine.ask_step import TRIED, StepFailed, ask_role
from hydra_gateway.workflows.engine.copies import Copies
from hydra_gateway.workflows.engine.documents import APPROVE_OR_REVISE, Artifact, Verdict, joined
from hydra_gateway.workflows.engine.model_assignments import ModelAssignments
from hydra_gateway.workflows.engine.outputs import STORED, Output
from hydra_gateway.workflows.engine.roles import AgentRole, Tier, load_role
from hydra_gateway.workflows.engine.scope import RunBudget, Scope
from hydra_gateway.workflows.engine.segment import RunSegment
from hydra_gateway.workflows.engine.workspace import RunWorkspace
from hydra_gateway.workflows.lifecycle import GATE, RESTART, Halt
from hydra_gateway.workflows.records import RunRecord, Step

T = TypeVar("T")
Item = TypeVar("Item")

_MOST_AT_ONCE = 6


@frozen
class Gathered(Generic[T]):
    results: dict[str, T]
    failures: dict[str, str]
    """Why each of the others failed, in Markdown."""


@frozen
class Run(Scope):
    prefix: str = ""
    before_call: Callable[[], Awaitable[None]] | None = None
    """It may park the run."""

    @property
    def record(self) -> RunRecord:
        return self.segment.record

    @property
    def request(self) -> str:
        """The user's words for a prompt, with what they quoted and any issue that they name."""
        record, session = self.record, self.uses.sessions.get(self.record.session_id)
        names_one = issue_in(record.request) or mention_in(record.request)
        background = session.background if session and names_one else ""
        return joined(with_quote(record.request, record.quoted), background)

    async def ask(
        self,
        key: str,
        role: str | AgentRole,
        prompt: str,
        output: type[Output],
        *,
        tier: Tier | None = None,
    ) -> Output:
        """Ask a role in a fresh session. A writer's step ends in a commit."""
        if step := self.step(key):
            return self._stored(step, "ask", output)
        if self.before_call:
            await self.before_call()
        role = load_role(role, self.uses.settings.home) if isinstance(role, str) else role
        role, key = role.model_copy(update={"tier": tier or role.tier}), self.prefix + key
        with self.segment.working(key, role.name):
            return await ask_role(self, key, role, prompt, output)

    @overload
    async def do(self, key: str, work: Callable[[], object]) -> None: ...
    @overload
    async def do(self, key: str, work: Callable[[], Awaitable[T]], output: type[T]) -> T: ...
    @overload
    async def do(self, key: str, work: Callable[[], T], output: type[T]) -> T: ...
    async def do(self, key: str, work: Callable[[], Any], output: Any = NoneType) -> Any:
        """Ordinary code, remembered.

        A plain function runs in the transaction that stores its result, and so exactly once.
        An async one is run again if a crash cuts it off.
        """
        if step := self.step(key):
            return self._stored(step, "do", output)
        key, adapter = self.prefix + key, TypeAdapter(output)

        def keep(result: object, seconds: float) -> Any:
            kept = None if output is NoneType else adapter.dump_python(result, mode="json")
            self.segment.finish(key, "do", kept, seconds)
            return adapter.validate_python(kept)

        with self.segment.records.database.transaction():
            if not inspect.isawaitable(result := work()):
                return keep(result, 0)
        with self.segment.working(key) as began:
            return keep(await result, time.monotonic() - began)

    async def gate(
        self, key: str, artifact: Artifact, options: tuple[Option, ...] = APPROVE_OR_REVISE
    ) -> Verdict:
        """Parks the run until an owner answers. [Cancel] is always offered too."""
        segment, whole_key = self.segment, self.prefix + key
        step = segment.step(whole_key)
        if step and step.finished:
            return self._stored(step, GATE, Verdict)
        # A note asks for another version, so it holds even if this one has changed meanwhile.
        if step and (step.details["sha256"] == artifact.sha256 or step.result[0] == REVISE):
            segment.finish(whole_key, GATE, step.result, 0, **step.details)
            return Verdict(*step.result)
        await self.keep(f"{key}/{artifact.sha256[:12]}", artifact)
        file = artifact.file(segment.id)
        raise Halt(verbatim(artifact.summary), options, whole_key, artifact.sha256, file)

    async def each(
        self,
        key: str,
        items: Mapping[str, Item],
        work: Callable[["Run", Item], Awaitable[T]],
        *,
        need: int = 1,
    ) -> Gathered[T]:
        """A few at a time, each in a part of its own. The step fails if fewer than `need` end well.

        Whatever has to park the run waits until the others have ended, so no work is in flight.
        """
        step, room = self.step(key), asyncio.Semaphore(_MOST_AT_ONCE)
        failures = self._stored(step, "each", dict[str, str]) if step else {}

        async def one(name: str) -> T:
            async with room:
                return await work(self.part(f"{key}/{name}"), items[name])

        names = [name for name in items if name not in failures]
        ended = await asyncio.gather(*map(one, names), return_exceptions=True)
        results: dict[str, T] = {}
        for name, outcome in zip(names, ended, strict=True):
            if isinstance(outcome, StepFailed):
                failures[name] = str(outcome)
            elif isinstance(outcome, BaseException):
                raise outcome
            else:
                results[name] = outcome
        if len(results) < (need := min(need, len(items))):
            count = f"This step needs {need} of {len(items)} to answer, and {len(results)} did."
            raise StepFailed("\n".join((count, *failures.values())))
        if not step:  # So that those which failed stay failed, and later steps keep their ground.
            self.segment.finish(self.prefix + key, "each", failures)
        return Gathered(results, failures)

    def part(self, name: str, *, share: float | None = None, prompt_context: str = "") -> "Run":
        """The same run, for steps whose keys start with `name/`.

        They get that `share` of this part's budget, and the `prompt_context` in every prompt.
        """
        prefix, budget = f"{self.prefix}{name}/", self.budget
        if share is not None:
            budget = RunBudget(self.segment, prefix, share * budget.share, budget)
        context = (*self.prompt_context, prompt_context)
        return replace(self, prefix=prefix, budget=budget, prompt_context=context)

    async def keep(self, key: str, artifact: Artifact, *, send: bool = False) -> None:
        """Put an artifact in the trace and the handoff, and with `send` in the chat, silently."""

        def keep() -> None:
            if artifact.document:
                about = {"name": artifact.name, "sha256": artifact.sha256}
                self.note("artifact", key, artifact.document, **about)
            if send:
                self.segment.progress.tell(Reply(file=artifact.file(self.segment.id)))

        await self.do(key, keep)

    def note(self, kind: str, key: str, text: str = "", **details: object) -> None:
        """Add to the trace. Call it inside `do`, or it is added again after every gate."""
        self.segment.note(kind, self.prefix + key, text, **details)

    def step(self, key: str) -> Step | None:
        """A finished step. An ask's details are its role, tier, model, and commits if it wrote."""
        step = self.segment.step(self.prefix + key)
        return step if step and step.finished else None

    def commands_run(self, key: str) -> list[str]:
        """What a role with `run` access ran in a step, each with its output, as Hydra saw it."""
        return self.segment.noted(TRIED, self.prefix + key)

    def _stored(self, step: Step, kind: str, output: type[T]) -> T:
        with suppress(ValidationError):
            if step.kind == kind:
                return TypeAdapter(output).validate_python(step.result, context=STORED)
        place = self.workspace.present()
        raise Halt(
            f"Hydra has changed since the step {code(step.key)} was stored, and it no longer fits. "
            f"The work so far is kept{f' in {place.label}' if place else ''}.",
            (RESTART,),
        )


@asynccontextmanager
async def running(
    record: RunRecord, progress: Progress, uses: RunDependencies, slots: asyncio.Semaphore
) -> AsyncIterator[Run]:
    """Builds what the steps between two gates share."""
    segment = RunSegment(record, progress, uses)
    assignments, workspace = ModelAssignments(segment), RunWorkspace(segment, uses)
    copies = Copies(workspace)
    try:
        yield Run(uses, segment, assignments, workspace, copies, slots, RunBudget(segment))
    except StepFailed as failure:
        raise Halt(f"{failure}\nFinished work is kept.", (Option("retry", "Try again"),)) from None
    finally:
        await copies.close()
