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
    """For one prompt."""

    def __init__(
        self, door: OpenCodeHttpApi, directory: Path, session: str, patience: float
    ) -> None:
        self._door, self._directory, self._session = door, directory, session
        self._patience = patience
        self._first_seen: dict[str, float] = {}
        self._answering: dict[str, asyncio.Task[None]] = {}

    async def look(self, permit: Permit) -> None:
        """Call only while Hydra holds no request of this session."""
        now = time.monotonic()
        for pending in await self._door.unanswered(self._directory, self._session):
            number = pending["id"]
            is_lost = now - self._first_seen.setdefault(number, now) >= self._patience
            if is_lost and (number not in self._answering or self._answering[number].done()):
                log.warning("OpenCode lost a permission request, which is being put again")
                self._answering[number] = asyncio.create_task(self._answer(pending, permit))

    def close(self) -> None:
        for task in self._answering.values():
            task.cancel()

    async def _answer(self, pending: dict[str, Any], permit: Permit) -> None:
        """It is judged afresh: an earlier yes may have been to another question about this call."""
        asked = ToolCallUpdate(
            tool_call_id=(pending.get("tool") or {}).get("callID") or pending["id"],
            raw_input=pending.get("metadata"),
        )
        await self._door.answer(self._directory, pending["id"], allowed=bool(await permit(asked)))
