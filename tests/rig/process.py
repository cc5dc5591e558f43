"""A started subject: its process tree's memory and CPU, and ending it by process id."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.rig.loopback import until


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]


class Process:
    def __init__(self, launch: Launch, cwd: Path, log: Path) -> None:
        self.started_at = time.monotonic()
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                launch.argv,
                env=launch.env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.pid = self._child.pid
        self._root = psutil.Process(self._child.pid)

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def tree(self) -> list[psutil.Process]:
        try:
            return [self._root, *self._root.children(recursive=True)]
        except psutil.NoSuchProcess:
            return []

    def rss_mb(self, *, alone: bool = False) -> float:
        total = 0
        for process in [self._root] if alone else self.tree():
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total / 2**20

    def cpu_seconds(self) -> float:
        """User and system time of the live tree and of the children it has reaped."""
        total = 0.0
        for process in self.tree():
            with contextlib.suppress(psutil.NoSuchProcess):
                cpu = process.cpu_times()
                own = _own_cpu_seconds(process.pid) or cpu.user + cpu.system
                total += own + cpu.children_user + cpu.children_system
        return total

    async def kill(self) -> None:
        """SIGKILL the process that was started and its descendants."""
        for process in self.tree():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        await until(lambda: not self.alive, 10)


def _own_cpu_seconds(pid: int) -> float | None:
    """From the process's CPU clock on Linux, where psutil counts in steps of 10 ms."""
    with contextlib.suppress(OSError):
        if sys.platform == "linux":
            return time.clock_gettime(~pid << 3 | 2)  # The id that clock_getcpuclockid gives.
    return None
