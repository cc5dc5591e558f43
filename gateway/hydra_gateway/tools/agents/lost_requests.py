"""Answering a permission request that got lost inside OpenCode.

It passes each request and each answer between two of its own parts over HTTP, and ignores a
failure there. The tool would then wait for ever.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from acp.schema import ToolCallUpdate

from hydra_gateway.tools.agents.opencode import OpenCodeHttpApi

log = logging.getLogger(__name__)

Permit = Callable[[ToolCallUpdate], Awaitable[bool | None]]


class LostRequests:
    """Finds and answers the lost permission requests of one prompt."""

    def __init__(
        self, http_api: OpenCodeHttpApi, directory: Path, session: str, lost_after: float
    ) -> None:
        self._http_api, self._directory, self._session = http_api, directory, session
        self._lost_after = lost_after
        self._first_seen: dict[str, float] = {}
        self._answering: dict[str, asyncio.Task[None]] = {}

    async def answer_lost(self, permit: Permit) -> None:
        """Answer requests pending for too long. Call only while Hydra holds none of the session."""
        now = time.monotonic()
        for pending in await self._http_api.unanswered(self._directory, self._session):
            number = pending["id"]
            is_lost = now - self._first_seen.setdefault(number, now) >= self._lost_after
            if is_lost and (number not in self._answering or self._answering[number].done()):
                log.warning("OpenCode lost a permission request, which is being put again")
                self._answering[number] = asyncio.create_task(self._answer(pending, permit))

    def close(self) -> None:
        for task in self._answering.values():
            task.cancel()

    async def _answer(self, pending: dict[str, Any], permit: Permit) -> None:
        """Decide afresh: an earlier yes may have been to another question on its call."""
        asked = ToolCallUpdate(
            tool_call_id=(pending.get("tool") or {}).get("callID") or pending["id"],
            raw_input=pending.get("metadata"),
        )
        await self._http_api.answer(
            self._directory, pending["id"], allowed=bool(await permit(asked))
        )
