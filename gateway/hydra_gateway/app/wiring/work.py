"""Coding, workflows and the desktop: most of the source, and none of what a chat turn needs."""

from hydra_gateway.app.wiring.coding import CodingParts
from hydra_gateway.app.wiring.core import CoreParts
from hydra_gateway.app.wiring.features import BudgetParts, ChatParts, MemoryParts, TaskParts
from hydra_gateway.app.wiring.intake import IntakeParts
from hydra_gateway.app.wiring.pull_requests import PullRequestParts
from hydra_gateway.app.wiring.tools import ToolParts
from hydra_gateway.app.wiring.workflows import WorkflowParts
from hydra_gateway.commands.injection import CommandParts
from hydra_gateway.commands.interruptions import Interruptions
from hydra_gateway.commands.runner import CommandRunner
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.desktop.runner import DesktopRunner


class WorkParts:
    def __init__(
        self,
        core: CoreParts,
        tools: ToolParts,
        memory: MemoryParts,
        tasks: TaskParts,
        budgets: BudgetParts,
        chat: ChatParts,
        intake: IntakeParts,
        parts: CommandParts,
    ) -> None:
        self._core = core
        self.coding = coding = CodingParts(core, tools, memory, tasks, budgets)
        self.workflows = workflows = WorkflowParts(core, tools, memory, budgets, coding)
        self.pulls = PullRequestParts(core, tools, budgets, coding)
        self.desktop = DesktopRunner(
            chat.models, chat.vision_budget, core.redactor, core.settings, core.records, core.timing
        )
        self.interruptions = Interruptions(intake.policy, core.records, core.turns)
        self.commands = CommandRunner(parts, core.links, coding.workplaces, coding.workplace_setup)
        for area in (self, coding, workflows, self.pulls):
            parts.add(vars(area).values())
        core.health.reporters += workflows.reporters

    def begins_a_run(self, turn: Turn) -> bool:
        record = self._core.runs.get(turn.details.run or 0)
        return bool(record and record.first_turn == turn.id)

    def reads_the_diff(self, turn: Turn) -> bool:
        asked = turn.details.command == "diff" and not turn.task_id
        return asked and self.coding.prewarmer.was_coding(turn.conversation)
