"""One prompt to an agent: its events in order, under a watchdog."""

import asyncio
import time
from base64 import b64decode
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from acp.schema import (
    AgentMessageChunk,
    AgentPlanUpdate,
    ImageContentBlock,
    TextContentBlock,
    ToolCallProgress,
    ToolCallStart,
    ToolCallUpdate,
    UsageUpdate,
)

from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import MINUTE, Timing, wait_for_event
from hydra_gateway.tools.agents.events import (
    Action,
    AgentError,
    Asked,
    CallCost,
    Event,
    OutOfQuota,
    Picture,
    Retrying,
    Spent,
    Text,
    ToolRequest,
)
from hydra_gateway.tools.agents.pending_requests import PendingRequests
from hydra_gateway.tools.agents.shell_guard import ShellGuard
from hydra_gateway.tools.agents.tool_calls import ToolCall, to_do
from hydra_gateway.tools.agents.toolbox import Toolbox, ToolFailed, ToolResult

_LONGEST_RETRY_WAIT = MINUTE
_ARGUMENTS_SECONDS = 2
_STOP_SECONDS = 5
_NOT_NOW = "That tool cannot be used now."
RetryProbe = Callable[[], Awaitable[tuple[str, float] | None]]


class Prompt:
    def __init__(
        self,
        session: str,
        guard: ShellGuard,
        probe: RetryProbe,
        pending: PendingRequests | None,
        timing: Timing,
        toolbox: Toolbox | None,
        cancel: Callable[[], Awaitable[object]],
    ) -> None:
        self.context: tuple[int, int] | None = None
        """The tokens in its context, and how many fit."""
        self._cancel, self._is_answered, self._ended = cancel, False, asyncio.Event()
        self.tools: Collection[str] = ()
        """Those that it has from the `hydra` server."""
        self.session, self._guard, self._probe, self._timing = session, guard, probe, timing
        self._pending, self._toolbox = pending, toolbox
        self._tool_tasks: set[asyncio.Task[Any]] = set()
        self._events: asyncio.Queue[Event | Exception | None] = asyncio.Queue()
        self._calls: dict[str, ToolCall] = {}
        self._requests: list[ToolRequest] = []
        self._questions: list[Asked] = []
        self._granted: dict[str, str] = {}
        self._heard_at = time.monotonic()
        self._retrying = self._over = False
        self._call_heard = asyncio.Event()

    def update(self, update: Any) -> None:
        self._heard_at = time.monotonic()
        if self._retrying:
            self._retrying = False
            self._events.put_nowait(Retrying(""))
        match update:
            case AgentMessageChunk(content=TextContentBlock(text=text)):
                self._events.put_nowait(Text(text))
            case AgentMessageChunk(content=ImageContentBlock(data=data, mime_type=media_type)):
                with suppress(ValueError):
                    self._events.put_nowait(Picture(media_type, b64decode(data)))
            case AgentPlanUpdate(entries=entries):
                self._events.put_nowait(to_do([(each.content, each.status) for each in entries]))
            case ToolCallStart() | ToolCallProgress():
                call = self._call(update.tool_call_id)
                before = call.step()
                call.apply(update)
                self._call_heard.set()
                if (items := call.to_do_items()) is not None:
                    self._events.put_nowait(to_do(items))
                elif (step := call.step()) and not before:
                    self._events.put_nowait(step)
                if call.finished:
                    self._withdraw(call.id)
            case UsageUpdate():
                self.context = update.used, update.size
                if update.cost and update.cost.currency == "USD":
                    self._events.put_nowait(Spent(update.cost.amount))

    async def answer(self, asked: ToolCallUpdate) -> bool | None:
        """Answer a permission request that came over ACP."""
        if self._pending and self._pending.was_answered(asked.tool_call_id):
            return False  # Which the agent ignores.
        if (allowed := await self.permit(asked)) is False and self._pending:
            await self._pending.answer_the_rest(asked.tool_call_id, self.permit)
        return allowed

    async def permit(self, asked: ToolCallUpdate) -> bool | None:
        """Wait for the consumer of the events to decide. None if the prompt ends first."""
        request = (call := self._call(asked.tool_call_id)).request(asked)
        if request.action is Action.OTHER and not (request.command or call.hydra_tool):
            # OpenCode's question about a skill or a server's tool overtakes the call's arguments.
            await wait_for_event(call.started, _ARGUMENTS_SECONDS)
            request = call.request(asked)
        if self._over:
            return None
        if call.hydra_tool in self.tools and request.action is Action.OTHER:  # It asks for itself.
            return True
        if request.action is Action.SHELL and self._granted.get(request.call_id) == request.command:
            return True  # Its second question about a command that was shown in full.
        self._requests.append(request)
        self._events.put_nowait(request)
        await asyncio.wait([request.allowed])
        self._requests.remove(request)
        self._heard_at = time.monotonic()
        if self._over:
            return None
        if request.allowed.result() and request.action is Action.SHELL:
            self._granted[request.call_id] = request.command
            self._guard.grant(self.session + request.call_id, request.command)
        return request.allowed.result()

    async def ask(self, text: str, options: Sequence[str]) -> str | None:
        """Wait for the consumer of the events to answer. None if it does not."""
        if self._over:
            return None
        self._questions.append(asked := Asked(text, tuple(options)))
        self._events.put_nowait(asked)
        await asyncio.wait([asked.answer])
        self._heard_at = time.monotonic()
        return None if self._over else asked.answer.result()

    async def hear_up_to(self, call: str) -> None:
        """Wait a moment for the agent to announce a call, named by its id or as Hydra's tool.

        A call comes by another road than the words before it, and its card must not overtake them.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(_ARGUMENTS_SECONDS):
                while call not in self._calls and not any(
                    each.hydra_tool == call and not each.finished for each in self._calls.values()
                ):
                    self._call_heard.clear()
                    await self._call_heard.wait()

    async def call_tool(self, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        if not self._toolbox:
            raise ToolFailed(_NOT_NOW)
        return await self.run_tool(partial(self._toolbox.call, tool, arguments))

    async def run_tool(self, run: Callable[[], Awaitable[ToolResult]]) -> ToolResult:
        """Run one of Hydra's tools, in the caller's task, which ends with the prompt."""
        if self._over or not (task := asyncio.current_task()):
            raise ToolFailed(_NOT_NOW)
        self._tool_tasks.add(task)
        try:
            result = await run()
            self._is_answered |= result.is_final
            return result
        except ToolFailed:
            self._is_answered = False
            raise
        except Exception as error:
            self._events.put_nowait(error)
            # Until it is cancelled: told of a failure, the model would go on to its next call.
            return await asyncio.Future[ToolResult]()
        finally:
            self._tool_tasks.discard(task)
            self._heard_at = time.monotonic()

    async def before_model_call(self) -> None:
        """After a final tool result, hold the call back until the agent has stopped."""
        if self._is_answered:
            await self._cancel()
            await wait_for_event(self._ended, _STOP_SECONDS)

    async def end_tools(self) -> None:
        for task in self._tool_tasks:
            task.cancel()
        await asyncio.gather(*self._tool_tasks, return_exceptions=True)

    def hear_of_request(self, about: dict[str, Any]) -> None:
        if self._pending:
            self._pending.hear(about)

    def add_cost(self, dollars: float) -> None:
        self._events.put_nowait(CallCost(dollars))

    def finish(self) -> None:
        self._ended.set()
        self._events.put_nowait(None)

    def abandon(self) -> None:
        """Cancel open requests, which would block the session's later ones, and withdraw grants."""
        self._over = True
        if self._pending:
            self._pending.close()
        for request in self._requests:
            request.allowed.cancel()
        for asked in self._questions:
            asked.answer.cancel()
        for call_id in list(self._granted):
            self._withdraw(call_id)

    async def next_event(self) -> Event | None:
        if isinstance(event := await self._next(), Exception):
            raise event
        return event

    async def _next(self) -> Event | Exception | None:
        while self._events.empty():
            try:
                async with asyncio.timeout(self._timing.agent_probe):
                    return await self._events.get()
            except TimeoutError:
                await self._check_on_agent()
        return self._events.get_nowait()

    async def _check_on_agent(self) -> None:
        silence = time.monotonic() - self._heard_at
        if silence < self._timing.agent_probe or self._tool_tasks:  # Those have deadlines.
            return
        working = any(call.arguments and not call.finished for call in self._calls.values())
        if silence > (self._timing.agent_tool if working else self._timing.agent_silence):
            raise AgentError(f"The agent was silent for {duration(silence)}, so I stopped it.")
        if working and self._pending and not self._requests:
            await self._pending.answer_unseen(self.permit)
        if not working and (retry := await self._probe()):
            reason, wait = retry[0], retry[1] - time.time()
            if wait > _LONGEST_RETRY_WAIT:
                raise OutOfQuota(f"The model asks to wait {duration(wait)}: {reason}", retry[1])
            self._retrying = True
            self._events.put_nowait(Retrying(reason))

    def _call(self, call_id: str) -> ToolCall:
        return self._calls.setdefault(call_id, ToolCall(call_id))

    def _withdraw(self, call_id: str) -> None:
        if self._granted.pop(call_id, None) is not None:
            self._guard.withdraw(self.session + call_id)
