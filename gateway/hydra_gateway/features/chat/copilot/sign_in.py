"""Logging in by the best route that this machine has, and logging out."""

from collections.abc import Callable
from dataclasses import replace

from hydra_gateway.base.processes import Children
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.features.chat.copilot.credentials import Credentials
from hydra_gateway.features.chat.copilot.device_flow import DeviceFlow
from hydra_gateway.features.chat.copilot.login import DeviceCode, Login, LoginError, Source
from hydra_gateway.features.chat.copilot.programs import can_install, find, has_sdk, install
from hydra_gateway.features.chat.copilot.relayed_login import RelayedLogin
from hydra_gateway.features.chat.copilot.runtime import Runtime
from hydra_gateway.features.chat.copilot.through_opencode import ThroughOpenCode

_NO_ROUTE = (
    "Logging in needs the Copilot CLI or OpenCode. Set HYDRA_USE_COPILOT=true "
    "and start Hydra with scripts/start.sh, which installs what is missing."
)


class SignIn:
    def __init__(
        self,
        settings: Settings,
        credentials: Credentials,
        flow: DeviceFlow,
        relayed: RelayedLogin,
        runtime: Runtime,
        opencode: ThroughOpenCode,
        children: Children,
    ) -> None:
        self._children = children
        self._settings, self._credentials, self._flow = settings, credentials, flow
        self._relayed, self._runtime, self._opencode = relayed, runtime, opencode
        self.waiting = False

    async def log_in(
        self, show: Callable[[Source, DeviceCode], None], status: Callable[[str], None]
    ) -> Login:
        """Log in. A failure leaves the last login as it was."""
        if problem := self._settings.problem_with(Part.COPILOT) or self._address_problem():
            raise LoginError(problem)
        self.waiting = True
        try:
            if can_install(self._settings):  # Only GitHub's own runtime serves every plan.
                status("Installing GitHub's Copilot CLI first. This can take a few minutes.")
                await install(self._settings, self._children)
            login = await self._by_best_route(show)
            self._credentials.hide(login)
            login = replace(login, account=await self._flow.account_of(login.token))
            self._credentials.keep(login)
        finally:
            self.waiting = False
        # OpenCode reads its logins only when it starts.
        through_opencode = login.source is Source.OPENCODE
        await (self._opencode.close() if through_opencode else self._opencode.forget())
        return login

    async def log_out(self) -> None:
        self._credentials.forget()
        await self._runtime.close()
        await self._opencode.forget()

    def _address_problem(self) -> str | None:
        """What is wrong with GitHub's address, if anything: a typo must not mean github.com."""
        problem = self._settings.problem_with(Part.GITHUB)
        return problem if problem and "GITHUB_API_URL" in problem else None

    async def _by_best_route(self, show: Callable[[Source, DeviceCode], None]) -> Login:
        if self._settings.github_client_id:
            return await self._flow.log_in(lambda code: show(Source.APP, code))
        cli, opencode = find("copilot", self._settings), find("opencode", self._settings)
        if cli and (has_sdk() or not opencode):
            return await self._relayed.by_cli(cli, lambda code: show(Source.CLI, code))
        if opencode:
            return await self._relayed.by_opencode(
                opencode, self._opencode.data, lambda code: show(Source.OPENCODE, code)
            )
        raise LoginError(_NO_ROUTE)
