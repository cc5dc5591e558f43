"""OpenCode's permission requests that ACP does not bring, or not in time, answered over HTTP.

- It passes each request and each answer between two of its own parts, and ignores a failure
  there. The tool would then wait for ever.
- A sub-agent's requests are never sent.
- It sends a session's requests one at a time, but one refusal rejects all that are waiting.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from acp.schema import ToolCallUpdate

from hydra_gateway.tools.agents.opencode import OpenCodeHttpApi

log = logging.getLogger(__name__)

Permit = Callable[[ToolCallUpdate], Awaitable[bool | None]]
_KINDS = {"bash": "execute", "edit": "edit", "read": "read", "grep": "search", "glob": "search"}


class PendingRequests:
    """Those of one prompt."""

    def __init__(
        self,
        http_api: OpenCodeHttpApi,
        directory: Path,
        session: str,
        lost_after: float,
        is_own: Callable[[str], bool],
    ) -> None:
        """`is_own` tells whether a session is the prompt's, or one of its sub-agents'."""
        self._http_api, self._directory, self._session = http_api, directory, session
        self._lost_after, self._is_own = lost_after, is_own
        self._first_seen: dict[str, float] = {}
        self._heard: dict[str, dict[str, Any] | None] = {}
        self._answered: Counter[str] = Counter()
        self._answering: asyncio.Task[None] | None = None

    def hear(self, about: dict[str, Any]) -> None:
        """From the plugin: a request, or the reply to one. They may come in either order."""
        if "requestID" in about:
            self._heard[about["requestID"]] = None
        else:
            self._heard.setdefault(about["id"], about)

    async def answer_unseen(self, permit: Permit) -> None:
        """Call only while Hydra holds no request of the prompt."""
        if self._answering and not self._answering.done():
            return
        now, unseen = time.monotonic(), []
        for pending in await self._waiting():
            is_lost = now - self._first_seen.setdefault(pending["id"], now) >= self._lost_after
            if pending["sessionID"] == self._session and is_lost:
                log.warning("OpenCode lost a permission request, which is being put again")
                unseen.append(pending)
            elif pending["sessionID"] != self._session and self._is_own(pending["sessionID"]):
                unseen.append(pending)
        if unseen:
            self._answering = asyncio.create_task(self._answer(unseen, permit))

    async def answer_the_rest(self, refused_call: str, permit: Permit) -> None:
        """Call before a refusal is sent."""
        waiting = await self._waiting()
        rest = [p for p in waiting if p["sessionID"] == self._session and _call(p) != refused_call]
        self._answered.update(map(_call, rest))
        await self._answer(rest, permit, sends_refusals=False)

    def was_answered(self, call: str) -> bool:
        """Whether this request over ACP is one that was answered here first."""
        was_answered = call in self._answered
        self._answered -= Counter([call])
        return was_answered

    def close(self) -> None:
        if self._answering:
            self._answering.cancel()

    async def _waiting(self) -> list[dict[str, Any]]:
        listed = await self._http_api.unanswered(self._directory)
        return list(filter(None, self._heard.values())) if listed is None else listed

    async def _answer(
        self, requests: list[dict[str, Any]], permit: Permit, *, sends_refusals: bool = True
    ) -> None:
        """Decide afresh: an earlier yes may have been to another question on its call."""
        refused = []
        for pending in requests:
            self._heard[pending["id"]] = None
            if await permit(await self._as_asked(pending)):
                await self._http_api.answer(self._directory, pending["id"], allowed=True)
            else:
                refused.append(pending["id"])
        for number in refused if sends_refusals else ():
            await self._http_api.answer(self._directory, number, allowed=False)

    async def _as_asked(self, pending: dict[str, Any]) -> ToolCallUpdate:
        given, title = pending.get("metadata") or {}, None
        if pending["sessionID"] != self._session:  # Nothing else has been heard of its call.
            title = pending["permission"]
            given = await self._http_api.arguments(self._directory, pending) | given
        kind = _KINDS.get(pending["permission"])
        about = {"toolCallId": _call(pending), "rawInput": given, "kind": kind, "title": title}
        return ToolCallUpdate.model_validate(about)


def _call(pending: dict[str, Any]) -> str:
    return str((pending.get("tool") or {}).get("callID") or pending["id"])
