"""Handling a prompt's events, for a turn and for a workflow's step alike."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Protocol

from hydra_channels.escapes import code, escape, escape_advice, shorten
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.tools.agents.events import (
    Asked,
    CallCost,
    Counted,
    Event,
    Picture,
    Retrying,
    Spent,
    Step,
    Text,
    ToDo,
    ToolRequest,
)


class Watcher(Protocol):
    """Told what an agent does besides speaking. Texts are plain, and already redacted."""

    def step(self, call_id: str, verb: str, target: str) -> None: ...

    def retrying(self, reason: str) -> None:
        """An empty reason means that the model has recovered."""

    def spend(self, dollars: float | None, tokens_in: int, tokens_out: int) -> None: ...


class Person(Protocol):
    """Whoever follows a turn in the chat. A workflow's step has nobody."""

    def to_do(self, line: str) -> None:
        """An empty line means that the list is done."""

    def picture(self, media_type: str, data: bytes) -> None: ...

    async def ask(self, text: str, options: Sequence[str]) -> str | None: ...


class ProgressWatcher:
    """Shows an agent's activity as a turn's progress."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._status = progress, progress.shown_text.status
        self._first_status = self._status

    def to_do(self, line: str) -> None:
        self._status = escape(shorten(line, 120)) or self._first_status
        self._progress.status(self._status)

    def step(self, call_id: str, verb: str, target: str) -> None:
        self._progress.step(call_id, f"{verb} {code(shorten(target, 60))}")

    def retrying(self, reason: str) -> None:
        line = f"Retrying: {escape(shorten(reason, 200))}"
        self._progress.status(line if reason else self._status)

    def spend(self, dollars: float | None, tokens_in: int, tokens_out: int) -> None:
        self._progress.spend(dollars, tokens_in, tokens_out)


async def relay(
    events: AsyncGenerator[Event, None],
    watcher: Watcher,
    redactor: Redactor,
    directory: Path,
    decide: Callable[[ToolRequest], Awaitable[bool]],
    spent_before: float = 0,
    before_step: Callable[[], Awaitable[None]] | None = None,
    person: Person | None = None,
) -> AsyncGenerator[str, None]:
    """Yields the agent's words, has its requests decided, and tells the watcher the rest."""

    spent = by_calls = 0.0

    def clean(text: str) -> str:
        return redactor.clean(text).replace(f"{directory}/", "")

    def spend_up_to(dollars: float) -> None:
        nonlocal spent
        watcher.spend(max(0, dollars - spent), 0, 0)
        spent = max(spent, dollars)

    async with aclosing(events):
        async for event in events:
            match event:
                case Text(words):
                    yield words
                case Step(call_id, verb, target):
                    if before_step:
                        await before_step()
                    watcher.step(call_id, verb, clean(target))
                case ToDo(number, total, text) if person:
                    person.to_do(f"{number} of {total}: {clean(text)}" if number <= total else "")
                case Picture(media_type, data) if person:
                    person.picture(media_type, data)
                case Asked(text, options):
                    event.answer.set_result(await person.ask(text, options) if person else None)
                case Retrying(reason):
                    watcher.retrying(clean(reason))
                case Spent(total):
                    spend_up_to(total - spent_before)
                case CallCost(dollars):
                    spend_up_to(by_calls := by_calls + dollars)
                case Counted(tokens_in, tokens_out):
                    watcher.spend(None, tokens_in, tokens_out)
                case ToolRequest():
                    event.allowed.set_result(await decide(event))


async def refuse(request: ToolRequest) -> bool:
    return False


def explained(error: Exception, redactor: Redactor) -> str:
    """An error as chat text. Redacted before it is shortened, since half a key would be missed."""
    return escape_advice(shorten(redactor.clean(str(error)), 600))
