"""Giving each of an agent's sessions its own tools, through the `hydra` MCP server."""

import sys
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from hydra_gateway.tools.agents.events import AgentError
from hydra_gateway.tools.agents.mcp_server import NAME, Endpoint, Json, McpServer, listing
from hydra_gateway.tools.agents.opencode import OpenCodeHttpApi
from hydra_gateway.tools.agents.project_config import Server
from hydra_gateway.tools.agents.toolbox import Tools

_BRIDGE = Path(__file__).with_name("mcp_bridge.py")


def as_server(endpoint: Endpoint, *, speaks_http: bool) -> Server:
    if speaks_http:
        return Server((), endpoint.url, endpoint.headers)
    command = (sys.executable, "-I", str(_BRIDGE), endpoint.url)
    return Server(command, "", {"HYDRA_MCP_TOKEN": endpoint.token})


@dataclass
class _Registration:
    name: str
    endpoint: Endpoint
    listed: list[Json] | None = None
    in_use: bool = False


class OpenCodeEndpoints:
    """OpenCode keeps MCP servers by folder, and tells them nothing of the session that calls.

    So prompts that overlap in a folder get `hydra`, `hydra-2` and so on, each hidden from the rest.
    """

    def __init__(self, server: McpServer, http_api: OpenCodeHttpApi) -> None:
        self._server, self._http_api = server, http_api
        self._folders: dict[Path, list[_Registration]] = defaultdict(list)
        self._allowed: dict[str, str] = {}

    @asynccontextmanager
    async def lend(self, directory: Path, session: str, tools: Tools) -> AsyncIterator[Endpoint]:
        here = self._folders[directory]
        if not (free := next((each for each in here if not each.in_use), None)):
            free = _Registration(f"{NAME}-{len(here) + 1}" if here else NAME, self._server.add())
            here.append(free)
        free.in_use, free.endpoint.tools = True, tools
        try:
            await self._register(directory, session, free)
            yield free.endpoint
        finally:
            free.in_use, free.endpoint.tools = False, {}

    def forget_folder(self, directory: Path) -> None:
        for each in self._folders.pop(directory, ()):
            self._server.remove(each.endpoint)

    def forget_session(self, session: str) -> None:
        self._allowed.pop(session, None)

    async def _register(self, directory: Path, session: str, lent: _Registration) -> None:
        api, endpoint = self._http_api, lent.endpoint
        failure = AgentError("OpenCode did not take Hydra's tools. Try again.")
        if lent.listed != (wanted := listing(endpoint.tools)):
            lent.listed = None
            if not await api.add_server(directory, lent.name, endpoint.url, endpoint.headers):
                raise failure
            lent.listed = wanted
        if self._allowed.get(session) != lent.name:
            if not await api.allow_only_server(directory, session, lent.name):
                raise failure
            self._allowed[session] = lent.name
