"""Each conversation's queue: one turn at a time, in order, while conversations run side by side."""

from collections.abc import Callable
from dataclasses import replace

from hydra_channels.escapes import escape, shorten
from hydra_channels.protocol import Attachment, Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import NO, Decision, Decisions
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.endings import RESUME, TurnEndings
from hydra_gateway.core.turns.executor import TurnExecutor
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.core.turns.route_choice import verdict_for
from hydra_gateway.core.turns.runner import ROUTES
from hydra_gateway.core.turns.split_messages import continued_by, joined

MOST_OPEN_TURNS = 50
_KEEPS_PLACE_SECONDS = 5
_KEPT = "Kept until you answer above"
_NOTICE_DELAY = 0.5  # A message that waits for less than this needs no word about waiting.


class Turns:
    def __init__(
        self,
        database: Database,
        records: TurnRecords,
        outbox: Outbox,
        decisions: Decisions,
        access: Access,
        endings: TurnEndings,
        executor: TurnExecutor,
        timing: Timing,
    ) -> None:
        self._database, self._records, self._outbox = database, records, outbox
        self._decisions, self._access, self._timing = decisions, access, timing
        self._endings, self.executor = endings, executor
        executor.on_free = self.advance
        decisions.on_answer(None, self._answered)

    def submit(self, turn: Turn) -> Turn:
        with self._database.transaction():
            others = self._records.open_in(turn.conversation)
            if earlier := continued_by(turn, others, self._timing.now()):
                whole = self._records.change(earlier, **joined(earlier, turn))
                self.advance(turn.conversation)
                return whole
            if len(others) >= MOST_OPEN_TURNS:
                raise TurnError(
                    f"{MOST_OPEN_TURNS} messages are waiting here already, so this one was not "
                    "taken. Send it again later, or clear the queue with /new."
                )
            turn = self._records.add(turn)
            is_next = turn.aside or not (others or self.executor.is_busy(turn.conversation))
            if is_next and not turn.wake_at:
                self._start(turn)
            else:
                self.advance(turn.conversation)
                if not is_next:
                    self._announce_wait(turn)
        return turn

    def current(self, conversation: str) -> Turn | None:
        """The turn at the head of the queue, running or waiting for a decision."""
        return _head(self._records.open_in(conversation))

    def put_first(self, turn: Turn) -> None:
        """Interrupt the current turn, keeping its work, and go on with this one."""
        with self._database.transaction():
            others = self._records.open_in(turn.conversation)
            turn = replace(turn, rank=min((each.rank for each in others), default=0) - 1)
            for other in others:  # A command, such as a [Discard], is not overtaken.
                if not other.aside and not can_be_steered(other):
                    self._records.change(other, rank=turn.rank - 1)
            if (current := _head(others)) and can_be_steered(current):
                self._end(current, State.STEERED)
                if not current.begun:  # The history will hold its words, but not its files.
                    turn = replace(turn, attachments=(*_unread(current), *turn.attachments))
            if turn.id:
                self._records.change(
                    turn, rank=turn.rank, wake_at=None, attachments=turn.attachments
                )
            else:
                self._records.add(turn)
            self.advance(turn.conversation)

    def reword(self, turn: Turn, text: str, attachments: tuple[Attachment, ...]) -> None:
        """Change a turn that has not started. It keeps its place."""
        with self._database.transaction():
            turn = self._records.change(turn, text=text, attachments=attachments)
            if turn.state is State.HELD:
                self._show_notice(turn, _KEPT, ())
            elif turn.notice_id:
                self._announce_wait(turn)

    def stop(self, *turns: Turn) -> None:
        """End open turns for good, whatever their state."""
        with self._database.transaction():
            for turn in turns:
                never_ran = turn.state in (State.QUEUED, State.HELD) and not turn.begun
                self._end(turn, State.REMOVED if never_ran else State.STOPPED)
            for conversation in {turn.conversation for turn in turns}:
                self.advance(conversation)

    def stop_where(self, applies: Callable[[Turn], bool]) -> None:
        self.stop(*filter(applies, self._records.all_open()))

    def advance(self, conversation: str) -> None:
        """Start every turn of the conversation that can start now."""
        with self._database.transaction():
            while turn := self._next(conversation):
                self._start(turn)

    def _next(self, conversation: str) -> Turn | None:
        turns = self._records.open_in(conversation)
        if not any(turn.state is State.INTERRUPTED for turn in turns):
            turns = [
                self._records.change(turn, state=State.QUEUED) if turn.state is State.HELD else turn
                for turn in turns
            ]
        blocked = self.executor.is_busy(conversation) or bool(_head(turns))
        now, delays = self._timing.now(), []
        for turn in (each for each in turns if each.state is State.QUEUED):
            if (delay := (turn.wake_at or now) - now) > 0:
                delays.append(delay)
                # One that is about to start keeps its place. One that waits for hours does not.
                blocked = blocked or (delay < _KEEPS_PLACE_SECONDS and not turn.aside)
            elif turn.aside or not blocked:
                return turn
        if delays:
            self.executor.advance_later(conversation, min(delays))
        return None

    def _start(self, turn: Turn) -> None:
        role = self._access.role(turn.sender, vouched=turn.vouched)
        verdict = verdict_for(turn, role, self._records)
        rules = ROUTES[verdict.route]
        if role < rules.role:
            self._endings.failed(turn, None, "You no longer have access to that.")
            return
        if (
            rules.holds_follow_ups
            and not turn.aside
            and self._yields_to_interrupted(turn, verdict.route)
        ):
            return
        if turn.notice_id:
            self._outbox.rewrite(turn.address, turn.notice_id, Reply())
        running = self._records.change(
            turn,
            state=State.RUNNING,
            role=role,
            route=verdict.route,
            unsure=verdict.unsure,
            notice_id=None,
            post_id=turn.post_id or self._outbox.reserve(turn.address, notify=rules.is_answer),
        )
        self._database.after_commit(lambda: self.executor.launch(running))

    def _yields_to_interrupted(self, turn: Turn, route: Route) -> bool:
        """Whether an interrupted turn of the same route kept this one from starting just now.

        What was asked for before the interruption was known must not run past it. What is asked for
        afterwards is taken as the sender's way of going on.
        """
        for decision in self._decisions.waiting(RESUME):
            interrupted = self._records.get(decision.turn_id or 0)
            if (
                interrupted
                and interrupted.conversation == turn.conversation
                and interrupted.route is route
                and not interrupted.aside
            ):
                # Platforms round the time of sending down to the second.
                if turn.notice_id or turn.sent_at + 1 < decision.asked_at:
                    held = self._records.change(turn, state=State.HELD, route=route)
                    self._show_notice(held, _KEPT, ())
                elif turn.role >= interrupted.role:
                    self._end(interrupted, State.STOPPED)
                else:
                    continue
                return True
        return False

    def _announce_wait(self, turn: Turn) -> None:
        turns = self._records.open_in(turn.conversation)
        queued = [each.id for each in turns if each.state is State.QUEUED]
        if turn.id in queued:
            head = _head(turns)
            asking = head and any(each.open for each in self._decisions.of_turn(head.id))
            behind = ", behind a question that waits for an answer" if asking else ""
            place = f"Queued (number {queued.index(turn.id) + 1}{behind})"
            self._show_notice(turn, place, (Button("Send now", f"/queue now {turn.id}"),))

    def _show_notice(self, turn: Turn, heading: str, buttons: tuple[Button, ...]) -> None:
        remove = Button("Remove", f"/queue remove {turn.id}")
        notice = Reply(f"{heading}: {escape(shorten(turn.text, 60))}", (*buttons, remove))
        if turn.notice_id:
            self._outbox.rewrite(turn.address, turn.notice_id, Reply())
        notice_id = self._outbox.post(turn.address, notice, notify=False, delay=_NOTICE_DELAY)
        self._records.change(turn, notice_id=notice_id)

    def _end(self, turn: Turn, state: State) -> None:
        progress = self.executor.progress_of(turn.id)
        self._endings.stopped(progress.turn if progress else turn, progress, state)
        self._database.after_commit(lambda: self.executor.cancel(turn.id))

    def _answered(self, decision: Decision) -> None:
        if not decision.turn_id or not (turn := self._records.get(decision.turn_id)):
            return
        if progress := self.executor.progress_of(turn.id):
            self._database.after_commit(progress.notify_answered)
        elif decision.kind == RESUME and decision.answer == NO:
            self.stop(turn)
        elif turn.state in (State.WAITING, State.INTERRUPTED):
            if decision.kind == RESUME and turn.route and ROUTES[turn.route].holds_follow_ups:
                self._merge_follow_ups(turn, decision.note)
            self._records.change(turn, state=State.QUEUED, rank=turn.rank - 1)
            self.advance(turn.conversation)

    def _merge_follow_ups(self, turn: Turn, note: str) -> None:
        texts = [turn.text]
        for other in self._records.open_in(turn.conversation):
            is_only_words = other.details.is_plain and not (
                other.attachments or other.quoted or other.session_id
            )
            if other.state is State.HELD and other.sender == turn.sender and is_only_words:
                texts.append(other.text)
                self._end(other, State.REMOVED)
        self._records.change(turn, text="\n\n".join(filter(None, (*texts, note))))


def can_be_steered(turn: Turn) -> bool:
    return not turn.route or ROUTES[turn.route].can_be_steered


def _unread(turn: Turn) -> list[Attachment]:
    return [
        a for a in turn.attachments if turn.needs_unpacking or not a.media_type.startswith("audio/")
    ]


def _head(turns: list[Turn]) -> Turn | None:
    heads = (t for t in turns if t.state in (State.RUNNING, State.WAITING) and not t.aside)
    return next(heads, None)
