"""A clock that moves only when a test moves it, and what tests of scheduled tasks share."""

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from tests.support.waits import eventually

NEW_YORK = ZoneInfo("America/New_York")
GROUP = -500


class Clock:
    def __init__(self, bot):
        self._bot = bot
        self.set("2027-01-06T10:00")  # A Wednesday.
        bot.env["HYDRA_TIMEZONE"] = NEW_YORK.key
        bot.timing = replace(bot.timing, now=lambda: self.now, task_wake=0.02)

    def set(self, local):
        self.now = datetime.fromisoformat(local).replace(tzinfo=NEW_YORK).timestamp()

    async def passes(self, seconds=0, *, settle=True):
        """Returns when all that is then due has been dealt with, and its runs have ended."""
        self.now += seconds
        await self.until_none(f"tasks WHERE due_at <= {self.now}")
        if settle:
            await self.until_none("turns WHERE state IN ('queued', 'running')")
            await self._bot.settled()

    async def until_none(self, rows):
        await eventually(lambda: not self._bot.query(f"SELECT 1 FROM {rows}"))


def outcomes(bot):
    return [outcome for (outcome,) in bot.query("SELECT outcome FROM slots ORDER BY id")]
