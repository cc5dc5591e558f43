"""`hydra-bot send`: a script's notice. It is only shown: no model or command ever reads it."""

import base64

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_channels.protocol import File
from hydra_gateway.app.control_socket.server import Call, Refusal
from hydra_gateway.base.identity import TERMINAL, Role, channel_of, local_id, place_of
from hydra_gateway.base.socket_client import ONLY_CHAT
from hydra_gateway.base.store.database import Database
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.records import TurnRecords

_LONGEST = 20_000
_MOST_UNSENT = 200


@frozen
class NoticeSender:
    database: Database
    outbox: Outbox
    access: Access
    records: TurnRecords

    async def send(self, call: Call) -> dict[str, list[str]]:
        """Store a notice for delivery. Its label keeps it from passing for Hydra's own words."""
        text, outbox = call.text("text").strip(), self.outbox
        file = _file(call)
        if not text and not file:
            raise Refusal("There is nothing to send. Give the text, or pipe it in.")
        if len(text) > _LONGEST:
            raise Refusal(f"That is over {_LONGEST:,} characters. Send it with --file.")
        if outbox.backlog() >= _MOST_UNSENT:
            raise Refusal(f"{_MOST_UNSENT} messages are unsent already. See hydra-bot status.")
        where = self._conversations(call.text("to").strip())
        label = "**From a script:**" + ("\n" if "\n" in text else " ")
        reply = Reply(label + escape(text or (file.name if file else "")), file=file)
        with self.database.transaction():
            for conversation in where:
                outbox.post(conversation, reply, notify=not call.arguments.get("silent"))
        return {"to": where}

    def _conversations(self, to: str) -> list[str]:
        access, channel = self.access, channel_of(to).lower()
        if not (on := [name for name in access.channels if name != TERMINAL]):
            raise Refusal(f"{ONLY_CHAT} Nothing was sent.")
        if to and channel not in on:
            raise Refusal(f"--to must start with a channel that is on: {', '.join(on)}.")
        if not local_id(to):
            owners = access.owner_conversations()
            if not (found := [each for each in owners if channel in ("", channel_of(each))]):
                raise Refusal("There is no owner to send that to. Set HYDRA_OWNER_IDS.")
            return found
        to = f"{channel}:{local_id(to)}"
        if place_of(to):
            is_open = access.is_enabled(to, by_settings=self.records.any_in(to))
        else:
            is_open = access.role(to, vouched=True) > Role.STRANGER
        if not is_open:
            raise Refusal(
                f"{to} is neither someone with access nor an enabled group. "
                "An owner's /status in a conversation shows its id."
            )
        return [to]


def _file(call: Call) -> File | None:
    if not (name := call.text("file_name")):
        return None
    try:
        return File(name, base64.b64decode(call.text("file_data")))
    except ValueError:
        raise Refusal("The file is not in base 64.") from None
