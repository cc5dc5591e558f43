"""Keeping new turns from starting once a budget is used up.

One decision stands for all the turns that a budget holds back, so it belongs to none of them.
They sleep in their queues until it is answered, a budget changes or the day ends.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from hydra_channels.protocol import Button
from hydra_channels.quoting import escape
from hydra_gateway.budgets.gauges import Gauge, Gauges
from hydra_gateway.budgets.limits import Budget, Budgets
from hydra_gateway.budgets.metering import COUNTED, Metering, owners_of
from hydra_gateway.budgets.scopes import Scope
from hydra_gateway.decisions import NO, Decision, Option, Question
from hydra_gateway.delivery.post import Reply
from hydra_gateway.identity import Role
from hydra_gateway.local_time import LocalTime
from hydra_gateway.routing import Route
from hydra_gateway.settings import Part, Settings
from hydra_gateway.turns.ledger import Ledger
from hydra_gateway.turns.progress import Progress
from hydra_gateway.turns.queue import Turns
from hydra_gateway.turns.records import State, Turn
from hydra_gateway.turns.runner import Parked, Runner, TurnError

BUDGET = "budget"
_HELD = "held by a budget"


@dataclass(frozen=True)
class Gate:
    settings: Settings
    ledger: Ledger
    turns: Turns
    budgets: Budgets
    gauges: Gauges
    metering: Metering
    local_time: LocalTime

    def admit(self, progress: Progress) -> None:
        """Returns if the turn may call a model. One that has started may always finish."""
        if problem := self.settings.problem_with(Part.MODELS):
            raise TurnError(escape(problem))
        if COUNTED not in progress.turn.details:
            for gauge in self.gauges.for_turn(progress.turn, self.metering.unrecorded()):
                if gauge.is_full:
                    self._hold(gauge, progress)
                    raise Parked
        self.metering.start(progress)

    def answered(self, decision: Decision) -> None:
        if decision.answer == NO:
            self.gauges.mark(decision.subject, refused=True)
        else:
            self.gauges.mark(decision.subject, raised_to=decision.details["to"])
        self._wake()

    def change(self, scope: Scope, budget: Budget | None) -> None:
        self.budgets.set(scope, budget)
        for decision_id in self.gauges.reset(scope):
            self.ledger.decisions.withdraw(decision_id, "The budget has been changed.")
        self._wake()

    def _hold(self, gauge: Gauge, progress: Progress) -> None:
        turn = progress.turn
        is_own = gauge.scope.kind == "person"
        reason = f"Your budget is used up: {gauge} today." if is_own else "The budget is used up."
        # A task's slot waits in silence, or each one would bring another notice.
        if gauge.refused and not turn.task_id:
            way_out = "/budget changes it" if turn.role is Role.OWNER else "An owner has kept it"
            raise TurnError(f"{reason} {way_out}, and it begins again at midnight.")
        with self.ledger.database.transaction():
            asked_in = self._ask(gauge, turn)
            if not (turn.task_id or _HELD in turn.details or turn.address in asked_in):
                waits = "This message waits until an owner raises it, or until midnight."
                remove = Button("Remove", f"/queue remove {turn.id}")
                progress.tell(Reply(f"{reason} {waits}", (remove,)))
            progress.note(wake_at=self._midnight(), details={**turn.details, _HELD: True})

    def _ask(self, gauge: Gauge, turn: Turn) -> list[str]:
        """Unless it has been asked already. Returns where."""
        earlier = self.ledger.decisions.get(gauge.decision_id or 0)
        if gauge.refused or (earlier and earlier.open):
            return []
        question = Question(
            BUDGET,
            f"The budget {self.gauges.name(gauge.scope)} is used up: {gauge} today. "
            "New work waits until you raise it, or until midnight.",
            (Option("raise", f"Raise to {gauge.amount(gauge.next_limit)} today"), Option(NO, "No")),
            gauge.key,
            {"to": gauge.next_limit},
            by_number_only=turn.role < Role.OWNER or bool(turn.task_id),
            expires_at=self._midnight(),
        )
        where = owners_of(turn, self.ledger)
        self.gauges.mark(gauge.key, decision_id=self.ledger.decisions.ask(question, where))
        return where

    def _wake(self) -> None:
        """Each comes to the gate again, and is judged there."""
        records = self.ledger.records
        held = [t for t in records.all_open() if t.state is State.QUEUED and _HELD in t.details]
        for turn in held:
            if COUNTED not in turn.details:  # Any other sleeps for a reason of its own.
                records.change(turn, wake_at=None)
        for conversation in dict.fromkeys(turn.conversation for turn in held):
            self.turns.advance(conversation)

    def _midnight(self) -> float:
        tomorrow = self.local_time.today() + timedelta(days=1)
        return datetime.combine(tomorrow, time(), self.local_time.zone).timestamp()


@dataclass(frozen=True)
class Gated:
    """A runner that may call a model."""

    gate: Gate
    runner: Runner
    commands: Collection[str]
    """Of slow commands, only these do."""

    async def run(self, turn: Turn, progress: Progress) -> Reply | None:
        if turn.route is not Route.COMMAND or turn.details["command"] in self.commands:
            self.gate.admit(progress)
        return await self.runner.run(turn, progress)
