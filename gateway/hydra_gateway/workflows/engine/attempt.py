"""One try at a step: a fresh session, a prompt, and at most one repair of its answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any, Generic

from hydra_gateway.core.delivery.outbox import well_formed
from hydra_gateway.core.turns.progress_text import LONGEST_ANSWER
from hydra_gateway.features.coding.agent.project_additions import Skills
from hydra_gateway.tools.agents.answer_tool import REQUEST, AnswerTool, InvalidAnswer
from hydra_gateway.tools.agents.connection import Connection
from hydra_gateway.tools.agents.events import Mode, ToolRequest
from hydra_gateway.tools.agents.relay import relay
from hydra_gateway.tools.agents.session import Session
from hydra_gateway.tools.agents.toolbox import AgentTool, Toolbox
from hydra_gateway.tools.files.attachments import SavedFile
from hydra_gateway.workflows.engine.model_assignments import ModelAssignment
from hydra_gateway.workflows.engine.outputs import Output
from hydra_gateway.workflows.engine.roles import AgentRole, Tier
from hydra_gateway.workflows.engine.scope import Scope
from hydra_gateway.workflows.trace import PROMPT, REPLY, Event

Decide = Callable[[ToolRequest], Awaitable[bool]]


@dataclass
class Attempt(Generic[Output]):
    scope: Scope
    key: str
    role: AgentRole
    tier: Tier
    assignment: ModelAssignment
    text: str
    output: type[Output]
    files: Sequence[SavedFile]
    skills: Skills
    more_tools: dict[str, AgentTool] = field(default_factory=dict)
    toolbox: Toolbox | None = None
    """The sandbox's shell and file tools, in place of the agent's own."""
    model: str = field(init=False)
    """The agent and the model that answered."""

    async def answer(
        self, connection: Connection, directory: Path, mode: Mode, decide: Decide
    ) -> Output:
        scope, assignment = self.scope, self.assignment
        taker = AnswerTool(self.output, scope.uses.redactor.clean)
        tools = {**self.skills.tools, **scope.tools.own, **self.more_tools, "answer": taker.tool}
        async with connection.temporary_session(directory, scope.tools.servers, tools) as session:
            await scope.assignments.note_price(assignment, connection, session)
            await assignment.take(connection, session)
            await scope.uses.consent.confirm(
                connection, session, scope.segment.progress, picked=bool(assignment.model)
            )
            self.model = str(ModelAssignment(assignment.agent, session.model))
            as_text = taker.request_as_text
            # Only OpenCode confirms that it has taken Hydra's tools.
            text = f"{self.text}\n\n{REQUEST} {'' if connection.http_api else as_text}".strip()
            first = _Prompt(self, connection, session, mode, decide, taker)
            said = await first.send(text, self.files)
            try:
                return taker.result(said)
            except InvalidAnswer as fault:
                taker.fault = None
                text = f"Hydra could not use that answer: {fault} Do no more work. {REQUEST} "
                repair = replace(first, earlier_cost=first.cost, earlier_tokens=first.tokens)
                return taker.result(await repair.send(text + as_text, ()), is_last=True)

    def finish(self, answer: Output, **commits: str) -> Output:
        about = {"role": self.role.name, "tier": self.tier, "model": self.model, **commits}
        self.scope.segment.finish(self.key, "ask", answer.model_dump(mode="json"), 0, **about)
        return answer


@dataclass
class _Prompt:
    """One prompt of a session, and what it says and uses. Agents report the session's totals."""

    attempt: Attempt[Any]
    connection: Connection
    session: Session
    mode: Mode
    decide: Decide
    taker: AnswerTool[Any]
    earlier_cost: float = 0
    earlier_tokens: tuple[int, int] = (0, 0)

    async def send(self, text: str, files: Sequence[SavedFile]) -> str:
        scope, session, api = self.attempt.scope, self.session, self.connection.http_api
        segment, redactor, toolbox = scope.segment, scope.uses.redactor, self.attempt.toolbox
        scope.budget.admit()  # Again, since its siblings may have started meanwhile.
        self._trace(PROMPT, text := redactor.clean(text))
        segment.recount()
        self.cost, self.tokens, self._began, self._said = 0.0, (0, 0), time.monotonic(), StringIO()
        try:
            async with asyncio.timeout(scope.budget.seconds_left()) as deadline:
                events = self.connection.prompt(session, self.mode, text, files, toolbox)
                asks = partial(self._untimed, deadline)
                words = relay(events, self, redactor, session.directory, asks, self.earlier_cost)
                async with aclosing(words):
                    async for piece in words:
                        if self._said.tell() + self._said.write(piece) > LONGEST_ANSWER:
                            raise InvalidAnswer(f"It passed {LONGEST_ANSWER:,} characters.")
            # ACP counts only the last of a prompt's model calls.
            if api and (totals := await api.tokens(session.directory, session.id)):
                self.tokens = totals[0] - self.earlier_tokens[0], totals[1] - self.earlier_tokens[1]
        finally:
            said = well_formed(redactor.clean(self._said.getvalue()))
            handed = self.taker.answer.model_dump_json() if self.taker.answer else ""
            cost = self.cost or None  # Agents report a model with no listed price as free.
            used = (time.monotonic() - self._began, cost, *self.tokens)
            with segment.records.database.transaction():
                self._trace(REPLY, f"{said}\n{handed}".strip(), *used)
                if not segment.progress.over:
                    segment.progress.spend(cost, *self.tokens)
                    segment.uses.meter.record_so_far(segment.progress)
        return said

    def step(self, call_id: str, verb: str, target: str) -> None:
        self._said.write("\n")
        self.attempt.scope.segment.activity(self.attempt.key, f"{verb} {target}")

    def retrying(self, reason: str) -> None:
        self.attempt.scope.segment.activity(self.attempt.key, reason and f"retrying: {reason}")

    def spend(self, dollars: float | None, tokens_in: int, tokens_out: int) -> None:
        if dollars is None:
            self.tokens = (tokens_in, tokens_out)
        else:
            self.cost += dollars

    async def _untimed(self, deadline: asyncio.Timeout, asked: ToolRequest) -> bool:
        """Await a decision with the deadline paused: waiting for a person is not the run's time."""
        since, due = time.monotonic(), deadline.when() or 0
        deadline.reschedule(None)
        try:
            return await self.decide(asked)
        finally:
            waited = time.monotonic() - since
            self._began += waited
            deadline.reschedule(due + waited)

    def _trace(self, kind: str, text: str, *used: Any) -> None:
        attempt, segment = self.attempt, self.attempt.scope.segment
        who = {"role": attempt.role.name}, attempt.tier, attempt.model
        segment.trace.add(Event(segment.id, kind, attempt.key, text, *who, *used))
