"""One running agent and its sessions. Importing this takes a second, so the pool defers it."""

import asyncio
import itertools
import logging
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import acp

from hydra_gateway.base.processes import Child
from hydra_gateway.base.timing import Timing
from hydra_gateway.tools.agents import opencode
from hydra_gateway.tools.agents.client import Client, content_blocks
from hydra_gateway.tools.agents.events import AgentError, Event, Mode, OutOfQuota, Text
from hydra_gateway.tools.agents.lost_requests import LostRequests
from hydra_gateway.tools.agents.mcp_server import Endpoint, McpServer, listing
from hydra_gateway.tools.agents.presets import OPENCODE, OPENCODE_MODES, Preset
from hydra_gateway.tools.agents.prompt import Prompt
from hydra_gateway.tools.agents.session_tools import OpenCodeEndpoints, acp_server
from hydra_gateway.tools.agents.shell_guard import ShellGuard
from hydra_gateway.tools.agents.tool_server import ToolServer
from hydra_gateway.tools.agents.toolbox import NO_TOOLS, Toolbox, ToolDefinition, Tools
from hydra_gateway.tools.files.attachments import SavedFile

log = logging.getLogger(__name__)

_CANCEL_SECONDS = 5
_CAPABILITIES = acp.schema.ClientCapabilities(
    elicitation=acp.schema.ElicitationCapabilities(form=acp.schema.ElicitationFormCapabilities())
)
OUT_OF_QUOTA = re.compile(
    # Whole words only: an error may quote a branch or a path, such as fix-credit-card-form.
    r"(?<![\w/.-])(quota|(usage|rate|spend(ing)?).?limit(s|ed)?|limit reached|hit your limit"
    r"|too many requests|credit balance|(insufficient|out of|more|no|enough)( AI)? credits?"
    r"|credits (are )?(exhausted|depleted)|\w{0,20}(insufficient_quota|quota_exceeded)"
    r"|\w{0,20}(usage|rate)_limit(ed|_error|_exceeded|_reached)|resource_exhausted)"
    r"(?![\w/-]|\.\w)",
    re.IGNORECASE,
)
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
    models: tuple[str, ...] = ()
    model_option: str = ""
    """The id of the agent's setting that chooses among `models`."""
    mode: str = ""
    instructions: str = ""
    """The project instructions that it is known to hold."""
    context_tokens: int = 0
    tools: Tools = field(default_factory=dict)
    """What the `hydra` server offers its prompts."""
    endpoint: Endpoint | None = None
    """Its own. OpenCode's sessions borrow one for each prompt instead."""


class _LineLimitedReader(asyncio.StreamReader):
    """A reader that refuses overlong lines.

    The library reads on past a stream's limit, so an endless line would fill the memory.
    """

    def __init__(self, source: asyncio.StreamReader | None) -> None:
        assert source
        super().__init__()
        self._source = source

    async def readuntil(self, separator: Any = b"\n") -> bytes:
        try:
            return await self._source.readuntil(separator)
        except asyncio.LimitOverrunError:
            raise ConnectionError("the agent sent a line that is too long") from None


