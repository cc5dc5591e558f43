"""GitHub's OAuth device flow, for the operator's own app."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import httpx

from hydra_channels.http_pool import PlainClient
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import MINUTE, Timing
from hydra_gateway.features.chat.copilot.login import DeviceCode, Login, LoginError, Source, site_of

CODE_LIFETIME = 15 * MINUTE
EXPIRED = "The code expired before it was entered."
_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_UNKNOWN_APP = "GitHub does not know that app. Check HYDRA_GITHUB_CLIENT_ID."
_REFUSALS = {
    "access_denied": "The login was denied on GitHub.",
    "expired_token": EXPIRED,
    "device_flow_disabled": "Turn on “Enable Device Flow” in the app's settings on GitHub.",
    "incorrect_client_credentials": _UNKNOWN_APP,
    "Not Found": _UNKNOWN_APP,
}


class Unreachable(LoginError):
    """GitHub could not be reached. Trying again may help."""


class DeviceFlow:
    def __init__(self, settings: Settings, timing: Timing) -> None:
        self._site, self._api = site_of(settings), settings.github_url
        self._client_id, self._timing = settings.github_client_id, timing

    async def log_in(self, show: Callable[[DeviceCode], None]) -> Login:
        offer = await self._post("device/code", client_id=self._client_id, scope="read:user")
        if not {"device_code", "user_code", "verification_uri"} <= offer.keys():
            raise _refusal(offer)
        show(DeviceCode(str(offer["verification_uri"]), str(offer["user_code"])))
        interval = _seconds(offer, "interval") or 5
        deadline = self._timing.now() + (_seconds(offer, "expires_in") or CODE_LIFETIME)
        form = {"client_id": self._client_id, "device_code": offer["device_code"]}
        while self._timing.now() < deadline:
            await asyncio.sleep(interval)
            with suppress(Unreachable):
                answer = await self._post("oauth/access_token", grant_type=_GRANT, **form)
                if answer.get("error") == "slow_down":
                    interval = max(interval, _seconds(answer, "interval") or interval + 5)
                elif answer.get("error") != "authorization_pending":
                    blank = Login(Source.APP, self._site, "", client_id=self._client_id)
                    return self._granted(blank, answer)
        raise LoginError(EXPIRED)

    async def renew(self, login: Login) -> Login:
        form = {"client_id": login.client_id, "refresh_token": login.refresh_token}
        answer = await self._post("oauth/access_token", grant_type="refresh_token", **form)
        return self._granted(login, answer)

    async def account_of(self, token: str) -> str:
        """The name of a token's account, or empty if GitHub does not say."""
        with suppress(Unreachable):
            user = await _call("GET", f"{self._api}/user", {"Authorization": f"Bearer {token}"})
            return str(user.get("login") or "")
        return ""

    def _granted(self, login: Login, answer: dict[str, Any]) -> Login:
        if not answer.get("access_token"):
            raise _refusal(answer)
        lifetime = _seconds(answer, "expires_in")
        return replace(
            login,
            token=str(answer["access_token"]),
            refresh_token=str(answer.get("refresh_token") or ""),
            expires_at=self._timing.now() + lifetime if lifetime else None,
        )

    async def _post(self, path: str, **form: str) -> dict[str, Any]:
        return await _call("POST", f"{self._site}/login/{path}", {}, form)


async def _call(
    method: str, url: str, headers: dict[str, str], form: dict[str, str] | None = None
) -> dict[str, Any]:
    headers = {"Accept": "application/json", "User-Agent": "hydra-gateway", **headers}
    try:
        async with PlainClient(timeout=20) as client:
            response = await client.request(method, url, headers=headers, data=form)
    except httpx.HTTPError as error:
        reason = str(error) or type(error).__name__
        raise Unreachable(f"GitHub cannot be reached ({reason}).") from None
    if response.status_code < 500 and response.status_code != 429:
        with suppress(ValueError):
            if isinstance(body := response.json(), dict):
                return body
    raise Unreachable(f"GitHub gave no usable answer ({response.status_code}).")


def _seconds(answer: dict[str, Any], name: str) -> float | None:
    value = answer.get(name)
    return value if isinstance(value, int | float) and value > 0 else None


def _refusal(answer: dict[str, Any]) -> LoginError:
    error = str(answer.get("error") or answer.get("message") or "no reason given")
    said = answer.get("error_description") or error
    return LoginError(_REFUSALS.get(error, f"GitHub refused the login ({said})."))
