"""Running the gateway in this process, on the chat platforms or in the terminal."""

import asyncio
import io
import os
import sys
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hydra_channels.protocol import Channel
from hydra_gateway.app.daemon import CannotRun, CannotRunYet, listen, started
from hydra_gateway.app.login_service.supervised import SUPERVISOR, adopt_proxies
from hydra_gateway.app.process import Process
from hydra_gateway.app.wiring.hydra import Hydra
from hydra_gateway.base.identity import TERMINAL
from hydra_gateway.base.platforms import configured_channels
from hydra_gateway.base.settings import Settings, SettingsError, load_settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.cli.interpreter import end_start_up
from hydra_gateway.cli.start_script import as_typed_here
from hydra_gateway.commands.restart import Restarts


def serve_platforms(env_file: Path | None) -> None:
    process, read_settings = Process(), partial(load_settings, os.environ, env_file)

    async def restart_when_due(restarts: Restarts) -> None:
        await restarts.due()
        process.restart()

    async def serve() -> None:
        adopt_proxies((given := read_settings()).variables)
        channels, missing = configured_channels(given)
        settings = replace(given, problems=(*given.problems, *missing))
        echo = os.environ.get(SUPERVISOR) != "launchd"  # It never rotates what it is given.
        async with _alive(process, settings, channels, echo_log=echo) as hydra:
            hydra.intake.restarts.obstacle = partial(_restart_problem, read_settings, channels)
            restarting = asyncio.create_task(restart_when_due(hydra.intake.restarts))
            end_start_up()
            try:
                await listen(hydra, channels)
            finally:
                restarting.cancel()

    _run(process, serve())


def serve_terminal(settings: Settings, lines: io.TextIOWrapper) -> None:
    from hydra_channels.terminal.selector import terminal_for

    process = Process()

    async def serve() -> None:
        channels = {TERMINAL: terminal_for(lines, lambda: hydra.socket.terminal_chat.answered())}
        hydra: Hydra
        async with _alive(process, settings, channels, echo_log=False) as hydra:
            for problem in settings.problems:
                print(problem.message, file=sys.stderr)
            end_start_up()
            await listen(hydra, channels)

    _run(process, serve())


@asynccontextmanager
async def _alive(
    process: Process, settings: Settings, channels: Mapping[str, Channel], *, echo_log: bool
) -> AsyncIterator[Hydra]:
    try:
        async with started(settings, channels, Timing(), echo_log=echo_log) as hydra:
            process.on_forced_exit = hydra.core.children.reap
            yield hydra
    finally:
        # Without the lock, the children may be a successor's.
        process.on_forced_exit = lambda: None


def _restart_problem(
    read_settings: Callable[[], Settings], channels: Collection[str]
) -> str | None:
    """Why a restart would fail. A bad setting cannot be fixed through a bot that it turned off."""
    try:
        settings = read_settings()
    except SettingsError as error:
        return str(error)
    if not settings.wants_a_platform:
        return "No bot token is set any more."
    return " ".join(each.message for each in settings.problems if each.part in channels) or None


def _run(process: Process, main: Coroutine[Any, Any, None]) -> None:
    """Run to the end, with an exit status that tells a supervisor whether a retry can help."""
    try:
        process.run(main)
    except (CannotRun, SettingsError) as error:
        print(as_typed_here(str(error)), file=sys.stderr)
        sys.exit(1 if isinstance(error, CannotRunYet) else os.EX_CONFIG)
