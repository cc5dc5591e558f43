"""The whole of one Hydra, and the table of what runs each route's turns."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from hydra_channels.protocol import Channel
from hydra_gateway.app.control_socket.console import Console
from hydra_gateway.app.garbage import collect_garbage
from hydra_gateway.app.sleep import SleepInhibitor, reconnect_after_sleep
from hydra_gateway.app.wiring.core import CoreParts
from hydra_gateway.app.wiring.features import BudgetParts, ChatParts, MemoryParts, TaskParts
from hydra_gateway.app.wiring.intake import IntakeParts, ScheduleParts, SocketParts
from hydra_gateway.app.wiring.tools import ToolParts
from hydra_gateway.base.imports import import_in_thread, need
from hydra_gateway.commands import COMMANDS
from hydra_gateway.commands.declaration import Request
from hydra_gateway.commands.injection import CommandParts
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.core.turns.runner import Interrupted, Runner
from hydra_gateway.features.budgets.gate import BudgetedRunner
from hydra_gateway.features.coding.agent.prewarm import PrewarmingRunner
from hydra_gateway.features.coding.stored_names import WATCHED_PROJECTS
from hydra_gateway.features.schedule.results import CardSavingRunner
from hydra_gateway.tools.files.runner import AttachmentRunner

if TYPE_CHECKING:
    from hydra_gateway.app.wiring.work import WorkParts

_WORK = f"{__package__}.work"


class Hydra:
    def __init__(
        self, core: CoreParts, channels: Mapping[str, Channel], console: Console | None
    ) -> None:
        """`console` is the terminal as the daemon sees it, at the other end of the socket."""
        self._work: WorkParts | None = None
        self.core, self.parts = core, CommandParts(add_the_rest=self.work)
        self.tools = tools = ToolParts(core, channels)
        self.memory = memory = MemoryParts(core, tools)
        self.tasks = tasks = TaskParts(core)
        self.budgets = budgets = BudgetParts(core)
        self.chat = chat = ChatParts(core, tools, memory, tasks)
        self.intake = intake = IntakeParts(
            core, self.parts, tools.projects, self._is_the_agents, is_daemon=bool(console)
        )
        self.schedule = schedule = ScheduleParts(core, tasks.schedules, intake.dispatch)
        self.socket = SocketParts(core, intake, tools.agents, lambda: self.work().desktop, console)

        for area in (core, tools, memory, tasks, budgets, chat, schedule, intake):
            self.parts.add(vars(area).values())
        core.executor.runner_for = self._runner_for
        core.endings.option_sources.append(self._offer_discard)
        core.health.reporters += (
            chat.provider_order.report,
            chat.vision_budget.report,
            schedule.scheduler.report,
            budgets.reports.status,
        )
        core.lifetime.runs(self._resume_background_work)
        core.lifetime.runs(partial(reconnect_after_sleep, core.health, core.timing))
        core.lifetime.runs(partial(collect_garbage, core.timing.sleep_poll))
        if core.settings.keep_awake:
            inhibitor = SleepInhibitor(core.settings, core.executor, core.timing)
            core.lifetime.runs(inhibitor.run)

    def work(self) -> "WorkParts":
        """Built at first need, since importing it is a quarter of the start."""
        if not self._work:
            need(_WORK)
            from hydra_gateway.app.wiring.work import WorkParts

            areas = (self.core, self.tools, self.memory, self.tasks, self.budgets, self.chat)
            self._work = WorkParts(*areas, self.intake, self.parts)
            self._work.coding.workplaces.repair()
        return self._work

    async def _runner_for(self, route: Route) -> Runner:
        def saves_card(runner: Runner) -> Runner:
            return CardSavingRunner(runner, self.core.redactor)

        def budgeted(runner: Runner) -> Runner:
            return BudgetedRunner(self.budgets.gate, runner, _calls_a_model)

        def prewarms(runner: Runner, when: Callable[[Turn], bool] = lambda turn: True) -> Runner:
            return PrewarmingRunner(runner, when, work.coding.prewarmer)

        if route in (Route.CHAT, Route.VISION):
            return budgeted(self.chat.runner)
        work = await self._imported_work()
        attachments = AttachmentRunner(self.tools.attachments, self.core.records)
        return {
            Route.CODE: saves_card(budgeted(prewarms(work.coding.runner))),
            Route.COMPUTER: saves_card(budgeted(work.desktop)),
            Route.WORKFLOW: budgeted(prewarms(work.workflows.runner, work.begins_a_run)),
            Route.COMMAND: saves_card(budgeted(prewarms(work.commands, work.reads_the_diff))),
            Route.UNPACK: prewarms(attachments, work.coding.prewarmer.continues_coding),
        }[route]

    async def _imported_work(self) -> "WorkParts":
        await import_in_thread(_WORK)
        return self.work()

    async def _resume_background_work(self) -> None:
        """Watches, previews and the export of traces go on with no message to start them."""
        core = self.core
        if core.sessions.exist() or core.facts.get(WATCHED_PROJECTS) or core.settings.otel_url:
            await asyncio.sleep(core.timing.after_start)
            await self._imported_work()

    def _is_the_agents(self, request: Request) -> bool:
        where = (request.conversation, request.role, request.details.project)
        return self.work().coding.agent_commands.knows(request.text, *where, taken=COMMANDS)

    def _offer_discard(self, turn: Turn, interrupted: Interrupted) -> Interrupted:
        if turn.route is not Route.CODE:
            return interrupted
        return self.work().coding.checkpoints.offer_discard(turn, interrupted)


def _calls_a_model(command: str) -> bool:
    return COMMANDS[command].calls_a_model
