"""Hands a function the parts that its signature names, so that none needs to know them all."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar, cast, get_type_hints

T = TypeVar("T")


class Services:
    def __init__(self, *parts: object) -> None:
        self._by_type: dict[object, object] = {type(part): part for part in (self, *parts)}

    def __getitem__(self, kind: type[T]) -> T:
        return cast(T, self._by_type[kind])

    def add(self, part: object, kind: object = None) -> None:
        self._by_type[kind or type(part)] = part

    def with_also(self, *parts: object) -> "Services":
        """For parts that live for less long. What is added to the result stays out of this."""
        more = Services(*parts)
        more._by_type = self._by_type | more._by_type
        return more

    def build(self, *kinds: type) -> None:
        """Construct each class, in order, from the parts before it."""
        for kind in kinds:
            self.add(self.call(kind))

    def call(self, function: Callable[..., T], *extras: object) -> T:
        available = self._by_type | {type(extra): extra for extra in extras}
        return function(**{name: available[kind] for name, kind in _needs(function).items()})


@cache
def _needs(function: Callable[..., object]) -> dict[str, object]:
    hints = get_type_hints(vars(function)["__init__"] if isinstance(function, type) else function)
    return {name: kind for name, kind in hints.items() if name != "return"}
