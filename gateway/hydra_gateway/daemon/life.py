"""One Hydra, from taking the lock on its home to the last child's end."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager

from filelock import FileLock, Timeout

from hydra_channels.protocol import BadCredentials, Channel
from hydra_channels.quoting import escape
from hydra_gateway.access.roles import Access
from hydra_gateway.agents.children import Children
from hydra_gateway.agents.pool import Agent
from hydra_gateway.chat.runner import Chat
from hydra_gateway.daemon.wiring import wire
from hydra_gateway.delivery.outbox import Outbox
from hydra_gateway.health import Health
from hydra_gateway.intake.dispatch import Intake
from hydra_gateway.intake.listening import Listening
from hydra_gateway.logs import logging_to_file
from hydra_gateway.redaction import Redactor
from hydra_gateway.services import Services
from hydra_gateway.settings import Settings
from hydra_gateway.store.database import Database
from hydra_gateway.store.facts import Facts
from hydra_gateway.store.schema import StoreError
from hydra_gateway.store.upkeep import prune
from hydra_gateway.timing import DAY, Timing
from hydra_gateway.turns.progress import Ledger
from hydra_gateway.turns.queue import Turns
from hydra_gateway.turns.recovery import recover

log = logging.getLogger(__name__)

_SEND_GRACE = 3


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
        parts = wire(settings, channels, database, redactor, timing)
        stack.push_async_callback(parts[Outbox].close, _SEND_GRACE)
        stack.push_async_callback(parts[Chat].provider.close)
        stack.push_async_callback(parts[Agent].close)
        stack.push_async_callback(parts[Turns].execution.close)
        stack.callback(asyncio.create_task(_keep_tidy(database, timing)).cancel)
        parts[Children].reap()
        parts[Outbox].resume()
        recover(parts[Ledger], parts[Turns], channels)
        parts.call(_report_problems)
        yield parts


async def listen(parts: Services, channels: Mapping[str, Channel]) -> None:
    """Returns when the user has left every channel; a rejected token turns off only its own."""

    async def attend(name: str) -> str | None:
        try:
            await Listening(name, channels[name], parts[Intake], parts[Health].channels[name]).run()
        except BadCredentials as error:
            if len(channels) > 1:
                log.error("%s", error)
            return str(error)
        return None

    refusals = await asyncio.gather(*map(attend, channels))
    if all(refusals):
        raise CannotRun(" ".join(filter(None, refusals)))


async def _keep_tidy(database: Database, timing: Timing) -> None:
    await asyncio.sleep(60)  # Out of the way of the backlog that a start brings.
    while True:
        try:
            prune(database, timing.now())
        except Exception:
            log.exception("Old records could not be pruned")
        await asyncio.sleep(DAY)


def _report_problems(
    settings: Settings, access: Access, outbox: Outbox, facts: Facts, database: Database
) -> None:
    """Owners hear of each problem once, however often Hydra restarts with it."""
    messages = [problem.message for problem in settings.problems]
    for message in messages:
        log.warning("%s", message)
    owners, told = access.owner_conversations(), facts.get("problems told") or []
    if owners and messages != told:
        with database.transaction():
            facts.set("problems told", messages)
            if news := [escape(message) for message in messages if message not in told]:
                for owner in owners:
                    outbox.post(owner, "\n\n".join(news))
