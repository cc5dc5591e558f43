"""The machine's sleep: putting it off while a turn runs, and noticing when it has happened."""

import asyncio
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

from hydra_gateway.base.health import Health
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import Timing, next_tick
from hydra_gateway.core.turns.executor import TurnExecutor

log = logging.getLogger(__name__)

_SHORTEST_SLEEP = 30
_BUS = "DBUS_SYSTEM_BUS_ADDRESS"


async def reconnect_after_sleep(health: Health, timing: Timing) -> None:
    """Reconnect every channel after the machine has slept.

    Timers stand still in sleep, so a connection that died in it would seem to have time left.
    """
    while True:
        before = timing.wall_clock()
        await next_tick(timing.sleep_poll)
        if (gap := timing.wall_clock() - before) > _SHORTEST_SLEEP:
            log.info("Awake after %s; connecting afresh", duration(gap))
            for channel in health.channels.values():
                channel.reconnect()


class SleepInhibitor:
    """Keeps the machine awake while a turn runs.

    It polls, so that a turn pays nothing for it and a short one starts no process.
    """

    def __init__(self, settings: Settings, executor: TurnExecutor, timing: Timing) -> None:
        self._settings, self._running, self._timing = settings, executor.running, timing

    async def run(self) -> None:
        await self._until_busy()
        for command in self._inhibitors():
            while await self._hold(command):
                await self._until_busy()
        log.info("The machine cannot be kept awake: no caffeinate or systemd-inhibit would do it")

    async def _until_busy(self) -> None:
        """Wait until one turn is running at two polls in a row."""
        while True:
            before = self._running()
            await next_tick(self._timing.sleep_poll)
            if before and before & self._running():
                return

    async def _hold(self, command: list[str]) -> bool:
        """Run an inhibitor until no turn runs. False if the program gave up first."""
        given = self._settings.variables
        environment = {name: given[name] for name in ("PATH", _BUS) if name in given}
        process = await asyncio.create_subprocess_exec(
            *command, env=environment, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL
        )
        assert process.stdin
        try:
            while process.returncode is None and self._running():
                await next_tick(self._timing.sleep_poll)
            return process.returncode is None
        finally:
            process.stdin.close()
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    def _inhibitors(self) -> list[list[str]]:
        """The commands that can prevent sleep here, the best first.

        Each ends by itself if Hydra is killed: one watches its id, the other its pipe.
        """
        given = self._settings.variables
        path = given.get("PATH", os.defpath)
        if caffeinate := shutil.which("caffeinate", path=path):
            return [[caffeinate, "-i", "-w", str(os.getpid())]]
        inhibit = shutil.which("systemd-inhibit", path=path)
        if not inhibit or not (_BUS in given or Path("/run/dbus/system_bus_socket").exists()):
            return []
        # Desktops heed only "sleep", which some systems refuse to a service.
        return [
            [inhibit, f"--what={what}", "--who=Hydra", "--why=A turn is running", "cat"]
            for what in ("sleep:idle", "idle")
        ]
