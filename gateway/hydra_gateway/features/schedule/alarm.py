"""An APScheduler job that sets an event when a task is due. Importing this imports APScheduler."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger

_SHORTEST_WAIT = 0.005


class _StoredTimes(BaseTrigger):  # type: ignore[misc]
    """A trigger that follows the stored due times.

    Those are cronsim's, since APScheduler's own reading of cron is not cron's.
    """

    def __init__(self, seconds_to_wait: Callable[[], float]) -> None:
        self._seconds_to_wait = seconds_to_wait

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + timedelta(seconds=max(_SHORTEST_WAIT, self._seconds_to_wait()))


@contextmanager
def alarm(due: asyncio.Event, seconds_to_wait: Callable[[], float]) -> Iterator[Callable[[], None]]:
    """Set `due` whenever the wait is over.

    Yields the function to call when the wait has changed.
    """

    async def ring() -> None:
        due.set()

    scheduler, trigger = AsyncIOScheduler(timezone=UTC), _StoredTimes(seconds_to_wait)
    job = scheduler.add_job(ring, trigger, misfire_grace_time=None, max_instances=2)
    scheduler.start()
    try:
        yield lambda: job.reschedule(trigger)
    finally:
        scheduler.pause()  # Shutting down takes a turn of the loop, and the store may close first.
        scheduler.shutdown(wait=False)
