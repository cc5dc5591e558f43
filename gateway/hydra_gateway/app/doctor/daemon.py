"""The service, and what only a running Hydra can say of its connections and its desktop."""

import asyncio
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from hydra_computer_use.backends import desktop_for
from hydra_computer_use.desktop import Unavailable
from hydra_computer_use.self_test import Finding as Probe
from hydra_computer_use.self_test import self_test
from hydra_gateway.app.doctor.findings import Check, fault, note, off, ok
from hydra_gateway.app.doctor.launchd import try_launchd
from hydra_gateway.app.login_service.installer import supervisor_for
from hydra_gateway.app.login_service.launch_plan import plan
from hydra_gateway.base.health import Connection
from hydra_gateway.base.last_run import why_not_running
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.socket_client import ONLY_CHAT, DaemonError, NotRunning, ask_daemon

_NOT_THE_SERVICE = (
    "Hydra is not running, so the desktop is tested from this terminal. A service has its own "
    "permissions and variables, so run this again once it has started."
)


async def check_service(
    environment: Mapping[str, str], env_file: Path | None, home: Path, *, thorough: bool
) -> Check:
    if thorough and supervisor_for(environment).name == "launchd":
        yield await asyncio.to_thread(try_launchd, environment, plan(environment, env_file).job)
    if not _has_service(environment, home):
        yield off("No service is installed. To keep Hydra on, run: hydra-bot service install")
        return
    yield ok(f"The service is installed as {supervisor_for(environment).file}.")
    planned = plan(environment, env_file)
    if names := [*planned.unsaved, *planned.overridden]:
        yield note(
            f"These checks took {', '.join(names)} from this shell, which the service does not "
            f"see. Put what it should use in {home / '.env'}."
        )


async def check_daemon(settings: Settings, channels: Collection[str], seconds: float) -> Check:
    home = settings.home
    try:
        status = await asyncio.to_thread(ask_daemon, home, "status", seconds=seconds)
    except NotRunning:
        if _has_service(settings.variables, home):
            fix = "Once that is fixed, run: hydra-bot service restart"
            yield fault(f"The service is not running. {why_not_running(home)} {fix}")
        else:
            yield note("Hydra is not running.")
        return
    except DaemonError as error:
        yield fault(f"{error} See hydra-bot logs, and restart it.")
        return
    if not status["channels"]:
        yield (fault if channels else note)(ONLY_CHAT)
        return
    yield ok(f"Hydra is running as process {status['pid']}.")
    for name in channels:
        if not (state := status["channels"].get(name)):
            yield fault(f"Hydra was started without {name}. Restart it to read the settings again.")
        elif state["connection"] != Connection.CONNECTED:
            yield (note if state["connection"] == Connection.CONNECTING else fault)(
                f"Hydra is not connected to {name}: {state['detail'].rstrip('.')}. If you have "
                "changed a setting since it started, restart it."
            )


async def check_desktop(
    settings: Settings, seconds: float, *, wanted: bool, thorough: bool
) -> Check:
    """Check desktop control. Unless it is `wanted`, a desktop that does not work is no fault."""
    failed = fault if wanted else note
    try:
        answer = await asyncio.to_thread(ask_daemon, settings.home, "desktop", seconds=seconds)
        probes = [Probe(**fields) for fields in answer["findings"]]
    except NotRunning:
        if not (wanted or thorough):
            yield off("The desktop was not checked, because Hydra is not running.")
            return
        yield note(_NOT_THE_SERVICE)
        probes = await probe_here(settings)
    except DaemonError as error:
        yield failed(str(error))
        return
    for probe in probes:
        yield (ok if probe.passed else failed)(probe.detail)


def _has_service(environment: Mapping[str, str], home: Path) -> bool:
    return supervisor_for(environment).installed_home() == home


async def probe_here(settings: Settings) -> list[Probe]:
    try:
        return await self_test(desktop_for(sys.platform, settings.variables))
    except Unavailable as missing:
        return [Probe(False, str(missing))]
