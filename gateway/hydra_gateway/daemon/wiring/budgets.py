"""Wires budgets. It comes last, to stand in front of every runner that calls a model."""

from hydra_gateway.budgets.gate import BUDGET, Gate, Gated
from hydra_gateway.budgets.gauges import Gauges
from hydra_gateway.budgets.limits import Budgets
from hydra_gateway.budgets.metering import Metering
from hydra_gateway.budgets.reports import Reports
from hydra_gateway.budgets.spending import Spending
from hydra_gateway.commands import COMMANDS
from hydra_gateway.decisions import Decisions
from hydra_gateway.health import Health
from hydra_gateway.routing import Route
from hydra_gateway.services import Services
from hydra_gateway.turns.runner import Runners


def wire(parts: Services) -> None:
    parts.build(Spending, Budgets, Gauges, Metering, Gate, Reports)
    gate, runners = parts[Gate], parts[Runners]
    commands = tuple(each.name for each in COMMANDS.values() if each.calls_a_model)
    for route, runner in runners.items():
        if route is not Route.UNPACK:
            runners[route] = Gated(gate, runner, commands)
    parts[Decisions].on_answer(BUDGET, gate.answered)
    parts[Health].reporters.append(parts[Reports].status)
