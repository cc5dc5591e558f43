"""The time zone in which days begin and end."""

from datetime import date, datetime, tzinfo
from functools import cached_property

from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import Timing


class LocalTime:
    def __init__(self, settings: Settings, timing: Timing) -> None:
        self._settings, self._timing = settings, timing

    @cached_property
    def zone(self) -> tzinfo:
        from tzlocal import get_localzone

        return self._settings.timezone or get_localzone()

    def today(self) -> date:
        # With no zone set this is the system's own, without the cost of looking up its name.
        return datetime.fromtimestamp(self._timing.now(), self._settings.timezone).date()
