"""Frozen dataclasses that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, and a start defines over a hundred
classes. This compiles only `__init__`, which most of them share, and leaves it to mypy to refuse an
assignment.
"""

from dataclasses import KW_ONLY, MISSING, Field, dataclass, field, fields, make_dataclass
from functools import cache
from operator import attrgetter
from types import CodeType, FunctionType
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    made: Any = cls
    made.__doc__ = cls.__doc__ or cls.__name__  # Otherwise `dataclass` writes one, slowly.
    dataclass(made, init=not (is_plain := _is_plain(cls)), repr=False, eq=False)
    if is_plain:
        made.__init__ = _shared_init(made)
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


def _is_plain(cls: type) -> bool:
    """Whether its `__init__` would only store each argument."""
    has_options = any(isinstance(each, Field) for each in vars(cls).values())
    has_hook = "__post_init__" in vars(cls) or "__init__" in vars(cls)
    is_positional = KW_ONLY not in cls.__annotations__.values()
    has_default = [name in vars(cls) for name in cls.__annotations__]
    is_positional &= has_default == sorted(has_default)  # Otherwise `dataclass` refuses it.
    return cls.__bases__ == (object,) and is_positional and not (has_options or has_hook)


def _shared_init(cls: Any) -> FunctionType:
    """That of a dataclass with as many fields, under this one's names."""
    names = tuple(each.name for each in fields(cls))
    code = _init_taking(len(names)).replace(
        co_varnames=("self", *names), co_names=names, co_qualname=f"{cls.__qualname__}.__init__"
    )
    defaults = tuple(each.default for each in fields(cls) if each.default is not MISSING)
    return FunctionType(code, {}, None, defaults)


@cache
def _init_taking(count: int) -> CodeType:
    names = [f"_{number}" for number in range(count)]
    made: Any = make_dataclass("_", names, namespace={"__doc__": "_"}, repr=False, eq=False)
    code: CodeType = made.__init__.__code__
    return code
