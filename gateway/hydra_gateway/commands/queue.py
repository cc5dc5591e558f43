"""Commands that stop, redirect and tidy a conversation's work."""

from dataclasses import replace

from hydra_channels.escapes import escape, shorten
from hydra_channels.markdown import render
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command, number
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.conversations import Conversations, Verbosity
from hydra_gateway.core.turns.details import Target
from hydra_gateway.core.turns.queue import Turns, following
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.core.turns.runner import ROUTES, queue_of
from hydra_gateway.features.coding.sessions.records import next_target


def _own(request: Request, records: TurnRecords, *states: State) -> list[Turn]:
    """The sender's turns in this conversation, so a guessed number reaches nobody else's."""
    return [
        turn
        for turn in records.open_in(request.conversation)
        if (not states or turn.state in states) and request.may_change(turn)
    ]


@command("stop", "[all]", summary="Stop what is running", role=Role.GUEST, everyday=True)
def stop(request: Request, turns: Turns, records: TurnRecords) -> Reply | str:
    """It stops the session that you reply to, or else the only thing that is running. Edits made so
    far stay, and queued messages then run. `all` stops everything here, and empties the queues."""
    word = next(iter(request.text.lower().split()), "").strip(".!")
    if word in ("all", "everything"):
        turns.stop(*(everything := _own(request, records)))
        return "Stopped everything here." if everything else "Nothing is running."
    running = _own(request, records, State.RUNNING, State.WAITING)
    running += (turn for turn in _own(request, records, State.QUEUED) if turn.begun)
    if word.isdecimal():  # An old button must not stop a newer turn.
        running = [turn for turn in _own(request, records) if turn.id == number(word)]
    elif (target := request.details.target) and target.chosen:
        theirs = [turn for turn in records.open_in(request.conversation) if _is_for(turn, target)]
        if theirs and not any(map(request.may_change, theirs)):
            return "That is someone else's turn, which only an owner can stop."
        waiting = [turn for turn in _own(request, records, State.QUEUED) if turn in theirs]
        running = [turn for turn in running if turn in theirs] or waiting[:1]
    elif len({turn.session_id or turn.details.session or -turn.id for turn in running}) > 1:
        buttons = (Button(f"Stop {_name(turn)}", f"/stop {turn.id}") for turn in running[:16])
        return Reply("Stop which?", (*buttons, Button("Stop all", "/stop all")))
    if not running:
        return "That has already ended." if request.pressed else "Nothing is running."
    queues = set(map(queue_of, running))
    queued = [
        t
        for t in _own(request, records, State.QUEUED)
        if t not in running and queue_of(t) in queues
    ]
    turns.stop(*running)
    first = running[0]
    text = first.labelled("Stopped. Going on with the queue." if queued else "Stopped.")
    has_worked = first.session_id and first.begun and first.route is Route.CODE and not queued
    next_steps = Button("Go on", "/code Go on."), Button("Diff", f"/diff {first.session_id}")
    session_id = first.session_id or first.details.session
    return Reply(text, next_steps if has_worked else (), session_id=session_id)


def _is_for(turn: Turn, target: Target) -> bool:
    return (target.session or target.start) in (queue_of(turn), turn.details.session)


def _name(turn: Turn) -> str:
    words = f"/{turn.details.command}" if turn.details.command else turn.text
    return shorten(render(turn.details.label).text or words, 40)


def _looked_at(request: Request, turns: Turns, records: TurnRecords) -> Turn | None:
    """The working turn that a message is about: its session's, the conversation's, or the only."""
    target = request.details.target or Target()
    if (head := turns.head(request.conversation, target.session or target.start)) or target.chosen:
        return head
    working = _own(request, records, State.RUNNING, State.WAITING)
    heads = [turn for turn in working if not turn.aside]
    if (head := turns.head(request.conversation, None)) or len(heads) <= 1:
        return head or next(iter(heads), None)
    raise TurnError("Several sessions are at work. Send that as a reply to the one you mean.")


@command(
    "steer",
    "<text>",
    summary="Interrupt the turn, keep its work, and redirect it",
    role=Role.GUEST,
)
def steer(request: Request, turns: Turns, records: TurnRecords) -> str | None:
    current = _looked_at(request, turns, records)
    if not current:
        turns.submit(request.as_turn(Route.CODE if request.chosen_session else None))
    elif request.may_change(current):
        turns.put_first(following(current, request.as_turn()))
    else:
        return "That is someone else's turn. Send your message, and it will run after it."
    return None


