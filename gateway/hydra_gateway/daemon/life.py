"""One Hydra, from taking the lock on its home to the last child's end."""

import asyncio
import logging
import shutil
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager

from filelock import FileLock, Timeout

from hydra_channels.protocol import BadCredentials, Channel
from hydra_gateway.access.advice import Advice
from hydra_gateway.agents.children import Children
from hydra_gateway.daemon.lifetime import Lifetime
from hydra_gateway.daemon.wiring import wire
from hydra_gateway.delivery.outbox import Outbox
from hydra_gateway.health import Health
from hydra_gateway.intake.admission import Admission
from hydra_gateway.intake.listening import Listening
from hydra_gateway.logs import logging_to_file
from hydra_gateway.redaction import Redactor
from hydra_gateway.services import Services
from hydra_gateway.settings import Settings
from hydra_gateway.store.database import Database
from hydra_gateway.store.facts import Facts
from hydra_gateway.store.schema import StoreError
from hydra_gateway.timing import Timing
from hydra_gateway.turns.ledger import Ledger
from hydra_gateway.turns.queue import Turns
from hydra_gateway.turns.records import TurnRecords
from hydra_gateway.turns.recovery import recover

log = logging.getLogger(__name__)


class CannotRun(Exception):
    """The text says what to change."""


@asynccontextmanager
async def started(
    settings: Settings,
    channels: Mapping[str, Channel],
    timing: Timing,
    *,
    echo_log: bool = False,
) -> AsyncIterator[Services]:
    """Everything but the listening, with what the last process left unfinished taken up."""
    redactor = Redactor(settings.secrets)
    async with AsyncExitStack() as stack:
        for channel in channels.values():
            stack.push_async_callback(channel.close)
        try:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            settings.home.chmod(0o700)
            stack.enter_context(FileLock(settings.home / "hydra.lock", blocking=False))
            stack.enter_context(logging_to_file(settings, redactor, echo=echo_log))
            database = Database(settings.home / "hydra.db")
        except Timeout:
            raise CannotRun(
                f"Hydra is already running with {settings.home}. Stop it, or change HYDRA_HOME."
            ) from None
        except OSError as error:
            raise CannotRun(
                f"HYDRA_HOME ({settings.home}) is unusable: {error.strerror}."
            ) from None
        except StoreError as error:
            raise CannotRun(str(error)) from None
        stack.callback(database.close)
        parts = Services(settings, database, redactor, timing, Lifetime(stack))
        wire(parts, channels)
        stack.push_async_callback(parts[Turns].execution.close)
        parts[Children].reap()
        shutil.rmtree(settings.home / "run" / "copies", ignore_errors=True)
        parts[Outbox].resume()
        recover(parts[Ledger], parts[Turns], channels)
        for problem in settings.problems:
            parts[Advice].give(problem.message)
        parts[Lifetime].begin()
        yield parts


async def listen(parts: Services, channels: Mapping[str, Channel]) -> None:
    """Returns when the user has left every channel; a rejected token turns off only its own."""

    async def attend(name: str) -> str | None:
        try:
            health, stores = parts[Health].channels[name], (parts[TurnRecords], parts[Facts])
            await Listening(
                name, channels[name], parts[Admission], health, *stores, parts[Advice]
            ).run()
        except BadCredentials as error:
            if len(channels) > 1:
                parts[Advice].give(str(error), except_on=name)
            return str(error)
        return None

    refusals = await asyncio.gather(*map(attend, channels))
    if all(refusals):
        raise CannotRun(" ".join(filter(None, refusals)))
