"""Dictionaries that cannot grow without end."""

from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def keep(entries: dict[_Key, _Value], key: _Key, value: _Value, most: int) -> None:
    """Store a value, dropping the entry written longest ago once there are over `most`."""
    entries.pop(key, None)
    entries[key] = value
    if len(entries) > most:
        del entries[next(iter(entries))]
