"""The budgets that owners have set. They are kept in memory too, since every turn asks."""

from functools import cached_property

from hydra_channels.frozen import frozen
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.budgets import budgets
from hydra_gateway.base.text import money
from hydra_gateway.features.budgets.scopes import GUESTS, OVERALL, Scope
from hydra_gateway.features.budgets.spending import turns

GUEST_TURNS = 50
UNPRICED_TURNS_A_DOLLAR = 20


@frozen
class Budget:
    """The limits for one day. None is no limit."""

    dollars: float | None = None
    turns: int | None = None

    @property
    def unpriced(self) -> int | None:
        """The cap on turns of unknown cost, which dollars cannot limit, if turns have no cap."""
        if self.dollars is None or self.turns is not None:
            return None
        return max(1, round(self.dollars * UNPRICED_TURNS_A_DOLLAR))

    def __str__(self) -> str:
        limits = [] if self.dollars is None else [money(self.dollars)]
        limits += [] if self.turns is None else [turns(self.turns)]
        return f"{' and '.join(limits)} a day" if limits else "no limit"


UNLIMITED = Budget()


class Budgets:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._defaults = {OVERALL: Budget(settings.daily_budget), GUESTS: Budget(None, GUEST_TURNS)}

    @cached_property
    def _stored(self) -> dict[str, Budget]:
        rows = self._database.all(budgets.select())
        return {row["scope"]: Budget(row["dollars"], row["turns"]) for row in rows}

    @property
    def bind_only_guests(self) -> bool:
        return self.of(OVERALL) == UNLIMITED and self._stored.keys() <= {"all", "guests"}

    def of(self, scope: Scope, *, is_guest: bool = False) -> Budget:
        own = [self._stored[key] for key in scope.keys if key in self._stored]
        if not own:
            return self.of(GUESTS) if is_guest else self._defaults.get(scope, UNLIMITED)
        # Accounts that were given budgets before they were linked keep the lowest.
        return Budget(
            min((each.dollars for each in own if each.dollars is not None), default=None),
            min((each.turns for each in own if each.turns is not None), default=None),
        )

    def has_own(self, scope: Scope) -> bool:
        return any(key in self._stored for key in scope.keys)

    def with_own_budget(self) -> list[Scope]:
        """The accounts and tasks that have a budget of their own."""
        return [Scope.stored_as(key) for key in sorted(self._stored.keys() - {"all", "guests"})]

    def set(self, scope: Scope, budget: Budget | None) -> None:
        """Set a scope's budget, or with None return it to the default."""
        with self._database.transaction():
            self._database.run(budgets.delete().where(budgets.c.scope.in_(scope.keys)))
            for key in scope.keys if budget else ():
                self._database.insert(budgets, {"scope": key, **vars(budget)})
            self._database.after_commit(lambda: vars(self).pop("_stored", None))
