"""Running a coding turn: pick the session, prompt the agent, and build the result card."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.store.database import Database, Sync
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.core.turns.runner import Interrupted
from hydra_gateway.features.coding.agent.commands import COMPACT, AgentCommands, CommandCall
from hydra_gateway.features.coding.agent.permission_request import reads_attachment
from hydra_gateway.features.coding.agent.permissions import Permissions
from hydra_gateway.features.coding.agent.plans import ONLY_ANSWER, ONLY_PLAN, Plans
from hydra_gateway.features.coding.agent.project_additions import ProjectAdditions, Skills
from hydra_gateway.features.coding.agent.prompt_builder import PromptBuilder, prompt_text
from hydra_gateway.features.coding.agent.questions import AgentQuestions
from hydra_gateway.features.coding.agent.sent_files import SentFiles
from hydra_gateway.features.coding.agent.turn_limits import TurnLimits
from hydra_gateway.features.coding.agent.turn_tools import ToolSource, TurnContext
from hydra_gateway.features.coding.lifecycle.session_picker import SessionPicker
from hydra_gateway.features.coding.lifecycle.workplace_setup import WorkplaceSetup
from hydra_gateway.features.coding.results.cards import ResultCards
from hydra_gateway.features.coding.sandbox.confinement import Confinement
from hydra_gateway.features.coding.sandbox.tools import SandboxTools
from hydra_gateway.features.coding.sessions.agent_choice import AgentChoice
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.features.coding.stored_names import PLAN
from hydra_gateway.tools.agents.command_templates import fill_in_template
from hydra_gateway.tools.agents.events import (
    Action,
    AgentError,
    LoginExpired,
    Mode,
    OutOfQuota,
    ToolRequest,
)
from hydra_gateway.tools.agents.model_consent import ModelConsent
from hydra_gateway.tools.agents.pool import Agent
from hydra_gateway.tools.agents.project_config import ProjectConfig
from hydra_gateway.tools.agents.relay import ProgressWatcher, explained, relay
from hydra_gateway.tools.agents.session import Session
from hydra_gateway.tools.agents.toolbox import ToolFailed, Tools
from hydra_gateway.tools.files.attachments import Attachments, SavedFile
from hydra_gateway.tools.files.runner import as_heard

if TYPE_CHECKING:
    from hydra_gateway.tools.agents.connection import Connection

_FULL_PERCENT = 70


@dataclass
class _Work:
    """What one run of a turn has in hand while its agent works."""

    connection: "Connection"
    place: Workplace
    config: ProjectConfig
    files: tuple[SavedFile, ...]
    progress: Progress
    keep_checkpoint: Callable[[], Awaitable[None]]
    before_step: Callable[[], Awaitable[None]]
    mode: Mode = Mode.SANDBOXED
    only_plans: bool = False
    asks_about_plan: bool = False

    async def before_change(self) -> None:
        if self.only_plans:
            raise ToolFailed("While you plan, you can only read and search.")
        await self.keep_checkpoint()
        if not self.place.worktree and not (details := self.progress.turn.details).edited:
            self.progress.note(details=replace(details, edited=True))


class _Person(ProgressWatcher):
    def __init__(self, progress: Progress, sent_files: SentFiles) -> None:
        super().__init__(progress)
        self._sent_files = sent_files

    def picture(self, media_type: str, data: bytes) -> None:
        self._sent_files.send_emitted(media_type, data)

    async def ask(self, text: str, options: Sequence[str]) -> str | None:
        return await AgentQuestions(self._progress).ask(text, options)


@frozen
class CodingRunner:
    database: Database
    conversations: Conversations
    attachments: Attachments
    agent_choice: AgentChoice
    session_picker: SessionPicker
    workplaces: Workplaces
    sessions: Sessions
    workplace_setup: WorkplaceSetup
    model_consent: ModelConsent
    prompt_builder: PromptBuilder
    permissions: Permissions
    confinement: Confinement
    turn_limits: TurnLimits
    checkpoints: Checkpoints
    result_cards: ResultCards
    project_additions: ProjectAdditions
    agent_commands: AgentCommands
    plans: Plans
    redactor: Redactor
    tool_sources: Sequence[ToolSource]

    async def run(self, turn: Turn, progress: Progress) -> Reply | None:
        if (spoken := turn.details.spoken) and not turn.begun:
            progress.shown_text.preface(as_heard(turn.text[-spoken:]))
        before_step = self.turn_limits.watch(progress)
        agent = self.agent_choice.agent_for(turn)
        progress.shown_text.verbosity = self.conversations.get(turn.conversation).verbosity
        files = (await self.attachments.receive(turn)).files
        place = await self.session_picker.workplace(progress)
        files += await self.attachments.kept_pictures(progress.turn)
        progress.status("Working…")
        async with self.workplaces.holding(place):
            await self.workplace_setup.prepare(place, progress)
            if turn.role < Role.OWNER:  # Their words stay in the agent's memory, and shape edits.
                await self.workplace_setup.distrust(place)
            await self.workplace_setup.offer_what_is_missing(place, progress)
            progress.status("Working…")
            config = await self.project_additions.read(place)
            try:
                async with self.checkpoints.recording(place, turn.id) as keep_checkpoint:
                    async with agent.lease() as connection:
                        work = _Work(
                            connection, place, config, files, progress, keep_checkpoint, before_step
                        )
                        is_work = turn.text.split()[:1] != [f"/{COMPACT}"]
                        work.only_plans = is_work and self.plans.is_planning(place, progress)
                        work.asks_about_plan = work.only_plans and self.plans.is_open(place)
                        await self._work(agent, work)
                    if not work.only_plans:
                        return await self.result_cards.card(place, work.mode, progress)
            except OutOfQuota as error:
                reason = explained(error, self.redactor)
                raise self.agent_choice.out_of_quota(turn, agent, reason, error.until) from None
            except AgentError as error:
                can_resume = progress.turn.begun or isinstance(error, LoginExpired)
                ending = Interrupted if can_resume else TurnError
                raise ending(explained(error, self.redactor)) from None
            await self.plans.offer(place, progress, was_a_question=work.asks_about_plan)
            return None

    async def _work(self, agent: Agent, work: _Work) -> None:
        connection, place, progress = work.connection, work.place, work.progress
        decide = partial(self._decide, work)
        additions = await self.project_additions.setup(
            work.config, place, progress, has_plugins=bool(connection.http_api)
        )
        async with self.confinement.tools(
            connection, place, progress, decide, work.before_step, work.before_change, additions
        ) as tools:
            if not tools:
                work.mode = await self.permissions.mode(place, progress)
            context = TurnContext(place, progress, tools, decide, connection.tool_seconds)
            sent_files = SentFiles(context)
            offered = {**sent_files.tools, **Skills(work.config.skills).tools}
            for source in self.tool_sources:
                offered |= source(context)
            session = await self._session(agent, connection, place, progress, offered)
            self.project_additions.tell(connection.problems_in(place.directory), place, progress)
            if not connection.asks_before_every_change and not tools:
                await (work.keep_checkpoint() if work.only_plans else work.before_change())
            was_full = session.percent_full
            await self._prompt(work, session, tools, _Person(progress, sent_files))
            await sent_files.send_linked()
            self.agent_commands.remember(agent, connection.listed_commands(session))
            if (full := session.percent_full) >= _FULL_PERCENT and full // 10 > was_full // 10:
                text = f"The agent's context is {full}% full. Compacting keeps a summary of it."
                progress.tell(Reply(text, (Button("Compact", f"/{COMPACT}"),)))

    async def _session(
        self,
        agent: Agent,
        connection: "Connection",
        place: Workplace,
        progress: Progress,
        tools: Tools,
    ) -> Session:
        record, session = place.session, None
        # One that was never prompted is not worth keeping, and may be set to an outdated model.
        if record.agent == agent.preset.name and record.agent_session and record.briefed_to:
            session = await connection.resume_session(
                record.agent_session, place.directory, (), tools
            )
            if not session:
                progress.tell(
                    "The agent no longer has the earlier session, so this is a fresh one."
                )
        if not session:
            session = await connection.new_session(place.directory, (), tools)
            place.session = self.sessions.change(
                record, agent=agent.preset.name, agent_session=session.id, briefed_to=0, cost=0
            )
        picked = await self.agent_choice.apply(connection, session, progress)
        await self.model_consent.confirm(connection, session, progress, picked=picked)
        return session

    async def _prompt(
        self, work: _Work, session: Session, tools: SandboxTools | None, person: _Person
    ) -> None:
        place, progress = work.place, work.progress
        files = await tools.copy_in(work.files) if tools else work.files
        record, cost = place.session, progress.usage.cost or 0
        call = await self.agent_commands.called_in(
            progress.turn, work.config, work.connection, session
        )
        text = await self._begin(work, session, call, tools)
        compacts = call is not None and call.name == COMPACT
        mode = Mode.CONSULT if work.only_plans else work.mode
        words = relay(
            work.connection.prompt(session, mode, text, files, tools),
            person,
            self.redactor,
            place.directory,
            partial(self._decide, work),
            record.cost,
            None if tools else work.before_step,  # The tools see a sub-agent's steps too.
            person,
        )
        try:
            async with aclosing(words):
                async for piece in words:
                    if not compacts:  # Its words would be the summary.
                        progress.say(piece)
            if compacts:
                session.forget_what_it_was_told()
                session.context_tokens = 0
                progress.say("Compacted. The agent goes on from a summary of the session.")
        finally:
            if spent := (progress.usage.cost or 0) - cost:
                with self.database.transaction(Sync.SOON):
                    place.session = self.sessions.change(place.session, cost=record.cost + spent)

    async def _begin(
        self, work: _Work, session: Session, call: CommandCall | None, tools: SandboxTools | None
    ) -> str:
        """Store that the turn has begun, and what the agent is told. Returns the prompt."""
        place, progress, builder = work.place, work.progress, self.prompt_builder
        turn, record = progress.turn, place.session
        missed, newest = builder.catch_up(turn, place, record.briefed_to)
        news = "\n\n".join(filter(None, (missed, record.news)))
        if call and call.command.template is None and not (turn.begun and progress.answers()):
            text = f"/{call.name} {call.arguments}".strip()  # Alone, so the news has to wait.
        else:
            if call and call.command.template:
                work.only_plans |= call.command.agent == PLAN
                run = tools.output_of if tools and not (turn.begun or work.only_plans) else None
                turn = replace(turn, text=await fill_in_template(call.command, call.arguments, run))
            instructions = builder.instructions(turn, place)
            lessons = builder.lessons(progress.turn, place)
            preamble = (
                "" if instructions == session.instructions else instructions,
                "" if lessons in session.told else lessons,
                news,
                ONLY_ANSWER if work.asks_about_plan else ONLY_PLAN if work.only_plans else "",
            )
            text, news = prompt_text(turn, preamble, progress.answers()), ""
            session.instructions = instructions
            session.told.add(lessons)
        with self.database.transaction():
            progress.begin()
            place.session = self.sessions.change(record, briefed_to=newest, news=news)
        return text

    async def _decide(self, work: _Work, request: ToolRequest) -> bool:
        if reads_attachment(request, work.files):
            return True
        progress = work.progress
        if work.only_plans and request.action in (Action.EDIT, Action.SHELL):
            return False
        # The agent's own skills are its user's, since a worktree has none.
        is_sub_agents = work.connection.http_api and request.action is Action.OTHER
        tool = request.tool or (
            request.title if is_sub_agents else ""
        )  # Its requests name no tool.
        if tool.lower() == "skill" and progress.turn.role is Role.OWNER:
            return True
        granted = progress.turn.details.granted
        allowed = await self.permissions.decide(request, work.mode, work.place, progress, granted)
        if allowed and request.action is not Action.READ and not work.only_plans:
            await work.before_change()
        return allowed
