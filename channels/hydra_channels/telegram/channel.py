"""The connection to Telegram.

Hydra runs the poll loop itself: the library's Updater confirms a batch before it is handled.
"""

import asyncio
import logging
import warnings
from collections.abc import Container, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from telegram import Bot, CallbackQuery, Update
from telegram.error import BadRequest, InvalidToken, TelegramError
from telegram.warnings import PTBDeprecationWarning

from hydra_channels.protocol import (
    Attachment,
    Limits,
    Listener,
    Outgoing,
    Pace,
    Refused,
    SetupReport,
    Thread,
    group_parts,
)
from hydra_channels.telegram import files, inbound, outbound, setup_check
from hydra_channels.telegram.errors import translated
from hydra_channels.telegram.leftovers import Leftovers
from hydra_channels.telegram.long_poll import LongPoll
from hydra_channels.telegram.pieces import SPLIT_PASTE
from hydra_channels.telegram.privacy import Privacy
from hydra_channels.telegram.requests import Requests

log = logging.getLogger(__name__)

API_URL = "https://api.telegram.org"
# A little under the published 1 a second in a chat, 20 a minute in a group (a burst included) and
# 30 a second overall, to allow for uneven latency.
LIMITS = Limits(
    length=4096,
    measure=outbound.measure,
    spans=outbound.MOST_ENTITIES,
    conversation_pace=Pace(1.05, burst=3),
    place_pace=Pace(3.6, burst=3),
    overall_pace=Pace(1 / 29, burst=24),
    typing_interval=4.5,
    download_bytes=20 * 2**20,
    split_paste=SPLIT_PASTE,
    command_hyphen="_",
)
_NO_PREVIEW = {"is_disabled": True}  # A preview fetches an address a model wrote.


