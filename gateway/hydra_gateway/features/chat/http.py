"""Posting to a model server and reading its stream of events."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import aclosing, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import httpx
from httpx_sse import EventSource

from hydra_channels.http_pool import HttpPool
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import YIELD_SECONDS, Timing
from hydra_gateway.features.chat.errors import Refusal, reason_in
from hydra_gateway.features.chat.provider import ChatError, ChatRequest, Message, Remedy

# In seconds.
_LONG_ANSWER, _GATHERING = 1.0, 0.05
_AFTER_THE_END = 1.0
_NO_WAIT, _LONGEST_STINT = 0.001, 0.004
FINISHED = "finished"
"""A key that is set in the last event, when the server marks the end or does not stream."""
SHORTEST_REQUEST = ChatRequest("Be brief.", (Message("user", "Say OK."),))
HUNG_UP = "The chat server hung up before the end."
MOST_AT_ONCE = 128
"""Requests to one server. More wait their turn."""


class LoopYielder:
    """Makes streams yield, so that neither a backlog nor a crowd holds up the event loop."""

    def __init__(self) -> None:
        self._line = asyncio.Lock()
        self._busy_since: float | None = None
        self._waiting = 0
        self._let_through: object = None

    async def pass_through(self) -> None:
        """While any stream waits, they go on one at a time, each for a stint."""
        is_over = self._busy_since and time.monotonic() - self._busy_since > _LONGEST_STINT
        if is_over or (self._waiting and asyncio.current_task() is not self._let_through):
            self._waiting += 1
            try:
                async with self._line:
                    await asyncio.sleep(YIELD_SECONDS)
            finally:
                self._waiting -= 1
            self._let_through = asyncio.current_task()
        if self._busy_since is None:
            self._busy_since = time.monotonic()
            asyncio.get_running_loop().call_soon(self._loop_has_turned)

    def _loop_has_turned(self) -> None:
        self._busy_since = None


class ReadBatcher:
    """Batches the reads of a long, fast answer: waking for each token costs more than reading."""

    def __init__(self) -> None:
        self._began = self._asked_at = time.monotonic()
        self._is_due = False

    async def before_reading(self) -> None:
        if self._is_due:
            await asyncio.sleep(_GATHERING)
        self._asked_at = time.monotonic()

    def has_read(self) -> None:
        now = time.monotonic()
        is_fast = _NO_WAIT < now - self._asked_at < _GATHERING / 3
        self._is_due = is_fast and now - self._began > _LONG_ANSWER


class _WithDeadline(httpx.AsyncByteStream):
    """A stream whose deadline keep-alives do not reset, as they do httpx's timeout."""

    def __init__(self, stream: Any, seconds: float) -> None:
        self._stream: httpx.AsyncByteStream = stream
        self._seconds, self.is_complete = seconds, False
        self.extend()

    def extend(self) -> None:
        if not self.is_complete:
            self._deadline, self._is_new = time.monotonic() + self._seconds, True

    def complete(self) -> None:
        """Read on only briefly, for a late cost and to reuse the connection, and never fail."""
        self._deadline = time.monotonic() + _AFTER_THE_END
        self._is_new, self.is_complete = False, True

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self._stream)
        while True:
            # A new deadline falls with httpx's timeout, so most reads need no second timer.
            left = self._deadline - time.monotonic()
            chunk = None
            with suppress(TimeoutError, httpx.HTTPError) if self.is_complete else nullcontext():
                async with nullcontext() if self._is_new else asyncio.timeout(left):
                    chunk = await anext(chunks, None)
            if chunk is None:
                return
            self._is_new = False
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


class Endpoint:
    def __init__(
        self, url: str, headers: Mapping[str, str], timing: Timing, *, key: str, address: str
    ) -> None:
        """`key` and `address` name the settings to check when one of them seems wrong."""
        self._silence = timing.model_silence
        self._check_key, self._check_address = f"Check {key}.", f"Check {address}."
        self._request = partial(
            httpx.Request,
            "POST",
            httpx.URL(url),
            headers=httpx.Headers({"Accept": "*/*", "User-Agent": "hydra-gateway", **headers}),
            extensions={"timeout": httpx.Timeout(timing.model_silence, connect=10).as_dict()},
        )
        self._lanes = HttpPool(MOST_AT_ONCE)
        self._yielder = LoopYielder()

    async def events(self, body: Mapping[str, object]) -> AsyncGenerator[Any, None]:
        """Post a request and yield its events. Read them inside `classifying_errors`."""
        async with (
            self._lanes.borrowed() as client,
            aclosing(await client.send(self._request(json=body), stream=True)) as response,
        ):
            await self._yielder.pass_through()
            if not response.is_success:
                raise await _refusal(response)
            if "text/event-stream" not in response.headers.get("content-type", ""):
                yield _checked(json.loads(await response.aread())) | {FINISHED: True}
                return
            response.encoding = "utf-8"  # Events always are, whatever the header says.
            response.stream = stream = _WithDeadline(response.stream, self._silence)
            gathering = ReadBatcher()
            async for event in EventSource(response).aiter_sse():
                if event.event != "ping" and (data := event.data.strip()):
                    gathering.has_read()
                    await self._yielder.pass_through()
                    try:
                        read = _checked({FINISHED: True} if data == "[DONE]" else json.loads(data))
                        if stream.is_complete and FINISHED not in read:
                            read = {"usage": dict(read.get("usage") or {})}
                    except (Refusal, ValueError, AttributeError, TypeError):
                        if stream.is_complete:
                            return
                        raise
                    yield read
                    await gathering.before_reading()
                    if data == "[DONE]" or event.event == "message_stop":
                        stream.complete()
                    stream.extend()

    async def check(self, body: Mapping[str, object]) -> None:
        """Raises ChatError unless an answer begins. Hangs up on it, so that it costs little."""
        with self.classifying_errors():
            async with aclosing(self.events(body)) as events:
                await anext(events, None)

    @contextmanager
    def classifying_errors(self) -> Iterator[None]:
        """Whatever the network or a misshapen event raises becomes a ChatError."""
        try:
            yield
        except Refusal as refusal:
            error = refusal.sorted()
            if error.remedy is Remedy.REFRESH:
                error.advice = self._check_key
            elif refusal.status < 400 or refusal.status == 404:
                error.advice = error.advice or self._check_address
            raise error from None
        except (TimeoutError, httpx.ReadTimeout):
            reason = f"The chat model was silent for {duration(self._silence)}."
            raise ChatError(Remedy.STOP, reason, advice="Try again.") from None
        except httpx.HTTPError as failure:
            cause = str(failure) or type(failure).__name__
            reason = f"The chat server cannot be reached ({cause})."
            raise ChatError(Remedy.WAIT, reason) from None
        except (ValueError, AttributeError, TypeError, KeyError):
            reason = "The chat server sent an answer that Hydra cannot read."
            raise ChatError(Remedy.STOP, reason, advice=self._check_address) from None

    async def close(self) -> None:
        await self._lanes.close()


def amount(value: object) -> float | None:
    """A count or a price that a server reported, if it is one that budgets can add up."""
    return value if isinstance(value, int | float) and 0 <= value < 2**31 else None


async def _refusal(response: httpx.Response) -> Refusal:
    await response.aread()
    try:
        reason = reason_in(response.json())
    except ValueError:
        reason = response.reason_phrase
    return Refusal(response.status_code, reason, response.headers.get("retry-after", ""))


def _checked(event: Any) -> Any:
    """The event, unless it reports a failure, as some servers do in mid-stream."""
    if error := event.get("error") or (event.get("object") == "error" and event):
        raise Refusal.within_stream(error)
    return event
