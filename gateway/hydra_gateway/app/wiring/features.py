"""Memory, tasks, budgets and chat."""

from functools import partial

from hydra_gateway.app.wiring.core import CoreParts
from hydra_gateway.app.wiring.tools import ToolParts
from hydra_gateway.commands.as_tasks import check_prompt
from hydra_gateway.features.budgets.balances import Balances
from hydra_gateway.features.budgets.gate import BUDGET, BudgetGate
from hydra_gateway.features.budgets.limits import Budgets
from hydra_gateway.features.budgets.meter import UsageMeter
from hydra_gateway.features.budgets.reports import SpendingReports
from hydra_gateway.features.budgets.spending import Spending
from hydra_gateway.features.chat.copilot.credentials import Credentials
from hydra_gateway.features.chat.copilot.device_flow import DeviceFlow
from hydra_gateway.features.chat.copilot.provider import Copilot
from hydra_gateway.features.chat.copilot.relayed_login import RelayedLogin
from hydra_gateway.features.chat.copilot.runtime import Runtime
from hydra_gateway.features.chat.copilot.sign_in import SignIn
from hydra_gateway.features.chat.copilot.through_opencode import ThroughOpenCode
from hydra_gateway.features.chat.model_caller import ModelCaller
from hydra_gateway.features.chat.openai import OpenAICompatible
from hydra_gateway.features.chat.provider import Provider
from hydra_gateway.features.chat.provider_order import ProviderOrder
from hydra_gateway.features.chat.runner import ChatRunner
from hydra_gateway.features.chat.through_agent import ThroughAgent
from hydra_gateway.features.chat.tools import ChatTools
from hydra_gateway.features.chat.vision_budget import VisionBudget
from hydra_gateway.features.memory.eraser import TurnEraser
from hydra_gateway.features.memory.forget import HistoryDeleter
from hydra_gateway.features.memory.note_proposals import NoteProposals
from hydra_gateway.features.memory.notebook import Notebook
from hydra_gateway.features.memory.notes import Notes
from hydra_gateway.features.memory.scrubber import DatabaseScrubber
from hydra_gateway.features.memory.search import Search
from hydra_gateway.features.schedule.proposals import ScheduleProposals
from hydra_gateway.features.schedule.tasks import Schedules
from hydra_gateway.features.schedule.zones import Zones
from hydra_gateway.tools.agents.pool import empty_folder


class MemoryParts:
    def __init__(self, core: CoreParts, tools: ToolParts) -> None:
        database = core.database
        self.notes = Notes(database, core.access, core.timing)
        self.note_proposals = NoteProposals(
            self.notes, core.decisions, core.access, core.outbox, core.timing
        )
        self.notebook = Notebook(database, core.timing)
        self.search = Search(database)
        self.scrubber = DatabaseScrubber(database, core.facts, tools.attachments)
        self.eraser = TurnEraser(database, core.outbox)
        self.history_deleter = HistoryDeleter(
            database,
            core.facts,
            self.notes,
            core.records,
            core.turns,
            core.conversations,
            core.outbox,
            self.eraser,
            self.scrubber,
            core.decisions,
            core.timing,
        )
        core.lifetime.runs(self.history_deleter.run)
        core.lifetime.runs(self.scrubber.run)


class TaskParts:
    def __init__(self, core: CoreParts) -> None:
        self.zones = Zones(core.database, core.links, core.local_time)
        self.schedules = Schedules(core.database, core.access, self.zones)
        self.proposals = ScheduleProposals(
            self.schedules,
            self.zones,
            core.conversations,
            core.decisions,
            core.access,
            core.outbox,
            partial(check_prompt, core.links),
            core.timing,
        )


class BudgetParts:
    def __init__(self, core: CoreParts) -> None:
        database, records, access, outbox = core.database, core.records, core.access, core.outbox
        self.spending = spending = Spending(database, core.local_time)
        self.budgets = budgets = Budgets(database, core.settings)
        self.balances = Balances(database, budgets, spending, core.links, access, core.local_time)
        self.meter = UsageMeter(
            database, records, access, outbox, core.endings, spending, self.balances
        )
        self.gate = BudgetGate(
            core.settings,
            database,
            records,
            core.decisions,
            access,
            outbox,
            core.turns,
            budgets,
            self.balances,
            self.meter,
            core.local_time,
        )
        self.reports = SpendingReports(spending, budgets, self.balances, core.links)
        core.decisions.on_answer(BUDGET, self.gate.answered)


class ChatParts:
    def __init__(
        self, core: CoreParts, tools: ToolParts, memory: MemoryParts, tasks: TaskParts
    ) -> None:
        settings, children = core.settings, core.children
        redactor, timing = core.redactor, core.timing
        device_flow = DeviceFlow(settings, timing)
        relayed_login = RelayedLogin(settings, children, timing)
        runtime = Runtime(settings, children, timing)
        opencode = ThroughOpenCode(settings, children, tools.consent, redactor, timing)
        self.credentials = credentials = Credentials(settings, device_flow, redactor, timing)
        self.sign_in = SignIn(
            settings, credentials, device_flow, relayed_login, runtime, opencode, children
        )
        self.copilot = Copilot(settings, credentials, runtime, opencode, core.facts, timing)

        agent = ThroughAgent(tools.agents.default, tools.consent, redactor, empty_folder(settings))
        providers: dict[str, Provider] = {"agent": agent}
        if url := settings.chat_url:
            key, model = settings.chat_key, settings.chat_model
            providers["openai"] = OpenAICompatible(url, key, model, timing)
        if key := settings.claude_key:
            from hydra_gateway.features.chat.claude import Claude

            providers["claude"] = Claude(
                settings.claude_url, key, settings.claude_model, timing, settings.claude_workspace
            )
        providers["copilot"] = self.copilot
        for provider in providers.values():
            core.lifetime.closes(provider.close)

        self.provider_order = ProviderOrder(providers, settings)
        self.vision_budget = vision = VisionBudget(core.database, core.local_time, settings)
        self.models = ModelCaller(self.provider_order, vision, redactor, timing)
        actions = ChatTools(tasks.proposals.propose, memory.note_proposals, tasks.zones.of, timing)
        self.runner = ChatRunner(
            self.models, actions, vision, core.records, memory.notes, tools.attachments
        )
