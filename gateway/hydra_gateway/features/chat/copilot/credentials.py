"""The token in use, and its renewal."""

import asyncio
from dataclasses import replace

from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import MINUTE, Timing
from hydra_gateway.features.chat.copilot.device_flow import DeviceFlow, Unreachable
from hydra_gateway.features.chat.copilot.login import (
    Login,
    LoginError,
    Source,
    delete_login,
    read_login,
    site_of,
    write_login,
)
from hydra_gateway.features.chat.provider import ChatError, Remedy

LOG_IN = "Send /copilot-login in a direct message."
_RENEW_AHEAD = 5 * MINUTE


def login_needed(reason: str) -> ChatError:
    return ChatError(Remedy.REFRESH, reason, advice=LOG_IN)


class Credentials:
    def __init__(
        self, settings: Settings, flow: DeviceFlow, redactor: Redactor, timing: Timing
    ) -> None:
        self._settings, self._flow = settings, flow
        self._redactor, self._timing = redactor, timing
        self._renewal: asyncio.Task[None] | None = None
        self.stored = read_login(settings)
        if self.stored:
            self.hide(self.stored)

    @property
    def current(self) -> Login | None:
        """The login in use. A stored one comes before the setting, so logging in always helps."""
        if not self.stored and (token := self._settings.copilot_token):
            return Login(Source.SETTING, site_of(self._settings), token)
        return self.stored

    async def with_account(self) -> Login | None:
        if (login := self.current) and not login.account:
            return replace(login, account=await self._flow.account_of(login.token))
        return login

    def hide(self, login: Login) -> None:
        self._redactor.add(login.token)
        self._redactor.add(login.refresh_token)

    def keep(self, login: Login) -> None:
        self.hide(login)
        write_login(self._settings, login)
        self.stored = login

    def forget(self) -> None:
        delete_login(self._settings)
        self.stored = None

    async def fresh(self) -> Login:
        """The login, renewed if due.

        Judged by the wall clock, as timers stand still during sleep.
        """
        login = self._required()
        if login.expires_at and login.expires_at - self._timing.now() < _RENEW_AHEAD:
            try:
                return await self.instead_of(login)
            except ChatError:
                if login.expires_at <= self._timing.now():
                    raise
        return login

    async def instead_of(self, refused: Login) -> Login:
        """A login to replace a refused one. All who were refused that token share one renewal."""
        if self._required().token == refused.token:
            if not refused.refresh_token:
                raise login_needed(f"GitHub no longer accepts the token from {refused.source}.")
            if not self._renewal or self._renewal.done():
                self._renewal = asyncio.create_task(self._renew(refused))
            # A refresh token works once, so a /stop must not lose the answer.
            await asyncio.shield(self._renewal)
        return self._required()

    async def close(self) -> None:
        if self._renewal:
            await asyncio.gather(self._renewal, return_exceptions=True)

    async def _renew(self, login: Login) -> None:
        try:
            renewed = await self._flow.renew(login)
        except Unreachable as error:
            raise ChatError(Remedy.WAIT, str(error)) from None
        except LoginError:
            raise login_needed("GitHub would not renew the Copilot login.") from None
        if self.stored is login:  # A logout or a new login meanwhile stands.
            self.keep(renewed)

    def _required(self) -> Login:
        if login := self.current:
            return login
        raise login_needed("Copilot is not logged in.")
