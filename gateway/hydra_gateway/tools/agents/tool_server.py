"""The loopback server that `opencode_plugin.js` calls. Only that agent has its password."""

import asyncio
import json
import secrets
from base64 import b64encode
from collections.abc import Callable
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra_gateway.core.delivery.outbox import well_formed
from hydra_gateway.tools.agents.folder_setup import NO_SETUP, FolderSetup
from hydra_gateway.tools.agents.toolbox import ToolFailed

if TYPE_CHECKING:  # It imports the ACP library, which is slow.
    from hydra_gateway.tools.agents.prompt import Prompt

_LONGEST_REQUEST = 32 * 2**20
_REQUEST_SECONDS = 30


class ToolServer:
    def __init__(self, password: str) -> None:
        self.wanted: dict[Path, FolderSetup] = {}
        """What each folder is to get when OpenCode opens it."""
        self.given: dict[Path, FolderSetup] = {}
        """What it got. A folder is missing if the plugin has not loaded there."""
        self.problems: dict[Path, list[str]] = {}
        self.prompt_for: Callable[[str, Path], Prompt | None] = lambda session, folder: None
        self._password = password

    async def start(self, cleanup: AsyncExitStack) -> str:
        """Returns what the plugin needs to call it."""
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0, limit=_LONGEST_REQUEST)
        cleanup.callback(server.close)
        return f"{server.sockets[0].getsockname()[1]} {self._password}"

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, ValueError, KeyError, TypeError):
            async with asyncio.timeout(_REQUEST_SECONDS):
                request = json.loads(await reader.readline())
            if not secrets.compare_digest(request["password"], self._password):
                return
            answer = asyncio.create_task(self._answer(request))
            hang_up = asyncio.create_task(reader.read(1))
            try:
                await asyncio.wait((answer, hang_up), return_when=asyncio.FIRST_COMPLETED)
                if answer.done() and not answer.cancelled():
                    writer.write(json.dumps(answer.result()).encode())
                    await writer.drain()
            finally:
                answer.cancel()
                hang_up.cancel()

    async def _answer(self, request: dict[str, Any]) -> dict[str, object]:
        folder = Path(request["directory"])
        if request["do"] == "open":
            self.given[folder] = self.wanted.get(folder, NO_SETUP)
            return self.given[folder].for_plugin()
        if request["do"] == "problem":
            self.problems.setdefault(folder, []).append(str(request["text"]))
            return {}
        if not (prompt := self.prompt_for(request["session"], folder)):
            return {"error": "The turn has ended."}
        if request["do"] == "permission":
            prompt.hear_of_request(request["about"])
            return {}
        if request["do"] == "cost":
            prompt.add_cost(float(request["dollars"]))
            return {}
        if request["do"] == "model call":
            await prompt.before_model_call()
            return {}
        if request.get("call") and request["session"] == prompt.session:  # Not a sub-agent's.
            await prompt.hear_up_to(request["call"])
        try:
            result = await prompt.call_tool(request["tool"], request["args"])
        except ToolFailed as failure:
            return {"error": str(failure)}
        attachments = [
            {"type": "file", "mime": kind, "url": f"data:{kind};base64,{b64encode(data).decode()}"}
            for kind, data in result.attachments
        ]
        return {"output": well_formed(result.text), "attachments": attachments}
