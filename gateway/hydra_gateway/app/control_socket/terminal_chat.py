"""One visit of `hydra-bot chat` to the daemon."""

import asyncio
import json

from hydra_channels.terminal.channel import PERSON, typed
from hydra_gateway.app.control_socket.console import Console
from hydra_gateway.app.control_socket.server import Call, Refusal
from hydra_gateway.app.control_socket.socket_policy import refusal_of
from hydra_gateway.base.identity import TERMINAL, Role, qualified
from hydra_gateway.base.socket_client import encoded
from hydra_gateway.commands.declaration import commands_for
from hydra_gateway.core.turns.ledger import Ledger
from hydra_gateway.core.turns.records import State
from hydra_gateway.intake.admission import Admission

ADDRESS = qualified(TERMINAL, PERSON)
_IN_USE = "hydra-bot chat is already running somewhere else. Leave that one first."


async def chat(
    console: Console, admission: Admission, ledger: Ledger, call: Call
) -> dict[str, str]:
    """The client sends a typed `line`, that a message was `shown`, or that it will `wait`."""
    if console.attached:
        raise Refusal(_IN_USE)
    menu = [(each.name, each.summary) for each in commands_for(Role.OWNER)]
    call.writer.write(encoded({"result": {"menu": menu}}))
    console.attach(call.writer)
    ledger.outbox.retry_now(TERMINAL)

    async def report_answered() -> None:
        await answered(ledger)
        call.writer.write(encoded({"answered": True}))

    waiting: asyncio.Task[None] | None = None
    try:
        while raw := await call.reader.readline():
            match json.loads(raw):
                case {"shown": True}:
                    console.confirm(shown=True)
                case {"line": str(line)}:
                    if refusal := refusal_of(line):
                        ledger.outbox.post(ADDRESS, refusal)
                    else:
                        admission.receive(TERMINAL, typed(line))
                case {"wait": True} if not waiting or waiting.done():
                    waiting = asyncio.create_task(report_answered())
    except ValueError:
        raise Refusal("That line is too long, or is not part of a chat.") from None
    finally:
        console.detach()
        if waiting:
            waiting.cancel()
    return {}


async def refuse_a_second_chat(call: Call) -> dict[str, str]:
    raise Refusal(_IN_USE)


async def answered(ledger: Ledger) -> None:
    """Returns once nothing more will happen in the terminal without another word from it."""
    conversation, pause = ledger.links.home(ADDRESS), 0.002
    while _is_working(ledger, conversation) or ledger.outbox.has_unsent(ADDRESS):
        await asyncio.sleep(pause := min(0.1, pause * 1.1))


def _is_working(ledger: Ledger, conversation: str) -> bool:
    turns = ledger.records.open_in(conversation)
    heads = [turn for turn in turns if turn.state in (State.RUNNING, State.WAITING)]
    if not heads:
        return any(turn.state is State.QUEUED for turn in turns)
    return any(not any(each.open for each in ledger.decisions.of_turn(t.id)) for t in heads)
