"""What a check finds."""

from collections.abc import AsyncIterator
from enum import StrEnum
from typing import NamedTuple


class Status(StrEnum):
    OK = "ok"
    OFF = "off"
    """Not set up, and not needed."""
    NOTE = "note"
    """It may be deliberate, or matters only to some."""
    FAULT = "fault"


class Finding(NamedTuple):
    status: Status
    message: str
    """Plain text. That of a fault says how to fix it."""


Check = AsyncIterator[Finding]


def ok(message: str) -> Finding:
    return Finding(Status.OK, message)


def off(message: str) -> Finding:
    return Finding(Status.OFF, message)


def note(message: str) -> Finding:
    return Finding(Status.NOTE, message)


def fault(message: str) -> Finding:
    return Finding(Status.FAULT, message)


BAD_SETTING = off("This was not checked, because one of its settings needs fixing first.")