class TelegramChannel:
    def __init__(
        self,
        token: str,
        api_url: str = API_URL,
        *,
        limits: Limits = LIMITS,
        poll_seconds: int = 30,
        poll_grace: float = 10,
        piece_seconds: float = 2,
    ) -> None:
        warnings.filterwarnings("ignore", ".*retry_after", PTBDeprecationWarning)
        warnings.filterwarnings("ignore", "Please use 'Bot.*do_api_request")
        self.limits = limits
        self._poll_seconds, self._poll_grace = poll_seconds, poll_grace
        self._piece_seconds = piece_seconds
        self._requests = (Requests(16, read_timeout=30), Requests(1, read_timeout=poll_grace))
        self._bot = Bot(
            token,
            base_url=f"{api_url}/bot",
            base_file_url=f"{api_url}/file/bot",
            request=self._requests[0],
            get_updates_request=self._requests[1],
        )
        self._self_hosted = api_url != API_URL
        self._reader, self._privacy = inbound.Reader(), Privacy(self._bot)
        self._leftovers = Leftovers(self._bot)
        self._background_tasks: set[asyncio.Task[None]] = set()

    async def check(self) -> SetupReport:
        with translated():
            return await setup_check.check(self._bot)

    async def listen(self, listener: Listener) -> None:
        with translated():
            me = await self._bot.get_me()
            await self._bot.delete_webhook()
            # An empty menu would remove the bot's commands.
            if everyday := outbound.menu([each for each in listener.menu if each.everyday]):
                self._in_background(self._bot.set_my_commands(everyday))

            async def acknowledge(press: CallbackQuery) -> None:
                await listener.stored()
                await press.answer()

            def handle(update: Update) -> bool:
                is_passed_on = self._reader.read(update, me, listener)
                if (chat := update.effective_chat) and self._privacy.needs_check(chat, me):
                    self._in_background(self._privacy.check(chat, listener))
                if update.message:
                    self._leftovers.rule_out(update.message.chat_id, update.message.message_id)
                if update.callback_query:
                    self._in_background(acknowledge(update.callback_query))
                return is_passed_on

            poll = LongPoll(self._bot, listener, handle, self._poll_grace, self._piece_seconds)
            await poll.run(self._poll_seconds)

    async def send(self, conversation: str, message: Outgoing) -> str:
        chat, topic = outbound.destination(conversation)
        common: dict[str, Any] = {
            "chat_id": chat,
            "message_thread_id": topic,
            "disable_notification": not message.notify,
            "reply_markup": outbound.keyboard(message.buttons),
        }
        with translated():
            if file := message.file:
                sent = (await files.send(self._bot, file, common)).to_dict()
            else:
                sent = await self._write("sendMessage", conversation, message, common)
        self._leftovers.rule_out(sent["chat"]["id"], sent["message_id"])
        return str(sent["message_id"])

    async def edit(self, conversation: str, target: str, message: Outgoing) -> None:
        chat, _ = outbound.destination(conversation)
        keyboard = outbound.keyboard(message.buttons)
        which = {"chat_id": chat, "message_id": int(target), "reply_markup": keyboard}
        with translated():
            await self._write("editMessageText", conversation, message, which)

    async def delete(self, conversation: str, target: str) -> None:
        chat, _ = outbound.destination(conversation)
        with translated():
            await self._bot.delete_message(chat, int(target))

    async def find_leftovers(
        self, conversation: str, before: str, recorded: Container[str]
    ) -> Sequence[str]:
        chat, _ = outbound.destination(conversation)
        return self._leftovers.find(int(chat), int(before), recorded)

    async def clear_leftover(self, conversation: str, target: str) -> None:
        chat, _ = outbound.destination(conversation)
        with translated():
            await self._leftovers.clear(int(chat), int(target))

    async def show_typing(self, conversation: str) -> None:
        chat, topic = outbound.destination(conversation)
        with translated():
            await self._bot.send_chat_action(chat, "typing", topic, read_timeout=5)

    async def download(self, attachment: Attachment) -> bytes:
        file_id, most_bytes = attachment.reference, self.limits.download_bytes
        with translated():
            return await files.fetch(self._bot, file_id, most_bytes, self_hosted=self._self_hosted)

    async def read_thread(self, thread: str, before: str) -> Thread:
        raise Refused("Telegram lets no bot read earlier messages")

    async def close(self) -> None:
        for task in self._background_tasks:
            task.cancel()
        await asyncio.gather(*self._background_tasks, return_exceptions=True)
        for request in self._requests:
            await request.shutdown()

    async def _write(
        self, method: str, conversation: str, message: Outgoing, options: dict[str, Any]
    ) -> Any:
        """Send or edit a text, plain if its styles are refused.

        The answer is left unparsed: it repeats the whole message, and only its id is needed.
        """
        body = outbound.prepared(message.body, in_group=bool(group_parts(conversation)))
        entities, options = outbound.entities(body), options | {"link_preview_options": _NO_PREVIEW}
        try:
            styled = {"text": body.text, "entities": entities or None}
            return await self._call(method, options | styled)
        except BadRequest as refusal:
            if not entities or "message is not modified" in refusal.message.lower():
                raise
            log.warning("Telegram refused a styled message (%s); sending it plain", refusal.message)
            plain = {"text": outbound.plain(body, LIMITS.length)}
            return await self._call(method, options | plain)

    async def _call(self, method: str, parameters: dict[str, Any]) -> Any:
        try:
            return await self._bot.do_api_request(method, parameters)
        except InvalidToken as wrapper:  # The library has wrapped the error that its methods raise.
            original = wrapper.__cause__ or wrapper
        raise original

    def _in_background(self, call: Coroutine[Any, Any, object]) -> None:
        """Make a call whose failure loses nothing, without holding up the poll."""

        async def attempt() -> None:
            with suppress(TelegramError):
                await call

        task = asyncio.create_task(attempt())
        self._background_tasks.add(task)
        task.add_done_callback(self._background_tasks.discard)
