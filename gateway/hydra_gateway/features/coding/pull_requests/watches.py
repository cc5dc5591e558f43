"""The pull requests that Hydra watches, as stored, and the buttons that each one needs."""

import asyncio
from dataclasses import asdict, field, replace
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.prepared import Row
from hydra_gateway.base.store.tables.core import watches
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.features.coding.sessions.change import tree_number
from hydra_gateway.features.coding.sessions.records import SessionRecord, Sessions
from hydra_gateway.tools.forges.api import GITHUB
from hydra_gateway.tools.forges.hosts import Forges
from hydra_gateway.tools.forges.protocol import Forge


class Ci(StrEnum):
    AWAITED = "awaited"
    RUNNING = "running"
    STUCK = "stuck"
    ABSENT = "absent"
    RED = "red"
    GREEN = "green"


@frozen
class Mending:
    """An owner's request to fix red CI with nobody watching, and how far it has got."""

    sender: str
    tries: int
    dollars: float
    tried: int = 0
    spent: float = 0
    turn: int = 0
    """The one that is fixing or pushing now."""
    commit: str = ""
    """The one that the last try began from."""


@frozen
class Seen:
    """What its conversation has been told, and what is under way."""

    ci: str = Ci.AWAITED
    ci_told: str = Ci.AWAITED
    """The last result, which stays while a further check runs."""
    approvers: list[str] = field(default_factory=list)
    objectors: list[str] = field(default_factory=list)
    draft: bool = False
    conflicts: bool = False
    comments: list[str] | None = None
    """Their keys. None until the first look, whose comments are then no news."""
    waiting: list[str] = field(default_factory=list)
    """Those that the agent has not been given."""
    addressed: list[str] = field(default_factory=list)
    """Those that it was last given, in the order of their numbers."""
    places: list[str] = field(default_factory=list)
    """For each of those, who wrote it and where."""
    replies: dict[str, str] = field(default_factory=dict)
    """The agent's, by comment, until they are sent."""
    replies_to_turn: int = 0
    """The newest turn that was looked through for replies."""
    replies_card: int = 0
    sent: list[str] = field(default_factory=list)
    """Digests of the replies that were posted, which are no news."""
    sending: str = ""
    """The comment whose reply may or may not have arrived."""
    earlier: str = ""
    """The head before Hydra's last push, which a forge may go on naming for a while."""
    unreadable_since: float = 0
    unreadable_told: bool = False
    mending: Mending | None = None
    ended: str = ""
    """`merged` or `closed`."""

    @property
    def may_merge(self) -> bool:
        is_clear = not (self.objectors or self.conflicts or self.draft or self.ended)
        return is_clear and self.ci in (Ci.GREEN, Ci.ABSENT)


@frozen
class Watch:
    id: int
    address: str
    """Where its news goes."""
    forge: Forge
    number: int
    commit: str
    since: float
    """When that commit became its head."""
    session: SessionRecord | None
    open: bool
    seen: Seen

    def button(self, label: str, action: str, shown: int = 0) -> Button:
        """`shown` stands for what its card described, where that matters."""
        return Button(label, f"/pr {action} {self.id} {shown}")

    @property
    def replies_button(self) -> Button:
        return self.button("Send replies", "reply", self.seen.replies_card)

    def buttons(self) -> tuple[Button, ...]:
        """What can be done now, the most pressing first."""
        seen, found = self.seen, []
        if seen.conflicts and self.session and self.session.base_branch:
            found.append(Button("Sync", f"/sync {self.session.id}"))
        if seen.ci == Ci.RED and not seen.mending:
            found.append(self.button("Fix it", "fix"))
        if seen.may_merge and seen.approvers:
            found.append(self.button(f"Merge #{self.number}", "merge", tree_number(self.commit)))
        if seen.waiting:
            found.append(self.button("Address them", "address"))
        if seen.may_merge and not seen.approvers:
            found.append(self.button("Merge unreviewed", "merge", tree_number(self.commit)))
        if seen.draft and seen.ci in (Ci.GREEN, Ci.ABSENT):
            found.append(self.button("Mark ready", "ready"))
        return () if seen.ended else tuple(found)


