"""A conversation's queues: one for each session, and its own. Each runs one turn at a time."""

from collections.abc import Callable, Iterable, Iterator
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
from hydra_gateway.core.turns.details import Target
from hydra_gateway.core.turns.endings import RESUME, TurnEndings
from hydra_gateway.core.turns.executor import TurnExecutor
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.core.turns.route_choice import verdict_for
from hydra_gateway.core.turns.runner import ROUTES, Queue, queue_of
from hydra_gateway.core.turns.split_messages import continued_by, joined

MOST_OPEN_TURNS = 50
_KEEPS_PLACE_SECONDS = 5
_KEPT = "Queued until you answer the question above"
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
        most_sessions: int,
    ) -> None:
        """`most_sessions` may work at once, over all conversations."""
        self._most_sessions = most_sessions
        self._short_of_room: dict[str, None] = {}
        """The conversations in which a session waits for that reason, oldest first."""
        self._database, self._records, self._outbox = database, records, outbox
        self._decisions, self._access, self._timing = decisions, access, timing
        self._endings, self.executor = endings, executor
        executor.on_free = self._freed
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
                    "taken. Send it again later, or clear the queue with `/stop all`."
                )
            turn = self._records.add(turn)
            is_alone = not (others or self.executor.busy_queues(turn.conversation))
            if turn.wake_at or not (turn.aside or is_alone) or not self._start(turn):
                self.advance(turn.conversation)
        return turn

    def head(self, conversation: str, queue: Queue) -> Turn | None:
        """The turn at the head of that queue, running or waiting for a decision."""
        return _head(
            each for each in self._records.open_in(conversation) if queue_of(each) == queue
        )

    def put_first(self, turn: Turn) -> None:
        """Interrupt the current turn, keeping its work, and go on with this one."""
        with self._database.transaction():
            everything = self._records.open_in(turn.conversation)
            others = [each for each in everything if queue_of(each) == queue_of(turn)]
            turn = replace(turn, rank=min((each.rank for each in everything), default=0) - 1)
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
            target = turn.details.target
            if turn.state is State.QUEUED and not (
                turn.details.typed_command or (target and target.chosen)
            ):
                turn = self._records.change(turn, route=None, unsure=False)
            if turn.state is State.HELD:
                self._show_notice(turn, _KEPT, _alongside(turn))
            elif turn.notice_id:
                self._withdraw_notice(turn)
                self.advance(turn.conversation)

    def start_alongside(self, turn: Turn) -> None:
        """Give a waiting turn a new session of its own."""
        target = Target(start=f"beside {turn.id}")
        details = replace(turn.details, target=target, names_project=True, label="")
        with self._database.transaction():
            self._records.change(self._withdraw_notice(turn), state=State.QUEUED, details=details)
            self.advance(turn.conversation)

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
        """Start every turn of the conversation that can start now, and tell the others' senders."""
        with self._database.transaction():
            while not self.executor.closed and self._start_next(conversation):
                pass

    def _freed(self, conversation: str) -> None:
        waiting, self._short_of_room = self._short_of_room, {}
        for each in waiting | {conversation: None}:
            self.advance(each)

    def _start_next(self, conversation: str) -> bool:
        turns = self._released(self._records.open_in(conversation))
        blocked = self.executor.busy_queues(conversation) | set(map(queue_of, _heads(turns)))
        now, delays, waiting = self._timing.now(), [], []
        # A message that may yet turn out to be a session's is not overtaken by a later one.
        is_behind_unknown = False
        for turn in turns:
            delay = (turn.wake_at or now) - now
            if turn.state is State.QUEUED and delay > 0:
                delays.append(delay)
                if delay >= _KEEPS_PLACE_SECONDS or turn.aside:
                    continue  # One that waits for hours does not keep its place.
                blocked.add(queue_of(turn))
            elif turn.state is State.QUEUED:
                turn = turn if turn.aside or is_behind_unknown else self._routed(turn)
                is_free = queue_of(turn) not in blocked and (not is_behind_unknown or turn.begun)
                if (turn.aside or is_free) and self._start(turn):
                    return True
                blocked.add(queue_of(turn))
                waiting.append((turn, is_free))
            is_behind_unknown = is_behind_unknown or _is_unrouted(turn)
        if delays:
            self.executor.advance_later(conversation, min(delays))
        for turn, lacks_room in waiting:
            if not turn.notice_id and (lacks_room or not turn.begun):
                self._announce_wait(turn, lacks_room=lacks_room)
        return False

    def _released(self, turns: list[Turn]) -> list[Turn]:
        """With those queued again that were held behind a turn which is no longer interrupted."""
        cut_off = {queue_of(turn) for turn in turns if turn.state is State.INTERRUPTED}
        return [
            self._records.change(turn, state=State.QUEUED)
            if turn.state is State.HELD and queue_of(turn) not in cut_off
            else turn
            for turn in turns
        ]

    def _routed(self, turn: Turn) -> Turn:
        """With its route, which says what it has to wait for."""
        if turn.route or turn.needs_unpacking:
            return turn
        role = self._access.role(turn.sender, vouched=turn.vouched)
        verdict = verdict_for(turn, role, self._records)
        turn = self._records.change(turn, route=verdict.route, unsure=verdict.unsure)
        return turn if queue_of(turn) is None else self._withdraw_notice(turn)

    def _start(self, turn: Turn) -> bool:
        """False if it has to wait for room. Otherwise its state has changed, or another's."""
        role = self._access.role(turn.sender, vouched=turn.vouched)
        verdict = verdict_for(turn, role, self._records)
        rules = ROUTES[verdict.route]
        if role < rules.role:
            self._endings.failed(turn, None, "You no longer have access to that.")
            return True
        if rules.per_session and not turn.aside:
            if self._yields_to_interrupted(replace(turn, route=verdict.route), verdict.route):
                return True
            if self._records.count_running(verdict.route) >= self._most_sessions:
                self._short_of_room[turn.conversation] = None
                return False
        if turn.notice_id:
            self._outbox.rewrite(turn.address, turn.notice_id, Reply())
        running = self._records.change(
            turn,
            state=State.RUNNING,
            role=role,
            route=verdict.route,
            unsure=verdict.unsure,
            notice_id=None,
            post_id=turn.post_id
            or self._outbox.reserve(turn.address, turn.id, notify=rules.is_answer),
        )
        self._database.after_commit(lambda: self.executor.launch(running))
        return True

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
                and queue_of(interrupted) == queue_of(turn)
                and not interrupted.aside
            ):
                # Platforms round the time of sending down to the second.
                if turn.notice_id or turn.sent_at + 1 < decision.asked_at:
                    held = self._records.change(turn, state=State.HELD, route=route)
                    self._show_notice(held, _KEPT, _alongside(held))
                elif turn.role >= interrupted.role:
                    self._end(interrupted, State.STOPPED)
                else:
                    continue
                return True
        return False

    def _announce_wait(self, turn: Turn, *, lacks_room: bool) -> None:
        if lacks_room:
            full = f"Waiting for one of the {self._most_sessions} sessions at work to finish"
            return self._show_notice(turn, full, ())
        turns = [
            t for t in self._records.open_in(turn.conversation) if queue_of(t) == queue_of(turn)
        ]
        queued = [each.id for each in turns if each.state is State.QUEUED and not each.aside]
        head = _head(turns)
        asking = head and any(each.open for each in self._decisions.of_turn(head.id))
        behind = ", behind a question that waits for an answer" if asking else ""
        place = f"Queued (number {queued.index(turn.id) + 1}{behind})"
        if head and head.details.label:
            turn = replace(turn, details=replace(turn.details, label=head.details.label))
        now = Button("Send now", f"/queue now {turn.id}")
        return self._show_notice(turn, place, (now, *_alongside(turn)))

    def _withdraw_notice(self, turn: Turn) -> Turn:
        if not turn.notice_id:
            return turn
        self._outbox.rewrite(turn.address, turn.notice_id, Reply())
        return self._records.change(turn, notice_id=None)

    def _show_notice(self, turn: Turn, heading: str, buttons: tuple[Button, ...]) -> None:
        remove = Button("Remove", f"/queue remove {turn.id}")
        notice = Reply(
            turn.labelled(f"{heading}: {escape(shorten(turn.text, 60))}"), (*buttons, remove)
        )
        if turn.notice_id:
            self._outbox.rewrite(turn.address, turn.notice_id, Reply())
        notice_id = self._outbox.post(
            turn.address, notice, notify=False, delay=_NOTICE_DELAY, turn_id=turn.id
        )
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
            if decision.kind == RESUME and turn.route and ROUTES[turn.route].per_session:
                self._merge_follow_ups(turn, decision.note)
            self._records.change(turn, state=State.QUEUED, rank=turn.rank - 1)
            self.advance(turn.conversation)

    def _merge_follow_ups(self, turn: Turn, note: str) -> None:
        texts = [turn.text]
        for other in self._records.open_in(turn.conversation):
            is_only_words = other.details.is_plain and not (other.attachments or other.quoted)
            is_its_own = other.state is State.HELD and queue_of(other) == queue_of(turn)
            if is_its_own and other.sender == turn.sender and is_only_words:
                texts.append(other.text)
                self._end(other, State.REMOVED)
        self._records.change(turn, text="\n\n".join(filter(None, (*texts, note))))


