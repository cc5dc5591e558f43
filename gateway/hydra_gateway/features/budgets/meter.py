"""Recording what each turn used, and warning when a budget runs low."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from hydra_gateway.base.identity import Role, place_of
from hydra_gateway.base.store.database import Database
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.endings import TurnEndings
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import OPEN, State, Turn, TurnRecords
from hydra_gateway.features.budgets.balances import Balance, Balances
from hydra_gateway.features.budgets.spending import Spending, Spent


class UsageMeter:
    def __init__(
        self,
        database: Database,
        records: TurnRecords,
        access: Access,
        outbox: Outbox,
        endings: TurnEndings,
        spending: Spending,
        balances: Balances,
    ) -> None:
        self._database, self._records, self._access = database, records, access
        self._outbox, self._spending, self._balances = outbox, spending, balances
        self._running: dict[int, Progress] = {}
        self._recorded = WeakKeyDictionary[Progress, Turn]()
        endings.listeners.append(self._record)

    def start(self, progress: Progress) -> None:
        self._running[progress.turn.id] = progress

    def record_so_far(self, progress: Progress) -> None:
        """Record what a long turn has used so far, so that a crash cannot lose it."""
        before, usage = progress.turn, progress.usage
        tokens = (usage.tokens_in - before.tokens_in, usage.tokens_out - before.tokens_out)
        spent = Spent((usage.cost or 0) - (before.cost or 0), 0, 0, *tokens)
        self._spending.add(before.sender, before.task_id, spent)
        progress.note(**vars(usage))

    def record_cancelled(self, progress: Progress) -> None:
        """Record what a cancelled turn reported on its way out: after /stop, or at a shutdown."""
        before = self._recorded.get(progress, progress.turn)
        with self._database.transaction():
            self._record(before, self._records.change(before, **vars(progress.usage)))

    def unrecorded(self) -> list[tuple[Turn, Spent]]:
        """What running turns have used so far, so that many at once cannot all pass a limit."""
        return [
            (
                each.turn,
                Spent(
                    (each.usage.cost or 0) - (each.turn.cost or 0),
                    int(not each.turn.details.counted),
                    int(each.usage.cost is None),
                ),
            )
            for each in self._running.values()
        ]

    def _record(self, before: Turn, after: Turn) -> None:
        was_counted = after.details.counted
        progress = self._running.get(after.id)
        # After a crash, only its side effects show that a turn had been let in.
        started = bool(progress) or (after.begun and after.route is not Route.COMMAND)
        spent = Spent(
            (after.cost or 0) - (before.cost or 0),
            int(started and not was_counted),
            _is_unpriced(after) - _is_unpriced(before) if started or was_counted else 0,
            after.tokens_in - before.tokens_in,
            after.tokens_out - before.tokens_out,
        )
        self._database.after_commit(lambda: self._running.pop(after.id, None))
        counted = replace(after.details, counted=True)
        if progress:
            self._recorded[progress] = replace(after, details=counted)
        if spent.turns and after.state in OPEN:
            self._records.change(after, details=counted)
        if spent != Spent():
            self._spending.add(after.sender, after.task_id, spent)
            for balance in self._balances.for_turn(after):
                if balance.needs_warning:
                    self._warn(balance, after)

    def _warn(self, balance: Balance, turn: Turn) -> None:
        self._balances.mark(balance.key, warned=True)
        if balance.scope.kind == "person":
            whose, where = "Your budget", [turn.address]
        else:
            whose = f"The budget {self._balances.name(balance.scope)}"
            where = owners_of(turn, self._access)
        state = "is used up" if balance.is_full else "is running low"
        for conversation in where:
            self._outbox.post(conversation, f"{whose} {state}: {balance} today. See /budget.")


def owners_of(turn: Turn, access: Access) -> list[str]:
    """Where owners hear of a turn's budget: in direct conversations, never in a group."""
    is_own = turn.role is Role.OWNER and not place_of(turn.address)
    return sorted({*access.owner_conversations(), *([turn.address] if is_own else ())})


def _is_unpriced(turn: Turn) -> bool:
    """Whether an ended turn's cost is unknown. One that failed before any answer cost nothing."""
    used_a_model = turn.state is not State.FAILED or turn.answer or turn.tokens_in
    return turn.state not in OPEN and turn.cost is None and bool(used_a_model)
