"""What a budget can apply to."""

from typing import Literal, Self

from hydra_channels.frozen import frozen
from hydra_gateway.core.access.links import Links


@frozen
class Scope:
    kind: Literal["all", "guests", "person", "task"]
    accounts: tuple[str, ...] = ()
    """Of a person, on every linked app."""
    task_id: int = 0

    @classmethod
    def person(cls, sender: str, links: Links) -> Self:
        return cls("person", tuple(sorted(links.accounts(sender))))

    @classmethod
    def task(cls, task_id: int) -> Self:
        return cls("task", task_id=task_id)

    @classmethod
    def stored_as(cls, key: str) -> "Scope":
        kind, _, which = key.partition(" ")
        if kind == "person":
            return cls("person", (which,))
        return cls.task(int(which)) if kind == "task" else GUESTS if kind == "guests" else OVERALL

    @property
    def keys(self) -> list[str]:
        """The keys it is stored under: one per account, so a budget outlasts /link and /unlink."""
        if self.kind == "person":
            return [f"person {account}" for account in self.accounts]
        return [f"task {self.task_id}" if self.kind == "task" else self.kind]

    def covers(self, sender: str, task_id: int | None) -> bool:
        return self.kind == "all" or sender in self.accounts or task_id == self.task_id != 0


OVERALL = Scope("all")
GUESTS = Scope("guests")
"""Stands in for the budget of each guest who has none of their own."""
