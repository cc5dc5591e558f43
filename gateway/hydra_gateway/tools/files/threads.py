"""The thread that a message was written in, as other people's words, with its files."""

import re
from collections.abc import Sequence
from dataclasses import replace

from hydra_channels.escapes import escape, shorten
from hydra_channels.frozen import frozen
from hydra_channels.protocol import Attachment, ChannelError, ThreadMessage
from hydra_channels.source_text import lines, paragraphs
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import local_id
from hydra_gateway.core.delivery.outbox import well_formed
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Turn, TurnRecords, clipped
from hydra_gateway.tools.files import kinds
from hydra_gateway.tools.files.attachments import Attachments

_MOST_CHARACTERS = 24_000
_LONGEST_MESSAGE = 8000
_MOST_FILES = 6
_MOST_DOWNLOADS = 12
_LARGEST_FILE = 10 * 2**20
_MOST_FILE_CHARACTERS = 50_000
_ROOM_BESIDE = 10  # A message with more files of its own than this takes none from the thread.
_HEADING = "Earlier in this thread, each under its author's name:"
_GAP = "[Some messages are left out here.]"
_CLOSING_TAG = re.compile(r"<(?=\s*/\s*quote)", re.IGNORECASE)


@frozen
class Threads:
    attachments: Attachments
    records: TurnRecords

    async def bring(self, turn: Turn, progress: Progress) -> Turn:
        """The turn with what is new to Hydra in its thread. Nothing is stored."""
        try:
            thread = await self.attachments.thread(turn)
        except ChannelError as error:
            progress.tell(
                f"I could not read this thread ({escape(str(error))}), only your message."
            )
            unread = "[The earlier messages of this thread could not be read.]"
            return replace(turn, quoted=paragraphs([unread, turn.quoted]))
        if not (news := self._news(turn, thread.messages)):
            return turn
        kept = _fitting(news)
        taken = await self._readable_files(turn, kept)
        first, *rest = (_entry(each, taken) for each in kept)
        has_gap = len(kept) < len(news) or (thread.has_gap and news[0] is thread.messages[0])
        text = paragraphs([_HEADING, first, _GAP if has_gap else "", *rest])
        quoted = paragraphs([_CLOSING_TAG.sub("&lt;", well_formed(text)), turn.quoted])
        is_own = all(each.is_ours or each.sender == local_id(turn.sender) for each in kept)
        details = replace(turn.details, others_words=not is_own)
        attachments = (*taken, *turn.attachments)
        return replace(turn, quoted=quoted, attachments=attachments, details=details)

    def _news(self, turn: Turn, messages: Sequence[ThreadMessage]) -> list[ThreadMessage]:
        """The messages that the conversation's history does not hold already."""
        history = self.records.history(turn, 2**40)
        past = [each.details for each in map(self.records.get, (p.id for p in history)) if each]
        known = {local_id(key) for each in past for key in each.messages}
        brought = {local_id(key) for each in past if each.thread for key in each.messages}
        news: list[ThreadMessage] = []
        has_joined = False
        for message in messages:
            has_joined = has_joined or message.id in known
            if message.id in brought:
                news.clear()
            elif message.id not in known and not (message.is_ours and has_joined):
                news.append(message)
        return news

    async def _readable_files(
        self, turn: Turn, messages: Sequence[ThreadMessage]
    ) -> list[Attachment]:
        """Pictures and documents: the first message's, and then the newest.

        The sender did not choose them, so one that cannot be taken is only named.
        """
        in_order = (file for each in (messages[0], *messages[:0:-1]) for file in each.attachments)
        offered = [file for file in dict.fromkeys(in_order) if _is_worth_fetching(file)]
        taken: list[Attachment] = []
        room = _MOST_FILE_CHARACTERS
        for attachment in (
            offered[:_MOST_DOWNLOADS] if len(turn.attachments) <= _ROOM_BESIDE else ()
        ):
            if len(taken) == _MOST_FILES:
                break
            try:
                (file,) = (
                    await self.attachments.receive(replace(turn, attachments=(attachment,)))
                ).files
            except TurnError:
                continue
            if file.is_image or (file.text is not None and len(file.text) <= room):
                room -= len(file.text or "")
                taken.append(attachment)
        return [file for each in messages for file in each.attachments if file in taken]


def _is_worth_fetching(file: Attachment) -> bool:
    """Speech is left out too, since it would pass for the sender's own words."""
    return file.size <= _LARGEST_FILE and not (kinds.is_video(file) or kinds.audio_format(file))


def _fitting(messages: Sequence[ThreadMessage]) -> list[ThreadMessage]:
    """The first message, which is what the thread is about, and the latest that fit."""
    room, latest = _MOST_CHARACTERS - len(_entry(messages[0], ())), []
    for message in messages[:0:-1]:
        if (room := room - len(_entry(message, ()))) < 0:
            break
        latest.append(message)
    return [messages[0], *reversed(latest)]


def _entry(message: ThreadMessage, taken: Sequence[Attachment]) -> str:
    files = (
        f"[{'Attached' if file in taken else 'Not passed on'}: {shorten(file.name, 80)}]"
        for file in message.attachments
    )
    author = "You (Hydra)" if message.is_ours else shorten(message.author, 80)
    # Indented, so that no line of it can pass for another author's.
    body = lines([clipped(message.text, _LONGEST_MESSAGE), *files]).replace("\n", "\n  ")
    return f"{author}: {body}"
