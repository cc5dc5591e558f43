"""Workflow runs, and the export of their traces."""

from collections.abc import Callable
from functools import partial

from hydra_gateway.app.wiring.coding import CodingParts
from hydra_gateway.app.wiring.core import CoreParts
from hydra_gateway.app.wiring.features import BudgetParts, MemoryParts
from hydra_gateway.app.wiring.tools import ToolParts
from hydra_gateway.features.coding.sandbox.throwaway import ThrowawaySandboxes
from hydra_gateway.workflows.campaigns import Campaigns
from hydra_gateway.workflows.dependencies import RunDependencies
from hydra_gateway.workflows.lifecycle import RunLifecycle
from hydra_gateway.workflows.run_reports import RunReports, status_line
from hydra_gateway.workflows.runner import WorkflowRunner
from hydra_gateway.workflows.trace import Trace


class WorkflowParts:
    def __init__(
        self,
        core: CoreParts,
        tools: ToolParts,
        memory: MemoryParts,
        budgets: BudgetParts,
        coding: CodingParts,
    ) -> None:
        settings, database = core.settings, core.database
        redactor, timing = core.redactor, core.timing
        records = core.runs
        self.trace = trace = Trace(database, redactor, timing)
        self.campaigns = Campaigns(database, redactor)
        self.reports = RunReports(records, trace, core.sessions, core.records, core.decisions)
        self.lifecycle = RunLifecycle(
            records,
            trace,
            core.turns,
            core.records,
            core.endings,
            core.questions,
            core.decisions,
            core.access,
            core.links,
            core.outbox,
            core.sessions,
            timing,
        )
        self.uses = uses = RunDependencies(
            settings=settings,
            facts=core.facts,
            redactor=redactor,
            conversations=core.conversations,
            turn_records=core.records,
            attachments=tools.attachments,
            agents=tools.agents,
            consent=tools.consent,
            analyst=coding.analyst,
            projects=tools.projects,
            notes=memory.notes,
            notebook=memory.notebook,
            meter=budgets.meter,
            sessions=core.sessions,
            session_picker=coding.session_picker,
            workplaces=coding.workplaces,
            workplace_setup=coding.workplace_setup,
            origins=coding.origins,
            checkpoints=coding.checkpoints,
            permissions=coding.permissions,
            confinement=coding.confinement,
            throwaways=ThrowawaySandboxes(coding.sandboxes, coding.shell, timing),
            removal=coding.removal,
            check_runner=coding.check_runner,
            result_cards=coding.result_cards,
            previews=coding.previews,
            records=records,
            trace=trace,
            reports=self.reports,
            campaigns=self.campaigns,
        )
        self.runner = WorkflowRunner(uses, database, self.lifecycle)
        self.reporters: list[Callable[[], str | None]] = [partial(status_line, records)]
        if settings.otel_url and settings.variables.get("OTEL_SDK_DISABLED", "").lower() != "true":
            from hydra_gateway.workflows.telemetry import Telemetry

            telemetry = Telemetry(uses)
            self.lifecycle.listeners.append(telemetry.ended)
            self.reporters.append(telemetry.status)
            core.lifetime.runs(telemetry.keep_sending)
