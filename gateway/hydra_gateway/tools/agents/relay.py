"""Showing a prompt's events as a turn's progress."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from pathlib import Path

from hydra_channels.escapes import code, escape, shorten
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.tools.agents.events import (
    Counted,
    Event,
    Retrying,
    Spent,
    Step,
    Text,
    ToolRequest,
)


async def relay(
    events: AsyncGenerator[Event, None],
    progress: Progress,
    redactor: Redactor,
    directory: Path,
    decide: Callable[[ToolRequest], Awaitable[bool]],
    spent_before: float = 0,
) -> AsyncGenerator[str, None]:
    """Yields the agent's words, and deals with everything else."""
    status = progress.shown_text.status

    def brief(text: str, length: int) -> str:
        return shorten(redactor.clean(text).replace(f"{directory}/", ""), length)

    async with aclosing(events):
        async for event in events:
            match event:
                case Text(words):
                    yield words
                case Step(call_id, verb, target):
                    progress.step(call_id, f"{verb} {code(brief(target, 60))}")
                case Retrying(reason):
                    progress.status(f"Retrying: {escape(brief(reason, 200))}" if reason else status)
                case Spent(total):
                    progress.spend(max(0, total - spent_before))
                    spent_before = total
                case Counted(tokens_in, tokens_out):
                    progress.spend(None, tokens_in, tokens_out)
                case ToolRequest():
                    event.allowed.set_result(await decide(event))


async def refuse(request: ToolRequest) -> bool:
    return False


def explained(error: Exception, redactor: Redactor) -> str:
    """Redacted before it is shortened, since half a key would not be recognised."""
    return escape(shorten(redactor.clean(str(error)), 600))
