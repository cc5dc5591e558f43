"""One try at a step: a fresh session, a prompt, and at most one repair of its answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Generic

from hydra_gateway.core.delivery.outbox import well_formed
from hydra_gateway.core.turns.progress_text import LONGEST_ANSWER
from hydra_gateway.tools.agents.answer_tool import (
    REQUEST,
    AnswerTool,
    InvalidAnswer,
    request_as_text,
)
from hydra_gateway.tools.agents.connection import Connection
from hydra_gateway.tools.agents.events import (
    Mode,
    ToolRequest,
)
from hydra_gateway.tools.agents.relay import relay
from hydra_gateway.tools.agents.session import Session
from hydra_gateway.tools.agents.toolbox import AgentTool, Toolbox
from hydra_gateway.tools.files.attachments import SavedFile
from hydra_gateway.workflows.dependencies import RunDependencies
from hydra_gateway.workflows.engine.budget import RunBudget
from hydra_gateway.workflows.engine.model_assignments import ModelAssignment, ModelAssignments
from hydra_gateway.workflows.engine.outputs import Output
from hydra_gateway.workflows.engine.roles import AgentRole, Tier
from hydra_gateway.workflows.engine.segment import RunSegment
from hydra_gateway.workflows.trace import PROMPT, REPLY, Event

Decide = Callable[[ToolRequest], Awaitable[bool]]


@dataclass(frozen=True)
class Tools:
    """What a role may use beyond the project's files. Other tools ask an owner each time."""

    audience: str = ""
    """Whose they are. Roles with none get no tools but those for files."""
    servers: Sequence[Any] = ()
    """MCP servers, as ACP describes them."""
    unasked: frozenset[str] = frozenset()
    own: Mapping[str, AgentTool] = field(default_factory=dict)
    """Those that Hydra runs itself, unasked."""


@dataclass(frozen=True)
class Call(Generic[Output]):
    key: str
    role: AgentRole
    tier: Tier
    assignment: ModelAssignment
    text: str
    output: type[Output]
    files: Sequence[SavedFile]
    tools: Tools
    budget: RunBudget


@dataclass(frozen=True)
class AttemptContext:
    connection: Connection
    directory: Path
    mode: Mode
    decide: Decide
    toolbox: Toolbox | None = None


@dataclass(frozen=True)
class StepAttempt:
    segment: RunSegment
    uses: RunDependencies
    assignments: ModelAssignments

    async def answer(self, call: Call[Output], context: AttemptContext) -> tuple[Output, str]:
        """The role's answer, with the name of the agent and the model that gave it."""
        connection, taker = context.connection, AnswerTool(call.output, self.uses.redactor.clean)
        given = (context.directory, call.tools.servers, {**call.tools.own, "answer": taker.tool})
        async with connection.temporary_session(*given) as session:
            await self.assignments.note_price(call.assignment, connection, session)
            await call.assignment.take(connection, session)
            picked = bool(call.assignment.model)
            await self.uses.consent.confirm(
                connection, session, self.segment.progress, picked=picked
            )
            model = str(ModelAssignment(call.assignment.agent, session.model))
            meter = _Meter(model, partial(self.segment.activity, call.key), taker)
            call.budget.admit()  # Again, since its siblings may have started meanwhile.
            as_text = request_as_text(call.output)
            # Only OpenCode confirms that it has taken Hydra's tools.
            text = f"{call.text}\n\n{REQUEST} {'' if connection.http_api else as_text}".strip()
            said = await self._prompt(call, context, session, meter, text, call.files)
            try:
                return taker.result(said), meter.model
            except InvalidAnswer as fault:
                call.budget.admit()
                taker.fault = None
                text = f"Hydra could not use that answer: {fault} Do no more work. {REQUEST} "
                said = await self._prompt(call, context, session, meter, text + as_text, ())
                return taker.result(said), meter.model

    async def _prompt(
        self,
        call: Call[Output],
        context: AttemptContext,
        session: Session,
        meter: "_Meter",
        text: str,
        files: Sequence[SavedFile],
    ) -> str:
        segment, connection, text = self.segment, context.connection, self.uses.redactor.clean(text)
        about = (call.key, text, {"role": call.role.name}, call.tier, meter.model)
        segment.trace.add(Event(segment.id, PROMPT, *about))
        segment.recount()
        meter.begin()
        try:
            async with asyncio.timeout(call.budget.seconds_left()) as deadline:
                words = relay(
                    connection.prompt(session, context.mode, text, files, context.toolbox),
                    meter,
                    self.uses.redactor,
                    context.directory,
                    lambda request: meter.untimed(deadline, context.decide(request)),
                    meter.earlier_cost,
                )
                async with aclosing(words):
                    async for piece in words:
                        meter.hear(piece)
            if connection.http_api:  # ACP counts only the last of a prompt's model calls.
                meter.recount(await connection.http_api.tokens(session.directory, session.id))
        finally:
            said = well_formed(self.uses.redactor.clean("".join(meter.words)))
            handed = meter.taker.answer.model_dump_json() if meter.taker.answer else ""
            self._record(call, meter, f"{said}\n{handed}".strip())
        return said

    def _record(self, call: Call[Output], meter: "_Meter", said: str) -> None:
        segment, seconds = self.segment, time.monotonic() - meter.began
        cost = meter.cost or None  # Agents report a model with no listed price as free.
        about = (call.key, said, {"role": call.role.name}, call.tier, meter.model)
        with segment.records.database.transaction():
            segment.trace.add(Event(segment.id, REPLY, *about, seconds, cost, *meter.tokens))
            if not segment.progress.over:
                segment.progress.spend(cost, *meter.tokens)
                self.uses.meter.record_so_far(segment.progress)


class _Meter:
    """What one session's present prompt has said and used."""

    def __init__(self, model: str, show: Callable[[str], None], taker: AnswerTool[Any]) -> None:
        self.model, self._show, self.taker = model, show, taker
        self.cost = self.earlier_cost = 0.0
        self.tokens = self._earlier_tokens = (0, 0)

    def begin(self) -> None:
        self.earlier_cost += self.cost
        self._earlier_tokens = self.tokens  # There is one earlier prompt at most.
        self.cost, self.tokens, self.began = 0.0, (0, 0), time.monotonic()
        self.words: list[str] = []
        self._size = 0

    def hear(self, words: str) -> None:
        self._size += len(words)
        if self._size > LONGEST_ANSWER:
            raise InvalidAnswer(f"It passed {LONGEST_ANSWER:,} characters.")
        self.words.append(words)

    def step(self, call_id: str, verb: str, target: str) -> None:
        self.hear("\n")
        self._show(f"{verb} {target}")

    def retrying(self, reason: str) -> None:
        self._show(reason and f"retrying: {reason}")

    def spend(self, dollars: float | None, tokens_in: int, tokens_out: int) -> None:
        if dollars is None:
            self.tokens = (tokens_in, tokens_out)
        else:
            self.cost += dollars

    def recount(self, totals: tuple[int, int] | None) -> None:
        if totals:
            self.tokens = (totals[0] - self._earlier_tokens[0], totals[1] - self._earlier_tokens[1])

    async def untimed(self, deadline: asyncio.Timeout, deciding: Awaitable[bool]) -> bool:
        """Await a decision with the deadline paused: waiting for a person is not the run's time."""
        since, due = time.monotonic(), deadline.when() or 0
        deadline.reschedule(None)
        try:
            return await deciding
        finally:
            waited = time.monotonic() - since
            self.began += waited
            deadline.reschedule(due + waited)
