"""The daemon's process: its signals, its deadline for stopping, and restarting in place."""

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NoReturn

log = logging.getLogger(__name__)

SECONDS_TO_STOP = 10
"""The deadline for stopping: well within what the service's files allow before SIGKILL."""


class Process:
    def __init__(self, seconds_to_stop: float = SECONDS_TO_STOP) -> None:
        self.on_forced_exit: Callable[[], None] = lambda: None
        """Ends the children if stopping overruns. It is called from another thread."""
        self._deadline = threading.Timer(seconds_to_stop, self._force_exit)
        self._deadline.daemon = True
        self._task: asyncio.Task[None] | None = None
        self._restarting = False

    def run(self, main: Coroutine[Any, Any, None]) -> None:
        """Run `main` until it ends or is stopped. After `restart` this never returns."""
        with suppress(asyncio.CancelledError):
            asyncio.run(self._main(main))
        if self._restarting:
            _exec_again()

    def stop(self) -> None:
        self._restarting = False
        self._begin_shutdown()

    def restart(self) -> None:
        if self._task and not self._task.cancelling():
            self._restarting = True
            self._begin_shutdown()

    async def _main(self, main: Coroutine[Any, Any, None]) -> None:
        self._task = asyncio.create_task(main)
        for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if each is not signal.SIGHUP or signal.getsignal(each) is not signal.SIG_IGN:  # nohup
                asyncio.get_running_loop().add_signal_handler(each, self.stop)
        await self._task

    def _begin_shutdown(self) -> None:
        if self._task and not self._deadline.ident:  # A second signal must not cut clean-up short.
            self._deadline.start()
            self._task.cancel()

    def _force_exit(self) -> None:
        """Exit at the deadline.

        A thread that waits for git, say, would hold up the exit for minutes.
        """
        try:
            log.warning("Stopping took too long. The next start takes up what is left.")
            self.on_forced_exit()
            _kill_git()
        finally:
            if self._restarting:
                _exec_again()
            os._exit(0)


def _exec_again() -> NoReturn:
    """Restart in place, so that a terminal keeps its job and a supervisor its process."""
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _kill_git() -> None:
    """End any git child, which `Children` has not marked.

    Other unmarked children are apps that were opened for the user.
    """
    import psutil

    for child in psutil.Process().children():
        with suppress(psutil.Error, OSError):
            if child.name() == "git":
                os.killpg(child.pid, signal.SIGTERM)  # On SIGKILL it would leave its lock files.