@command(
    "queue",
    "[now|alongside|remove <number>]",
    summary="Show or change the waiting messages",
    role=Role.GUEST,
    as_task=AsTask.BARE,
)
def queue(request: Request, turns: Turns, records: TurnRecords) -> Reply | str | None:
    waiting = _own(request, records, State.QUEUED, State.HELD)
    match [word.lower() for word in request.words(most=2)]:
        case []:
            lines = [f"{turn.id}: {escape(shorten(turn.text, 60))}" for turn in waiting]
            buttons = (Button(f"Remove {t.id}", f"/queue remove {t.id}") for t in waiting[:8])
            return Reply("\n".join(lines) or "Nothing is queued.", tuple(buttons))
        case ["now" | "remove" | "alongside" as action, which]:
            turn = next((turn for turn in waiting if turn.id == number(which)), None)
        case _:
            raise UsageError
    if not turn:
        return "That message is no longer waiting."
    if action == "remove":
        turns.stop(turn)
        return None if request.pressed else "Removed."
    if action == "alongside":
        if queue_of(turn) is None or turn.session_id:
            return "That message cannot have a session of its own."
        turns.start_alongside(turn)
        return None
    if (current := turns.head(request.conversation, queue_of(turn))) and not request.may_change(
        current
    ):
        return "Someone else's turn is running, and yours follows it."
    turns.put_first(turn)
    return None


@command("new", "[task]", summary="Begin another task", role=Role.GUEST, everyday=True)
def new(
    request: Request, turns: Turns, records: TurnRecords, conversations: Conversations
) -> str | None:
    """It begins a new history and a new session. Whatever is running goes on beside it."""
    may_code = request.role >= ROUTES[Route.CODE].role
    is_outranked = any(turn.role > request.role for turn in records.open_in(request.conversation))
    if may_code and not request.is_empty and (is_outranked or not request.outranks(records)):
        # The history and the current session are not theirs to change.
        target = Target(start=f"after {records.newest_id()}")
        details = replace(request.details, target=target, names_project=True)
        turns.submit(replace(request, details=details).as_turn(Route.CODE))
        return None
    request.must_outrank(records)
    if is_outranked:
        return "Someone else has work under way here, so only an owner can start afresh."
    conversations.change(request.conversation, history_after=records.newest_id(), session_id=None)
    if request.is_empty:
        is_busy = records.open_in(request.conversation)
        return "Starting afresh." + (" Earlier work keeps running; see /inbox." if is_busy else "")
    here = conversations.get(request.conversation)
    details = replace(
        request.details, target=next_target(here), project=here.project, names_project=True
    )
    turns.submit(replace(request, details=details).as_turn(Route.CODE if may_code else None))
    return None


@command("quiet", "[off]", summary="Hide the agent's tool activity", role=Role.MEMBER)
def quiet(
    request: Request, conversations: Conversations, turns: Turns, records: TurnRecords
) -> str:
    return _set_verbosity(request, conversations, turns, records, Verbosity.QUIET)


@command("verbose", "[off]", summary="List every tool that the agent uses", role=Role.MEMBER)
def verbose(
    request: Request, conversations: Conversations, turns: Turns, records: TurnRecords
) -> str:
    return _set_verbosity(request, conversations, turns, records, Verbosity.VERBOSE)


def _set_verbosity(
    request: Request,
    conversations: Conversations,
    turns: Turns,
    records: TurnRecords,
    level: Verbosity,
) -> str:
    match [word.lower() for word in request.words(most=1)]:
        case ["off"]:
            level = Verbosity.NORMAL
        case [] | ["on"]:
            pass
        case _:
            raise UsageError
    conversations.change(request.conversation, verbosity=level)
    for turn in records.open_in(request.conversation):
        if not turn.aside and (progress := turns.executor.progress_of(turn.id)):
            progress.shown_text.verbosity = level
    return {
        Verbosity.QUIET: "Tool activity is hidden. `/quiet off` brings it back.",
        Verbosity.NORMAL: "Tool activity shows as one line.",
        Verbosity.VERBOSE: "Every tool call is listed. `/verbose off` returns to one line.",
    }[level]
