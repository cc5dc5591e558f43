"""Forgetting a conversation: a short history at once, and a long one in the background."""

import asyncio
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from sqlalchemy import func, select

from hydra_gateway.base.identity import Role, place_of
from hydra_gateway.base.store.database import Database, Sync
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.store.tables.core import outbox, sessions, turns
from hydra_gateway.base.text import counted
from hydra_gateway.base.timing import HOUR, YIELD_SECONDS, Timing
from hydra_gateway.core.decisions import NO, Decision, Decisions, Option, Question
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Priority
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.features.memory.authority import Authority
from hydra_gateway.features.memory.eraser import TurnEraser
from hydra_gateway.features.memory.notes import Notes
from hydra_gateway.features.memory.scrubber import DatabaseScrubber

_KIND = "forget"
_DUE = "forgetting due"
# A step of a merge ends once it has written enough, so where nothing is left it is one long stall.
# The index is therefore merged whenever a quarter of a long history has gone.
_UNMERGED_TURNS = 4000
_UNDER_WAY = "Deleting a long history. It is no longer used, and I will say when it is gone."


@dataclass
class _Job:
    """One deletion's progress. It is stored with each slice, so that a restart carries on."""

    address: str
    newest_turn: int
    next_post: int
    addresses: list[str] = field(default_factory=list)
    left: list[tuple[dict[str, Any], int]] = field(default_factory=list)
    """For each conversation, the authority over it and the highest id that may be left."""
    with_files: list[int] = field(default_factory=list)
    runs: list[int] = field(default_factory=list)
    """The runs whose traces are still to be deleted."""
    notes: int = 0
    turns: int = 0
    stopped: int = 0
    is_everything: bool = True
    had_sessions: bool = False

    @property
    def report(self) -> str:
        sentences = (
            f"Forgotten: {counted(self.notes, 'note')} and {counted(self.turns, 'message')}.",
            self.stopped and "What was running or queued is stopped.",
            not self.is_everything and "What others wrote here stays.",
            self.had_sessions
            and "The agent starts afresh, though its own files keep the old session. "
            "Your edits are intact: see /sessions.",
        )
        return " ".join(each for each in sentences if isinstance(each, str))


