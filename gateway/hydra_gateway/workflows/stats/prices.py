"""The strong tier's listed price, as an agent last gave it."""

from typing import NamedTuple

from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.facts import Facts

_FACT = "strong tier's price"


class Price(NamedTuple):
    model: str
    dollars_in: float
    """For a million tokens."""
    dollars_out: float

    def of(self, tokens_in: int, tokens_out: int) -> float:
        return (tokens_in * self.dollars_in + tokens_out * self.dollars_out) / 1e6


def strong_price(facts: Facts, settings: Settings) -> Price | None:
    """The stored price, or None if there is none or the tier now has another model."""
    setting, *price = facts.get(_FACT) or [None]
    return Price(*price) if price and setting == settings.model_strong else None


def keep_strong_price(facts: Facts, settings: Settings, price: Price) -> None:
    if price != strong_price(facts, settings):
        facts.set(_FACT, [settings.model_strong, *price])
