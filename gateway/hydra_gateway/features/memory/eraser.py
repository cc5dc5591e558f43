"""Deleting turns, and the copies that other parts keep of them, a slice at a time."""

from collections.abc import Sequence
from itertools import accumulate, takewhile

from sqlalchemy import ColumnElement, Text, cast, func, or_, select

from hydra_channels.frozen import frozen
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.prepared import Row
from hydra_gateway.base.store.tables.core import decisions, outbox, sessions, turns, watches
from hydra_gateway.base.store.tables.workflows import events, runs, steps
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import PostState, Reply
from hydra_gateway.features.memory.authority import Authority

# Each about 10 ms of work, most of it in the search index.
_SLICE_TURNS, _SLICE_CHARACTERS, _SLICE_POSTS = 48, 50_000, 2000
_SLICE_EVENTS = 100
_UNTITLED = "Untitled work"
_PLAN = "plan"
# Put so that SQLite does not choose the index of states, in which nearly every post has this one.
_IS_OVER = outbox.c.state.not_in([PostState.GROWING, PostState.PENDING])
_HAS_EXTRAS = or_(
    outbox.c.footer != "", cast(outbox.c.buttons, Text) != "[]", outbox.c.file_name.is_not(None)
)


@frozen
class Erased:
    turns: int
    with_files: list[int]
    had_sessions: bool
    next_id: int
    """The highest id that may be left; 0 at the end."""


@frozen
class TurnEraser:
    """Deletes turns and what refers to them. Use in a transaction."""

    database: Database
    outbox: Outbox

    def delete_turns(self, newest: int, by: Authority) -> Erased:
        """Delete one slice of turns, from `newest` down.

        In that order, a session's first turn is still there to tell who began it.
        """
        size = func.length(turns.c.text) + func.length(turns.c.quoted) + func.length(turns.c.answer)
        theirs = by.over(turns, turns.c.sender).label("theirs")
        rows = self.database.all(
            select(turns.c.id, turns.c.session_id, turns.c.attachments, theirs, size.label("size"))
            .where(turns.c.conversation == by.conversation, turns.c.id <= newest)
            .order_by(turns.c.id.desc())
            .limit(_SLICE_TURNS)
        )
        sizes = accumulate(row["size"] for row in rows)
        count = 1 + len(list(takewhile(lambda total: total < _SLICE_CHARACTERS, sizes)))
        is_last = len(rows) < _SLICE_TURNS and len(rows) <= count
        deletable = [row for row in rows[:count] if row["theirs"]]
        return Erased(
            len(deletable),
            [row["id"] for row in deletable if row["attachments"]],
            self._delete(deletable),
            0 if is_last else rows[:count][-1]["id"] - 1,
        )

    def clear_post_extras(self, newest: int, addresses: Sequence[str]) -> int:
        """Clear the footers, buttons and file names of one slice of posts.

        They are all that a delivered post keeps. Returns the highest id that is left, or 0.
        """
        last = select(func.max(outbox.c.id))
        newest = self.database.value(last.where(outbox.c.id <= newest)) or 0
        oldest = max(0, newest - _SLICE_POSTS)
        self._clear_extras(
            outbox.c.id.between(oldest + 1, newest), outbox.c.conversation.in_(addresses)
        )
        return self.database.value(last.where(outbox.c.id <= oldest)) or 0

    def drop_runs(self, conversation: str) -> list[int]:
        """Delete a conversation's runs and their gates. Returns their ids, for `delete_traces`."""
        here = runs.c.conversation == conversation
        ids = [row["id"] for row in self.database.all(select(runs.c.id).where(here))]
        if ids:
            gates = decisions.c.details["run"].as_integer().in_(select(runs.c.id).where(here))
            self._drop_decisions(gates)
            self.database.run(runs.delete().where(here))
        return ids

    def drop_questions_about(self, conversation: str, *, but: str) -> None:
        """Delete the questions that no turn asked, some of which hold messages back."""
        self._drop_decisions((decisions.c.subject == conversation) & (decisions.c.kind != but))

    def delete_traces(self, run_ids: list[int]) -> list[int]:
        """Delete one slice of the runs' events and steps. Returns the runs that still have some."""
        if not run_ids:
            return []
        some = select(events.c.id).where(events.c.run_id == run_ids[0]).limit(_SLICE_EVENTS)
        if (
            self.database.run(events.delete().where(events.c.id.in_(some))).rowcount
            == _SLICE_EVENTS
        ):
            return run_ids
        self.database.run(steps.delete().where(steps.c.run_id == run_ids[0]))
        return run_ids[1:]

    def withdraw_unsent(self, which: ColumnElement[bool]) -> None:
        unsent = select(outbox.c.id, outbox.c.conversation).filter_by(state=PostState.PENDING)
        for post in self.database.all(unsent.where(which)):
            self.outbox.rewrite(post["conversation"], post["id"], Reply())

    def clear_sessions(self, heard: ColumnElement[bool], begun: ColumnElement[bool]) -> bool:
        """Make every agent that heard the turns start afresh. The worktrees stay.

        What it wrote that still waits goes too: plans, and replies to a pull request's comments.
        """
        theirs = select(sessions.c.id).where(heard)
        subjects = select(cast(sessions.c.id, Text)).where(heard)
        self._drop_decisions((decisions.c.kind == _PLAN) & decisions.c.subject.in_(subjects))
        for watch in self.database.all(watches.select().where(watches.c.session_id.in_(theirs))):
            if watch["seen"] and watch["seen"].get("replies"):
                self.database.update(watches, watch["id"], seen=watch["seen"] | {"replies": {}})
        self.database.run(sessions.update().where(begun).values(title=_UNTITLED, background=""))
        fresh = {"agent_session": None, "briefed_to": 0, "news": "", "failure": ""}
        return bool(self.database.run(sessions.update().where(heard).values(fresh)).rowcount)

    def _delete(self, rows: Sequence[Row]) -> bool:
        """Delete these turns, and return whether any session had heard them."""
        ids, had_sessions = [row["id"] for row in rows], False
        if session_ids := {row["session_id"] for row in rows} - {None}:
            heard = sessions.c.id.in_(session_ids)
            first = select(func.min(turns.c.id)).where(turns.c.session_id == sessions.c.id)
            had_sessions = self.clear_sessions(heard, heard & first.scalar_subquery().in_(ids))
        self._drop_decisions(decisions.c.turn_id.in_(ids))
        self.database.run(turns.delete().where(turns.c.id.in_(ids)))
        return had_sessions

    def _drop_decisions(self, which: ColumnElement[bool]) -> None:
        asked = select(decisions.c.id).where(which)
        if not self.database.value(asked.limit(1)):
            return
        cards = outbox.c.decision_id.in_(asked)
        self.withdraw_unsent(cards)
        unanswered = outbox.c.decision_id.in_(asked.where(decisions.c.open))
        for card in self.database.all(select(outbox.c.id, outbox.c.conversation).where(unanswered)):
            self.outbox.rewrite(card["conversation"], card["id"], Reply())
        self._clear_extras(cards)
        self.database.run(decisions.delete().where(which))

    def _clear_extras(self, *which: ColumnElement[bool]) -> None:
        bare = outbox.update().values(footer="", buttons=[], file_name=None)
        self.database.run(bare.where(*which, _IS_OVER, _HAS_EXTRAS))