class HistoryDeleter:
    def __init__(
        self,
        database: Database,
        facts: Facts,
        notes: Notes,
        records: TurnRecords,
        queue: Turns,
        conversations: Conversations,
        posts: Outbox,
        eraser: TurnEraser,
        scrubber: DatabaseScrubber,
        decisions: Decisions,
        timing: Timing,
    ) -> None:
        self._decisions, self._timing = decisions, timing
        decisions.on_answer(_KIND, self._answered)
        self._database, self._facts, self._notes = database, facts, notes
        self._records, self._queue, self._conversations = records, queue, conversations
        self._outbox, self._eraser, self._scrubber = posts, eraser, scrubber
        self._asked = asyncio.Event()
        self._withhold(self._jobs())

    def ask(self, by: Authority, address: str) -> None:
        """Ask before deleting, since nothing brings it back."""
        whose = "all the" if by.role is Role.OWNER else "your"
        question = Question(
            _KIND,
            f"Delete {whose} notes and history here, for good? This cannot be undone.",
            (Option("yes", "Forget"), Option(NO, "Keep")),
            address,
            _stored(by),
            by.role,
            by.sender,
            expires_at=self._timing.now() + HOUR,
        )
        for earlier in self._decisions.waiting(_KIND):
            if (earlier.subject, earlier.sender) == (address, by.sender):
                self._decisions.withdraw(earlier.id, "Asked again below.")
        self._decisions.ask(question, [address])

    def _answered(self, decision: Decision) -> None:
        if decision.answer != NO:
            report = self._forget(_authority(decision.details), decision.subject)
            self._outbox.post(decision.subject, report, priority=Priority.COMMAND)

    def _forget(self, by: Authority, address: str) -> str:
        """Delete what `by` may delete, and return the reply. Use in a transaction.

        That includes what each linked account said before it was linked.
        """
        accounts = [] if place_of(by.conversation) else sorted({*by.accounts} - {by.conversation})
        earlier = (a for a in accounts if self._records.any_in(a) or self._notes.of(a))
        newest_post = self._database.value(select(func.max(outbox.c.id))) or 0
        job = _Job(address, self._records.newest_id(), newest_post, [by.conversation, *accounts])
        for each in [*(replace(by, conversation=a, accounts=()) for a in earlier), by]:
            self._begin(job, each)
        if self._advance(job):
            return job.report
        self._store([*self._jobs(), job])
        self._database.after_commit(self._asked.set)
        return _UNDER_WAY

    async def run(self) -> None:
        while True:
            self._asked.clear()
            merged_at = 0
            while jobs := self._jobs():
                unmerged = jobs[0].turns - merged_at
                if unmerged >= max(_UNMERGED_TURNS, self._most_left(jobs[0]) // 3):
                    merged_at = jobs[0].turns
                    await self._scrubber.merge_index()
                    continue
                with self._database.transaction(Sync.SOON):
                    if self._advance(jobs[0]):
                        done, merged_at = jobs.pop(0), 0
                        self._outbox.post(done.address, done.report, priority=Priority.COMMAND)
                    self._store(jobs)
                await asyncio.sleep(10 * YIELD_SECONDS)
            await self._asked.wait()

    def _most_left(self, job: _Job) -> int:
        oldest = self._database.value(select(func.min(turns.c.id))) or 0
        return max((newest - oldest for _, newest in job.left), default=0)

    def _begin(self, job: _Job, by: Authority) -> None:
        """Deal with what must not wait: running turns, unsent replies and notes."""
        database, theirs = self._database, by.over(turns, turns.c.sender)
        others = select(turns.c.id).where(turns.c.conversation == by.conversation, ~theirs)
        is_alone = by.role is Role.OWNER or not database.value(others.limit(1))
        stopped = [
            turn
            for turn in self._records.open_in(by.conversation)
            if database.value(select(turns.c.id).where(turns.c.id == turn.id, theirs))
        ]
        if by.role is Role.OWNER:
            job.runs += self._eraser.drop_runs(by.conversation)
            self._eraser.drop_questions_about(by.conversation, but=_KIND)
        self._queue.stop(*stopped)
        unwanted = outbox.c.id.in_([turn.post_id for turn in stopped if turn.post_id])
        self._eraser.withdraw_unsent(unwanted)
        # In a group, sessions and unsent replies may be those of someone who has no turns.
        if is_alone and (by.role is Role.OWNER or not place_of(by.conversation)):
            addresses = [by.conversation, *(() if place_of(by.conversation) else by.accounts)]
            here = outbox.c.conversation.in_(addresses)
            self._eraser.withdraw_unsent(here & outbox.c.decision_id.is_(None))
            self._conversations.change(by.conversation, session_id=None)
            own = sessions.c.conversation == by.conversation
            job.had_sessions |= self._eraser.clear_sessions(own, own)
        job.notes += self._notes.drop(by)
        job.stopped += len(stopped)
        job.is_everything &= is_alone and not self._notes.of(by.conversation)
        job.left.append((_stored(by), job.newest_turn))

    def _advance(self, job: _Job) -> bool:
        """Erase one slice of each conversation and of the posts. True at the end."""
        before, job.left = job.left, []
        for stored, newest in before:
            by = _authority(stored)
            erased = self._eraser.delete_turns(newest, by)
            job.turns += erased.turns
            job.with_files += erased.with_files
            job.had_sessions |= erased.had_sessions
            if erased.next_id:
                job.left.append((stored, erased.next_id))
        if job.next_post:
            job.next_post = self._eraser.clear_post_extras(job.next_post, job.addresses)
        job.runs = self._eraser.delete_traces(job.runs)
        if job.left or job.next_post or job.runs:
            return False
        self._scrubber.ask(job.with_files)
        return True

    def _jobs(self) -> list[_Job]:
        return [_Job(**each) for each in self._facts.get(_DUE) or ()]

    def _store(self, jobs: list[_Job]) -> None:
        self._facts.set(_DUE, [vars(job) for job in jobs])
        self._database.after_commit(lambda: self._withhold(jobs))

    def _withhold(self, jobs: list[_Job]) -> None:
        self._records.withheld = {
            by["conversation"]: job.newest_turn for job in jobs for by, _ in job.left
        }


def _stored(by: Authority) -> dict[str, Any]:
    return asdict(replace(by, accounts=list(by.accounts)))


def _authority(stored: Mapping[str, Any]) -> Authority:
    return replace(Authority(**stored), role=Role(stored["role"]))
