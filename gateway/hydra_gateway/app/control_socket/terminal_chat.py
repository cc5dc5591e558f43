"""One session of `hydra-bot chat` with the daemon."""

import asyncio
import json

from hydra_channels.frozen import frozen
from hydra_channels.terminal.channel import PERSON, typed
from hydra_gateway.app.control_socket.console import Console
from hydra_gateway.app.control_socket.server import Call, Refusal
from hydra_gateway.base.identity import TERMINAL, qualified
from hydra_gateway.base.socket_client import encoded
from hydra_gateway.commands.index import MENU
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.turns.records import State, TurnRecords
from hydra_gateway.intake.deferred import DeferredMessages

ADDRESS = qualified(TERMINAL, PERSON)
_IN_USE = "hydra-bot chat is already running somewhere else. Leave that one first."


@frozen
class TerminalChat:
    console: Console | None
    """None where the terminal runs this Hydra itself."""
    deferred: DeferredMessages
    records: TurnRecords
    decisions: Decisions
    links: Links
    outbox: Outbox

    async def serve(self, call: Call) -> dict[str, str]:
        """Serve one client, which sends a `line`, that a message was `shown`, or `wait`."""
        if not (console := self.console) or console.attached:
            raise Refusal(_IN_USE)
        menu = [(each.name, each.summary) for each in MENU]
        call.writer.write(encoded({"result": {"menu": menu}}))
        console.attach(call.writer)
        self.outbox.retry_now(TERMINAL)

        async def report_answered() -> None:
            await self.answered()
            call.writer.write(encoded({"answered": True}))

        waiting: asyncio.Task[None] | None = None
        try:
            while raw := await call.reader.readline():
                match json.loads(raw):
                    case {"shown": True}:
                        console.confirm(shown=True)
                    case {"line": str(line)}:
                        self.deferred.receive(TERMINAL, typed(line))
                    case {"wait": True} if not waiting or waiting.done():
                        waiting = asyncio.create_task(report_answered())
        except ValueError:
            raise Refusal("That line is too long, or is not part of a chat.") from None
        finally:
            console.detach()
            if waiting:
                waiting.cancel()
        return {}

    async def answered(self) -> None:
        """Returns once nothing more will happen in the terminal without another word from it."""
        conversation, pause = self.links.home(ADDRESS), 0.002
        while self._is_working(conversation) or self.outbox.has_unsent(ADDRESS):
            await asyncio.sleep(pause := min(0.1, pause * 1.1))

    def _is_working(self, conversation: str) -> bool:
        if self.deferred.any_in(TERMINAL, PERSON):
            return True
        turns = self.records.open_in(conversation)
        heads = [turn for turn in turns if turn.state in (State.RUNNING, State.WAITING)]
        if not heads:
            return any(turn.state is State.QUEUED for turn in turns)
        return any(not any(each.open for each in self.decisions.of_turn(t.id)) for t in heads)
