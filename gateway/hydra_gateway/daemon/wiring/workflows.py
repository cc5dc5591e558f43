"""Wires workflows."""

from functools import partial

from hydra_gateway.health import Health
from hydra_gateway.memory.notebook import Notebook
from hydra_gateway.routing import Route
from hydra_gateway.services import Services
from hydra_gateway.turns.runner import Runners
from hydra_gateway.workflows.control import RunControl
from hydra_gateway.workflows.hooks import Hooks
from hydra_gateway.workflows.inspecting import Inspecting, status_line
from hydra_gateway.workflows.recalling import from_notebook
from hydra_gateway.workflows.records import RunRecords
from hydra_gateway.workflows.runner import WorkflowRunner
from hydra_gateway.workflows.trace import Trace


def wire(parts: Services) -> None:
    parts.build(RunRecords, Trace, Hooks, RunControl, Inspecting, WorkflowRunner)
    parts[Hooks].briefings.append(partial(from_notebook, parts[Notebook]))
    parts[Runners][Route.WORKFLOW] = parts[WorkflowRunner]
    parts[Health].reporters.append(partial(status_line, parts[RunRecords]))
