"""Commands that stop, redirect and tidy a conversation's work."""

from hydra_channels.escapes import escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command, number
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.conversations import Conversations, Verbosity
from hydra_gateway.core.turns.queue import Turns, can_be_steered
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.features.coding.sandboxes import Sandboxes


def _own(request: Request, records: TurnRecords, *states: State) -> list[Turn]:
    """The sender's turns in this conversation, so a guessed number reaches nobody else's."""
    return [
        turn
        for turn in records.open_in(request.conversation)
        if (not states or turn.state in states) and request.may_change(turn)
    ]


@command("stop", summary="Stop what is running here", role=Role.GUEST, everyday=True)
def stop(request: Request, turns: Turns, records: TurnRecords) -> str:
    """Edits made so far stay. Queued messages then run."""
    running = _own(request, records, State.RUNNING, State.WAITING)
    running += (turn for turn in _own(request, records, State.QUEUED) if turn.begun)
    if request.pressed:  # An old button must not stop a newer turn.
        running = [turn for turn in running if turn.id == number(request.words(1)[0])]
    if not running:
        return "That has already ended." if request.pressed else "Nothing is running."
    queued = [turn for turn in _own(request, records, State.QUEUED) if turn not in running]
    turns.stop(*running)
    return "Stopped. Going on with the queue." if queued else "Stopped."


@command(
    "steer",
    "<text>",
    summary="Interrupt, keep the work, go on with this",
    role=Role.GUEST,
    everyday=True,
)
def steer(request: Request, turns: Turns) -> str | None:
    current = turns.current(request.conversation)
    if not current:
        turns.submit(request.as_turn())
    elif request.may_change(current):
        turns.put_first(request.as_turn(current.route if can_be_steered(current) else None))
    else:
        return "That is someone else's turn. Send your message, and it will run after it."
    return None


@command(
    "queue",
    "[now|remove <number>]",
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
        case ["now" | "remove" as action, which]:
            turn = next((turn for turn in waiting if turn.id == number(which)), None)
        case _:
            raise UsageError
    current = turns.current(request.conversation)
    if not turn:
        return "That message is no longer waiting."
    if action == "remove":
        turns.stop(turn)
        return None if request.pressed else "Removed."
    if current and not request.may_change(current):
        return "Someone else's turn is running, and yours follows it."
    turns.put_first(turn)
    return None


@command("new", summary="Start afresh", role=Role.GUEST, everyday=True)
def new(
    request: Request,
    turns: Turns,
    records: TurnRecords,
    conversations: Conversations,
    sandboxes: Sandboxes,
) -> str:
    """Stops what is running or queued here, and begins a new history and agent session."""
    if request.text.strip():
        return "Send /new by itself, and then your message."
    request.must_outrank(records)
    unfinished = _own(request, records)
    if len(unfinished) < len(records.open_in(request.conversation)):
        return "Someone else has work under way here, so only an owner can start afresh."
    turns.stop(*unfinished)
    sandboxes.end_soon(conversations.get(request.conversation).session_id or 0)
    conversations.change(request.conversation, history_after=records.newest_id(), session_id=None)
    return "Starting afresh." + (" What was running or queued is stopped." if unfinished else "")


@command("quiet", "[off]", summary="Hide the agent's tool activity", role=Role.MEMBER)
def quiet(request: Request, conversations: Conversations, turns: Turns) -> str:
    return _set_verbosity(request, conversations, turns, Verbosity.QUIET)


@command("verbose", "[off]", summary="List every tool that the agent uses", role=Role.MEMBER)
def verbose(request: Request, conversations: Conversations, turns: Turns) -> str:
    return _set_verbosity(request, conversations, turns, Verbosity.VERBOSE)


def _set_verbosity(
    request: Request, conversations: Conversations, turns: Turns, level: Verbosity
) -> str:
    match [word.lower() for word in request.words(most=1)]:
        case ["off"]:
            level = Verbosity.NORMAL
        case [] | ["on"]:
            pass
        case _:
            raise UsageError
    conversations.change(request.conversation, verbosity=level)
    current = turns.current(request.conversation)
    if current and (progress := turns.executor.progress_of(current.id)):
        progress.shown_text.verbosity = level
    return {
        Verbosity.QUIET: "Tool activity is hidden. `/quiet off` brings it back.",
        Verbosity.NORMAL: "Tool activity shows as one line.",
        Verbosity.VERBOSE: "Every tool call is listed. `/verbose off` returns to one line.",
    }[level]
