"""Commands for spending and its limits."""

from dataclasses import replace

from hydra_channels.escapes import code, escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role, qualified
from hydra_gateway.base.settings import parsers
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command, number
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.features.budgets.balances import Balances
from hydra_gateway.features.budgets.gate import BudgetGate
from hydra_gateway.features.budgets.limits import UNLIMITED, Budget, Budgets
from hydra_gateway.features.budgets.reports import SpendingReports
from hydra_gateway.features.budgets.scopes import GUESTS, OVERALL, Scope
from hydra_gateway.features.budgets.spending import turns
from hydra_gateway.features.chat.vision_budget import VisionBudget
from hydra_gateway.features.schedule.tasks import Schedules


@command(
    "budget",
    "[guests | task <id> | <channel> <userId>] [<dollars> | <number> turns | off | default]",
    summary="Show or set the daily budgets",
    role=Role.GUEST,
    as_task=AsTask.BARE,
    widens_access=bool,
)
def budget(
    request: Request,
    budgets: Budgets,
    balances: Balances,
    gate: BudgetGate,
    reports: SpendingReports,
    access: Access,
    links: Links,
    tasks: Schedules,
) -> str:
    """`/budget 5` allows $5 a day overall. Only owners set budgets; others see their own."""
    words = [word.lower() for word in request.words(most=4)]
    if request.role < Role.OWNER:
        if words:
            return "Only an owner sets budgets. /budget by itself shows yours."
        own = Scope.person(request.sender, links)
        return reports.budget(own, is_guest=request.role is Role.GUEST)
    if not words and request.is_direct:
        return reports.all_budgets()
    scope, amount = _scope(words, access, links, tasks)
    is_guest = any(access.role(account) is Role.GUEST for account in scope.accounts)
    if not amount:
        return reports.budget(scope, is_guest=is_guest)
    changed = _changed(budgets.of(scope, is_guest=is_guest), amount)
    gate.change(scope, changed)
    if not changed:
        return f"The budget {balances.name(scope)} is back to its default. /budget shows it."
    unknown = ""
    if changed.dollars and changed.unpriced:
        unknown = f" Where the cost is unknown, the cap is {turns(changed.unpriced)}."
    return f"The budget {balances.name(scope)} is now: {changed}.{unknown}"


@command(
    "usage",
    summary="Show what has been spent, with a chart",
    role=Role.GUEST,
    as_task=AsTask.ALWAYS,
)
async def usage(request: Request, reports: SpendingReports, links: Links) -> Reply:
    """An owner sees everyone's spending, and others see their own."""
    is_owner = request.role is Role.OWNER
    return await reports.usage(
        OVERALL if is_owner else Scope.person(request.sender, links),
        is_guest=request.role is Role.GUEST,
        with_spenders=is_owner and request.is_direct,
    )


def _scope(
    words: list[str], access: Access, links: Links, tasks: Schedules
) -> tuple[Scope, list[str]]:
    """Whose budget the first words name, and the words after them."""
    if words and ":" in words[0]:
        words = [*words[0].split(":", 1), *words[1:]]
    match words:
        case ["guest" | "guests", *rest]:
            return GUESTS, rest
        case ["task", which, *rest]:
            # The budget of a task that is gone can still be taken off the list.
            if not tasks.get(number(which)) and rest != ["default"]:
                raise TurnError(f"There is no task {number(which)}. See /tasks.")
            return Scope.task(number(which)), rest
        case [channel, user, *rest] if channel in access.channels:
            sender = qualified(channel, user.upper())
            if not access.name(sender) and access.role(sender) is Role.STRANGER:
                raise TurnError(f"I know nobody with the id {code(sender)}.")
            return Scope.person(sender, links), rest
    return OVERALL, words


def _changed(budget: Budget, amount: list[str]) -> Budget | None:
    match amount:
        case ["off"]:
            return UNLIMITED
        case ["default"]:
            return None
        case [count, "turn" | "turns"]:
            return replace(budget, turns=number(count))
    try:
        return replace(budget, dollars=parsers.dollars(" ".join(amount).removesuffix(" dollars")))
    except ValueError:
        raise UsageError from None


@command(
    "vision-usage",
    summary="Show how much of today's vision budget is used",
    role=Role.GUEST,
    as_task=AsTask.ALWAYS,
)
def vision_usage(budget: VisionBudget) -> str:
    """Every request with a picture counts, whoever sends it, including follow-ups and
    screenshots."""
    return escape(budget.report()) + (" It starts again at midnight." if budget.limit else "")
