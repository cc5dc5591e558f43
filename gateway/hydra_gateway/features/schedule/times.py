"""When a task runs: once, at an interval, or by a cron line."""

from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import count, takewhile

from hydra_channels.frozen import frozen
from hydra_gateway.base.timing import DAY, HOUR, MINUTE


@frozen
class Times:
    zone: tzinfo
    first_at: float
    cron: str | None = None
    interval: int | None = None
    """In seconds of elapsed time, whatever the clocks do."""
    until: float | None = None

    @property
    def repeats(self) -> bool:
        return bool(self.cron or self.interval)

    def after(self, moment: float) -> Iterator[float]:
        return takewhile(lambda each: each <= (self.until or each), self._endless(moment))

    def _endless(self, moment: float) -> Iterator[float]:
        if self.cron:
            yield from cron_times(self.cron, self.zone, max(moment, self.first_at - 1))
        elif self.interval:
            passed = max(0, int((moment - self.first_at) // self.interval) + 1)
            ahead = (self.first_at + each * self.interval for each in count(passed))
            yield from (each for each in ahead if each > moment)
        elif self.first_at > moment:
            yield self.first_at

    def next_after(self, moment: float) -> float | None:
        return next(self.after(moment), None)

    def in_words(self) -> str:
        if self.cron:
            from cronsim import CronSim

            return CronSim(self.cron, datetime.fromtimestamp(self.first_at, UTC)).explain()
        if not self.interval:
            return "Once"
        units = ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"), (1, "second"))
        length, unit = next(each for each in units if self.interval % each[0] == 0)
        many = self.interval // length
        return f"Every {many} {unit}s" if many > 1 else f"Every {unit}"


def cron_times(line: str, zone: tzinfo, moment: float) -> Iterator[float]:
    """The times after `moment` at which a cron line fires.

    As in cron, a job at a fixed time runs once across a clock change, and others follow it.
    """
    from cronsim import CronSim

    local = datetime.fromtimestamp(moment, zone)
    if any(field.startswith("*") for field in line.split()[:2]):
        # Given the zone, cronsim loses runs where clocks change at midnight or by half an hour.
        repeated = local.replace(fold=1).timestamp() - local.replace(fold=0).timestamp()
        start = local.replace(tzinfo=None, fold=0) - timedelta(seconds=repeated)
        instants = _whenever_shown(CronSim(line, start), zone)
    else:
        instants = (each.timestamp() for each in CronSim(line, local))
    return (each for each in instants if each > moment)


def _whenever_shown(wall_times: Iterator[datetime], zone: tzinfo) -> Iterator[float]:
    again = deque[float]()
    for local in filter(exists, (each.replace(tzinfo=zone) for each in wall_times)):
        first, second = local.timestamp(), local.replace(fold=1).timestamp()
        while again and again[0] < first:
            yield again.popleft()
        yield first
        if second > first:
            again.append(second)


def exists(local: datetime) -> bool:
    """Whether a local time exists: False for one that the clocks skip."""
    return datetime.fromtimestamp(local.timestamp(), local.tzinfo) == local


def stamp(moment: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%a %Y-%m-%d %H:%M}"


def full_stamp(moment: float, zone: tzinfo) -> str:
    local = datetime.fromtimestamp(moment, zone)
    sign, hours, minutes = f"{local:%z}"[0], int(f"{local:%z}"[1:3]), f"{local:%z}"[3:5]
    offset = f"{sign}{hours}:{minutes}".removesuffix(":00").removesuffix("+0")
    return f"{local:%A %Y-%m-%d %H:%M} (UTC{offset})"
