"""One running agent and its sessions. Importing this takes a second, so the pool defers it."""

import asyncio
import itertools
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import acp

from hydra_gateway.base.processes import Child
from hydra_gateway.base.timing import Timing
from hydra_gateway.tools.agents import opencode
from hydra_gateway.tools.agents.client import Client, content_blocks
from hydra_gateway.tools.agents.events import (
    AgentError,
    Event,
    LoginExpired,
    Mode,
    Text,
)
from hydra_gateway.tools.agents.folder_setup import NO_SETUP, FolderSetup
from hydra_gateway.tools.agents.idle_folders import IdleFolders
from hydra_gateway.tools.agents.mcp_server import NAME, Endpoint, McpServer, listing
from hydra_gateway.tools.agents.pending_requests import PendingRequests
from hydra_gateway.tools.agents.presets import CLAUDE, OPENCODE, OPENCODE_MODES, Preset
from hydra_gateway.tools.agents.project_config import AgentCommand
from hydra_gateway.tools.agents.prompt import Prompt
from hydra_gateway.tools.agents.refusals import understood
from hydra_gateway.tools.agents.session import Session
from hydra_gateway.tools.agents.session_tools import OpenCodeEndpoints, as_server
from hydra_gateway.tools.agents.shell_guard import ShellGuard
from hydra_gateway.tools.agents.tool_server import ToolServer
from hydra_gateway.tools.agents.toolbox import (
    NO_TOOLS,
    AgentTool,
    Toolbox,
    ToolResult,
    Tools,
)
from hydra_gateway.tools.files.attachments import SavedFile

log = logging.getLogger(__name__)

