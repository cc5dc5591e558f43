"""Files from an agent to the person: those it sends, and pictures that it emits or links."""

import hashlib
import mimetypes
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from hydra_channels.escapes import escape
from hydra_channels.protocol import File
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.features.coding.agent.permission_request import describe
from hydra_gateway.features.coding.agent.turn_tools import TurnContext
from hydra_gateway.tools.agents.events import ToolRequest
from hydra_gateway.tools.agents.toolbox import (
    AgentTool,
    ToolFailed,
    ToolResult,
    Tools,
    define,
    text_argument,
)

_MOST_FILES, _LARGEST = 20, 20 * 2**20
_PICTURE_STARTS = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP", re.DOTALL)
# Code is matched too, so that a link inside it is passed over.
_CODE_OR_LINK = re.compile(
    r"(?s:(?<!`)(`{1,9})(?!`).{0,20000}?\1)"
    r"|!?\[([^\[\]\n]{0,200})\]\(<?(?:file://|sandbox:)?"
    r"([^()<>:\n\0]{1,500}\.(?i:png|jpe?g|gif|webp|svg))>?(?: \"[^\"\n]{0,200}\")?\)"
)
_SEND_FILE = define(
    "Send the user a file or a picture, which they cannot otherwise open.",
    1,
    path=("string", "Absolute, or from the working directory"),
    caption=("string", "A line to go with it"),
)


class SentFiles:
    """For one run of a turn. The same file is sent once."""

    def __init__(self, context: TurnContext) -> None:
        self._context = context
        self._sent: set[bytes] = set()

    @property
    def tools(self) -> Tools:
        return {"send_file": AgentTool(_SEND_FILE, self._send_file)}

    def send_emitted(self, media_type: str, data: bytes) -> None:
        try:
            if len(data) > _LARGEST:
                raise ToolFailed(f"It is over {_LARGEST // 2**20} MB.")
            self._send(f"picture{mimetypes.guess_extension(media_type) or ''}", data, "")
        except ToolFailed as failure:
            self._context.progress.tell(f"A picture from the agent was not sent. {failure}")

    async def send_linked(self) -> None:
        """Send the local pictures that the answer links, and leave their captions in its text."""
        context = self._context

        async def is_ordinary(request: ToolRequest) -> bool:
            return describe(request, context.place.directory).ordinary

        unasked, shown = replace(context, decide=is_ordinary), context.progress.shown_text
        links = {m[0]: (m[2], m[3]) for m in _CODE_OR_LINK.finditer(shown.answer) if m[3]}
        for link, (caption, target) in list(links.items())[:_MOST_FILES]:
            name = PurePath(path := unquote(target).replace("\0", "")).name
            with suppress(ToolFailed):  # It stays in the text, as it was written.
                self._send(name, await unasked.read_file(path, _LARGEST), caption)
                shown.substitute(link, f"{caption or escape(name)} (sent below)")

    async def _send_file(self, arguments: Mapping[str, Any]) -> ToolResult:
        path, caption = (
            text_argument(arguments, "path", 2000),
            text_argument(arguments, "caption", 1000, least=0),
        )
        self._send(PurePath(path).name, await self._context.read_file(path, _LARGEST), caption)
        return ToolResult("It is on its way to the user.")

    def _send(self, name: str, data: bytes, caption: str) -> None:
        if not data:
            raise ToolFailed(f"{name} is empty, and chat apps refuse an empty file.")
        if (digest := hashlib.sha256(data).digest()) in self._sent:
            return
        if len(self._sent) >= _MOST_FILES:
            raise ToolFailed(f"A turn can send {_MOST_FILES} files. Put more in one archive.")
        self._sent.add(digest)
        file = File(name, data, is_picture=bool(_PICTURE_STARTS.match(data)))
        self._context.progress.tell(Reply(escape(caption), file=file))
