"""Deleting a conversation's notes and history, and the copies that other parts keep of them."""

from dataclasses import dataclass, replace

from sqlalchemy import ColumnElement, Text, cast, func, or_, select

from hydra_gateway.delivery.outbox import Outbox
from hydra_gateway.delivery.post import PostState, Reply
from hydra_gateway.identity import Role, place_of
from hydra_gateway.memory.authority import Authority
from hydra_gateway.memory.notes import Notes
from hydra_gateway.memory.scrubbing import Scrubbing
from hydra_gateway.store.database import Database
from hydra_gateway.store.tables.core import decisions, outbox, sessions, turns
from hydra_gateway.turns.conversations import Conversations
from hydra_gateway.turns.queue import Turns
from hydra_gateway.turns.records import Turn, TurnRecords

_UNTITLED = "Untitled work"


@dataclass(frozen=True)
class Forgotten:
    notes: int
    turns: int
    stopped: int
    is_everything: bool
    """Nothing of anyone else's is left in the conversation."""
    had_sessions: bool


@dataclass(frozen=True)
class Forgetting:
    database: Database
    notes: Notes
    records: TurnRecords
    queue: Turns
    conversations: Conversations
    outbox: Outbox
    scrubbing: Scrubbing

    def forget(self, by: Authority) -> Forgotten:
        """Also what each linked account said before it was linked. Use in a transaction."""
        accounts = () if place_of(by.conversation) else set(by.accounts) - {by.conversation}
        earlier = (a for a in accounts if self.records.any_in(a) or self.notes.of(a))
        gone = [self._forget(replace(by, conversation=each, accounts=())) for each in earlier]
        gone.append(self._forget(by))
        return Forgotten(
            sum(each.notes for each in gone),
            sum(each.turns for each in gone),
            sum(each.stopped for each in gone),
            all(each.is_everything for each in gone),
            any(each.had_sessions for each in gone),
        )

    def _forget(self, by: Authority) -> Forgotten:
        database, theirs = self.database, by.over(turns, turns.c.sender)
        others = select(turns.c.id).where(turns.c.conversation == by.conversation, ~theirs)
        # In a group, sessions and unsent replies may be those of someone who has no turns.
        is_alone = not database.value(others.limit(1))
        is_all = is_alone and (by.role is Role.OWNER or not place_of(by.conversation))
        stopped = [
            turn
            for turn in self.records.open_in(by.conversation)
            if database.value(select(turns.c.id).where(turns.c.id == turn.id, theirs))
        ]
        self.queue.stop(*stopped)
        self._clear_posts(by, theirs, stopped, is_all=is_all)
        had_sessions = self._clear_sessions(by, theirs, is_all=is_all)
        with_files = select(turns.c.id).where(theirs, cast(turns.c.attachments, Text) != "[]")
        folders = [row["id"] for row in database.all(with_files)]
        database.run(decisions.delete().where(_asked_in(theirs)))
        deleted, notes = database.run(turns.delete().where(theirs)).rowcount, self.notes.drop(by)
        if deleted or notes or had_sessions:
            self.scrubbing.ask(folders)
        is_everything = is_alone and not self.notes.of(by.conversation)
        return Forgotten(notes, deleted, len(stopped), is_everything, had_sessions)

    def _clear_posts(
        self, by: Authority, theirs: ColumnElement[bool], stopped: list[Turn], *, is_all: bool
    ) -> None:
        """A delivered post keeps only its trimmings. One that is not yet delivered is withdrawn."""
        addresses = [by.conversation, *(() if place_of(by.conversation) else by.accounts)]
        here = outbox.c.conversation.in_(addresses)
        cards = outbox.c.decision_id.in_(select(decisions.c.id).where(_asked_in(theirs)))
        cut_off = outbox.c.id.in_([turn.post_id for turn in stopped if turn.post_id])
        unwanted: list[ColumnElement[bool]] = [cards, cut_off]
        if is_all:
            unwanted.append(here & outbox.c.decision_id.is_(None))
        unsent = outbox.select().where(outbox.c.state == PostState.PENDING, or_(*unwanted))
        for post in self.database.all(unsent):
            self.outbox.rewrite(post["conversation"], post["id"], Reply())
        over = outbox.c.state.in_([PostState.DELIVERED, PostState.REFUSED])
        self.database.run(
            outbox.update().where(over, here | cards).values(footer="", buttons=[], file_name=None)
        )

    def _clear_sessions(self, by: Authority, theirs: ColumnElement[bool], *, is_all: bool) -> bool:
        """Every agent that heard these turns starts afresh. The worktrees stay."""
        heard = sessions.c.id.in_(select(turns.c.session_id).where(theirs))
        first = select(func.min(turns.c.id)).where(turns.c.session_id == sessions.c.id)
        begun_by_them = select(turns.c.id).where(theirs).correlate(None)
        named = heard & first.correlate(sessions).scalar_subquery().in_(begun_by_them)
        if is_all:
            named |= sessions.c.conversation == by.conversation
            self.conversations.change(by.conversation, session_id=None)
        self.database.run(sessions.update().where(named).values(title=_UNTITLED, background=""))
        fresh = {"agent_session": None, "briefed_to": 0, "news": "", "failure": ""}
        return bool(
            self.database.run(sessions.update().where(heard | named).values(fresh)).rowcount
        )


def _asked_in(theirs: ColumnElement[bool]) -> ColumnElement[bool]:
    return decisions.c.turn_id.in_(select(turns.c.id).where(theirs))
