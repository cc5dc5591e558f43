"""Every message and button press passes through here, in one transaction with its effect."""

import logging
from zlib import crc32

from sqlalchemy import bindparam, select

from hydra_channels.frozen import frozen
from hydra_channels.protocol import Incoming
from hydra_channels.styled import utf16_length
from hydra_gateway.base.errors import TurnError, is_disk_full
from hydra_gateway.base.identity import Role, channel_of, place_of, qualified
from hydra_gateway.base.imports import not_waiting
from hydra_gateway.base.store.database import Database, Sync
from hydra_gateway.base.store.prepared import Prepared
from hydra_gateway.base.store.tables.core import inbox
from hydra_gateway.base.timing import Timing
from hydra_gateway.commands.declaration import Answer, Request
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.access.pairing import Pairing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.delivery.moved_groups import MovedGroups
from hydra_gateway.core.delivery.outbox import Outbox, well_formed
from hydra_gateway.core.delivery.post import Priority
from hydra_gateway.core.turns.details import Piece, TurnDetails
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.split_messages import PAUSE
from hydra_gateway.intake.closed_places import ClosedPlaces
from hydra_gateway.intake.dispatch import Dispatch
from hydra_gateway.intake.edits import Edits, command_and_words

log = logging.getLogger(__name__)

_SEEN = Prepared(select(inbox.c.id).where(inbox.c.id == bindparam("key")))


@frozen
class Admission:
    database: Database
    access: Access
    links: Links
    moved_groups: MovedGroups
    pairing: Pairing
    closed_places: ClosedPlaces
    dispatch: Dispatch
    edits: Edits
    turns: Turns
    outbox: Outbox
    timing: Timing

    def receive(self, channel: str, message: Incoming) -> None:
        """Admit and act on a message.

        Raises NotImported, or an error after which the platform should serve it again. If it was
        stored all the same, the inbox drops the repeat.
        """
        key = qualified(channel, message.id)
        if message.edited_at:  # Telegram's times are whole seconds.
            key += f" edited {message.edited_at} {crc32(well_formed(message.text).encode())}"
        if self.database.value(_SEEN, key=key):
            return
        address = self.moved_groups.stored_id(qualified(channel, message.conversation))
        sender = qualified(channel, message.sender)
        try:
            request = self._request(sender, address, message)
            with self.database.transaction(Sync.SOON), not_waiting():
                self._accept(key, address, self._admit(request, message))
        except TurnError as refusal:
            self._accept(key, address, str(refusal))
        except Exception as error:
            if is_disk_full(error):  # There may be room for the refusal, and the message be lost.
                raise
            log.exception("A message could not be handled")
            known = self.access.role(sender, vouched=message.vouched is not False) > Role.STRANGER
            self._accept(
                key, address, "Hydra failed to handle that; see its log." if known else None
            )

    def note_vouching(self, sender: str, name: str, *, vouched: bool) -> None:
        """Someone who had access only by the platform's roles loses their work with it."""
        lapsed = self.access.note_vouching(sender, name, vouched=vouched)
        if lapsed and self.access.role(sender) is Role.STRANGER:
            self.turns.stop_where(lambda turn: turn.sender == sender)

    def _admit(self, request: Request, message: Incoming) -> Answer:
        if request.role is Role.STRANGER:
            if request.is_direct and not (request.pressed or message.edited_at):
                self.pairing.greet(request.sender, well_formed(message.sender_name))
            return None
        if not self.access.is_enabled(request.address, by_settings=message.open_place):
            return None if message.edited_at else self.closed_places.handle(request)
        if message.edited_at:
            (key,) = request.details.messages
            # In a group, the caption of any album is passed on.
            is_unheard = not (message.album or self.database.value(_SEEN, key=key))
            return self.edits.apply(request, key, is_unheard=is_unheard)
        return self.dispatch.handle(request)

    def _accept(self, key: str, address: str, answer: Answer) -> None:
        with self.database.transaction():
            self.database.insert(inbox, {"id": key, "received_at": self.timing.now()})
            if answer:
                self.outbox.post(address, answer, priority=Priority.COMMAND)

    def _request(self, sender: str, address: str, message: Incoming) -> Request:
        is_direct, text = not place_of(address), well_formed(message.text)
        # While the platform cannot say, `role` goes by what was last noted.
        vouched = message.vouched is not False
        # Elsewhere the platform's roles do not count, so their absence says nothing.
        if message.vouched is not None and (is_direct or message.open_place):
            self.note_vouching(sender, well_formed(message.sender_name), vouched=vouched)
        home = self.links.home(sender)
        piece = self._piece(address, message.album, text, message.sent_at)
        key, (command, _) = qualified(channel_of(sender), message.id), command_and_words(text)
        return Request(
            home if is_direct else address,
            address,
            sender,
            self.access.role(sender, vouched=vouched),
            text,
            message.sent_at,
            message.pressed,
            message.attachments,
            well_formed(message.quoted),
            vouched,
            sorted(self.links.accounts_at(home)),
            reply_to=message.reply_to,
            wake_at=self.timing.now() + PAUSE if piece else None,
            details=TurnDetails(
                messages=(key,),
                replied_as=message.replied_as,
                typed_command=command,
                thread=message.thread,
                piece=piece,
            ),
        )

    def _piece(self, address: str, album: str | None, text: str, sent_at: float) -> Piece | None:
        limits, glue = self.outbox.limits(address), None
        if limits.split_paste and (length := utf16_length(text)) >= limits.split_paste:
            glue = "" if length >= limits.length else "\n"  # A shorter one was cut at a line's end.
        return Piece(album, glue, sent_at) if album or glue is not None else None
