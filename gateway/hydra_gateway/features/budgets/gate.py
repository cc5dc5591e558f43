"""Keeping new turns from starting once a budget is used up.

One decision stands for all the turns that a budget holds back, so it belongs to none of them.
They sleep in their queues until it is answered, a budget changes or the day ends.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, time, timedelta

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.local_time import LocalTime
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.base.store.database import Database
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import NO, Decision, Decisions, Option, Question
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.core.turns.runner import Parked, Runner
from hydra_gateway.features.budgets.balances import Balance, Balances
from hydra_gateway.features.budgets.limits import Budget, Budgets
from hydra_gateway.features.budgets.meter import UsageMeter, owners_of
from hydra_gateway.features.budgets.scopes import OVERALL, Scope

BUDGET = "budget"
MOST_HELD = 20
"""Well below what a conversation takes, so that one person's budget cannot close it to others."""


@frozen
class BudgetGate:
    settings: Settings
    database: Database
    records: TurnRecords
    decisions: Decisions
    access: Access
    outbox: Outbox
    turns: Turns
    budgets: Budgets
    balances: Balances
    meter: UsageMeter
    local_time: LocalTime

    def admit(self, progress: Progress) -> None:
        """Return only if the turn may call a model. One that has started may always finish."""
        if problem := self.settings.problem_with(Part.MODELS):
            raise TurnError(escape(problem))
        if not progress.turn.details.counted:
            for balance in self.balances.for_turn(progress.turn, self.meter.unrecorded):
                if balance.is_full:
                    self._hold(balance, progress)
                    raise Parked
        self.meter.start(progress)

    def answered(self, decision: Decision) -> None:
        if decision.answer == NO:
            self.balances.mark(decision.subject, refused=True)
        else:
            self.balances.mark(decision.subject, raised_to=decision.details["to"])
        self._wake()

    def change(self, scope: Scope, budget: Budget | None) -> None:
        self.budgets.set(scope, budget)
        for decision_id in self.balances.reset(scope):
            self.decisions.withdraw(decision_id, "The budget has been changed.")
        self._wake()

    def _hold(self, balance: Balance, progress: Progress) -> None:
        turn = progress.turn
        reason = "The budget is used up."
        if balance.scope != OVERALL:
            reason = (
                f"{'Its' if balance.scope.task_id else 'Your'} budget is used up: {balance} today."
            )
        if turn.task_id:
            reason = f"Task {turn.task_id} cannot run yet. {reason}"
        # A task's run waits even so, or each of its slots would bring another notice.
        if balance.refused and not turn.task_id:
            way_out = (
                "/budget changes it"
                if turn.role is Role.OWNER
                else "An owner chose not to raise it"
            )
            raise TurnError(f"{reason} {way_out}. The budget starts again at midnight.")
        held = filter(_is_held, self.records.open_in(turn.conversation))
        if len(list(held)) >= MOST_HELD:
            raise TurnError(
                f"{reason} {MOST_HELD} messages are already waiting, so this one was not taken."
            )
        hold = (balance.key, self._midnight())
        with self.database.transaction():
            is_told = turn.address in self._ask(balance, turn) and not turn.task_id
            if not is_told and turn.details.budget_hold != hold:
                what = "run" if turn.task_id else "message"
                waits = f"This {what} waits until an owner raises it, or until midnight."
                remove = Button("Remove", f"/queue remove {turn.id}")
                self.outbox.post(turn.address, Reply(f"{reason} {waits}", (remove,)))
            progress.note(wake_at=self._midnight(), details=replace(turn.details, budget_hold=hold))

    def _ask(self, balance: Balance, turn: Turn) -> list[str]:
        """Ask the owners to raise it, unless that has been asked already. Returns where."""
        earlier = self.decisions.get(balance.decision_id or 0)
        if balance.refused or (earlier and earlier.open):
            return []
        question = Question(
            BUDGET,
            f"The budget {self.balances.name(balance.scope)} is used up: {balance} today. "
            "New work waits until you raise it, or until midnight.",
            (
                Option("raise", f"Raise to {balance.amount(balance.next_limit)} today"),
                Option(NO, "No"),
            ),
            balance.key,
            {"to": balance.next_limit},
            by_number_only=turn.role < Role.OWNER or bool(turn.task_id),
            expires_at=self._midnight(),
        )
        where = owners_of(turn, self.access)
        self.balances.mark(balance.key, decision_id=self.decisions.ask(question, where))
        return where

    def _wake(self) -> None:
        """Let the held turns start, so that each is judged again."""
        records = self.records
        held = list(filter(_is_held, records.all_open()))
        for turn in held:
            records.change(turn, wake_at=None)
        for conversation in dict.fromkeys(turn.conversation for turn in held):
            self.turns.advance(conversation)

    def _midnight(self) -> float:
        tomorrow = self.local_time.today() + timedelta(days=1)
        return datetime.combine(tomorrow, time(), self.local_time.zone).timestamp()


def _is_held(turn: Turn) -> bool:
    """Whether a budget holds it back. One that was since let in sleeps for another reason."""
    return bool(
        turn.state is State.QUEUED and turn.details.budget_hold and not turn.details.counted
    )


@frozen
class BudgetedRunner:
    """Lets a turn that may call a model start only within the budgets."""

    gate: BudgetGate
    runner: Runner
    calls_a_model: Callable[[str], bool]
    """Asked of an async command, by name. The others pass unchecked."""

    async def run(self, turn: Turn, progress: Progress) -> Reply | None:
        if turn.route is Route.COMMAND and not self.calls_a_model(turn.details.command):
            return await self.runner.run(turn, progress)
        self.gate.admit(progress)
        try:
            return await self.runner.run(turn, progress)
        except asyncio.CancelledError:
            self.gate.meter.record_cancelled(progress)
            raise
