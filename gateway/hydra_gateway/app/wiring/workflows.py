"""Wires workflows."""

from functools import partial

from hydra_gateway.base.health import Health
from hydra_gateway.base.services import Services
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.runner import Runners
from hydra_gateway.features.memory.notebook import Notebook
from hydra_gateway.workflows.hooks import Hooks, from_notebook
from hydra_gateway.workflows.lifecycle import RunLifecycle
from hydra_gateway.workflows.records import RunRecords
from hydra_gateway.workflows.run_reports import RunReports, status_line
from hydra_gateway.workflows.runner import WorkflowRunner
from hydra_gateway.workflows.trace import Trace


def wire(parts: Services) -> None:
    parts.build(RunRecords, Trace, Hooks, RunLifecycle, RunReports, WorkflowRunner)
    parts[Hooks].briefings.append(partial(from_notebook, parts[Notebook]))
    parts[Runners][Route.WORKFLOW] = parts[WorkflowRunner]
    parts[Health].reporters.append(partial(status_line, parts[RunRecords]))
