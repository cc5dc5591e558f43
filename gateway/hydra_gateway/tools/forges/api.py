"""A forge's REST client: paging, downloads, rate limits, and errors in words."""

import asyncio
import base64
import time
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import httpx

from hydra_channels.escapes import escape, shorten
from hydra_channels.frozen import frozen
from hydra_channels.full_http_client import full_http_client
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import MINUTE, Timing
from hydra_gateway.tools.forges.protocol import ForgeError

GITHUB, GITEA = "GitHub", "Gitea"
_MOST_PAGES = 20
_TRIES = 3
_UNTOLD_WAIT = 2 * MINUTE  # GitHub asks for at least one, and may ban whoever keeps trying.


@frozen
class Server:
    name: str
    site: str
    """Where its pages and its git are."""
    api: str
    token: str
    token_setting: str
    address_advice: str
    problem: str | None
    page_size: dict[str, str]
    headers: dict[str, str]

    __repr__ = object.__repr__  # It holds secrets.


def github_server(settings: Settings) -> Server:
    api = urlsplit(settings.github_url)
    return Server(
        GITHUB,
        f"{api.scheme}://{api.netloc.removeprefix('api.')}",
        settings.github_url,
        settings.github_token,
        "GITHUB_TOKEN",
        "GITHUB_API_URL, which for GitHub Enterprise Server ends in /api/v3",
        settings.problem_with(Part.GITHUB),
        {"per_page": "100"},
        # Only the HTML of a text has addresses at which a private repository's pictures open.
        {"Accept": "application/vnd.github.full+json", "X-GitHub-ForgeApi-Version": "2022-11-28"},
    )


def gitea_server(settings: Settings) -> Server:
    site = settings.gitea_url.removesuffix("/api/v1")
    return Server(
        GITEA,
        site,
        f"{site}/api/v1",
        settings.gitea_token,
        "GITEA_TOKEN",
        "GITEA_URL, which is the address of its home page",
        settings.problem_with(Part.GITEA),
        {"limit": "50"},
        {},
    )


