"""Frozen dataclasses that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, and a start defines over a hundred
classes. This compiles only `__init__`, and leaves it to mypy to refuse an assignment.
"""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    made: Any = cls
    made.__doc__ = cls.__doc__ or cls.__name__  # Otherwise `dataclass` writes one, slowly.
    dataclass(made, repr=False, eq=False)
    compared = attrgetter("__class__", *(each.name for each in fields(made) if each.compare))

    def equals(self: T, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented  # type: ignore[no-any-return]
        return bool(compared(self) == compared(other))

    made.__eq__, made.__hash__ = equals, lambda self: hash(compared(self))
    if "__repr__" not in vars(cls):
        shown = ", ".join(f"{each.name}={{0.{each.name}!r}}" for each in fields(made) if each.repr)
        made.__repr__ = lambda self: f"{type(self).__qualname__}({shown.format(self)})"
    return cls
