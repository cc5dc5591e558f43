"""What only a running Hydra can say: whether it is connected, and what its desktop allows."""

import asyncio
import sys
from collections.abc import Collection
from pathlib import Path

from hydra_computer_use.backends import desktop_for
from hydra_computer_use.desktop import Unavailable
from hydra_computer_use.self_test import Finding as Probe
from hydra_computer_use.self_test import self_test
from hydra_gateway.checkup.findings import Check, fault, note, off, ok
from hydra_gateway.local_socket import DaemonError, NotRunning, ask_daemon
from hydra_gateway.settings import Settings

_NOT_THE_SERVICE = (
    "Hydra is not running, so this is tested from here. A service has its own permissions and "
    "variables: start it, and run this again."
)


async def check_daemon(home: Path, channels: Collection[str], seconds: float) -> Check:
    try:
        status = await asyncio.to_thread(ask_daemon, home, "status", seconds=seconds)
    except NotRunning:
        yield note("Hydra is not running. To keep it on, run: hydra-bot service install")
        return
    except DaemonError as error:
        yield fault(f"{error} See hydra-bot logs, and restart it.")
        return
    yield ok(f"Hydra is running as process {status['pid']}.")
    states = dict(line.split(": ", 1) for line in status["lines"] if ": " in line)
    for name in channels:
        if not (state := states.get(name.capitalize())):
            yield fault(f"It was started without {name}. Restart it to read the settings again.")
        elif not state.startswith("connected"):
            yield (note if state.startswith("connecting") else fault)(
                f"It is not connected to {name}: {state.rstrip('.')}. If you have changed a "
                "setting since it started, restart it."
            )


async def check_desktop(settings: Settings, seconds: float, *, wanted: bool) -> Check:
    """Unless it is `wanted`, a desktop that does not work is no fault."""
    failed = fault if wanted else note
    try:
        answer = await asyncio.to_thread(ask_daemon, settings.home, "desktop", seconds=seconds)
        probes = [Probe(**fields) for fields in answer["findings"]]
    except NotRunning:
        if not wanted:
            yield off("Only a running Hydra can test its own permissions.")
            return
        yield note(_NOT_THE_SERVICE)
        probes = await _probe_here(settings)
    except DaemonError as error:
        yield failed(str(error))
        return
    for probe in probes:
        yield (ok if probe.passed else failed)(f"{probe.check}: {probe.detail}")


async def _probe_here(settings: Settings) -> list[Probe]:
    try:
        return await self_test(desktop_for(sys.platform, settings.variables))
    except Unavailable as missing:
        return [Probe("Desktop", False, str(missing))]
