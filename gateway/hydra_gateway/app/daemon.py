"""One Hydra, from taking the lock on its home to the last child's end."""

import asyncio
import logging
import os
import shutil
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hydra_channels.protocol import BadCredentials, Channel
from hydra_gateway.app.control_socket.console import Console
from hydra_gateway.app.lifetime import Lifetime
from hydra_gateway.app.wiring import wire
from hydra_gateway.app.wiring.control import wire_console
from hydra_gateway.base.errors import is_disk_full
from hydra_gateway.base.health import ChannelHealth, Health
from hydra_gateway.base.identity import TERMINAL
from hydra_gateway.base.last_run import DaemonState, record
from hydra_gateway.base.logs import FILE_ONLY, logging_to_file
from hydra_gateway.base.processes import Children
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.services import Services
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store import backup
from hydra_gateway.base.store.backup import StoreError
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import Timing
from hydra_gateway.commands.restart import Restarts
from hydra_gateway.core.access.owner_notices import OwnerNotices
from hydra_gateway.core.delivery.moved_groups import MovedGroups
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.turns.ledger import Ledger
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.core.turns.recovery import recover
from hydra_gateway.intake.admission import Admission
from hydra_gateway.intake.listener import ChannelListener

log = logging.getLogger(__name__)

_NO_TOKEN = (
    "No bot token is set. Run hydra-bot init, put TELEGRAM_BOT_TOKEN (from @BotFather) in {}, "
    "or try Hydra without a bot: hydra-bot chat"
)


class CannotRun(Exception):
    """The text says what to change. Until then, trying again is of no use."""


class CannotRunYet(CannotRun):
    """The cause may pass by itself, so a service does try again."""


@asynccontextmanager
async def started(
    settings: Settings,
    channels: Mapping[str, Channel],
    timing: Timing,
    *,
    echo_log: bool = False,
) -> AsyncIterator[Services]:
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
            outermost.enter_context(FileLock(home / "hydra.lock", blocking=False))
            if console:
                outermost.enter_context(_on_record(home, redactor))
            outermost.enter_context(logging_to_file(settings, redactor, echo=echo_log))
        outermost.enter_context(_logged())
        if not channels:
            raise CannotRun(_why_no_channel(settings))
        with _opening(home):
            backup.put_in_place(home)
            database = Database(home / backup.DATABASE)
        stack.callback(database.close)
        parts = Services(settings, database, redactor, timing, Lifetime(stack))
        wire(parts, {**channels, TERMINAL: console} if console else channels)
        stack.push_async_callback(parts[Turns].executor.close)
        parts[Children].reap()
        outermost.callback(parts[Children].reap)  # Any whose owner was cut off while closing it.
        shutil.rmtree(home / "run" / "copies", ignore_errors=True)
        try:
            if console:
                wire_console(parts, console)
                parts[Restarts].announce_return()
                recover(parts[Ledger], parts[Turns], channels)
            recover(parts[Ledger], parts[Turns], [TERMINAL])
            for problem in settings.problems:
                parts[OwnerNotices].send(problem.message)
        except Exception as error:
            _refuse_if_full(home, error)
            raise
        parts[Outbox].resume()  # Last, or a start that keeps failing would send the same each time.
        parts[Lifetime].begin()
        yield parts


async def listen(parts: Services, channels: Mapping[str, Channel]) -> None:
    """Returns when the user has left every channel; a rejected token turns off only its own."""

    async def attend(name: str) -> str | None:
        try:
            await _listening(parts, name, channels[name]).run()
        except BadCredentials as error:
            if len(channels) > 1:
                parts[OwnerNotices].send(str(error), except_on=name)
            return str(error)
        return None

    refusals = await asyncio.gather(*map(attend, channels))
    if all(refusals):
        raise CannotRun(" ".join(filter(None, refusals)))


def _listening(parts: Services, name: str, channel: Channel) -> ChannelListener:
    return ChannelListener(
        name,
        channel,
        parts[Admission],
        parts[Health].channels.get(name) or ChannelHealth(),
        parts[TurnRecords],
        parts[Facts],
        parts[OwnerNotices],
        parts[MovedGroups],
        parts[Outbox],
        parts[Timing],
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
    except Timeout:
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
def _on_record(home: Path, redactor: Redactor) -> Iterator[None]:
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
