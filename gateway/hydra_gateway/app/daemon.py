"""One Hydra, from taking the lock on its home to the last child's end."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

from hydra_channels.protocol import BadCredentials, Channel
from hydra_gateway.app.control_socket.console import Console
from hydra_gateway.app.lifetime import Lifetime
from hydra_gateway.app.wiring.core import CoreParts
from hydra_gateway.app.wiring.hydra import Hydra
from hydra_gateway.base.errors import is_disk_full
from hydra_gateway.base.folders import remove_folder, scratch_folder
from hydra_gateway.base.health import ChannelHealth
from hydra_gateway.base.home_lock import HomeInUse, holding_home
from hydra_gateway.base.identity import TERMINAL
from hydra_gateway.base.last_run import DaemonState, record
from hydra_gateway.base.logs import FILE_ONLY, logging_to_file
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store import backup
from hydra_gateway.base.store.backup import StoreError
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.timing import Timing
from hydra_gateway.intake.listener import ChannelListener

log = logging.getLogger(__name__)

_NO_TOKEN = (
    "No bot token is set. Run hydra-bot init, put TELEGRAM_BOT_TOKEN (from @BotFather) in {}, "
    "or try Hydra without a bot: hydra-bot chat"
)


class CannotRun(Exception):
    """Hydra cannot start. The text says what to change; until then, trying again is of no use."""


class CannotRunYet(CannotRun):
    """Hydra cannot start, but the cause may pass by itself, so a service tries again."""


@asynccontextmanager
async def started(
    settings: Settings,
    channels: Mapping[str, Channel],
    timing: Timing,
    *,
    echo_log: bool = False,
) -> AsyncIterator[Hydra]:
    """Everything but the listening, with what the last process left unfinished taken up.

    Without the terminal among `channels` this is the daemon, which the terminal reaches by socket.
    """
    redactor, home = Redactor(settings.secrets), settings.home
    console = None if TERMINAL in channels else Console()
    async with AsyncExitStack() as outermost, AsyncExitStack() as stack:
        for channel in channels.values():
            stack.push_async_callback(channel.close)
        with _opening(home):
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            home.chmod(0o700)
            outermost.enter_context(holding_home(home))
            if console:
                outermost.enter_context(_recording_last_run(home, redactor))
            outermost.enter_context(logging_to_file(settings, redactor, echo=echo_log))
        outermost.enter_context(_logged())
        if not channels:
            raise CannotRun(_why_no_channel(settings))
        with _opening(home):
            backup.put_in_place(home)
            database = Database(home / backup.DATABASE)
        stack.callback(database.close)
        every = {**channels, TERMINAL: console} if console else channels
        core = CoreParts(settings, database, redactor, timing, every, Lifetime(stack))
        hydra = Hydra(core, every, console)
        stack.push_async_callback(core.executor.close)
        core.children.reap()
        outermost.callback(core.children.reap)  # Any whose owner was cut off while closing it.
        for left_over in (home / "run" / "copies", scratch_folder(home)):
            remove_folder(left_over)
        try:
            if core.records.count_open() or core.decisions.count_waiting():
                hydra.work()  # Its parts have to hear how those end.
            if console:
                hydra.intake.restarts.announce_return()
                hydra.intake.admission.edits.hold(channels)
                core.recovery.recover(channels)
            core.recovery.recover([TERMINAL])
            for problem in settings.problems:
                core.owner_notices.send(problem.message)
        except Exception as error:
            _refuse_if_full(home, error)
            raise
        core.outbox.resume()  # Last, or a start that keeps failing would send the same each time.
        core.lifetime.begin()
        yield hydra


async def listen(hydra: Hydra, channels: Mapping[str, Channel]) -> None:
    """Listen until the user has left every channel. A rejected token turns off only its own."""

    async def listen_on(name: str) -> str | None:
        try:
            await _listener(hydra, name, channels[name]).run()
        except BadCredentials as error:
            if len(channels) > 1:
                hydra.core.owner_notices.send(str(error), except_on=name)
            return str(error)
        return None

    refusals = await asyncio.gather(*map(listen_on, channels))
    if all(refusals):
        raise CannotRun(" ".join(filter(None, refusals)))


def _listener(hydra: Hydra, name: str, channel: Channel) -> ChannelListener:
    core = hydra.core
    return ChannelListener(
        name,
        channel,
        hydra.intake.deferred,
        hydra.intake.admission,
        core.health.channels.get(name) or ChannelHealth(),
        core.records,
        core.facts,
        core.owner_notices,
        core.moved_groups,
        core.outbox,
        core.timing,
    )


def _why_no_channel(settings: Settings) -> str:
    reasons = [problem.message for problem in settings.problems]
    if not settings.wants_a_platform:
        reasons.append(_NO_TOKEN.format(settings.home / ".env"))
    return "\n".join(reasons)


@contextmanager
def _opening(home: Path) -> Iterator[None]:
    try:
        yield
    except HomeInUse:
        raise CannotRunYet(
            f"Hydra is already running with {home}. Stop it, or change HYDRA_HOME."
        ) from None
    except (OSError, StoreError) as error:
        _refuse_if_full(home, error)
        if isinstance(error, OSError):
            raise CannotRun(f"HYDRA_HOME ({home}) is unusable: {error.strerror}.") from None
        raise CannotRun(str(error)) from None


def _refuse_if_full(home: Path, error: Exception) -> None:
    if is_disk_full(error):
        raise CannotRunYet(f"The disk that holds {home} is full. Free some space.") from None


@contextmanager
def _recording_last_run(home: Path, redactor: Redactor) -> Iterator[None]:
    record(home, DaemonState.STARTED)
    state, reason = DaemonState.STOPPED, ""
    try:
        yield
    except CannotRun as error:
        state, reason = DaemonState.REFUSED, str(error)
        raise
    except Exception as error:
        state, reason = DaemonState.FAILED, type(error).__name__
        raise
    finally:
        record(home, state, redactor.clean(reason))


@contextmanager
def _logged() -> Iterator[None]:
    log.info("Starting as process %d", os.getpid(), extra=FILE_ONLY)
    try:
        yield
    except CannotRun as error:
        log.error("%s", error, extra=FILE_ONLY)
        raise
    except Exception:
        log.exception("Hydra failed", extra=FILE_ONLY)
        raise
    finally:
        log.info("Stopped", extra=FILE_ONLY)
