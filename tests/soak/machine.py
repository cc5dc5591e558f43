"""The daemon's surroundings: a supervisor, a clock and a disk, all of them its own."""

import asyncio
import contextlib
import os
import shutil
import signal
import sqlite3
import struct
import subprocess
import sys
from pathlib import Path

import psutil

from tests.soak import launcher
from tests.support.bot import EXECUTABLE

_UNSHARE = ("unshare", "--map-root-user", "--mount")
_INSIDE = "SOAK_HAS_OWN_MOUNTS"


def enter_own_mounts():
    """Start again in a mount namespace, where the system allows one."""
    if _INSIDE in os.environ or not shutil.which("unshare"):
        return
    if subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0:
        command = [*_UNSHARE, sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", command, os.environ | {_INSIDE: "1"})


class Disk:
    """A small tmpfs that no other process sees. Without one, it cannot be filled."""

    def __init__(self, folder):
        self.folder, self.can_fill = folder, _INSIDE in os.environ
        self._filler = folder / "filler"

    def __enter__(self):
        self.folder.mkdir()
        if self.can_fill:
            mount = ["mount", "-t", "tmpfs", "-o", "size=160m", "tmpfs", self.folder]
            self.can_fill = subprocess.run(mount, capture_output=True).returncode == 0
        return self

    def __exit__(self, *exc):
        if self.can_fill:
            subprocess.run(["umount", "--lazy", self.folder], check=True)

    def fill(self):
        """Call it again and again, since whatever is deleted makes room."""
        assert self.can_fill and self.folder.is_mount()
        with self._filler.open("ab") as file, contextlib.suppress(OSError):
            if free := shutil.disk_usage(self.folder).free:
                os.posix_fallocate(file.fileno(), file.tell(), free)

    def free(self):
        self._filler.unlink(missing_ok=True)


class Clock:
    def __init__(self, file):
        self.file, self.skew, self._furthest = file, 0.0, 0.0
        file.write_bytes(struct.pack("d", 0))

    def jump(self, seconds):
        self.skew += seconds
        self._furthest = max(self._furthest, self.skew)
        with self.file.open("r+b") as file:
            file.write(struct.pack("d", self.skew))

    def catch_up(self):
        """A task that was set before the clock went back rightly waits for its time."""
        self.jump(self._furthest - self.skew)


class Daemon:
    def __init__(self, env, clock, output):
        self._env, self._clock, self._output = env, clock, output
        self._process = self.ended = None

    async def __aenter__(self):
        command = (sys.executable, "-I", launcher.__file__, self._clock.file, EXECUTABLE)
        with self._output.open("ab") as output:
            self._launcher = await asyncio.create_subprocess_exec(
                *command, env=self._env, cwd="/", stdin=-1, stdout=-1, stderr=output
            )
        return self

    async def __aexit__(self, *exc):
        if self.ended:
            await self.kill()
        end(self.strays())
        self._launcher.stdin.close()
        await self._launcher.wait()

    @property
    def alive(self):
        return not self.ended.done()

    async def start(self):
        self._launcher.stdin.write(b"\n")
        self._process = psutil.Process(await self._number())
        self.ended = asyncio.create_task(self._number())

    async def kill(self, *, with_children=False):
        """With its children, it is what a power cut does."""
        end([self._process, *(self.strays() if with_children else ())])
        await asyncio.shield(self.ended)

    async def stop(self):
        self._process.send_signal(signal.SIGTERM)
        return await asyncio.wait_for(asyncio.shield(self.ended), 60)

    def agents(self):
        found = []
        with contextlib.suppress(psutil.Error):
            for child in self._process.children():
                if "acp" in " ".join(child.cmdline()):
                    found.append(child)
        return found

    def strays(self):
        """All that it has ever started and that still runs: known by the home, not by its mark."""
        found, ours = [], {self._launcher.pid, self._process and self._process.pid}
        for process in map(_process, set(psutil.pids()) - ours):
            with contextlib.suppress(psutil.Error, OSError):
                home = process.environ().get("HOME", "") if process else ""
                # A sandbox has a home of its own, inside Hydra's.
                if home == self._env["HOME"] or home.startswith(self._env["HYDRA_HOME"]):
                    found.append(process)
        return found

    def execute(self, statement, mode="rw"):
        """For pacing the soak and doing damage, never for judging. None if it fails."""
        uri = Path(self._env["HYDRA_HOME"], "hydra.db").as_uri() + f"?mode={mode}"
        with (
            contextlib.suppress(sqlite3.OperationalError),
            contextlib.closing(sqlite3.connect(uri, isolation_level=None, uri=True)) as opened,
        ):
            opened.create_function("spaced", 1, str)  # The search index's triggers name it.
            return opened.execute(statement).fetchall()

    async def _number(self):
        line = await self._launcher.stdout.readline()
        assert line, f"The launcher has ended:\n{self._output.read_text()[-2000:]}"
        return int(line)


def end(processes):
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


def _process(pid):
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid)
