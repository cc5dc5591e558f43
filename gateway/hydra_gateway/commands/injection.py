"""Hands a command's handler the parts that its signature names. Nothing else is built this way."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeVar, cast, get_type_hints

T = TypeVar("T")


class CommandParts:
    def __init__(self, add_the_rest: Callable[[], object]) -> None:
        """`add_the_rest` is called when a part is asked for that has not been built yet."""
        self._add_the_rest = add_the_rest
        self._by_type: dict[object, object] = {CommandParts: self}

    def __getitem__(self, kind: type[T]) -> T:
        if kind not in self._by_type:
            self._add_the_rest()
        return cast(T, self._by_type[kind])

    def add(self, parts: Iterable[object]) -> None:
        self._by_type |= {type(part): part for part in parts}

    def call(self, handler: Callable[..., T], *extras: object) -> T:
        """Call a handler with its parts, and with this call's `extras`: request and progress."""
        given = {type(extra): extra for extra in extras}
        wanted = needs(handler).items()
        return handler(
            **{name: given[kind] if kind in given else self[kind] for name, kind in wanted}
        )


@cache
def needs(handler: Callable[..., object]) -> dict[str, type]:
    return {name: kind for name, kind in get_type_hints(handler).items() if name != "return"}
