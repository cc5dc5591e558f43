"""GitHub's device flow, and enough of Copilot's API for the real runtime to chat through it."""

from __future__ import annotations

import secrets
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from tests.rig.model import Json, Model

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class GitHubLogin(Model):
    """A poll gets the next of `answers`, and with none left it is pending; "grant" gives a token.

    The scripted model is behind `/chat/completions`, for tokens in `valid` only.
    """

    user_code = "WDJB-MJHT"
    account = "octocat"

    def __init__(self) -> None:
        super().__init__()
        self.answers: list[str] = []
        self.interval: float = 0.01
        self.code_lifetime = 900
        self.token_lifetime: int | None = None  # With one, a token comes with a refresh token.
        self.code_error = ""
        self.models = ["claude-sonnet-4.6", "claude-haiku-4.5"]
        self.has_only_auto = False  # As the Free and Student plans.
        self.refuses_auto = False
        self.valid: set[str] = set()
        self.issued: list[str] = []
        self.refresh_tokens: set[str] = set()  # Each works once.
        self.codes: list[Json] = []
        self.polls = self.renewals = 0
        self.refuses_chat = False  # With a 401, whatever the token.
        self.bearers: list[str] = []  # Of each chat request, accepted or not.
        self.app.router.add_post("/login/device/code", self._code)
        self.app.router.add_post("/login/oauth/access_token", self._token)
        for path in ("/user", "/copilot_internal/user"):
            self.app.router.add_get(path, self._guarded(self._user))
        self.app.router.add_get("/models", self._guarded(self._plan))
        self.app.router.add_post("/models/session", self._guarded(self._auto))
        self.app.router.add_post("/chat/completions", self._chat)

    def issue(self) -> Json:
        token = f"ghu_{secrets.token_hex(18)}"
        self.valid.add(token)
        self.issued.append(token)
        grant: Json = {"access_token": token, "token_type": "bearer", "scope": ""}
        if self.token_lifetime:
            self.refresh_tokens.add(refresh := f"ghr_{secrets.token_hex(38)}")
            grant |= {"expires_in": self.token_lifetime, "refresh_token": refresh}
        return grant

    async def _code(self, http: web.Request) -> web.Response:
        self.codes.append(await _form(http))
        if self.code_error:
            return web.json_response({"error": self.code_error}, status=400)
        return web.json_response(
            {
                "device_code": secrets.token_hex(20),
                "user_code": self.user_code,
                "verification_uri": f"{self.url}/login/device",
                "expires_in": self.code_lifetime,
                "interval": self.interval,
            }
        )

    async def _token(self, http: web.Request) -> web.Response:
        form = await _form(http)
        if form["grant_type"] == "refresh_token":
            self.renewals += 1
            if form["refresh_token"] not in self.refresh_tokens:
                return web.json_response({"error": "bad_refresh_token"})
            self.refresh_tokens.remove(form["refresh_token"])
            return web.json_response(self.issue())
        self.polls += 1
        answer = self.answers.pop(0) if self.answers else "authorization_pending"
        if answer == "access_denied":
            self.answers.insert(0, answer)  # For good, as on GitHub.
        if answer == "outage":
            return web.Response(status=502, text="<html>Bad gateway</html>")
        if answer == "slow_down":
            self.interval *= 2
            return web.json_response({"error": answer, "interval": self.interval})
        return web.json_response(self.issue() if answer == "grant" else {"error": answer})

    def _guarded(self, handler: Handler) -> Handler:
        async def guarded(http: web.Request) -> web.StreamResponse:
            if _bearer(http) not in self.valid:
                return web.json_response({"message": "Bad credentials"}, status=401)
            return await handler(http)

        return guarded

    async def _user(self, _: web.Request) -> web.Response:
        plan = {"copilot_plan": "individual", "chat_enabled": True, "endpoints": {"api": self.url}}
        return web.json_response({"login": self.account, "id": 1, **plan})

    async def _plan(self, _: web.Request) -> web.Response:
        limits: Json = {"max_context_window_tokens": 200_000, "max_prompt_tokens": 128_000}
        vision = {"supported_media_types": ["image/jpeg", "image/png"], "max_prompt_images": 5}
        supports = {"streaming": True, "tool_calls": True, "vision": True}
        limits["vision"] = vision | {"max_prompt_image_size": 3 * 2**20}
        common = {
            "object": "model",
            "model_picker_enabled": not self.has_only_auto,
            "policy": {"state": "enabled", "terms": ""},
            "supported_endpoints": ["/chat/completions"],
            "capabilities": {"type": "chat", "limits": limits, "supports": supports},
        }
        return web.json_response({"data": [{"id": m, "name": m, **common} for m in self.models]})

    async def _auto(self, _: web.Request) -> web.Response:
        if self.refuses_auto:
            return web.json_response({"message": "You have no quota"}, status=402)
        session = {"session_token": "for-auto", "expires_at": int(time.time()) + 3600}
        chosen = {"available_models": self.models, "selected_model": self.models[0]}
        return web.json_response(session | chosen)

    async def _chat(self, http: web.Request) -> web.StreamResponse:
        self.bearers.append(_bearer(http))
        if self.refuses_chat:
            return web.json_response({"message": "Bad credentials"}, status=401)
        if self.has_only_auto and http.headers.get("Copilot-Session-Token") != "for-auto":
            error = {"message": "The requested model is not supported."}
            return web.json_response({"error": error | {"code": "model_not_supported"}}, status=400)
        return await self._guarded(self._complete)(http)


def _bearer(http: web.Request) -> str:
    return http.headers.get("Authorization", "").rpartition(" ")[2]


async def _form(http: web.Request) -> Json:
    return dict(await (http.json() if "json" in http.content_type else http.post()))