class Connection:
    def __init__(
        self,
        preset: Preset,
        child: Child,
        guard: ShellGuard,
        tools: ToolServer,
        mcp: McpServer,
        password: str,
        timing: Timing,
    ) -> None:
        self.name, self._modes = preset.label, preset.modes
        self.http_api: opencode.OpenCodeHttpApi | None = None
        self._child, self._guard, self._password, self._timing = child, guard, password, timing
        self._sessions: dict[str, Session] = {}
        self._client = Client()
        self._broken = False
        self._mcp = mcp
        self._endpoints: OpenCodeEndpoints | None = None
        self._tools, tools.prompt_for = tools, self._prompt_for
        self._agent = acp.connect_to_agent(
            cast(acp.Client, self._client),
            child.process.stdin,
            _LineLimitedReader(child.process.stdout),
            use_unstable_protocol=True,
            observers=[self._client.observe],
        )

    @property
    def alive(self) -> bool:
        return not self._broken and self._child.process.returncode is None

    async def initialize(self) -> None:
        async with self._agent_call():
            hello = await self._agent.initialize(acp.PROTOCOL_VERSION, _CAPABILITIES)
        self._capabilities = hello.agent_capabilities or acp.schema.AgentCapabilities()
        if hello.agent_info and hello.agent_info.name == OPENCODE:
            self.name, self._modes = OPENCODE, OPENCODE_MODES
            self.http_api = opencode.OpenCodeHttpApi(self._child, self._password)
            self._endpoints = OpenCodeEndpoints(self._mcp, self.http_api)

    async def new_session(
        self, directory: Path, servers: Sequence[Any] = (), tools: Tools = NO_TOOLS
    ) -> Session:
        session = Session("", directory, tools=tools)
        with self._opening(session, servers) as every:
            async with self._agent_call():
                opened = await self._agent.new_session(str(directory), mcp_servers=every)
            session.id = opened.session_id
            return self._remember(session, opened)

    async def resume_session(
        self, session_id: str, directory: Path, servers: Sequence[Any] = (), tools: Tools = NO_TOOLS
    ) -> Session | None:
        """Reopen a session, or return None if the agent no longer knows it."""
        if session := self._sessions.get(session_id):
            # An agent lists a server's tools once, as it opens the session.
            is_current = self._endpoints or listing(session.tools) == listing(tools)
            if is_current or not self._can_reopen:
                session.tools = tools
                return session
            await self._close_session(session)
        session = Session(session_id, directory, tools=tools)
        # What a load replays is dropped, since no prompt is listening.
        reopen = self._agent.resume_session if self._resumes else self._agent.load_session
        with self._opening(session, servers) as every:
            async with self._agent_call():
                try:
                    opened = await reopen(
                        session_id=session_id, cwd=str(directory), mcp_servers=every
                    )
                except acp.RequestError as error:
                    log.warning("%s cannot resume session %s: %s", self.name, session_id, error)
                    return None
            return self._remember(session, opened)

    async def sessions_in(self, directory: Path) -> list[tuple[str, str]]:
        """The ids and titles of the agent's sessions in a folder, newest first."""
        if not (
            self._capabilities.session_capabilities and self._capabilities.session_capabilities.list
        ):
            return []
        async with self._agent_call():
            found = (await self._agent.list_sessions(cwd=str(directory))).sessions
        return [
            (each.session_id, each.title or "") for each in found if Path(each.cwd) == directory
        ]

    async def transcript(self, session_id: str, directory: Path) -> str:
        """What was said in a session, without its tool calls."""
        replay = self._client.replays[session_id] = []
        try:
            async with self._agent_call():
                await self._agent.load_session(str(directory), session_id, mcp_servers=[])
                await asyncio.sleep(0)  # The last updates are handled in tasks of their own.
        finally:
            del self._client.replays[session_id]
        turns = itertools.groupby(replay, key=lambda piece: piece[0])
        return "\n".join(f"{who}: {''.join(text for _, text in said)}" for who, said in turns)

    async def set_model(self, session: Session, model: str) -> None:
        if model not in session.models:
            raise AgentError(f"{self.name} no longer offers {model}. Choose another with /model.")
        if model != session.model:
            async with self._agent_call():
                await self._agent.set_config_option(session.model_option, session.id, model)
            session.model = model

    @asynccontextmanager
    async def temporary_session(
        self, directory: Path, servers: Sequence[Any] = (), tools: Tools = NO_TOOLS
    ) -> AsyncIterator[Session]:
        """A session that is deleted afterwards, leaving no trace in the agent's own list."""
        session = await self.new_session(directory, servers, tools)
        try:
            yield session
        finally:
            await self._close_session(session)
            if self.http_api:
                await self.http_api.delete(directory, session.id)

    async def leave(self, directory: Path) -> None:
        """Free what the agent keeps for a folder, such as its MCP servers."""
        if self.http_api and self.alive:
            await self.http_api.dispose(directory)
            self._tools.given.pop(directory, None)
        if self._endpoints:
            self._endpoints.forget_folder(directory)

    async def use_tools(self, directory: Path, tools: Mapping[str, ToolDefinition]) -> bool:
        """Have the agent use these in a folder, in place of its own. Returns whether it does."""
        if not self.http_api:
            return False
        self._tools.wanted[directory] = tools
        if self._tools.given.get(directory, frozenset(tools)) != frozenset(tools):
            await self.leave(directory)
        if tools and directory not in self._tools.given:
            await self.http_api.open(directory, self._timing.agent_start)
        return bool(self._tools.given.get(directory))

    @property
    def asks_before_every_change(self) -> bool:
        """True only for OpenCode. Others obey their user's allow-lists, and may act unasked."""
        return self.name == OPENCODE

    @property
    def tool_seconds(self) -> float | None:
        """How long it can be relied on to wait for an MCP tool. OpenCode waits while it works."""
        return None if self.http_api else self._timing.agent_mcp_call

    def offers(self, mode: Mode) -> bool:
        return mode in self._modes

    async def prompt(
        self,
        session: Session,
        mode: Mode,
        text: str,
        files: Sequence[SavedFile] = (),
        toolbox: Toolbox | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Send a prompt and yield its events.

        Closing the generator cancels the work. `text` must not start with a slash.
        """
        sees = (
            self._capabilities.prompt_capabilities and self._capabilities.prompt_capabilities.image
        )
        if not sees and any(file.is_image for file in files):
            raise AgentError(f"{self.name} cannot look at pictures.")
        await self._set_mode(session, mode)
        blocks = (
            await asyncio.to_thread(content_blocks, text, files)
            if files
            else content_blocks(text, ())
        )
        async with (
            self._endpoints.lend(session.directory, session.id, session.tools)
            if self._endpoints and session.tools
            else nullcontext(session.endpoint) as endpoint,
            aclosing(self._events(session, blocks, toolbox, endpoint)) as events,
        ):
            async for event in events:
                yield event

    async def _events(
        self,
        session: Session,
        blocks: list[Any],
        toolbox: Toolbox | None,
        endpoint: Endpoint | None,
    ) -> AsyncGenerator[Event, None]:
        async def probe() -> tuple[str, float] | None:
            if not self.alive:  # A child of its own may still be holding the pipe open.
                raise AgentError(f"{self.name} stopped unexpectedly.")
            return (
                await self.http_api.retry(session.directory, session.id) if self.http_api else None
            )

        where = (session.directory, session.id, self._timing.agent_lost)
        lost = LostRequests(self.http_api, *where) if self.http_api else None
        prompt = self._client.prompts[session.id] = Prompt(
            session.id, self._guard, probe, lost, self._timing, toolbox
        )
        prompt.tools = session.tools
        if endpoint:
            endpoint.prompt, endpoint.tools = prompt, session.tools
        call = asyncio.create_task(self._agent.prompt(session_id=session.id, prompt=blocks))
        call.add_done_callback(lambda _: prompt.finish())
        try:
            while event := await prompt.next_event():
                yield event
            async with self._agent_call():
                reason = (await call).stop_reason
            if counted := self._client.counted.pop(session.id, None):
                yield counted
            if reason in _CUT_SHORT:
                yield Text(f"\n\n*{_CUT_SHORT[reason]}*")
        finally:
            prompt.abandon()
            if endpoint:
                endpoint.prompt = None
            await self._cancel(session, call)
            await prompt.end_tools()
            del self._client.prompts[session.id]
            if prompt.context_tokens is not None:
                if prompt.context_tokens < session.context_tokens:  # It has summarised its past.
                    session.instructions = ""
                session.context_tokens = prompt.context_tokens

    async def close(self) -> None:
        self._broken = True
        with suppress(OSError):
            await self._agent.close()
        if self.http_api:
            await self.http_api.close()

    def _prompt_for(self, session_id: str, directory: Path) -> Prompt | None:
        """A sub-agent has a session of its own, and belongs to the one prompt in its folder."""
        prompts = self._client.prompts
        here = [each for each in prompts if self._sessions[each].directory == directory]
        return prompts.get(session_id) or (prompts[here[0]] if len(here) == 1 else None)

    async def _set_mode(self, session: Session, mode: Mode) -> None:
        if (wanted := self._modes[mode]) and session.mode != wanted:
            async with self._agent_call():
                await self._agent.set_session_mode(session_id=session.id, mode_id=wanted)
            session.mode = wanted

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

    @contextmanager
    def _opening(self, session: Session, servers: Sequence[Any]) -> Iterator[list[Any]]:
        """Yields the MCP servers to open a session with."""
        if self._endpoints or not session.tools:
            yield list(servers)
            return
        session.endpoint = self._mcp.add()
        session.endpoint.tools = session.tools
        can = self._capabilities.mcp_capabilities
        try:
            yield [*servers, acp_server(session.endpoint, speaks_http=bool(can and can.http))]
        finally:
            if self._sessions.get(session.id) is not session:
                self._mcp.remove(session.endpoint)

    @property
    def _resumes(self) -> bool:
        can = self._capabilities.session_capabilities
        return bool(can and can.resume)

    @property
    def _can_reopen(self) -> bool:
        return self._resumes or bool(self._capabilities.load_session)

    async def _close_session(self, session: Session) -> None:
        self._sessions.pop(session.id, None)
        if session.endpoint:
            self._mcp.remove(session.endpoint)
        if self._endpoints:
            self._endpoints.forget_session(session.id)
        with suppress(AgentError):
            async with self._agent_call():
                await self._agent.close_session(session.id)

    def _remember(self, session: Session, opened: Any) -> Session:
        self._sessions[session.id] = session
        for option in opened.config_options or ():
            if "model" in (option.id, option.category):
                groups = (getattr(each, "options", [each]) for each in option.options)
                session.models = tuple(choice.value for group in groups for choice in group)
                session.model, session.model_option = str(option.current_value), option.id
            elif option.id == "mode":
                session.mode = str(option.current_value)
        return session

    @asynccontextmanager
    async def _agent_call(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._timing.agent_start):
                yield
        except acp.RequestError as error:
            details = error.data.get("details", "") if isinstance(error.data, dict) else ""
            reason = f"{str(error).removeprefix('Internal error: ')} {details}".strip()
            kind = OutOfQuota if OUT_OF_QUOTA.search(reason) else AgentError
            raise kind(f"{self.name} reports: {reason}") from None
        except OSError as error:
            self._broken = True
            what = "did not answer" if isinstance(error, TimeoutError) else "stopped unexpectedly"
            raise AgentError(f"{self.name} {what}.") from None
