"""Which agent a conversation uses, and what is offered when its quota runs out."""

from typing import TYPE_CHECKING, cast

from hydra_channels.escapes import code, escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.decisions import NO, Decision, Decisions, Option
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.endings import RESUME
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Turn, TurnRecords
from hydra_gateway.core.turns.runner import Interrupted
from hydra_gateway.tools.agents.pool import Agent, Agents
from hydra_gateway.tools.agents.session import Session

if TYPE_CHECKING:
    from hydra_gateway.tools.agents.connection import Connection

_WAIT = "wait"


class AgentChoice:
    def __init__(
        self,
        agents: Agents,
        conversations: Conversations,
        records: TurnRecords,
        decisions: Decisions,
        facts: Facts,
        timing: Timing,
    ) -> None:
        self._agents, self._conversations = agents, conversations
        self._records, self._facts, self._timing = records, facts, timing
        decisions.on_answer(RESUME, self._answered)

    def agent_for(self, turn: Turn) -> Agent:
        agent = self._agents.named(self._conversations.get(turn.conversation).agent)
        if problem := agent.problem():
            raise TurnError(escape(problem))
        if not agent.preset.serves(turn.role):
            raise TurnError(
                f"{escape(agent.name)} is available only to owners. "
                "/agent lists those that you can use."
            )
        return agent

    def switch(self, conversation: str, agent: Agent) -> None:
        if self._agents.named(self._conversations.get(conversation).agent) is not agent:
            self._conversations.change(conversation, agent=agent.preset.name, model=None)
            self.set_effort(conversation, None)

    def effort(self, conversation: str) -> str | None:
        return cast(str | None, self._facts.get(f"effort in {conversation}"))

    def set_effort(self, conversation: str, level: str | None) -> None:
        self._facts.set(f"effort in {conversation}", level)

    async def apply(self, connection: "Connection", session: Session, progress: Progress) -> bool:
        """Set the conversation's model and effort. Returns whether a model had been picked."""
        conversation = progress.turn.conversation
        if model := self._conversations.get(conversation).model:
            await connection.set_model(session, model)
        if (effort := self.effort(conversation)) and effort in session.efforts:
            await connection.set_effort(session, effort)
        elif effort:
            self.set_effort(conversation, None)
            progress.tell(f"This model has no effort {code(effort)}, so it uses its own.")
        return bool(model)

    def out_of_quota(
        self, turn: Turn, agent: Agent, reason: str, until: float | None
    ) -> Interrupted:
        until = until or self._timing.now() + self._timing.quota_wait
        others = [each for each in self._agents.offered_to(turn.role) if each is not agent]
        options = (
            Option(_WAIT, "Wait"),  # First, so that a bare /ok switches nothing.
            *(Option(each.preset.name, f"Continue with {each.name}") for each in others),
            Option(NO, "Stop"),
        )
        wait = duration(max(0, until - self._timing.now()))
        text = f"{reason}\nThe work so far is kept. If you wait, I try again in {wait}."
        return Interrupted(text, options, until=until)

    def _answered(self, decision: Decision) -> None:
        turn = self._records.get(decision.turn_id or 0)
        if turn and "until" in decision.details and decision.answer != NO:
            if decision.answer == _WAIT:
                self._records.change(turn, wake_at=decision.details["until"])
            else:
                self.switch(turn.conversation, self._agents.named(decision.answer))
