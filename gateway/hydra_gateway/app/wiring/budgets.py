"""Wires budgets. It comes last, to stand in front of every runner that calls a model."""

from hydra_gateway.base.health import Health
from hydra_gateway.base.services import Services
from hydra_gateway.commands import COMMANDS
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.runner import Runners
from hydra_gateway.features.budgets.balances import Balances
from hydra_gateway.features.budgets.gate import BUDGET, BudgetedRunner, BudgetGate
from hydra_gateway.features.budgets.limits import Budgets
from hydra_gateway.features.budgets.meter import UsageMeter
from hydra_gateway.features.budgets.reports import SpendingReports
from hydra_gateway.features.budgets.spending import Spending


def wire(parts: Services) -> None:
    parts.build(Spending, Budgets, Balances, UsageMeter, BudgetGate, SpendingReports)
    gate, runners = parts[BudgetGate], parts[Runners]
    commands = tuple(each.name for each in COMMANDS.values() if each.calls_a_model)
    for route, runner in runners.items():
        if route is not Route.UNPACK:
            runners[route] = BudgetedRunner(gate, runner, commands)
    parts[Decisions].on_answer(BUDGET, gate.answered)
    parts[Health].reporters.append(parts[SpendingReports].status)
