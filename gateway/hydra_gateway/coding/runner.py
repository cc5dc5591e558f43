"""A coding turn."""

from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hydra_channels.quoting import code, escape, shorten
from hydra_gateway.agents.consent import Consent
from hydra_gateway.agents.events import (
    AgentError,
    Mode,
    Retrying,
    Spent,
    Step,
    Text,
    ToolRequest,
)
from hydra_gateway.agents.pool import Agent
from hydra_gateway.coding import briefing
from hydra_gateway.coding.agent_config import confirm_plugins
from hydra_gateway.coding.permissions import Permissions
from hydra_gateway.coding.sessions import SessionRecord, Sessions
from hydra_gateway.identity import Role
from hydra_gateway.redaction import Redactor
from hydra_gateway.settings import Settings
from hydra_gateway.store.facts import Facts
from hydra_gateway.turns.attachments import Attachments, Image
from hydra_gateway.turns.conversations import Conversations
from hydra_gateway.turns.progress import Progress
from hydra_gateway.turns.records import Turn, TurnRecords
from hydra_gateway.turns.runner import Interrupted, TurnError

if TYPE_CHECKING:
    from hydra_gateway.agents.connection import Connection, Session


@dataclass(frozen=True)
class Coding:
    settings: Settings
    agent: Agent
    consent: Consent
    permissions: Permissions
    sessions: Sessions
    conversations: Conversations
    records: TurnRecords
    attachments: Attachments
    facts: Facts
    redactor: Redactor

    @property
    def directory(self) -> Path:
        return self.settings.workdir or self.settings.home / "scratch"

    async def run(self, turn: Turn, progress: Progress) -> None:
        if turn.role < Role.OWNER:
            raise TurnError("No project is open to members. For a quick answer, use /fast.")
        if problem := self.agent.problem():
            raise TurnError(escape(problem))
        directory = self.directory
        if not self.settings.workdir:
            directory.mkdir(exist_ok=True)
        elif not directory.is_dir():
            raise TurnError(f"{code(str(directory))} is gone. Restore it, or change HYDRA_WORKDIR.")
        progress.narration.verbosity = self.conversations.get(turn.conversation).verbosity
        progress.status(_working(directory))
        images = await self.attachments.images(turn)
        await confirm_plugins(directory, self.facts, progress)
        try:
            async with self.agent.lease() as agent:
                record, session = await self._session(agent, directory, progress)
                await self.consent.confirm(agent, session, progress)
                await self._work(agent, session, record, images, progress)
        except AgentError as error:
            reason = escape(shorten(self.redactor.clean(str(error)), 600))
            raise (Interrupted if progress.turn.begun else TurnError)(reason) from None

    async def _session(
        self, agent: "Connection", directory: Path, progress: Progress
    ) -> tuple[SessionRecord, "Session"]:
        record = self.sessions.current_or_new(
            progress.turn.conversation, self.agent.name, directory
        )
        # One that was never prompted is not worth keeping, and may be set to an outdated model.
        if record.agent_session and record.briefed_to:
            if session := await agent.resume_session(record.agent_session, directory):
                return record, session
            progress.tell("The agent no longer has the earlier session, so this is a fresh one.")
        session = await agent.new_session(directory)
        return self.sessions.change(record, agent_session=session.id, briefed_to=0, cost=0), session

    async def _work(
        self,
        agent: "Connection",
        session: "Session",
        record: SessionRecord,
        images: list[Image],
        progress: Progress,
    ) -> None:
        turn, directory = progress.turn, session.directory
        instructions = briefing.project_instructions(directory)
        history = self.records.history(turn, briefing.CONTEXT_CHARACTERS)
        text = briefing.prompt_text(
            turn,
            "" if instructions == session.instructions else instructions,
            [past for past in history if past.id > record.briefed_to],
            progress.answers(),
        )
        progress.begin()
        newest = max([turn.id, record.briefed_to, *(past.id for past in history)])
        record, session.instructions = self.sessions.change(record, briefed_to=newest), instructions
        async with aclosing(agent.prompt(session, Mode.WORK, text, images)) as events:
            async for event in events:
                match event:
                    case Text(words):
                        progress.say(words)
                    case Step(call_id, verb, target):
                        target = self.redactor.clean(target).replace(f"{directory}/", "")
                        progress.step(call_id, f"{verb} {code(shorten(target, 60))}")
                    case Retrying(reason):
                        said = escape(shorten(self.redactor.clean(reason), 200))
                        progress.status(f"Retrying: {said}" if reason else _working(directory))
                    case Spent(total):
                        progress.spend(max(0, total - record.cost))
                        record = self.sessions.change(record, cost=total)
                    case ToolRequest():
                        allowed = await self.permissions.decide(event, directory, progress)
                        event.allowed.set_result(allowed)


def _working(directory: Path) -> str:
    return f"Working in {escape(directory.name)}…"