class PullWatches:
    def __init__(
        self, database: Database, forges: Forges, sessions: Sessions, outbox: Outbox, timing: Timing
    ) -> None:
        self._database, self._forges, self._sessions = database, forges, sessions
        self._outbox, self._timing = outbox, timing
        self.changed = asyncio.Event()
        self.hurried: set[int] = set()
        """The watches that should be looked at soon."""

    def add(
        self,
        address: str,
        forge: Forge,
        number: int,
        commit: str,
        session_id: int | None = None,
        *,
        is_new: bool = False,
    ) -> Watch:
        """Watch a pull request whose head is now this commit, until it is merged or closed."""
        same = (watches.c.repository == forge.repository, watches.c.number == number)
        values: dict[str, object] = {"conversation": address, "forge": forge.name}
        values["session_id"] = session_id
        with self._database.transaction():
            watch = next((w for w in self._where(*same) if w.forge.name == forge.name), None)
            if watch:
                self._database.update(watches, watch.id, **values)
                watch = self.reopen(watch)
                if watch.commit != commit:
                    watch = self.move(self.change(watch, earlier=watch.commit), commit)
            else:
                pull = {"repository": forge.repository, "number": number, "commit": commit}
                seen = asdict(Seen(comments=[] if is_new else None))
                values |= {"since": self._timing.now(), "seen": seen, **pull}
                watch = self.reloaded(self._database.insert(watches, values))
            self.hurry(watch)
        return watch

    def reloaded(self, number: int) -> Watch:
        watch = self.get(number)
        assert watch, "a watch is never deleted"
        return watch

    def get(self, number: int) -> Watch | None:
        return next(iter(self._where(watches.c.id == number)), None)

    def all_open(self) -> list[Watch]:
        return self._where(watches.c.open)

    def of(self, session: SessionRecord) -> Watch | None:
        found = self._where(watches.c.number == session.pull) if session.pull else []
        return next(
            (each for each in found if each.session and each.session.id == session.id), None
        )

    def change(self, watch: Watch, **changes: Any) -> Watch:
        """Change these parts of what was seen, and keep the others as they are stored by now."""
        seen = replace(self.reloaded(watch.id).seen, **changes)
        self._database.update(watches, watch.id, seen=asdict(seen))
        return self.reloaded(watch.id)

    def move(self, watch: Watch, commit: str) -> Watch:
        self._database.update(watches, watch.id, commit=commit, since=self._timing.now())
        return self.change(watch, ci=Ci.AWAITED, ci_told=Ci.AWAITED)

    def reopen(self, watch: Watch) -> Watch:
        self._database.update(watches, watch.id, open=True)
        self.hurry(watch)
        return self.change(watch, ended="")

    def close(self, watch: Watch) -> None:
        self._database.update(watches, watch.id, open=False)

    def hurry(self, watch: Watch) -> None:
        self.hurried.add(watch.id)
        self._database.after_commit(self.changed.set)

    def tell(self, watch: Watch, notice: Reply | str, *, notify: bool = True) -> None:
        """Post news, which belongs to the watch's session."""
        notice, session = Reply(notice) if isinstance(notice, str) else notice, watch.session
        name = escape(session.name if session else watch.forge.repository)
        self._outbox.post(
            watch.address,
            replace(notice, text=f"{name}. {notice.text}"),
            notify=notify,
            session_id=session.id if session else None,
        )

    def _where(self, *conditions: ColumnElement[bool]) -> list[Watch]:
        """Newest first. Release 0.2.0 stored a row for each push."""
        query = watches.select().where(*conditions).order_by(watches.c.id.desc())
        return list(map(self._watch, self._database.all(query)))

    def _watch(self, row: Row) -> Watch:
        seen = dict(row["seen"] or {})
        if seen.get("mending"):
            seen["mending"] = Mending(**seen["mending"])
        return Watch(
            row["id"],
            row["conversation"],
            self._forges.named(row["forge"] or GITHUB, row["repository"]),
            row["number"],
            row["commit"],
            row["since"],
            self._session_of(row),
            row["open"],
            Seen(**seen),
        )

    def _session_of(self, row: Row) -> SessionRecord | None:
        if row["forge"]:
            return self._sessions.get(row["session_id"])
        pushed = (row["number"], row["commit"])
        session = next((s for s in self._sessions.all() if (s.pull, s.pushed) == pushed), None)
        if session:
            self._database.update(watches, row["id"], forge=GITHUB, session_id=session.id)
        return session
