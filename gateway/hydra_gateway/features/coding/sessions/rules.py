"""Permission rules: what an owner has always allowed, in one project and for one role."""

from collections.abc import Iterable, Sequence

from sqlalchemy import bindparam, select

from hydra_channels.frozen import frozen
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.prepared import Prepared, Row
from hydra_gateway.base.store.tables.core import rules
from hydra_gateway.features.coding.sessions.records import SessionRecord

EVERYWHERE = ""
"""In place of a project."""
# Kinds of rule, beside one for each `Action`.
PREFIX, UNCONFINED, SANDBOX_OFF = "command prefix", "unconfined", "sandbox off"
HOST, PRIVATE_HOST, LOCAL_PORT = "host", "private host", "local port"
READABLE, WRITABLE = "readable path", "writable path"
_SUBJECTS = Prepared(
    select(rules.c.subject)
    .filter_by(project=bindparam("project"), role=bindparam("role"), kind=bindparam("kind"))
    .order_by(rules.c.id)
)


@frozen
class RuleScope:
    project: str
    role: Role
    kind: str


class PermissionRules:
    def __init__(self, database: Database) -> None:
        self._database = database

    def missing(self, scope: RuleScope, subjects: Iterable[str]) -> set[str]:
        return set(subjects).difference(self._subjects(scope))

    def subjects(self, project: str, kind: str) -> list[str]:
        """Of the rules that an owner has made for a project's trusted code."""
        return self._subjects(RuleScope(project, Role.OWNER, kind))

    def clear(self, project: str, kind: str | None = None) -> None:
        query = rules.delete().filter_by(project=project)
        self._database.run(query.filter_by(kind=kind) if kind else query)

    def all(self) -> Sequence[Row]:
        return self._database.all(rules.select().order_by(rules.c.project, rules.c.id))

    def remove(self, number: int) -> bool:
        return bool(self._database.run(rules.delete().where(rules.c.id == number)).rowcount)

    def add(self, scope: RuleScope, subjects: Iterable[str], owner: str) -> None:
        for subject in sorted(self.missing(scope, subjects)):
            self._database.insert(rules, vars(scope) | {"subject": subject, "granted_by": owner})

    def _subjects(self, scope: RuleScope) -> list[str]:
        return [row["subject"] for row in self._database.all(_SUBJECTS, **vars(scope))]


def rules_home(session: SessionRecord) -> str:
    """Where a session's grants are kept. Untrusted code inherits none, so it has its own."""
    return session.project if session.trusted else f"session {session.id}"