def can_be_steered(turn: Turn) -> bool:
    return not turn.route or ROUTES[turn.route].can_be_steered


def _unread(turn: Turn) -> list[Attachment]:
    return [
        a for a in turn.attachments if turn.needs_unpacking or not a.media_type.startswith("audio/")
    ]


def _heads(turns: Iterable[Turn]) -> Iterator[Turn]:
    return (t for t in turns if t.state in (State.RUNNING, State.WAITING) and not t.aside)


def _head(turns: Iterable[Turn]) -> Turn | None:
    return next(_heads(turns), None)


def _is_unrouted(turn: Turn) -> bool:
    is_moving = turn.state in (State.QUEUED, State.RUNNING) and not turn.aside
    return is_moving and (turn.route in (None, Route.UNPACK) or turn.unsure)


def _alongside(turn: Turn) -> tuple[Button, ...]:
    can_move = queue_of(turn) is not None and not turn.session_id
    return (Button("Start alongside", f"/queue alongside {turn.id}"),) if can_move else ()


def following(earlier: Turn, turn: Turn) -> Turn:
    """The turn, on the earlier one's route and in its queue."""
    route = earlier.route if can_be_steered(earlier) else Route.CODE
    details = replace(turn.details, target=earlier.details.target, project=earlier.details.project)
    return replace(turn, route=route, session_id=earlier.session_id, details=details)
