"""Hands a command's handler the parts that its signature names. Nothing else is built this way."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeVar, cast, get_type_hints

T = TypeVar("T")


class CommandParts:
    def __init__(self) -> None:
        self._by_type: dict[object, object] = {}

    def __getitem__(self, kind: type[T]) -> T:
        return cast(T, self._by_type[kind])

    def add(self, parts: Iterable[object]) -> None:
        self._by_type |= {type(part): part for part in parts}

    def call(self, handler: Callable[..., T], *extras: object) -> T:
        """Call a handler with its parts, and with this call's `extras`: request and progress."""
        available = self._by_type | {type(extra): extra for extra in extras}
        return handler(**{name: available[kind] for name, kind in needs(handler).items()})


@cache
def needs(handler: Callable[..., object]) -> dict[str, object]:
    return {name: kind for name, kind in get_type_hints(handler).items() if name != "return"}
