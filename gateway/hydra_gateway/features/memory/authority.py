"""Whose words someone may delete."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Table, and_, or_

from hydra_channels.frozen import frozen
from hydra_gateway.base.identity import Role, place_of


@frozen
class Authority:
    conversation: str
    sender: str
    role: Role
    accounts: Collection[str]

    def over(self, table: Table, author: ColumnElement[Any]) -> ColumnElement[bool]:
        """The condition for the rows that they may delete: their own here, or all for an owner.

        A linked account gives no say over a higher role's rows.
        """
        here = table.c.conversation == self.conversation
        if self.role is Role.OWNER:
            return here
        theirs = table.c.role <= self.role
        if place_of(self.conversation):
            theirs = and_(theirs, author.in_(self.accounts))
        return and_(here, or_(author == self.sender, theirs))
