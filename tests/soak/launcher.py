"""Runs `hydra-bot run` once for each line of input, and prints its process id and then its status.

Each life is a fork of this process, which has done the importing: a kill during imports would
prove nothing, and they take longer than most lives. Its `time.time` is ahead by the number in the
file that the first argument names.
"""

import importlib
import mmap
import os
import pkgutil
import runpy
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path

PRELOADED = (
    *(f"hydra_channels.{name}" for name in ("telegram", "discord", "slack")),
    *(
        f"hydra_gateway.{name}"
        for name in ("cli", "tools.agents", "features.schedule", "workflows")
    ),
)


def skew_clock(file):
    with Path(file).open("r+b") as opened:
        skew, real = mmap.mmap(opened.fileno(), 0), time.time
    time.time = lambda: real() + struct.unpack("d", skew)[0]


def preload():
    for package in map(importlib.import_module, PRELOADED):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            with suppress(ImportError):  # An extra that is not installed.
                importlib.import_module(module.name)


def live(executable):
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.argv = [executable, "run"]
    runpy.run_path(executable, run_name="__main__")
    sys.exit()


if __name__ == "__main__":
    skew_clock(sys.argv[1])
    preload()
    while sys.stdin.readline():
        if not (pid := os.fork()):
            live(sys.argv[2])
        print(pid, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
