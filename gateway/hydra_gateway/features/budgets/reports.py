"""Spending and budgets, in words."""

import asyncio
from collections import defaultdict
from datetime import date

from hydra_channels.frozen import frozen
from hydra_channels.protocol import File
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.features.budgets.balances import Balance, Balances
from hydra_gateway.features.budgets.limits import Budgets
from hydra_gateway.features.budgets.scopes import GUESTS, OVERALL, Scope
from hydra_gateway.features.budgets.spending import Spending, Spent

_DAYS = 14
_MOST_SPENDERS = 5
_MOST_BUDGETS = 30


@frozen
class SpendingReports:
    spending: Spending
    budgets: Budgets
    balances: Balances
    links: Links

    def status(self) -> str:
        """Today's spending and budget, as plain text."""
        used = _balances_text(self.balances.of(OVERALL))
        return f"Spent today: {self.spending.today(OVERALL)}" + (used and f" (budget: {used})")

    def budget(self, scope: Scope, *, is_guest: bool = False) -> str:
        budget = self.budgets.of(scope, is_guest=is_guest)
        used = "" if scope == GUESTS else _balances_text(self.balances.of(scope, is_guest=is_guest))
        return f"Budget {self.balances.name(scope)}: {budget}." + (used and f" Today: {used}.")

    def all_budgets(self) -> str:
        with_own_budget = dict.fromkeys(
            Scope.person(scope.accounts[0], self.links) if scope.accounts else scope
            for scope in self.budgets.with_own_budget()
        )
        lines = [
            self.budget(scope) for scope in [OVERALL, GUESTS, *with_own_budget][:_MOST_BUDGETS]
        ]
        if (more := len(with_own_budget) + 2 - _MOST_BUDGETS) > 0:
            lines.append(f"And {more} more.")
        return "\n".join(lines)

    async def usage(self, scope: Scope, *, is_guest: bool, with_spenders: bool) -> Reply:
        days = self.spending.by_day(scope, _DAYS)
        today, total = days[max(days)], sum(days.values(), Spent())
        lines = [
            f"**Today:** {today}. Tokens: {today.tokens_in:,} in, {today.tokens_out:,} out.",
            *(self._spenders() if with_spenders else ()),
            f"**Last {_DAYS} days:** {total}.",
            self.budget(scope, is_guest=is_guest),
        ]
        if total == Spent():
            return Reply("\n".join(lines))
        limit = self.budgets.of(scope, is_guest=is_guest).dollars
        picture = await asyncio.to_thread(_chart, days, limit)
        return Reply("\n".join(lines), file=File("usage.png", picture, is_picture=True))

    def _spenders(self) -> list[str]:
        shares: dict[Scope, Spent] = defaultdict(Spent)
        for sender, spent in self.spending.today_by_sender().items():
            shares[Scope.person(sender, self.links)] += spent
        shares |= {Scope.task(n): spent for n, spent in self.spending.today_by_task().items()}
        if len(shares) < 2:
            return []
        most = sorted(shares, key=lambda each: (-shares[each].dollars, -shares[each].turns))
        return [
            f"Of that, {self.balances.name(each)}: {shares[each]}."
            for each in most[:_MOST_SPENDERS]
        ]


def _chart(days: dict[date, Spent], limit: float | None) -> bytes:
    from hydra_gateway.features.budgets.chart import chart

    return chart(days, limit)


def _balances_text(balances: list[Balance]) -> str:
    return ", ".join(str(each) for each in balances if each.used or each.measure != "unpriced")
