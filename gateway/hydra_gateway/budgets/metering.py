"""Recording what each turn used, and warning when a budget runs low."""

from hydra_gateway.budgets.gauges import Gauge, Gauges, Unrecorded
from hydra_gateway.budgets.spending import Spending, Spent
from hydra_gateway.identity import Role, place_of
from hydra_gateway.turns.ledger import Ledger
from hydra_gateway.turns.progress import Progress
from hydra_gateway.turns.records import OPEN, State, Turn

COUNTED = "counted"
"""The detail of a turn that has started, so that it counts once however often it waits."""


class Metering:
    def __init__(self, ledger: Ledger, spending: Spending, gauges: Gauges) -> None:
        self._ledger, self._spending, self._gauges = ledger, spending, gauges
        self._running: dict[int, Progress] = {}
        ledger.observers.listeners.append(self._record)

    def start(self, progress: Progress) -> None:
        self._running[progress.turn.id] = progress

    def unrecorded(self) -> Unrecorded:
        """What running turns have used so far. Without it, many at once would all get in."""
        return [
            (
                each.turn,
                Spent(
                    (each.usage.cost or 0) - (each.turn.cost or 0),
                    int(COUNTED not in each.turn.details),
                    int(each.usage.cost is None),
                ),
            )
            for each in self._running.values()
        ]

    def _record(self, before: Turn, after: Turn) -> None:
        ledger, was_counted = self._ledger, COUNTED in after.details
        started, is_over = after.id in self._running, after.state not in OPEN
        spent = Spent(
            (after.cost or 0) - (before.cost or 0),
            int(started and not was_counted),
            int(is_over and (started or was_counted) and _is_unpriced(after)),
            after.tokens_in - before.tokens_in,
            after.tokens_out - before.tokens_out,
        )
        ledger.database.after_commit(lambda: self._running.pop(after.id, None))
        if spent.turns and not is_over:
            ledger.records.change(after, details={**after.details, COUNTED: True})
        if spent != Spent():
            self._spending.add(after.sender, after.task_id, spent)
            for gauge in self._gauges.for_turn(after):
                if gauge.needs_warning:
                    self._warn(gauge, after)

    def _warn(self, gauge: Gauge, turn: Turn) -> None:
        self._gauges.mark(gauge.key, warned=True)
        if gauge.scope.kind == "person":
            whose, where = "Your budget", [turn.address]
        else:
            whose = f"The budget {self._gauges.name(gauge.scope)}"
            where = owners_of(turn, self._ledger)
        state = "is used up" if gauge.is_full else "is running low"
        for conversation in where:
            self._ledger.outbox.post(conversation, f"{whose} {state}: {gauge} today. See /budget.")


def owners_of(turn: Turn, ledger: Ledger) -> list[str]:
    """Where owners hear of a turn's budget: in direct conversations, never in a group."""
    is_own = turn.role is Role.OWNER and not place_of(turn.address)
    return sorted({*ledger.access.owner_conversations(), *([turn.address] if is_own else ())})


def _is_unpriced(turn: Turn) -> bool:
    """A turn that failed before any model answered has cost nothing."""
    used_a_model = turn.state is not State.FAILED or turn.answer or turn.tokens_in
    return turn.cost is None and bool(used_a_model)
