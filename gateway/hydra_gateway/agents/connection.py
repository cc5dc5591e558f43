"""One running agent and its sessions. Importing this takes a second, so the pool defers it."""

import asyncio
import base64
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import acp
from acp.schema import (
    AllowedOutcome,
    DeniedOutcome,
    ImageContentBlock,
    PermissionOption,
    RequestPermissionResponse,
    TextContentBlock,
    ToolCallUpdate,
)

from hydra_gateway.agents import opencode
from hydra_gateway.agents.children import Child
from hydra_gateway.agents.events import AgentError, Event, Mode, Text
from hydra_gateway.agents.prompting import Prompt
from hydra_gateway.agents.shell_guard import ShellGuard
from hydra_gateway.timing import Timing
from hydra_gateway.turns.attachments import Image

log = logging.getLogger(__name__)

_CANCEL_SECONDS = 5
_CUT_SHORT = {
    "max_tokens": "The model ran out of room for its answer.",
    "max_turn_requests": "The agent reached its limit of steps.",
    "refusal": "The model declined to go on.",
}


@dataclass
class Session:
    id: str
    directory: Path
    model: str = ""
    mode: str = ""
    instructions: str = ""
    """The project instructions that it is known to hold."""
    context_tokens: int = 0


class Connection:
    def __init__(self, child: Child, guard: ShellGuard, password: str, timing: Timing) -> None:
        self.name = ""
        self.side_door: opencode.SideDoor | None = None
        self._child, self._guard, self._password, self._timing = child, guard, password, timing
        self._sessions: dict[str, Session] = {}
        self._prompts: dict[str, Prompt] = {}
        self._broken = False
        client = cast(acp.Client, _Client(self._prompts))
        self._agent = acp.connect_to_agent(
            client, child.process.stdin, child.process.stdout, use_unstable_protocol=True
        )

    @property
    def alive(self) -> bool:
        return not self._broken and self._child.process.returncode is None

    async def initialize(self) -> None:
        async with self._calling():
            hello = await self._agent.initialize(acp.PROTOCOL_VERSION)
        self._can = hello.agent_capabilities or acp.schema.AgentCapabilities()
        self.name = hello.agent_info.name if hello.agent_info else "The agent"
        if self.name == opencode.NAME:
            self.side_door = opencode.SideDoor(self._child, self._password)

    async def new_session(self, directory: Path) -> Session:
        async with self._calling():
            opened = await self._agent.new_session(str(directory), mcp_servers=[])
        return self._remember(opened.session_id, directory, opened)

    async def resume_session(self, session_id: str, directory: Path) -> Session | None:
        """None if the agent no longer knows it."""
        if session_id in self._sessions:
            return self._sessions[session_id]
        where: dict[str, Any] = {"session_id": session_id, "cwd": str(directory), "mcp_servers": []}
        resumes = self._can.session_capabilities and self._can.session_capabilities.resume
        async with self._calling():
            try:
                # What a load replays is dropped, since no prompt is listening.
                reopen = self._agent.resume_session if resumes else self._agent.load_session
                opened = await reopen(**where)
            except acp.RequestError as error:
                log.warning("%s cannot resume session %s: %s", self.name, session_id, error)
                return None
        return self._remember(session_id, directory, opened)

    async def discard(self, session: Session) -> None:
        del self._sessions[session.id]
        with suppress(AgentError):
            async with self._calling():
                with suppress(acp.RequestError):
                    await self._agent.close_session(session.id)
            if self.side_door:
                await self.side_door.delete(session.directory, session.id)

    def offers(self, mode: Mode) -> bool:
        return mode is Mode.WORK or self.name == opencode.NAME

    async def prompt(
        self, session: Session, mode: Mode, text: str, images: Sequence[Image] = ()
    ) -> AsyncGenerator[Event, None]:
        """Closing the generator cancels the work. `text` must not start with a slash."""
        if images and not (self._can.prompt_capabilities and self._can.prompt_capabilities.image):
            raise AgentError(f"{self.name} cannot look at pictures.")
        await self._set_mode(session, mode)
        blocks: list[Any] = [TextContentBlock(type="text", text=text)]
        for image in images:
            data = base64.b64encode(image.data).decode()
            blocks.append(ImageContentBlock(type="image", data=data, mime_type=image.media_type))

        async def probe() -> tuple[str, float] | None:
            if not self.alive:  # A child of its own may still be holding the pipe open.
                raise AgentError(f"{self.name} stopped unexpectedly.")
            return (
                await self.side_door.retry(session.directory, session.id)
                if self.side_door
                else None
            )

        prompt = self._prompts[session.id] = Prompt(session.id, self._guard, probe, self._timing)
        call = asyncio.create_task(self._agent.prompt(session_id=session.id, prompt=blocks))
        call.add_done_callback(lambda _: prompt.finish())
        try:
            while event := await prompt.next_event():
                yield event
            async with self._calling():
                reason = (await call).stop_reason
            if reason in _CUT_SHORT:
                yield Text(f"\n\n*{_CUT_SHORT[reason]}*")
        finally:
            prompt.abandon()
            await self._cancel(session, call)
            del self._prompts[session.id]
            if prompt.context_tokens is not None:
                if prompt.context_tokens < session.context_tokens:  # It has summarised its past.
                    session.instructions = ""
                session.context_tokens = prompt.context_tokens

    async def close(self) -> None:
        self._broken = True
        with suppress(OSError):
            await self._agent.close()
        if self.side_door:
            await self.side_door.close()

    async def _set_mode(self, session: Session, mode: Mode) -> None:
        assert self.offers(mode)
        if self.name == opencode.NAME and session.mode != opencode.MODES[mode]:
            async with self._calling():
                await self._agent.set_session_mode(session.id, opencode.MODES[mode])
            session.mode = opencode.MODES[mode]

    async def _cancel(self, session: Session, call: asyncio.Task[Any]) -> None:
        # A cancel that overtakes its prompt inside the agent is lost, so it is repeated.
        for _ in range(2 * _CANCEL_SECONDS):
            if call.done() or not self.alive:
                break
            with suppress(OSError):
                await self._agent.cancel(session.id)
            await asyncio.wait([call], timeout=0.5)
        if not call.done():
            log.warning("%s did not stop when told to, and is being ended", self.name)
            self._broken = True
            call.cancel()
            await self._child.stop()
        await asyncio.gather(call, return_exceptions=True)

    def _remember(self, session_id: str, directory: Path, opened: Any) -> Session:
        current = {each.id: each.current_value for each in opened.config_options or ()}
        model, mode = str(current.get("model", "")), str(current.get("mode", ""))
        self._sessions[session_id] = Session(session_id, directory, model, mode)
        return self._sessions[session_id]

    @asynccontextmanager
    async def _calling(self) -> AsyncIterator[None]:
        name = self.name or "The agent"
        try:
            async with asyncio.timeout(self._timing.agent_start):
                yield
        except acp.RequestError as error:
            details = error.data.get("details", "") if isinstance(error.data, dict) else ""
            reason = f"{str(error).removeprefix('Internal error: ')} {details}".strip()
            raise AgentError(f"{name} reports: {reason}") from None
        except OSError as error:
            self._broken = True
            what = "did not answer" if isinstance(error, TimeoutError) else "stopped unexpectedly"
            raise AgentError(f"{name} {what}.") from None


class _Client:
    """The calls that an agent makes to Hydra."""

    def __init__(self, prompts: dict[str, Prompt]) -> None:
        self._prompts = prompts

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        if prompt := self._prompts.get(session_id):
            prompt.update(update)

    async def request_permission(
        self,
        session_id: str,
        tool_call: ToolCallUpdate,
        options: list[PermissionOption],
        **_: Any,
    ) -> RequestPermissionResponse:
        prompt = self._prompts.get(session_id)
        allowed = await prompt.permit(tool_call) if prompt else None
        # Never "always": an agent would apply that to every session in the folder.
        wanted = {True: "allow_once", False: "reject_once", None: None}[allowed]
        for option in options:
            if option.kind == wanted:
                chosen = AllowedOutcome(outcome="selected", option_id=option.option_id)
                return RequestPermissionResponse(outcome=chosen)
        return RequestPermissionResponse(outcome=DeniedOutcome(outcome="cancelled"))
