"""Holding a sandbox's processes still, so that none swaps a link under Hydra's own git."""

import ctypes
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hydra_gateway.tools.sandbox.policy import SandboxError

if TYPE_CHECKING:
    import psutil

_SEIZE, _INTERRUPT = 0x4206, 0x4207
_SECONDS = 5
Processes = Callable[[], list["psutil.Process"]]


@contextmanager
def paused_by_ptrace(processes: Processes) -> Iterator[None]:
    """A process can undo SIGSTOP with a timer that sends SIGCONT. It cannot undo this."""
    held, release = Future[set[int]](), threading.Event()

    def trace() -> None:
        """The kernel lets go of all that a thread traces when the thread ends."""
        try:
            held.set_result(_seize_all(processes))
            release.wait()
        except BaseException as error:
            held.set_exception(error)

    tracer = threading.Thread(target=trace, daemon=True)
    tracer.start()
    signalled: set[int] = set()
    try:
        signalled = held.result()
        yield
    finally:
        release.set()
        tracer.join()
        for pid in signalled:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


@contextmanager
def paused_by_signals(processes: Processes) -> Iterator[None]:
    """For macOS, which has no timer that sends SIGCONT. Only a process that still runs can."""
    import psutil

    stopped: set[psutil.Process] = set()
    deadline, quiet_looks = time.monotonic() + _SECONDS, 0
    try:
        while quiet_looks < 2:  # One may have forked, or woken another, during a look.
            if time.monotonic() > deadline:
                raise SandboxError("Its processes could not be paused.")
            quiet_looks += 1
            for process in processes():
                try:
                    if process.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                        quiet_looks = 0
                        stopped.add(process)
                        process.suspend()
                except psutil.ZombieProcess:
                    pass
                except psutil.Error:
                    quiet_looks = 0
        yield
    finally:
        for process in stopped:
            with suppress(psutil.Error):
                process.resume()


def _seize_all(processes: Processes) -> set[int]:
    """Returns those that got SIGSTOP instead: a debugger has them, or ptrace is forbidden."""
    ptrace = ctypes.CDLL(None).ptrace
    ptrace.argtypes = (ctypes.c_long,) * 4
    seized: set[int] = set()
    signalled: set[int] = set()
    deadline = time.monotonic() + _SECONDS
    while time.monotonic() < deadline:
        # Only a look that began with every known thread at rest can show that there are no more.
        at_rest = not any(map(_is_running, seized))
        pids = [each.pid for each in processes()]
        new = [(pid, thread) for pid in pids for thread in _threads(pid) if thread not in seized]
        if at_rest and not new and (not pids or count_inside(pids[0]) <= len(pids)):
            return signalled
        for pid, thread in new:
            seized.add(thread)
            if ptrace(_SEIZE, thread, 0, 0) or ptrace(_INTERRUPT, thread, 0, 0):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
                    signalled.add(pid)
        if new or not at_rest:
            time.sleep(0.0002)
    raise SandboxError("Its processes could not be paused.")


def _threads(pid: int) -> list[int]:
    try:
        return [int(each.name) for each in Path(f"/proc/{pid}/task").iterdir()]
    except OSError:
        return []


def _is_running(thread: int) -> bool:
    """One that waits inside the kernel stops before it runs any code of its own."""
    try:
        return Path(f"/proc/{thread}/stat").read_bytes().rpartition(b") ")[2][:1] in (b"R", b"S")
    except OSError:
        return False


def count_inside(pid: int) -> int:
    """By the sandbox's own /proc, which also shows one that forks and exits faster than a scan."""
    try:
        return sum(each.name.isdigit() for each in Path(f"/proc/{pid}/root/proc").iterdir())
    except OSError:
        return 0
