"""Child processes, none of which outlives its owner.

An agent's commands start sessions of their own, so neither a process group nor the parent's id
finds them all. Each child gets a random mark in its environment, which its descendants inherit.
"""

import asyncio
import os
import secrets
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra_gateway.base.settings import Settings

if TYPE_CHECKING:
    import psutil

_ALWAYS_PASSED = (
    "HOME", "USER", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ",
    "LANG", "LC_ALL", "LC_CTYPE",
    "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
    "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy",
    "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR",
)  # fmt: skip
_MARK = "HYDRA_CHILD"
_GRACE = 1.0


def child_environment(settings: Settings) -> dict[str, str]:
    """A child's variables: a fixed list of names, and those that the owner added."""
    given = settings.variables
    passed = {
        name: given[name] for name in (*_ALWAYS_PASSED, *settings.agent_variables) if name in given
    }
    direct = (given.get("NO_PROXY") or given.get("no_proxy"), "127.0.0.1,localhost")
    return passed | dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(filter(None, direct)))


class Child:
    def __init__(self, process: asyncio.subprocess.Process, record: Path) -> None:
        self.process, self._record = process, record

    def family(self) -> list["psutil.Process"]:
        return _marked({self._record.name})

    async def stop(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGTERM)
            await self._exit()
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        await asyncio.to_thread(_kill, [self._record])
        await self._exit()

    async def _exit(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE):
                await self.process.wait()


class Children:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def start(
        self, command: Sequence[str], environment: Mapping[str, str], folder: Path, **pipes: Any
    ) -> Child:
        record = self._new_record()
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                env={**environment, _MARK: record.name},
                cwd=folder,
                start_new_session=True,
                **pipes,
            )
        except OSError:
            record.unlink()
            raise
        return Child(process, record)

    @asynccontextmanager
    async def marking(self) -> AsyncIterator[dict[str, str]]:
        """Yield the variables that mark a child which a library starts.

        Every process that has them is ended on leaving.
        """
        record = self._new_record()
        try:
            yield {_MARK: record.name}
        finally:
            await asyncio.to_thread(_kill, [record])

    def has_marked(self, environment: Mapping[str, str]) -> bool:
        """Whether the environment is that of one of these children, or of a descendant."""
        mark = environment.get(_MARK, "")
        return mark.isalnum() and (self._folder / mark).exists()

    def reap(self) -> None:
        """End what a killed Hydra left behind. Call with the home's lock held."""
        if records := list(self._folder.glob("*")):
            _kill(records)

    def _new_record(self) -> Path:
        record = self._folder / secrets.token_hex(16)
        self._folder.mkdir(parents=True, exist_ok=True)
        record.touch()
        return record


def _kill(records: Sequence[Path]) -> None:
    import psutil

    for _ in range(5):  # One of them may fork between the search and the signal.
        if not (found := _marked({record.name for record in records})):
            break
        for process in found:
            with suppress(psutil.Error):
                process.kill()
    for record in records:
        record.unlink(missing_ok=True)


def _marked(marks: set[str]) -> list["psutil.Process"]:
    import psutil

    found: set[psutil.Process] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.environ().get(_MARK) in marks:
                found.add(process)
    for process in list(found):  # A descendant that cleared its environment still has a parent.
        with suppress(psutil.Error):
            found.update(process.children(recursive=True))
    return [process for process in found if process.pid != os.getpid()]
