"""Chat through OpenCode's own Copilot provider, for a login that OpenCode made."""

import asyncio
import re
import secrets
import shutil
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from hydra_gateway.base.processes import Children
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.chat.copilot.credentials import login_needed
from hydra_gateway.features.chat.copilot.errors import ModelMissing, classify_refusal
from hydra_gateway.features.chat.copilot.login import AUTO, copilot_folder
from hydra_gateway.features.chat.copilot.programs import preset_named
from hydra_gateway.features.chat.copilot.relayed_login import tokenless_environment
from hydra_gateway.features.chat.provider import ChatError, ChatRequest, Remedy
from hydra_gateway.features.chat.through_agent import ThroughAgent
from hydra_gateway.tools.agents.events import AgentError
from hydra_gateway.tools.agents.model_consent import ModelConsent
from hydra_gateway.tools.agents.pool import Agent, empty_folder
from hydra_gateway.tools.agents.presets import COPILOT_PREFIX

_UNAUTHORIZED = re.compile(r"unauthori[sz]ed|bad credentials|authenticat", re.IGNORECASE)
_ONLY_AUTO = "Free and Student plans have only Auto, which OpenCode's login cannot use."
_USE_THE_CLI = (
    "Set HYDRA_USE_COPILOT=true, start Hydra with scripts/start.sh, which installs the Copilot "
    "CLI, and send /copilot-login again. On another plan, see /copilot-model."
)
_EVERYDAY = ("sonnet", "haiku", "-mini", "flash", "")


class ThroughOpenCode:
    """A chat provider with its own OpenCode process and data, out of reach of members' agent."""

    def __init__(
        self,
        settings: Settings,
        children: Children,
        consent: ModelConsent,
        redactor: Redactor,
        timing: Timing,
    ) -> None:
        self.data = copilot_folder(settings) / "opencode"
        self._settings, self._consent, self._redactor = settings, consent, redactor
        variables = tokenless_environment(settings) | {"XDG_DATA_HOME": str(self.data)}
        own = replace(settings, variables=variables, opencode_port=0, problems=())
        preset = replace(preset_named("opencode", settings), name="opencode-copilot")
        password = "^" + secrets.token_urlsafe(24)
        redactor.add(password)
        self._agent = Agent(preset, own, children, password, timing)
        self._for_auto = ""

    async def models(self) -> list[str]:
        folder = empty_folder(self._settings)
        try:
            async with self._agent.lease() as link, link.temporary_session(folder) as session:
                models = [
                    m.removeprefix(COPILOT_PREFIX)
                    for m in session.models
                    if m.startswith(COPILOT_PREFIX)
                ]
        except AgentError as error:
            raise ChatError(Remedy.STOP, str(error)) from None
        if not models:
            raise ChatError(Remedy.STOP, _ONLY_AUTO, advice=_USE_THE_CLI)
        return models

    async def stream(self, request: ChatRequest, progress: Progress) -> AsyncGenerator[str, None]:
        folder = empty_folder(self._settings)
        if is_auto := request.model == AUTO:
            self._for_auto = self._for_auto or _everyday(await self.models())
            request = replace(request, model=self._for_auto)
        chat = ThroughAgent(self._agent, self._consent, self._redactor, folder)
        words = chat.stream(replace(request, model=COPILOT_PREFIX + request.model), progress)
        try:
            async with aclosing(words):
                async for piece in words:
                    yield piece
        except ChatError as error:
            self._for_auto = ""
            if _UNAUTHORIZED.search(str(error)):
                raise login_needed("GitHub no longer accepts OpenCode's login.") from None
            if isinstance(refusal := classify_refusal(None, str(error)), ModelMissing):
                only_auto = ChatError(Remedy.STOP, _ONLY_AUTO, advice=_USE_THE_CLI)
                raise (only_auto if is_auto else refusal) from None
            if not self._agent.problem() and request.model not in await self.models():
                raise ModelMissing from None
            raise

    async def close(self) -> None:
        self._for_auto = ""
        await self._agent.close()

    async def forget(self) -> None:
        await self.close()
        await asyncio.to_thread(shutil.rmtree, self.data, ignore_errors=True)


def _everyday(models: list[str]) -> str:
    """A model to stand in for Auto: the newest of a family that is not the dearest."""
    return next(max(found) for family in _EVERYDAY if (found := [m for m in models if family in m]))
