"""The REST client: paging, rate limits, and errors in words."""

import asyncio
import base64
import time
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import httpx

from hydra_channels.escapes import escape, shorten
from hydra_channels.tls import tls_context
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import MINUTE, Timing

_MOST_PAGES = 10
_TRIES = 3
_UNTOLD_WAIT = 2 * MINUTE  # GitHub asks for at least one, and may ban whoever keeps trying.
_NOT_THE_API = (
    "A web page came in place of GitHub's answer. Check the network and GITHUB_API_URL, which for "
    "GitHub Enterprise Server ends in /api/v3."
)


class GitHubError(TurnError):
    def __init__(self, message: str, status: int = 0, wait: float = 0) -> None:
        super().__init__(message)
        self.status, self.wait = status, wait


class GitHub:
    def __init__(self, settings: Settings, redactor: Redactor, timing: Timing) -> None:
        self._settings, self._redactor, self._timing = settings, redactor, timing
        self.has_token = bool(settings.github_token)
        self._basic = base64.b64encode(f"x-access-token:{settings.github_token}".encode()).decode()
        if self.has_token:
            redactor.add(self._basic)

    def git_config(self) -> dict[str, str]:
        """Configuration that gives git the token for this GitHub's own host, and for no other."""
        api = urlsplit(self._settings.github_url)
        site = f"{api.scheme}://{api.netloc.removeprefix('api.')}/"
        header = {f"http.{site}.extraHeader": f"Authorization: Basic {self._basic}"}
        return header if self.has_token else {}

    async def get(self, path: str, **query: str) -> Any:
        return (await self._call("GET", self._url(path, query))).json()

    async def post(self, path: str, body: object) -> Any:
        return (await self._call("POST", self._url(path, {}), body)).json()

    async def account(self) -> tuple[str, set[str] | None]:
        """Whose the token is, and its scopes if it is a classic one."""
        response = await self._call("GET", self._url("/user", {}))
        scopes = response.headers.get("x-oauth-scopes")
        held = None if scopes is None else {each.strip() for each in scopes.split(",")}
        return str(response.json()["login"]), held

    async def pages(self, path: str, key: str | None = None, **query: str) -> list[Any]:
        """A paged list, up to a thousand items.

        `key` names the list, where the answer is an object.
        """
        items: list[Any] = []
        url = self._url(path, {"per_page": "100", **query})
        for _ in range(_MOST_PAGES):
            response = await self._call("GET", url)
            items += response.json()[key] if key else response.json()
            following = response.links.get("next", {}).get("url")
            if not following or httpx.URL(following).netloc != url.netloc:
                break
            url = httpx.URL(following)
        return items

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.aclose()

    @cached_property
    def _client(self) -> httpx.AsyncClient:
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        if self.has_token:
            headers["Authorization"] = f"Bearer {self._settings.github_token}"
        # A renamed repository redirects. httpx drops the token if that leads to another host.
        return httpx.AsyncClient(
            headers=headers, timeout=30, follow_redirects=True, verify=tls_context()
        )

    def _url(self, path: str, query: dict[str, str]) -> httpx.URL:
        if problem := self._settings.problem_with(Part.GITHUB):
            raise GitHubError(escape(problem))
        return httpx.URL(self._settings.github_url + path, params=query)

    async def _call(self, method: str, url: httpx.URL, body: object = None) -> httpx.Response:
        failures = 0
        while True:
            failures += 1
            try:
                response = await self._client.request(method, url, json=body)
            except httpx.HTTPError as fault:
                error = GitHubError(f"GitHub cannot be reached ({type(fault).__name__}).", 503)
            else:
                if response.is_success:
                    if "json" not in response.headers.get("content-type", ""):
                        raise GitHubError(escape(_NOT_THE_API))
                    return response
                error = self._explained(response)
            if not (error.wait or error.status >= 500) or error.wait > MINUTE or failures == _TRIES:
                raise error
            await asyncio.sleep(error.wait or self._timing.backoff(failures))

    def _explained(self, response: httpx.Response) -> GitHubError:
        status, said = response.status_code, _complaint(response)
        if wait := _wait_asked_for(response, said):
            return GitHubError(
                f"GitHub's rate limit is used up. Try again in {duration(wait)}.", status, wait
            )
        hint = ""
        if status in (401, 403, 404):
            hint = " Check that GITHUB_TOKEN is set and can reach this repository."
        reason = shorten(self._redactor.clean(said), 300)
        return GitHubError(escape(f"GitHub answered {status}: {reason}.{hint}"), status)


def _complaint(response: httpx.Response) -> str:
    try:
        answer = response.json()
        return " ".join((answer.get("message", ""), *map(_detail, answer.get("errors", ()))))
    except (ValueError, AttributeError, TypeError):
        return response.reason_phrase


def _detail(error: Any) -> str:
    """One of GitHub's errors in words.

    Only one with the code `custom` is sure to have a message.
    """
    if isinstance(error, str):
        return error
    return str(error.get("message") or f"({error.get('field')}: {error.get('code')})")


def _wait_asked_for(response: httpx.Response, said: str) -> float:
    """Seconds to wait for a rate limit; 0 if none was hit.

    A secondary one may show in nothing but its message.
    """
    if response.status_code not in (403, 429):
        return 0
    headers = response.headers
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return max(1, int(seconds))
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(1, int(reset) - time.time())
    return _UNTOLD_WAIT if response.status_code == 429 or "rate limit" in said.lower() else 0
