"""Hydra's handling of attachments by itself, with the Telegram stand-in to fetch them from."""

import itertools
import time
from functools import cached_property

from hydra_channels.protocol import Attachment
from hydra_channels.telegram.channel import TelegramChannel
from hydra_gateway.base.identity import Role
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import load_settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.tools.files.attachments import Attachments
from hydra_gateway.tools.files.folder import Bounds


class Receiver:
    """Change `env`, `timing` or `bounds` before the first use of `files`."""

    def __init__(self, root, telegram):
        (root / "hydra").mkdir()
        self.folder = root / "hydra" / "attachments"
        self.env = {
            "HOME": str(root),
            "HYDRA_HOME": str(root / "hydra"),
            "TELEGRAM_BOT_TOKEN": telegram.token,
        }
        self.now, self.bounds = time.time(), Bounds()
        self.timing = Timing(lambda: self.now, first_retry=0.001)
        self._chats, self._channel = telegram.chats, TelegramChannel(telegram.token, telegram.url)
        self._turn_ids = itertools.count(1)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *exc):
        await self.files.close()
        await self._channel.close()

    @cached_property
    def files(self):
        settings, channels = load_settings(self.env), {"telegram": self._channel}
        return Attachments(
            channels, settings, Redactor(settings.secrets), self.timing, bounds=self.bounds
        )

    async def restart(self):
        await self.files.close()
        del self.files

    def upload(self, name, media_type, data):
        return Attachment(self._chats.store(data)["file_id"], name, media_type, len(data))

    def turn(self, *attachments):
        who = ("telegram:1001",) * 3
        return Turn(*who, Role.OWNER, "", self.now, attachments, id=next(self._turn_ids))

    async def hear(self, audio, media_type="audio/ogg"):
        return (await self.files.receive(self.turn(self.upload("voice", media_type, audio)))).heard

    def kept(self):
        return sorted(int(folder.name) for folder in self.folder.iterdir())
