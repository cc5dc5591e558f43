"""What a run may use, and what it has used."""

import math
import re
from typing import NamedTuple

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.settings import parsers
from hydra_gateway.base.text import counted, money

_RAISE = 1.5
_LEAST_ROOM = (4, 10, 0.25)
"""In calls, minutes and dollars. Half of a small limit would not finish one more step."""
_COUNT = re.compile(r"(\d{1,6})\s*(?:(calls?)|(min\w*))", re.IGNORECASE)


class Used(NamedTuple):
    calls: int
    minutes: float
    dollars: float
    unpriced: int
    """The calls whose cost is unknown."""

    @property
    def cost(self) -> str:
        if not self.unpriced:
            return money(self.dollars)
        return f"{money(self.dollars)} and some unknown" if self.dollars else "cost unknown"

    @property
    def sentence(self) -> str:
        cost = f"which cost {'at least ' * bool(self.unpriced)}{money(self.dollars)}"
        cost = "whose cost is unknown" if self.unpriced and not self.dollars else cost
        return f"It made {counted(self.calls, 'call')}, {cost}."


class Limits(NamedTuple):
    calls: int
    minutes: float
    """Those in which an agent or a check is at work, each counted by itself."""
    dollars: float

    def __str__(self) -> str:
        return f"{self.calls} calls, {self.minutes:g} min and {money(self.dollars)}"

    def share(self, part: float) -> "Limits":
        return Limits(math.ceil(self.calls * part), self.minutes * part, self.dollars * part)

    def fullness(self, used: Used) -> float:
        pairs = zip(used, self, strict=False)
        return round(max(spent / most if most else float(spent > 0) for spent, most in pairs), 6)

    def raised(self, used: Used, part: float) -> "Limits":
        """These limits, raised in each measure that is nearly spent by this share of them."""
        wanted = (
            max(max(most, spent / part) * _RAISE, (spent + room) / part)
            if spent >= 0.8 * most * part
            else most
            for spent, most, room in zip(used, self, _LEAST_ROOM, strict=False)
        )
        calls, minutes, dollars = wanted
        return Limits(math.ceil(calls), math.ceil(minutes), math.ceil(dollars * 100) / 100)

    def against(self, used: Used) -> str:
        return (
            f"{used.calls} of {self.calls} calls, {used.minutes:.0f} of {self.minutes:.0f} min, "
            f"{used.cost} (limit {money(self.dollars)})"
        )

    def changed(self, words: str) -> "Limits":
        """These limits, changed by words like `40 calls`, `90 min` or `$5`. Bare is dollars."""
        limits = self
        for count, calls, _ in _COUNT.findall(words):
            number = max(1, int(count))
            limits = limits._replace(calls=number) if calls else limits._replace(minutes=number)
        rest = re.sub(r"(?i)\band\b|dollars?", "", _COUNT.sub("", words)).strip(" ,;.")
        try:
            return limits._replace(dollars=parsers.dollars(rest)) if rest else limits
        except ValueError:
            raise TurnError("Give a budget as `$5`, `40 calls` or `90 min`.") from None
