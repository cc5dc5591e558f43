"""Child processes, none of which outlives its owner.

An agent's commands start sessions of their own, so neither a process group nor the parent's id
finds them all. Each child gets a random mark in its environment, which its descendants inherit.
macOS hides the environment of Apple's own programs, so a process is also known by its parents, by
its session, and by the Seatbelt profile that it runs under.

A child's record is an empty file named by its mark. `<record>.<id>` notes a session of its own.
"""

import asyncio
import math
import os
import secrets
import signal
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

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
_MARK, _RECORD = "HYDRA_CHILD", "HYDRA_CHILD_RECORD"
_GRACE = 1.0
_CLOCK_SLACK = 2.0
# An id is used again once its session is empty, so a note vouches for later processes this long.
_NOTE_SECONDS = 3600.0
_GLOBAL_NAME, _NO_REPORT = 2, 0x40000000  # For macOS's sandbox_check.
# Beside its own errors, psutil raises these on macOS for a process whose details are withheld.
UNREADABLE = (OSError, SystemError)


def child_environment(settings: Settings) -> dict[str, str]:
    """A child's variables: a fixed list of names, and those that the owner added."""
    given = settings.variables
    passed = {
        name: given[name] for name in (*_ALWAYS_PASSED, *settings.agent_variables) if name in given
    }
    direct = (given.get("NO_PROXY") or given.get("no_proxy"), "127.0.0.1,localhost")
    return passed | dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(filter(None, direct)))


def seatbelt_name(mark: str) -> str:
    """A Mach name that nothing serves. A profile that allows it marks all that runs under it."""
    return f"hydra.child.{mark}"


class Child:
    def __init__(self, process: asyncio.subprocess.Process, record: Path) -> None:
        self.process, self._record = process, record

    def family(self) -> list["psutil.Process"]:
        return _Family([self._record], self.process.pid).members()

    async def stop(self) -> None:
        known: list[psutil.Process] = []
        if self.process.returncode is None:
            try:  # First, as some are known only by a parent that is about to end.
                known = await asyncio.to_thread(self.family)
            finally:
                self._signal(signal.SIGTERM)
            await self._exit()
        self._signal(signal.SIGKILL)
        await asyncio.to_thread(_kill, [self._record], self.process.pid, known)
        await self._exit()

    def _signal(self, number: int) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, number)

    async def _exit(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE):
                await self.process.wait()


class Children:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def start(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        folder: Path,
        *,
        mark: str | None = None,
        **pipes: Any,
    ) -> Child:
        """`mark` is given only if the command applies a profile that has its `seatbelt_name`."""
        record = self._new_record(mark)
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                env={**environment, **_variables(record)},
                cwd=folder,
                start_new_session=True,
                **pipes,
            )
        except OSError:
            record.unlink()
            raise
        with suppress(OSError):  # On a full disk, the mark still finds most.
            record.with_suffix(f".{process.pid}").touch()
        return Child(process, record)

    @asynccontextmanager
    async def marking(self) -> AsyncIterator[dict[str, str]]:
        """Yield the variables that mark a child which a library starts.

        Every process that has them is ended on leaving.
        """
        record = self._new_record()
        try:
            yield _variables(record)
        finally:
            await asyncio.to_thread(_kill, [record])

    def include_any(self, processes: Sequence["psutil.Process"]) -> bool:
        """Whether one of them is known as a child's without looking at its parents. Blocks."""
        return any(map(_Family(self._records()).includes, processes))

    def reap(self) -> None:
        """End what a killed Hydra left behind. Call with the home's lock held."""
        if records := self._records():
            _kill(records)

    def _records(self) -> list[Path]:
        return list({file.with_suffix("") for file in self._folder.glob("*")})

    def _new_record(self, mark: str | None = None) -> Path:
        record = self._folder / (mark or secrets.token_hex(16))
        self._folder.mkdir(parents=True, exist_ok=True)
        record.touch()
        return record


