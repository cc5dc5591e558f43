"""`hydra-bot service`."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hydra_gateway.cli.options import EnvFile, fail

if TYPE_CHECKING:
    from hydra_gateway.app.login_service.supervisor import Supervisor

app = typer.Typer(help="Run Hydra from each login, and again after a crash.", no_args_is_help=True)

_SECONDS_TO_LAUNCH = 15  # launchd can hold a start back for ten.
_SECONDS_TO_START = 30


class Kind(StrEnum):
    LAUNCHD = "launchd"
    SYSTEMD = "systemd"


@app.command()
def install(
    context: typer.Context,
    env_file: EnvFile = None,
    shown: Annotated[
        Kind | None, typer.Option("--print", help="Print the file, and change nothing.")
    ] = None,
) -> None:
    """Install the service with the settings in use here, and start it."""
    from hydra_gateway.app.login_service import installer, launch_plan

    with _failing_clearly():
        plan = launch_plan.plan(os.environ, env_file or context.obj)
        supervisor = installer.supervisor_for(os.environ, shown)
        file, unsaved = plan.job.home / ".env", ", ".join(plan.unsaved)
        if shown:
            print(supervisor.render(plan.job), end="")
            if lost := ", ".join((*plan.unsaved, *plan.overridden)):
                print(f"The service will not see this shell's {lost}. Use {file}.", file=sys.stderr)
            return
        installer.install(supervisor, plan)
        if unsaved:
            print(f"Copied from this shell to {file}, for the service: {unsaved}.")
        print(f"Installed {supervisor.file}", flush=True)
        _wait_for_start(supervisor, plan.job.home)
        for line in (*plan.warnings, *supervisor.advice()):
            print(line)


@app.command()
def uninstall(env_file: EnvFile = None) -> None:
    """Stop the service and remove it. Settings, history and worktrees stay."""
    from hydra_gateway.app.login_service import installer

    with _failing_clearly():
        removed = installer.uninstall(installer.supervisor_for(os.environ))
    print("The service is stopped and removed." if removed else "The service is not installed.")


@app.command()
def restart(env_file: EnvFile = None) -> None:
    """Start the service again, which reads the settings afresh."""
    from hydra_gateway.app.login_service import installer

    with _failing_clearly():
        supervisor = installer.supervisor_for(os.environ)
        former = supervisor.process()
        _wait_for_start(supervisor, installer.restart(supervisor), former)


def _wait_for_start(supervisor: "Supervisor", home: Path, former: int | None = None) -> None:
    """Wait for the service to start. `former` is a process that may still be exiting."""
    from hydra_gateway.base.health import Connection
    from hydra_gateway.base.last_run import why_not_running
    from hydra_gateway.base.socket_client import DaemonError, ask_daemon

    began, had_process = time.monotonic(), False
    lines: list[str] = []
    while (waited := time.monotonic() - began) < _SECONDS_TO_START:
        with suppress(DaemonError):
            status = ask_daemon(home, "status", seconds=5)
            lines = status["lines"] if status["pid"] != former else []
            connections = [each["connection"] for each in status["channels"].values()]
            if status["pid"] != former and Connection.CONNECTED in connections:  # A token is good.
                print("Hydra is running.")
                return
        if supervisor.process() not in (None, former):
            had_process = True
        elif had_process or waited > _SECONDS_TO_LAUNCH:
            lines = []
            break
        time.sleep(0.2)
    if lines:
        print("Hydra is running, but has not connected yet. It keeps trying.", *lines, sep="\n")
        return
    fail(
        f"Hydra has not started. {why_not_running(home)}\n"
        f"What it printed is in {supervisor.output(home)}. "
        "Once that is fixed, run: hydra-bot service restart"
    )


@contextmanager
def _failing_clearly() -> Iterator[None]:
    from hydra_gateway.app.login_service.supervisor import ServiceError
    from hydra_gateway.base.settings import SettingsError

    try:
        yield
    except (ServiceError, SettingsError) as error:
        fail(str(error))
