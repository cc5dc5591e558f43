"""One person on several apps. Linked accounts share a direct conversation, and never a role."""

from sqlalchemy import bindparam, select

from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.prepared import Prepared
from hydra_gateway.base.store.tables.core import link_codes, links
from hydra_gateway.base.timing import MINUTE, Timing
from hydra_gateway.core.access.pairing import new_code

CODE_SECONDS = 10 * MINUTE
_HOME = Prepared(select(links.c.home).where(links.c.sender == bindparam("sender")))
_LINKED = Prepared(select(links.c.sender).where(links.c.home == bindparam("home")))


class Links:
    def __init__(self, database: Database, timing: Timing) -> None:
        self._database, self._timing = database, timing

    def home(self, sender: str) -> str:
        """The conversation that holds this person's history.

        It is that of the account that offered the link.
        """
        return str(self._database.value(_HOME, sender=sender) or sender)

    def accounts(self, sender: str) -> set[str]:
        return self.accounts_at(self.home(sender))

    def accounts_at(self, home: str) -> set[str]:
        return {home, *(row["sender"] for row in self._database.all(_LINKED, home=home))}

    def offer(self, sender: str) -> str:
        code, expires_at = new_code(), self._timing.now() + CODE_SECONDS
        self._database.put(link_codes, sender, code=code, expires_at=expires_at)
        return code

    def redeem(self, code: str) -> str | None:
        """Use up a link code, and return who offered it. None if it is unknown or has expired."""
        row = self._database.first(link_codes.select().where(link_codes.c.code == code.upper()))
        if not row:
            return None
        self._database.run(link_codes.delete().where(link_codes.c.sender == row["sender"]))
        return str(row["sender"]) if row["expires_at"] > self._timing.now() else None

    def join(self, offered_by: str, sender: str) -> None:
        home = self.home(offered_by)
        for account in self.accounts(sender):
            self._database.put(links, account, home=home)

    def leave(self, sender: str) -> None:
        """Unlink an account.

        The history stays with the home account, so if that one leaves, all of its links end.
        """
        self._database.run(
            links.delete().where((links.c.sender == sender) | (links.c.home == sender))
        )
        self._database.run(link_codes.delete().where(link_codes.c.sender == sender))
