"""Copilot as a chat provider."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace

from hydra_channels.escapes import code
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.chat.copilot.credentials import Credentials, login_needed
from hydra_gateway.features.chat.copilot.errors import ModelMissing, TokenRefused
from hydra_gateway.features.chat.copilot.login import AUTO, Login, Source
from hydra_gateway.features.chat.copilot.runtime import Runtime
from hydra_gateway.features.chat.copilot.through_opencode import ThroughOpenCode
from hydra_gateway.features.chat.provider import ChatError, ChatRequest, Remedy

_CHOICE = "copilot model"
_EARLIER_DEFAULT = "claude-sonnet-4.6"  # A choice that was made in its place still stands.
_MOST_BUTTONS = 20
_REFUSED_AGAIN = "GitHub refused the Copilot login, even after renewing it."


def offer(text: str, models: Sequence[str]) -> Reply:
    buttons = (Button(model, f"/copilot-model {model}") for model in models)
    fitting = [each for each in buttons if each.fits]
    listed = ", ".join(map(code, models))
    advice = "Choose one, or send `/copilot-model <name>`."
    return Reply(f"{text} It has {listed}. {advice}", tuple(fitting[:_MOST_BUTTONS]))


def lacking(model: str) -> str:
    return f"Your Copilot plan does not have {code(model)}."


class Copilot:
    has_tools = False
    role = Role.OWNER  # A subscription is personal.

    def __init__(
        self,
        settings: Settings,
        credentials: Credentials,
        runtime: Runtime,
        opencode: ThroughOpenCode,
        facts: Facts,
        timing: Timing,
    ) -> None:
        self._settings, self._credentials, self._facts = settings, credentials, facts
        self._runtime, self._opencode, self._timing = runtime, opencode, timing
        self._chosen: dict[str, str] = facts.get(_CHOICE) or {}
        if _EARLIER_DEFAULT in self._chosen:
            self._chosen.setdefault(AUTO, self._chosen[_EARLIER_DEFAULT])

    @property
    def name(self) -> str:
        """The model. One chosen in chat stands until the setting is changed."""
        return self._chosen.get(self._settings.copilot_model, self._settings.copilot_model)

    @property
    def available(self) -> bool:
        return self._settings.use_copilot or self._credentials.current is not None

    def choose(self, model: str) -> None:
        self._chosen = {self._settings.copilot_model: model}
        self._facts.set(_CHOICE, self._chosen)

    async def models(self) -> list[str]:
        login = await self._credentials.fresh()
        try:
            return await self._models(login)
        except TokenRefused:
            login = await self._credentials.instead_of(login)
        try:
            return await self._models(login)
        except TokenRefused:
            raise login_needed(_REFUSED_AGAIN) from None

    async def stream(self, request: ChatRequest, progress: Progress) -> AsyncGenerator[str, None]:
        request = replace(request, model=request.model or self.name)
        login = await self._credentials.fresh()
        for renewed in (False, True):
            try:
                async with aclosing(self._answer(login, request, progress)) as pieces:
                    async for piece in pieces:
                        yield piece
                return
            except TokenRefused:
                if renewed:
                    raise login_needed(_REFUSED_AGAIN) from None
                login = await self._credentials.instead_of(login)
            except ModelMissing:
                raise await self._offer_another(request.model, progress) from None

    async def close(self) -> None:
        await self._runtime.close()
        await self._opencode.close()
        await self._credentials.close()

    async def _offer_another(self, model: str, progress: Progress) -> ChatError:
        if not (models := [each for each in await self.models() if each != model]):
            advice = "Check that this account has Copilot, and that its policy allows the CLI."
            return ChatError(Remedy.STOP, "Copilot has no model for this account.", advice=advice)
        if model != self.name:
            advice = f"Set HYDRA_VISION_MODEL to one of: {', '.join(models)}."
            return ChatError(Remedy.STOP, f"Your Copilot plan lacks {model}.", advice=advice)
        progress.tell(offer(lacking(model), models))
        return ChatError(Remedy.STOP, "Copilot needs another model.", advice="Then ask again.")

    async def _models(self, login: Login) -> list[str]:
        if login.source is Source.OPENCODE:
            return [AUTO, *await self._opencode.models()]
        async with self._runtime.lease() as client:
            from hydra_gateway.features.chat.copilot.sdk import list_models

            return await list_models(client, login.token, self._timing)

    async def _answer(
        self, login: Login, request: ChatRequest, progress: Progress
    ) -> AsyncGenerator[str, None]:
        if login.source is Source.OPENCODE:
            async with aclosing(self._opencode.stream(request, progress)) as pieces:
                async for piece in pieces:
                    yield piece
            return
        async with self._runtime.lease() as client:
            from hydra_gateway.features.chat.copilot.sdk import answer

            pieces = answer(client, login.token, request, progress, self._timing)
            async with aclosing(pieces):
                async for piece in pieces:
                    yield piece