class _Family:
    """The processes that belong to some records."""

    def __init__(self, records: Sequence[Path], child: int | None = None) -> None:
        """The session of `child`, which this Hydra started, counts however old its note is."""
        import psutil

        self._marks, self._child = {record.name for record in records}, child
        self._sessions: dict[int, float] = {}
        booted = psutil.boot_time()
        for note in (note for record in records for note in _notes(record)):
            with suppress(OSError, ValueError):
                if (noted := note.stat().st_mtime) > booted:
                    self._sessions[int(note.suffix[1:])] = noted

    def members(self, known: Sequence["psutil.Process"] = ()) -> list["psutil.Process"]:
        import psutil

        # Not process_iter, whose cache can take a new process for an old one with its id.
        found: list[psutil.Process] = []
        others: dict[int, list[psutil.Process]] = {}
        for pid in set(psutil.pids()) - {os.getpid()}:
            with suppress(*UNREADABLE, psutil.Error):
                if (process := psutil.Process(pid)) in known or self.includes(process):
                    found.append(process)
                else:
                    others.setdefault(process.ppid(), []).append(process)
        for process in found:  # It grows, down to the last descendant.
            found += others.pop(process.pid, [])
        return list(filter(_is_alive, found))

    def includes(self, process: "psutil.Process") -> bool:
        import psutil

        for test in (self._has_mark, self._is_in_session, self._is_under_profile):
            with suppress(*UNREADABLE, psutil.Error):
                if test(process):
                    return True
        return False

    def _has_mark(self, process: "psutil.Process") -> bool:
        return process.environ().get(_MARK) in self._marks

    def _is_in_session(self, process: "psutil.Process") -> bool:
        import psutil

        if not process.pid or (session := os.getsid(process.pid)) not in self._sessions:
            return False
        noted = self._sessions[session]
        with suppress(psutil.NoSuchProcess):  # A leader that is newer than the note is a stranger.
            return psutil.Process(session).create_time() < noted + _CLOCK_SLACK
        latest = math.inf if session == self._child else noted + _NOTE_SECONDS
        return process.create_time() < latest

    def _is_under_profile(self, process: "psutil.Process") -> bool:
        """A process in no sandbox may look up any name, so one name has to be refused too."""
        if not (check := _sandbox_check()):
            return False

        def answer(mark: str) -> int:
            name = seatbelt_name(mark).encode()
            return check(process.pid, b"mach-lookup", _GLOBAL_NAME | _NO_REPORT, name)

        return answer("none") == 1 and 0 in map(answer, self._marks)


@cache
def _sandbox_check() -> Callable[..., int] | None:
    """On macOS, it gives 0 if a process's sandbox allows an operation, and 1 if it refuses."""
    if sys.platform == "darwin":
        import ctypes

        if check := getattr(ctypes.CDLL(None), "sandbox_check", None):
            # Only the fixed arguments: on Apple silicon the rest are passed in another way.
            check.argtypes = (ctypes.c_int, ctypes.c_char_p, ctypes.c_int)
            return cast("Callable[..., int]", check)
    return None


def _is_alive(process: "psutil.Process") -> bool:
    import psutil

    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def _variables(record: Path) -> dict[str, str]:
    return {_MARK: record.name, _RECORD: str(record)}


def _notes(record: Path) -> list[Path]:
    return list(record.parent.glob(f"{record.name}.*"))


def _kill(
    records: Sequence[Path], child: int | None = None, known: Sequence["psutil.Process"] = ()
) -> None:
    import psutil

    family = _Family(records, child)
    for _ in range(5):  # One of them may fork between the search and the signal.
        if not (found := family.members(known)):
            break
        for process in found:
            with suppress(psutil.Error):
                process.kill()
    for record in records:
        for file in (*_notes(record), record):
            file.unlink(missing_ok=True)
