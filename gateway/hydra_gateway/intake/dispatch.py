"""Every message and button press passes through here, in one transaction."""

import logging
from dataclasses import dataclass, replace

from sqlalchemy import bindparam, select

from hydra_channels.protocol import Incoming, group_parts
from hydra_channels.quoting import code
from hydra_gateway.access.pairing import Pairing
from hydra_gateway.access.roles import Access
from hydra_gateway.commands import COMMANDS
from hydra_gateway.commands.declaration import Command, Request, UsageError
from hydra_gateway.commands.parsing import Invocation, Mistyped, parse
from hydra_gateway.delivery.outbox import Outbox, well_formed
from hydra_gateway.delivery.post import Priority, Reply
from hydra_gateway.identity import Role, qualified
from hydra_gateway.services import Services
from hydra_gateway.store.database import Database
from hydra_gateway.store.tables import inbox
from hydra_gateway.timing import Timing
from hydra_gateway.turns.queue import Turns
from hydra_gateway.turns.runner import TurnError

log = logging.getLogger(__name__)

LONGEST_MESSAGE = 200_000
_SEEN = select(inbox.c.id).where(inbox.c.id == bindparam("key"))


@dataclass(frozen=True)
class Intake:
    database: Database
    access: Access
    pairing: Pairing
    turns: Turns
    outbox: Outbox
    services: Services
    timing: Timing

    def receive(self, channel: str, message: Incoming) -> None:
        """Raises only if nothing could be stored, so that the platform serves it again."""
        key, sender = qualified(channel, message.id), qualified(channel, message.sender)
        if group_parts(message.conversation):
            return
        if (role := self.access.role(sender)) is Role.STRANGER:
            if not message.pressed:
                with self.database.transaction():
                    self.pairing.greet(sender, well_formed(message.sender_name))
            return
        if self.database.value(_SEEN, key=key):
            return
        request = Request(
            qualified(channel, message.conversation),
            sender,
            role,
            well_formed(message.text),
            message.sent_at,
            message.pressed,
            message.attachments,
        )
        try:
            with self.database.transaction():
                self._accept(key, request, self._dispatch(request))
        except TurnError as refusal:
            self._accept(key, request, str(refusal))
        except Exception:
            log.exception("A message could not be handled")
            self._accept(key, request, "Hydra failed to handle that; the log has the details.")

    def _accept(self, key: str, request: Request, reply: Reply | str | None) -> None:
        with self.database.transaction():
            self.database.insert(inbox, {"id": key, "received_at": self.timing.now()})
            if reply:
                self.outbox.post(request.conversation, reply, priority=Priority.COMMAND)

    def _dispatch(self, request: Request) -> Reply | str | None:
        if len(request.text) > LONGEST_MESSAGE:
            return f"That is over the limit of {LONGEST_MESSAGE:,} characters. Send less at once."
        match parse(request.text, COMMANDS):
            case Invocation(name, arguments):
                return self._invoke(COMMANDS[name], replace(request, text=arguments))
            case Mistyped(name, meant):
                hint = f"Did you mean /{meant}?" if meant else "/help lists the commands."
                return f"There is no command {code('/' + name)}. {hint}"
        if not request.pressed and (request.text.strip() or request.attachments):
            self.turns.submit(request.as_turn())
        return None

    def _invoke(self, command: Command, request: Request) -> Reply | str | None:
        if request.role < command.role:
            return (
                f"/{command.name} is for {command.role.word}s, and you are a {request.role.word}."
            )
        try:
            return self.services.call(command.handler, request)
        except UsageError:
            raise TurnError(f"Use it like this: {code(command.synopsis)}") from None
