"""The one access check. Anyone who is not listed is a stranger."""

from collections.abc import Collection

from hydra_gateway.identity import TERMINAL, Role, channel_of
from hydra_gateway.store.database import Database
from hydra_gateway.store.tables import members
from hydra_gateway.timing import Timing


class Access:
    def __init__(
        self,
        database: Database,
        owners: Collection[str],
        channels: Collection[str],
        timing: Timing,
    ) -> None:
        self._database, self._owners, self._timing = database, owners, timing
        self._channels = channels

    def role(self, sender: str) -> Role:
        """Looked up every time, so that a revocation holds from the next action on."""
        if sender in self._owners or channel_of(sender) == TERMINAL:
            return Role.OWNER
        row = self._database.get(members, sender)
        return Role(row["role"]) if row else Role.STRANGER

    def owner_conversations(self) -> list[str]:
        """Each owner's direct conversation, on the channels that are on."""
        return sorted(owner for owner in self._owners if channel_of(owner) in self._channels)

    def name(self, sender: str) -> str:
        row = self._database.get(members, sender)
        return str(row["name"]) if row else ""

    def grant(self, sender: str, name: str, role: Role, granted_by: str) -> None:
        now = self._timing.now()
        self._database.put(
            members, sender, name=name, role=role, granted_by=granted_by, granted_at=now
        )

    def revoke(self, sender: str) -> bool:
        return bool(self._database.run(members.delete().where(members.c.sender == sender)).rowcount)