_CANCEL_SECONDS = 5
_CAPABILITIES = acp.schema.ClientCapabilities(
    elicitation=acp.schema.ElicitationCapabilities(form=acp.schema.ElicitationFormCapabilities())
)
_CUT_SHORT = {
    "max_tokens": "The model ran out of room for its answer.",
    "max_turn_requests": "The agent reached its limit of steps.",
    "refusal": "The model declined to go on.",
}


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
        self.name, self._modes, self._preset = preset.label, preset.modes, preset
        self.http_api: opencode.OpenCodeHttpApi | None = None
        self._child, self._guard, self._password, self._timing = child, guard, password, timing
        self._sessions: dict[str, Session] = {}
        self._client = Client()
        self._broken = self._lacks_login = False
        self._idle_folders = IdleFolders(self.leave, timing.folder_idle)
        self._setups = tools.wanted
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

    @property
    def is_reusable(self) -> bool:
        """An agent reads its login as it starts, so one that lacked it makes way for another."""
        return self.alive and not (
            self._lacks_login and not self._idle_folders.in_use and not self._client.prompts
        )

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
        with self._opening(session, servers) as arguments:
            async with self._agent_call():
                opened = await self._agent.new_session(**arguments)
            session.id = opened.session_id
            return self._remember(session, opened)

    async def resume_session(
        self, session_id: str, directory: Path, servers: Sequence[Any] = (), tools: Tools = NO_TOOLS
    ) -> Session | None:
        """Reopen a session, or return None if the agent no longer knows it."""
        if session := self._sessions.get(session_id):
            # An agent lists a server's tools once, as it opens the session.
            is_same = listing(session.tools) == listing(tools)
            is_current = is_same and session.setup == self._setups.get(directory, NO_SETUP)
            if is_current or self.http_api or not self._can_reopen:
                session.tools = tools
                return session
            await self._close_session(session)
        session = Session(session_id, directory, tools=tools)
        # What a load replays is dropped, since no prompt is listening.
        reopen = self._agent.resume_session if self._resumes else self._agent.load_session
        with self._opening(session, servers) as arguments:
            async with self._agent_call():
                try:
                    opened = await reopen(session_id=session_id, **arguments)
                except acp.RequestError as error:
                    if isinstance(understood(error, self.name, ""), LoginExpired):
                        raise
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
            await self._set_option(session, session.model_option, model)
            session.model = model

    async def set_effort(self, session: Session, effort: str) -> None:
        if effort != session.effort:
            await self._set_option(session, session.effort_option, effort)
            session.effort = effort

    def listed_commands(self, session: Session) -> dict[str, AgentCommand] | None:
        """None until the agent has listed them, which it does soon after a session opens."""
        return self._client.commands.get(session.id)

    async def commands(self, session: Session) -> dict[str, AgentCommand]:
        if self.http_api:
            return await self.http_api.commands(session.directory)
        with suppress(TimeoutError):
            async with asyncio.timeout(self._timing.agent_commands), self._client.listed:
                await self._client.listed.wait_for(lambda: session.id in self._client.commands)
        # An agent that lists none is waited for only once.
        return self._client.commands.setdefault(session.id, {})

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
        """Free what the agent keeps for a folder, such as its MCP servers. Its sessions go on."""
        can = self._capabilities.session_capabilities
        if self.http_api and self._endpoints and self.alive:
            await self.http_api.dispose(directory)
            self._tools.given.pop(directory, None)
            self._endpoints.forget_folder(directory)
        elif can and can.close and self._can_reopen and self.alive:
            for session in [s for s in self._sessions.values() if s.directory == directory]:
                await self._close_session(session)

    @property
    def can_be_confined(self) -> bool:
        """Whether its shell and file tools can be replaced."""
        return bool(self.http_api) or self._preset.label == CLAUDE

    @asynccontextmanager
    async def working_in(self, directory: Path, setup: FolderSetup) -> AsyncIterator[bool]:
        """Enter it before opening a session there. Yields whether the agent uses `setup.tools`."""
        async with self._idle_folders.using(directory):
            self._setups[directory] = setup
            if self.http_api:
                if self._tools.given.get(directory, setup) != setup:
                    await self.leave(directory)
                if setup != NO_SETUP and directory not in self._tools.given:
                    await self.http_api.open(directory, self._timing.agent_start)
                setup = self._tools.given.get(directory, NO_SETUP)
            yield bool(setup.tools)

    def problems_in(self, directory: Path) -> list[str]:
        """Why plugins did not load there, each once."""
        return self._tools.problems.pop(directory, [])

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

        Closing the generator cancels the work. A `text` that starts with a slash is a command.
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

        def is_own(asker: str) -> bool:
            return self._prompt_for(asker, session.directory) is prompt

        pending = PendingRequests(self.http_api, *where, is_own) if self.http_api else None
        cancel = partial(self._agent.cancel, session.id)
        prompt = self._client.prompts[session.id] = Prompt(
            session.id, self._guard, probe, pending, self._timing, toolbox, cancel
        )
        prompt.tools = self._served(session)
        if endpoint:
            endpoint.prompt, endpoint.tools = prompt, self._served(session)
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
            if prompt.context:
                if prompt.context[0] < session.context_tokens:
                    session.forget_what_it_was_told()
                session.context_tokens, session.context_size = prompt.context

    async def close(self) -> None:
        self._broken = True
        await self._idle_folders.close()
        with suppress(OSError):
            await self._agent.close()
        if self.http_api:
            await self.http_api.close()

    def _prompt_for(self, session_id: str, directory: Path) -> Prompt | None:
        """A sub-agent has a session of its own, and belongs to the one prompt in its folder."""
        prompts = self._client.prompts
        if session_id in self._sessions:
            return prompts.get(session_id)
        here = [each for each in prompts if self._sessions[each].directory == directory]
        return prompts[here[0]] if len(here) == 1 else None

    async def _set_option(self, session: Session, option: str, value: str) -> None:
        async with self._agent_call():
            changed = await self._agent.set_config_option(option, session.id, value)
        session.take_options(changed.config_options)

    async def _set_mode(self, session: Session, mode: Mode) -> None:
        # Any other agent may have left its mode by itself.
        if (wanted := self._modes[mode]) and not (self.http_api and session.mode == wanted):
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
    def _opening(self, session: Session, servers: Sequence[Any]) -> Iterator[dict[str, Any]]:
        """Yields the arguments to open a session with. OpenCode gets the rest by folder."""
        arguments: dict[str, Any] = {"cwd": str(session.directory), "mcp_servers": [*servers]}
        if not self.http_api:
            session.setup = setup = self._setups.get(session.directory, NO_SETUP)
            arguments |= setup.for_claude() if setup.tools else {}
            if served := self._served(session):
                session.endpoint = endpoint = self._mcp.add()
                endpoint.tools, can = served, self._capabilities.mcp_capabilities
                hydra = as_server(endpoint, speaks_http=bool(can and can.http))
                setup = replace(setup, servers={**setup.servers, NAME: hydra})
            arguments["mcp_servers"] += setup.acp_servers()
        try:
            yield arguments
        finally:
            if session.endpoint and self._sessions.get(session.id) is not session:
                self._mcp.remove(session.endpoint)

    def _served(self, session: Session) -> Tools:
        """Its tools on the `hydra` server, which for Claude Code include the confined ones."""

        def call(name: str, arguments: Mapping[str, Any]) -> Awaitable[ToolResult]:
            return self._client.prompts[session.id].call_tool(name, arguments)

        confined = session.setup.tools.items()
        return {**session.tools, **{n: AgentTool(d, partial(call, n)) for n, d in confined}}

    @property
    def _resumes(self) -> bool:
        can = self._capabilities.session_capabilities
        return bool(can and can.resume)

    @property
    def _can_reopen(self) -> bool:
        return self._resumes or bool(self._capabilities.load_session)

    async def _close_session(self, session: Session) -> None:
        self._sessions.pop(session.id, None)
        self._client.commands.pop(session.id, None)
        if session.endpoint:
            self._mcp.remove(session.endpoint)
        if self._endpoints:
            self._endpoints.forget_session(session.id)
        with suppress(AgentError):
            async with self._agent_call():
                await self._agent.close_session(session.id)

    def _remember(self, session: Session, opened: Any) -> Session:
        self._sessions[session.id] = session
        session.take_options(opened.config_options)
        return session

    @asynccontextmanager
    async def _agent_call(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._timing.agent_start):
                yield
        except acp.RequestError as error:
            failure = understood(error, self.name, self._preset.login)
            self._lacks_login |= isinstance(failure, LoginExpired)
            raise failure from None
        except OSError as error:
            self._broken = True
            what = "did not answer" if isinstance(error, TimeoutError) else "stopped unexpectedly"
            raise AgentError(f"{self.name} {what}.") from None
