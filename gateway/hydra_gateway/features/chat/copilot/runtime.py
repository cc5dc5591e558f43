"""The SDK's runtime process: started on first need, kept warm, and stopped when idle."""

import asyncio
import importlib
import logging
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from hydra_gateway.base.on_demand import OnDemand
from hydra_gateway.base.processes import Children
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.features.chat.copilot.login import PUBLIC_SITE, copilot_folder, site_of
from hydra_gateway.features.chat.copilot.programs import NO_SDK, find, has_sdk
from hydra_gateway.features.chat.copilot.relayed_login import tokenless_environment
from hydra_gateway.features.chat.provider import ChatError, Remedy
from hydra_gateway.tools.agents.pool import empty_folder

if TYPE_CHECKING:
    from copilot import CopilotClient

log = logging.getLogger(__name__)

_GET_THE_CLI = "Start Hydra with scripts/start.sh, or run: npm install -g @github/copilot"
_PING_SECONDS = 20


async def responds(client: "CopilotClient") -> bool:
    try:
        async with asyncio.timeout(_PING_SECONDS):
            await client.ping()
    except Exception:  # The SDK has no common class for its errors.
        return False
    return True


class Runtime:
    """The SDK's process.

    It holds no token, since each request brings its own, and it exits when its pipe closes.
    """

    def __init__(self, settings: Settings, children: Children, timing: Timing) -> None:
        self._settings, self._children, self._timing = settings, children, timing
        self._process: OnDemand[CopilotClient] = OnDemand(self._start, timing.agent_idle)

    @asynccontextmanager
    async def lease(self) -> AsyncIterator["CopilotClient"]:
        if self._process.running:
            async with self._process.lease() as client:
                if not await responds(client):
                    self._process.discard(client)
        async with self._process.lease() as client:
            yield client

    async def close(self) -> None:
        await self._process.close()

    async def _start(self, cleanup: AsyncExitStack) -> "CopilotClient":
        if not has_sdk():
            raise ChatError(Remedy.STOP, NO_SDK)
        # The SDK's stop waits for pipes that only ending the whole family closes, so it comes last.
        last = await cleanup.enter_async_context(AsyncExitStack())
        mark = await cleanup.enter_async_context(self._children.marking())
        try:
            async with asyncio.timeout(self._timing.agent_start):
                client = await asyncio.to_thread(self._new_client, mark)
                last.push_async_callback(client.force_stop)
                await client.start()
        except Exception as error:
            log.warning("Copilot's runtime did not start", exc_info=True)
            reason = f"Copilot's runtime did not start: {str(error) or type(error).__name__}"
            raise ChatError(Remedy.STOP, reason, advice=_GET_THE_CLI) from None
        return client

    def _new_client(self, mark: dict[str, str]) -> "CopilotClient":
        """Blocks: the import is slow, and with no CLI installed the SDK downloads a runtime."""
        importlib.import_module("hydra_gateway.features.chat.copilot.sdk")
        from copilot import CopilotClient, RuntimeConnection

        settings = self._settings
        environment = tokenless_environment(settings) | mark
        if (site := site_of(settings)) != PUBLIC_SITE:
            environment["COPILOT_GH_HOST"] = urlsplit(site).netloc
        state = copilot_folder(settings) / "runtime"
        shutil.rmtree(state, ignore_errors=True)  # A crash may have left a conversation there.
        copilot_folder(settings).mkdir(mode=0o700, exist_ok=True)
        program = find("copilot", settings)
        return CopilotClient(
            connection=RuntimeConnection.for_stdio(path=str(program) if program else None),
            env=environment,
            mode="empty",
            base_directory=str(state),
            working_directory=str(empty_folder(settings)),
            use_logged_in_user=False,
            log_level="error",
        )
