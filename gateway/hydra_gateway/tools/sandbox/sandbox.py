"""One running sandbox: commands, files and ports inside it, through its supervisor."""

import asyncio
import json
import os
import secrets
import socket
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import TYPE_CHECKING, Any, NamedTuple

from hydra_channels.frozen import frozen
from hydra_gateway.base.folders import remove_folder
from hydra_gateway.base.processes import UNREADABLE, Child, Children
from hydra_gateway.tools.sandbox.pause import count_inside
from hydra_gateway.tools.sandbox.policy import Backend, Policy, SandboxError

if TYPE_CHECKING:
    import psutil

_SUPERVISOR = Path(__file__).with_name("supervisor.py").resolve()
_PYTHON = Path(sys.executable).resolve()
_REPLY_SECONDS = 30
_OWN_SERVERS = "localhost,127.0.0.1,::1,0.0.0.0"


class Completed(NamedTuple):
    status: int
    output: bytes
    complaint: str


class Opened(NamedTuple):
    descriptor: int
    path: Path
    """With its links resolved, as they are inside."""


@frozen
class Job:
    """A process that a command left running."""

    pid: int
    command: str


class Sandbox:
    """A method raises OSError as the same call would inside, or SandboxError once it has ended."""

    def __init__(self, backend: Backend, policy: Policy, scratch: Path) -> None:
        self.backend, self.policy, self.scratch = backend, policy, scratch
        self.proxy_password = secrets.token_hex(16) if backend.shares_loopback else None
        self._pause_lock, self._pauses, self._pause = threading.Lock(), 0, ExitStack()
        self._known: list[psutil.Process] = []

    async def start(self, children: Children, cleanup: AsyncExitStack) -> None:
        """`scratch` holds a `home` already, or nothing. It is deleted at the end."""
        cleanup.push_async_callback(asyncio.to_thread, remove_folder, self.scratch)
        for name in ("tmp", "home"):
            (self.scratch / name).mkdir(parents=True, exist_ok=True)
        # Bound out here even where loopback is not shared, to find a port number that is unusual.
        self.proxy_listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        port = self.proxy_listener.getsockname()[1]
        needed = (_SUPERVISOR, _PYTHON, Path(sys.base_prefix).resolve())
        policy = replace(self.policy, readable=(*self.policy.readable, *needed))
        launch = await asyncio.to_thread(self.backend.launch, policy, self.scratch, port)
        for folder in launch.folders:
            cleanup.push_async_callback(asyncio.to_thread, remove_folder, folder)
        self.temporary = launch.temporary
        self._control, theirs = socket.socketpair()
        with theirs:
            self._child: Child = await children.start(
                (*launch.prefix, str(_PYTHON), "-IS", str(_SUPERVISOR)),
                {**policy.environment, **self._own_variables(port), **launch.environment},
                policy.directory,
                mark=launch.mark,
                stdin=theirs,
                stdout=DEVNULL,
                stderr=PIPE,
            )
        self._ended = asyncio.create_task(self._child.process.wait())
        cleanup.callback(self._ended.cancel)
        cleanup.push_async_callback(self._child.stop)
        cleanup.callback(self._control.close)
        try:
            if self.backend.shares_loopback:
                await self.call(("true",))
            else:
                self.proxy_listener.close()
                self.proxy_listener = cleanup.enter_context(await self.listen(port))
        except SandboxError:
            await self._child.stop()
            assert self._child.process.stderr
            said = (await self._child.process.stderr.read(2000)).decode(errors="replace").strip()
            raise SandboxError(said or "It ended at once.") from None

    @property
    def alive(self) -> bool:
        return self._child.process.returncode is None

    async def run(
        self,
        command: Sequence[str],
        streams: Sequence[int],
        folder: Path | None = None,
        *,
        leave_jobs: bool = False,
    ) -> int:
        """Returns its exit status. `streams` are its input, output and errors. Cancelling kills."""
        where = str(folder or self.policy.directory)
        request = {"do": "run", "command": command, "folder": where, "leave_jobs": leave_jobs}
        status = int((await self._ask(request, streams))[0]["status"])
        return status if status >= 0 else 128 - status

    async def call(
        self, command: Sequence[str], given: bytes = b"", most: int = 2**24
    ) -> Completed:
        """Run a tool of Hydra's choosing in `directory`, and keep `most` bytes of its output."""
        with ExitStack() as stack:
            files = [stack.enter_context(tempfile.TemporaryFile(dir=self.scratch)) for _ in "ioe"]
            os.pwrite(files[0].fileno(), given, 0)
            status = await self.run(command, [each.fileno() for each in files])
            output, errors = (
                os.pread(file.fileno(), min(size, os.fstat(file.fileno()).st_size), 0)
                for file, size in ((files[1], most), (files[2], 2000))
            )
        return Completed(status, output, errors.decode(errors="replace").strip())

    @asynccontextmanager
    async def open(self, path: Path | str, flags: int = os.O_RDONLY) -> AsyncIterator[Opened]:
        """A file or folder, opened inside, so no link leads out. O_CREAT makes its parents too."""
        request = {"do": "open", "path": str(self.policy.directory / path), "flags": flags}
        async with asyncio.timeout(_REPLY_SECONDS):
            reply, (descriptor,) = await self._ask(request)
        try:
            yield Opened(descriptor, Path(reply["path"]))
        finally:
            os.close(descriptor)

    async def write(self, path: Path | str, data: bytes) -> None:
        async with self.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as opened:
            with os.fdopen(opened.descriptor, "wb", closefd=False) as file:
                await asyncio.to_thread(file.write, data)

    async def listen(self, port: int) -> socket.socket:
        """A listener on the sandbox's own loopback, whose connections Hydra accepts."""
        async with asyncio.timeout(_REPLY_SECONDS):
            _, (descriptor,) = await self._ask({"do": "listen", "port": port})
        return socket.socket(fileno=descriptor)

    def jobs(self) -> list[Job]:
        """What runs there now, without the children of each. Blocks for a few milliseconds."""
        import psutil

        found, everything = [], self._processes()[1:]
        pids = {each.pid for each in everything}
        for process in everything:
            with suppress(*UNREADABLE, psutil.Error):
                if process.ppid() not in pids and (command := process.cmdline()):
                    found.append(Job(process.pid, " ".join(command)))
        return found

    def stop_job(self, pid: int) -> bool:
        import psutil

        if not (job := next((each for each in self._processes()[1:] if each.pid == pid), None)):
            return False
        with suppress(psutil.Error):
            for process in (job, *job.children(recursive=True)):
                with suppress(psutil.Error):
                    process.kill()
        return True

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Nothing inside runs meanwhile, and requests wait. Blocks, and may be nested."""
        with self._pause_lock:
            if not self._pauses and self.alive:
                try:
                    self._pause.enter_context(self.backend.paused(self._processes))
                except SandboxError:
                    for process in self._processes():  # The next command starts another sandbox.
                        process.kill()
            self._pauses += 1
        try:
            yield
        finally:
            with self._pause_lock:
                self._pauses -= 1
                if not self._pauses:
                    self._pause.close()

    def _processes(self) -> list["psutil.Process"]:
        """The supervisor first."""
        import psutil

        if self.backend.shares_loopback:  # With no namespace, an orphan is known by its mark alone.
            return sorted(self._child.family(), key=lambda p: p.pid != self._child.process.pid)
        # Finding children reads every process of the machine, and most often nothing has changed.
        known = self._known
        if (
            known
            and count_inside(known[0].pid) == len(known)
            and all(p.is_running() for p in known)
        ):
            return known
        try:
            self._known = psutil.Process(self._child.process.pid).children(recursive=True)
        except psutil.Error:
            return []
        return self._known

    def _own_variables(self, port: int) -> dict[str, str]:
        login = f"hydra:{self.proxy_password}@" if self.proxy_password else ""
        proxy = f"http://{login}127.0.0.1:{port}"
        names = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": _OWN_SERVERS}
        # Java reads neither those nor HOME. Its launchers split these at every space.
        java = [
            *(
                f"-D{s}.proxy{n}"
                for s in ("http", "https")
                for n in ("Host=127.0.0.1", f"Port={port}")
            ),
            "-Daether.connector.http.useSystemProperties=true",
            f"-Duser.home={self.scratch / 'home'}",
        ]
        options = " ".join(each for each in java if " " not in each)
        theirs = self.policy.environment
        return {
            **{n: f"{theirs.get(n, '')} {options}".strip() for n in ("MAVEN_OPTS", "GRADLE_OPTS")},
            **names,
            **{name.lower(): value for name, value in names.items()},
            "NODE_USE_ENV_PROXY": "1",
            "HOME": str(self.scratch / "home"),
            "TMPDIR": str(self.temporary),
        }

    async def _ask(
        self, request: dict[str, Any], streams: Sequence[int] = ()
    ) -> tuple[dict[str, Any], list[int]]:
        loop, (ours, theirs) = asyncio.get_running_loop(), socket.socketpair()
        with ours, theirs:
            ours.setblocking(False)
            readable = asyncio.Event()

            def hang_up(_: object) -> None:
                theirs.close()

            # Not as soon as it is sent: macOS may shut a socket that is open only in transit.
            self._ended.add_done_callback(hang_up)
            try:
                socket.send_fds(self._control, [b"."], [theirs.fileno(), *streams])
                await loop.sock_sendall(ours, json.dumps(request).encode() + b"\n")
                loop.add_reader(ours, readable.set)
                await readable.wait()
                data, descriptors, _, _ = socket.recv_fds(ours, 2**16, 1)
                reply = json.loads(data)
            except (OSError, ValueError):
                raise SandboxError("The sandbox has ended.") from None
            finally:
                self._ended.remove_done_callback(hang_up)
                loop.remove_reader(ours)
        if "errno" in reply:
            raise OSError(reply["errno"], reply["reason"])
        return reply, descriptors