class ForgeApi:
    def __init__(self, server: Server, redactor: Redactor, timing: Timing) -> None:
        self.server, self._redactor, self._timing = server, redactor, timing
        self._basic = base64.b64encode(f"x-access-token:{server.token}".encode()).decode()
        self._login: str | None = None
        if server.token:
            redactor.add(self._basic)

    def git_config(self) -> dict[str, str]:
        """Configuration that gives git the token for this forge's own host, and for no other."""
        header = {f"http.{self.server.site}/.extraHeader": f"Authorization: Basic {self._basic}"}
        return header if self.server.token else {}

    async def get(self, path: str, **query: str) -> Any:
        return (await self._call("GET", self._url(path, query))).json()

    async def send(self, method: str, path: str, body: object) -> Any:
        response = await self._call(method, self._url(path, {}), body)
        return response.json() if response.content else None

    async def account(self) -> tuple[str, set[str] | None]:
        """Whose the token is, and its scopes if it is a classic one of GitHub's."""
        response = await self._call("GET", self._url("/user", {}))
        scopes = response.headers.get("x-oauth-scopes")
        held = None if scopes is None else {each.strip() for each in scopes.split(",")}
        return str(response.json()["login"]), held

    async def login(self) -> str:
        if self._login is None:
            try:
                self._login = (await self.account())[0]
            except ForgeError as error:
                if not is_refusal(error):
                    raise
                self._login = ""
        return self._login

    async def pages(self, path: str, key: str | None = None, **query: str) -> list[Any]:
        """A paged list, up to a thousand items or so.

        `key` names the list, where the answer is an object.
        """
        items: list[Any] = []
        for page in range(1, _MOST_PAGES + 1):
            url = self._url(path, {**self.server.page_size, **query, "page": str(page)})
            response = await self._call("GET", url)
            found = (response.json()[key] if key else response.json()) or []
            if found == items[-len(found) :]:  # Some of Gitea's lists come whole on every page.
                break
            items += found
            # Gitea gives some lists only a count, and others not even that.
            total = response.headers.get("x-total-count", "")
            is_full = str(len(found)) in self.server.page_size.values()
            has_more = len(items) < int(total) if total.isdecimal() else is_full
            if not found or not ("next" in response.links or has_more):
                break
        return items

    async def optional(self, path: str, key: str | None = None, **query: str) -> list[Any] | None:
        """A paged list, or None if refused: a token may be allowed one thing and not another."""
        try:
            return await self.pages(path, key, **query)
        except ForgeError as error:
            if is_refusal(error):
                return None
            raise

    async def download(self, address: str, most: int, *, keep_end: bool = False) -> bytes:
        """A file of up to `most` bytes, or with `keep_end` the end of a longer one."""
        url, kept = self._url(address, {}), bytearray()
        request = self._client.build_request("GET", url)
        if not str(url).startswith((f"{self.server.site}/", f"{self.server.api}/")):
            request.headers.pop("Authorization", None)
        try:
            async with asyncio.timeout(2 * MINUTE):
                response = await self._client.send(request, stream=True)
                try:
                    if not response.is_success:
                        await response.aread()
                        raise self._explained(response)
                    async for piece in response.aiter_bytes():
                        kept += piece
                        if len(kept) > most and not keep_end:
                            raise ForgeError(f"A file on {self.server.name} is too large.", 413)
                        del kept[:-most]
                finally:
                    await response.aclose()
        except (httpx.HTTPError, TimeoutError) as fault:
            raise self._unreachable(fault) from None
        return bytes(kept)

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.aclose()

    @cached_property
    def _client(self) -> httpx.AsyncClient:
        token = self.server.token
        headers = self.server.headers | ({"Authorization": f"Bearer {token}"} if token else {})
        # A renamed repository redirects. httpx drops the token if that leads to another host.
        return full_http_client(headers=headers, timeout=30, follow_redirects=True)

    def _url(self, path: str, query: dict[str, str]) -> httpx.URL:
        if self.server.problem:
            raise ForgeError(escape(self.server.problem))
        if path.startswith("/"):
            return httpx.URL(self.server.api + path, params=query)
        return httpx.URL(path)

    async def _call(self, method: str, url: httpx.URL, body: object = None) -> httpx.Response:
        failures = 0
        while True:
            failures += 1
            try:
                response = await self._client.request(method, url, json=body)
            except httpx.HTTPError as fault:
                error = self._unreachable(fault)
            else:
                if response.is_success:
                    return self._from_the_api(method, response)
                error = self._explained(response)
            # A write that got no clear answer may have been carried out.
            may_repeat = error.wait or (error.status >= 500 and method == "GET")
            if not may_repeat or error.wait > MINUTE or failures == _TRIES:
                raise error
            await asyncio.sleep(error.wait or self._timing.backoff(failures))

    def _from_the_api(self, method: str, response: httpx.Response) -> httpx.Response:
        name = self.server.name
        if response.request.method != method:  # A 301 turns a write into a read.
            raise ForgeError(f"{name} has moved this repository. Give `origin` its new address.")
        is_json = "json" in response.headers.get("content-type", "")
        if not is_json and (response.content or method == "GET"):
            advice = f"Check the network and {self.server.address_advice}."
            raise ForgeError(escape(f"A web page came in place of {name}'s answer. {advice}"))
        return response

    def _unreachable(self, fault: Exception) -> ForgeError:
        return ForgeError(f"{self.server.name} cannot be reached ({type(fault).__name__}).", 503)

    def _explained(self, response: httpx.Response) -> ForgeError:
        name, status, said = self.server.name, response.status_code, _complaint(response)
        if wait := _wait_asked_for(response, said):
            return ForgeError(
                f"{name}'s rate limit is used up. Try again in {duration(wait)}.", status, wait
            )
        hint = ""
        if status in (401, 403, 404):
            hint = f" Check that {self.server.token_setting} is set and can reach this repository."
        reason = shorten(self._redactor.clean(said), 300).rstrip(".")
        return ForgeError(escape(f"{name} answered {status}: {reason}.{hint}"), status)


def is_refusal(error: ForgeError) -> bool:
    """Whether the thing is not there, or not for this token. Asking again will not help."""
    return error.status in (403, 404, 410) and not error.wait


def _complaint(response: httpx.Response) -> str:
    try:
        answer = response.json()
        return " ".join((answer.get("message", ""), *map(_detail, answer.get("errors") or ())))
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
