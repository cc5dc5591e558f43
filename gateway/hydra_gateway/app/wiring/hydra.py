"""The whole of one Hydra, and the table of what runs each route's turns."""

from collections.abc import Callable, Mapping
from functools import partial

from hydra_channels.protocol import Channel
from hydra_gateway.app.control_socket.console import Console
from hydra_gateway.app.garbage import collect_garbage
from hydra_gateway.app.sleep import SleepInhibitor, reconnect_after_sleep
from hydra_gateway.app.wiring.coding import CodingParts
from hydra_gateway.app.wiring.core import CoreParts
from hydra_gateway.app.wiring.features import BudgetParts, ChatParts, MemoryParts, TaskParts
from hydra_gateway.app.wiring.intake import IntakeParts, ScheduleParts, SocketParts
from hydra_gateway.app.wiring.pull_requests import PullRequestParts
from hydra_gateway.app.wiring.tools import ToolParts
from hydra_gateway.app.wiring.workflows import WorkflowParts
from hydra_gateway.commands import COMMANDS
from hydra_gateway.commands.injection import CommandParts
from hydra_gateway.commands.runner import CommandRunner
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.core.turns.runner import Runner
from hydra_gateway.features.budgets.gate import BudgetedRunner
from hydra_gateway.features.coding.agent.prewarm import PrewarmingRunner
from hydra_gateway.features.schedule.results import CardSavingRunner
from hydra_gateway.tools.files.runner import AttachmentRunner


class Hydra:
    def __init__(
        self, core: CoreParts, channels: Mapping[str, Channel], console: Console | None
    ) -> None:
        """`console` is the terminal as the daemon sees it, at the other end of the socket."""
        self.core, self.parts = core, CommandParts()
        self.tools = tools = ToolParts(core, channels)
        self.memory = memory = MemoryParts(core, tools)
        self.tasks = tasks = TaskParts(core)
        self.budgets = budgets = BudgetParts(core)
        self.chat = chat = ChatParts(core, tools, memory, tasks)
        self.coding = coding = CodingParts(core, tools, memory, tasks, budgets)
        self.workflows = workflows = WorkflowParts(core, tools, memory, budgets, coding)
        self.pulls = PullRequestParts(core, tools, budgets, coding, workflows.records)
        self.intake = IntakeParts(
            core,
            workflows.records,
            coding.sessions,
            coding.agent_commands,
            self.parts,
            self.tools.projects,
            is_daemon=bool(console),
        )
        self.schedule = schedule = ScheduleParts(
            core, tasks.schedules, coding.sessions, self.intake.dispatch
        )
        self.socket = SocketParts(core, self.intake, tools.agents, chat.desktop, console)

        features = (memory, tasks, budgets, chat, coding, self.pulls, schedule)
        for area in (core, tools, *features, workflows, self.intake):
            self.parts.add(vars(area).values())
        core.executor.runners = self._runners()
        core.health.reporters += (
            chat.provider_order.report,
            chat.vision_budget.report,
            schedule.scheduler.report,
            *workflows.reporters,
            budgets.reports.status,
        )
        core.lifetime.runs(partial(reconnect_after_sleep, core.health, core.timing))
        core.lifetime.runs(collect_garbage)
        if core.settings.keep_awake:
            inhibitor = SleepInhibitor(core.settings, core.database, core.turns, core.timing)
            core.lifetime.runs(inhibitor.run)

    def _runners(self) -> dict[Route, Runner]:
        core, prewarmer = self.core, self.coding.prewarmer
        model_commands = tuple(each.name for each in COMMANDS.values() if each.calls_a_model)

        def saves_card(runner: Runner) -> Runner:
            return CardSavingRunner(runner, core.redactor)

        def budgeted(runner: Runner) -> Runner:
            return BudgetedRunner(self.budgets.gate, runner, model_commands)

        def prewarms(runner: Runner, when: Callable[[Turn], bool] = lambda turn: True) -> Runner:
            return PrewarmingRunner(runner, when, prewarmer)

        def begins_a_run(turn: Turn) -> bool:
            record = self.workflows.records.get(turn.details.run or 0)
            return bool(record and record.first_turn == turn.id)

        def reads_the_diff(turn: Turn) -> bool:
            asked = turn.details.command == "diff" and not turn.task_id
            return asked and prewarmer.was_coding(turn.conversation)

        attachments = AttachmentRunner(self.tools.attachments, core.records)
        commands = CommandRunner(
            self.parts, core.links, self.coding.workplaces, self.coding.workplace_setup
        )
        return {
            Route.CHAT: budgeted(self.chat.runner),
            Route.VISION: budgeted(self.chat.runner),
            Route.CODE: saves_card(budgeted(prewarms(self.coding.runner))),
            Route.COMPUTER: saves_card(budgeted(self.chat.desktop)),
            Route.WORKFLOW: budgeted(prewarms(self.workflows.runner, begins_a_run)),
            Route.COMMAND: saves_card(budgeted(prewarms(commands, reads_the_diff))),
            Route.UNPACK: prewarms(attachments, prewarmer.continues_coding),
        }
