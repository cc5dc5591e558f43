"""The time zone in which each person's schedules are read."""

from datetime import tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from hydra_gateway.base.local_time import LocalTime
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.schedule import zones
from hydra_gateway.core.access.links import Links


class Zones:
    def __init__(self, database: Database, links: Links, local_time: LocalTime) -> None:
        self._database, self._links, self._local_time = database, links, local_time

    def of(self, sender: str) -> tzinfo:
        rows = (self._database.get(zones, each) for each in sorted(self._links.accounts(sender)))
        row = next(filter(None, rows), None)
        return self.named(row["name"]) if row else self._local_time.zone

    def choose(self, sender: str, zone: ZoneInfo | None) -> None:
        """Set a person's zone.

        It is stored for each account, so that it outlasts /link and /unlink.
        """
        for account in self._links.accounts(sender):
            if zone:
                self._database.put(zones, account, name=zone.key)
            else:
                self._database.run(zones.delete().where(zones.c.person == account))

    def named(self, name: str) -> tzinfo:
        try:
            return ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError):  # A system's own zone may have no name.
            return self._local_time.zone
