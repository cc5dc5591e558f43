"""A language server inside a sandbox, which is asked for the errors in a file.

It may be the project's own program, so what it says is no more trusted than a command's output.
"""

import asyncio
import json
import os
import socket
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from hydra_gateway.base.timing import end_task
from hydra_gateway.tools.sandbox.policy import SandboxError
from hydra_gateway.tools.sandbox.sandbox import Sandbox

FAILURES = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
    asyncio.LimitOverrunError,
)
"""What a server that has ended, or talks nonsense, causes."""
_LARGEST_MESSAGE, _ERROR = 8 * 2**20, 1
_LANGUAGES = {"py": "python", "pyi": "python", "tsx": "typescriptreact"}
_LANGUAGES |= dict.fromkeys(("ts", "mts", "cts"), "typescript")
_ASK_AGAIN = (-32800, -32801, -32802)
_CAPABILITIES = {
    "textDocument": {
        "publishDiagnostics": {"versionSupport": True},
        "diagnostic": {"dynamicRegistration": True},
    }
}


class Diagnostic(NamedTuple):
    line: int
    column: int
    message: str


class LanguageServer:
    """The Language Server Protocol, for one caller at a time. Any call may be cancelled."""

    def __init__(self, root: Path) -> None:
        self._root, self._numbers = root, count(1)
        self._versions: dict[Path, int] = {}
        self._length = self._greeting = 0
        self._is_ready = False

    async def start(
        self, sandbox: Sandbox, command: Sequence[str], cleanup: AsyncExitStack
    ) -> None:
        ours, theirs = socket.socketpair()
        cleanup.enter_context(theirs)
        self._reader, self._writer = await asyncio.open_connection(sock=ours)
        cleanup.callback(self._writer.transport.abort)

        async def run() -> None:
            with theirs, Path(os.devnull).open("wb") as log, suppress(OSError, SandboxError):
                await sandbox.run(command, (theirs.fileno(), theirs.fileno(), log.fileno()))

        cleanup.push_async_callback(end_task, asyncio.create_task(run()))

    def tell(self, path: Path, text: str | None) -> None:
        """Of a file that has been saved, or with None deleted. It has to be `ready`."""
        version, document = next(self._numbers), {"uri": path.as_uri()}
        is_open = self._versions.pop(path, None)
        if text is None:
            if is_open:
                self._notify("textDocument/didClose", textDocument=document)
            self._notify("workspace/didChangeWatchedFiles", changes=[{**document, "type": 3}])
            return
        self._versions[path] = version
        if is_open:
            changed = {**document, "version": version}
            self._notify(
                "textDocument/didChange", textDocument=changed, contentChanges=[{"text": text}]
            )
        else:
            language = _LANGUAGES.get(path.suffix[1:], path.suffix[1:])
            opened = {**document, "version": version, "languageId": language, "text": text}
            self._notify("workspace/didChangeWatchedFiles", changes=[{**document, "type": 1}])
            self._notify("textDocument/didOpen", textDocument=opened)

    async def ready(self) -> None:
        if not self._is_ready:
            uri = self._root.as_uri()
            self._greeting = self._greeting or self._request(
                "initialize",
                processId=None,
                rootUri=uri,
                workspaceFolders=[{"uri": uri, "name": self._root.name}],
                capabilities=_CAPABILITIES,
            )
            while (reply := await self._next()).get("id") != self._greeting or "method" in reply:
                pass
            if "result" not in reply:
                raise ValueError("It refused to start")
            self._is_ready = True
            self._notify("initialized")
            self._notify("workspace/didChangeConfiguration", settings={})

    async def errors(self, path: Path) -> list[Diagnostic]:
        """Of a file that it has just been told of."""
        return [
            Diagnostic(at["line"] + 1, at["character"] + 1, str(each["message"]))
            for each in await self._diagnostics(path) or ()
            if each.get("severity", _ERROR) == _ERROR and (at := each["range"]["start"])
        ]

    async def _diagnostics(self, path: Path) -> Any:
        """Asked for, since what a server publishes first may be unfinished. Not all can be."""
        uri, version, published = path.as_uri(), self._versions[path], None
        ask = partial(self._request, "textDocument/diagnostic", textDocument={"uri": uri})
        number: int | None = ask()
        while number or published is None:
            if (message := await self._next()).get("method") == "textDocument/publishDiagnostics":
                about = message["params"]
                is_current = about.get("version", version) == version
                if is_current and unquote(about["uri"]) == unquote(uri):
                    published = about["diagnostics"]
            elif "method" not in message and message.get("id") == number:
                if report := message.get("result"):
                    return report["items"]
                number = ask() if message.get("error", {}).get("code") in _ASK_AGAIN else None
        return published

    async def _next(self) -> Any:
        """Its own requests get an empty answer, so it can have Hydra do nothing."""
        while not self._length:
            head = await self._reader.readuntil(b"\r\n\r\n")
            self._length = int(head.lower().partition(b"content-length:")[2].split()[0])
        if self._length > _LARGEST_MESSAGE:
            raise ValueError("Too long a message")
        body, self._length = await self._reader.readexactly(self._length), 0
        await asyncio.sleep(0)  # A flood must not keep the time limit from acting.
        if "id" in (message := json.loads(body)) and "method" in message:
            self._send(id=message["id"], result=None)
        return message

    def _request(self, method: str, **params: object) -> int:
        self._send(id=(number := next(self._numbers)), method=method, params=params)
        return number

    def _notify(self, method: str, **params: object) -> None:
        self._send(method=method, params=params)

    def _send(self, **message: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))


class TsServer(LanguageServer):
    """The server that comes with TypeScript before 7, which has a protocol of its own."""

    async def ready(self) -> None:
        pass

    def tell(self, path: Path, text: str | None) -> None:
        self._command("close", file=str(path))
        if text is not None:
            self._command("open", file=str(path), fileContent=text)

    async def errors(self, path: Path) -> list[Diagnostic]:
        found = []
        for kind in ("syntactic", "semantic"):
            number = self._command(f"{kind}DiagnosticsSync", file=str(path))
            while (message := await self._next()).get("request_seq") != number:
                pass
            found += message["body"]
        return [
            Diagnostic(int(each["start"]["line"]), int(each["start"]["offset"]), str(each["text"]))
            for each in found
            if each["category"] == "error"
        ]

    def _command(self, command: str, **arguments: object) -> int:
        number = next(self._numbers)
        request = {"seq": number, "type": "request", "command": command, "arguments": arguments}
        self._writer.write(json.dumps(request).encode() + b"\n")
        return number
