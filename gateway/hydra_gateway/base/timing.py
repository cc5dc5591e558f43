"""The clock, the deadlines and the one rule for backing off."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from hydra_channels.frozen import frozen

T = TypeVar("T")
MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
YIELD_SECONDS = 0.002
"""Seconds that long work sleeps to let other tasks run.

Answering a message takes many passes of the event loop, so `sleep(0)` is too little.
"""


@frozen
class Timing:
    """The clock, and the timeouts and intervals in seconds."""

    now: Callable[[], float] = time.time
    after_start: float = 2
    """How long background work leaves the start to the first messages."""
    first_retry: float = 0.5
    longest_retry: float = 20
    model_silence: float = 2 * MINUTE
    agent_start: float = 90
    agent_silence: float = 5 * MINUTE
    agent_tool: float = HOUR
    agent_idle: float = 15 * MINUTE
    agent_unclaimed: float = 3 * MINUTE
    """How long an agent that was started ahead of need waits for its first use."""
    agent_probe: float = 3
    """How often a silent agent is asked whether it is retrying."""
    agent_lost: float = 5
    """How long a permission request may wait unseen inside OpenCode."""
    folder_idle: float = 5 * MINUTE
    """How long an agent keeps what it holds for a session, such as MCP servers, after a turn."""
    agent_commands: float = 3
    """How long an agent may take to list its commands."""
    agent_mcp_call: float = 50
    """Some agents give up on an MCP tool after a minute."""
    decision_hold: float = 10 * MINUTE
    """How long a turn keeps its agent busy for a decision. The decision itself stays open."""
    expiry_check: float = 5 * MINUTE
    """How often cards are looked over for questions that have expired."""
    long_work: float = 10
    unused_worktree: float = MINUTE
    """How long a worktree in which only questions were answered waits for a task."""
    sandbox_idle: float = HOUR
    forgotten_server: float = 12 * HOUR
    """How long a sandbox in which nothing runs is kept, with its temporary files."""
    check: float = 20 * MINUTE
    preview_start: float = MINUTE
    """How long a web app has to listen on its port, and then to give each page."""
    analysis: float = 3 * MINUTE
    analysis_idle: float = 5 * MINUTE
    analysis_for_card: float = 5
    """How long a result card waits for the sentinel and the guard."""
    diff_colours: float = 20
    """How long /diff waits for its page with syntax colours, before it sends one without."""
    telemetry_retry: float = 5 * MINUTE
    fetch_before_work: float = 4
    """How long a new session waits for `origin`, before it starts from what is there."""
    fetch: float = 2 * MINUTE
    project_poll: float = 5 * MINUTE
    """How often a watched project's issues and default branch are looked at."""
    ci_poll: float = 5
    quota_wait: float = 30 * MINUTE
    """How long to wait for a used-up quota, when the provider has not said."""
    task_wake: float = 30
    """How often due times are compared with the clock, which may jump. Timers stop in sleep."""
    task_run: float = 2 * HOUR
    channel_silence: float = 3 * MINUTE
    """How long a channel may go with no answer to a poll or a heartbeat.

    Its own deadlines should come first.
    """
    sleep_poll: float = 3
    """How often Hydra checks whether the machine has slept, or has to be kept awake."""
    wall_clock: Callable[[], float] = time.time
    """A clock that is used only to notice that the machine has slept."""

    def backoff(self, failures: int) -> float:
        longest = min(self.longest_retry, self.first_retry * 2.0 ** min(failures - 1, 20))
        return longest * random.uniform(0.75, 1)


async def next_tick(seconds: float) -> None:
    """Sleep until the clock reaches a multiple of `seconds`, so that polls share one wake-up."""
    await asyncio.sleep(seconds - time.monotonic() % seconds)


async def wait_for_event(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def end_task(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])


async def run_to_end(work: Awaitable[T]) -> T:
    """Await work that must not be left half done. A cancellation takes effect once it is over."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        raise
