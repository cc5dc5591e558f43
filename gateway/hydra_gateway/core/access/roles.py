"""The one access check. Anyone who is not listed is a stranger, and any group is closed."""

from collections.abc import Collection

from hydra_gateway.base.identity import TERMINAL, Role, channel_of, place_of
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.core import members, places, vouches
from hydra_gateway.base.timing import Timing


class Access:
    def __init__(
        self,
        database: Database,
        owners: Collection[str],
        channels: Collection[str],
        timing: Timing,
    ) -> None:
        self._database, self._owners, self._timing = database, owners, timing
        self.channels = channels

    def role(self, sender: str, *, vouched: bool = False) -> Role:
        """The sender's role, looked up every time so that a revocation holds at once.

        `vouched` is whether the platform's own roles admit the sender where they spoke. An owner's
        grant or revocation overrides it.
        """
        if sender in self._owners or channel_of(sender) == TERMINAL:
            return Role.OWNER
        if row := self._database.get(members, sender):
            return Role(row["role"])
        return Role.MEMBER if vouched and self._database.get(vouches, sender) else Role.STRANGER

    def note_vouching(self, sender: str, name: str, *, vouched: bool) -> bool:
        """Record whether the platform's roles admit this sender. True if they have ceased to."""
        known = sender not in self._owners and self._database.get(vouches, sender)
        if vouched and not known and sender not in self._owners:
            self._database.put(vouches, sender, name=name)
        elif known and not vouched:
            self._database.run(vouches.delete().where(vouches.c.sender == sender))
            return True
        return False

    def vouched(self) -> list[str]:
        return [row["sender"] for row in self._database.all(vouches.select())]

    def is_enabled(self, conversation: str, *, by_settings: bool) -> bool:
        if not (place := place_of(conversation)):
            return True
        row = self._database.get(places, place)
        return bool(row["enabled"]) if row else by_settings

    def set_enabled(self, place: str, owner: str, *, enabled: bool) -> None:
        self._database.put(places, place, enabled=enabled, set_by=owner)

    def owner_conversations(self) -> list[str]:
        """Each owner's direct conversation, on the channels that are on."""
        return sorted(owner for owner in self._owners if channel_of(owner) in self.channels)

    def name(self, sender: str) -> str:
        row = self._database.get(members, sender) or self._database.get(vouches, sender)
        return str(row["name"]) if row else ""

    def grant(self, sender: str, name: str, role: Role, granted_by: str) -> None:
        now = self._timing.now()
        self._database.put(
            members, sender, name=name, role=role, granted_by=granted_by, granted_at=now
        )

    def revoke(self, sender: str, owner: str) -> bool:
        """Take away a sender's access, and return whether they had any.

        The revocation is stored, so that a role on the platform does not let them back in.
        """
        had_access = self.role(sender, vouched=True) > Role.STRANGER
        if had_access:
            self.grant(sender, self.name(sender), Role.STRANGER, owner)
        return had_access
