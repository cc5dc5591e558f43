"""The `hydra` MCP server, as agents reach it."""

import asyncio
import json

import httpx
import pytest

from hydra_gateway.tools.agents.events import AgentError, Mode
from hydra_gateway.tools.agents.mcp_server import McpServer
from hydra_gateway.tools.agents.session_tools import as_server
from hydra_gateway.tools.agents.toolbox import AgentTool, ToolResult, define
from tests.rig import acp_agent
from tests.rig.model import Reply
from tests.support.coding import steps, tool
from tests.support.waits import eventually

LIST = {"jsonrpc": "2.0", "id": 7, "method": "tools/list"}


async def test_prompts_that_overlap_in_one_folder_each_get_their_own_tools(coder, tmp_path):
    (folder := tmp_path / "copy").mkdir()
    both, heard = asyncio.Barrier(2), {}

    def script(request):
        (name,) = (each for each in request.tools if each.startswith("hydra"))
        (schema,) = (t["function"] for t in request.body["tools"] if t["function"]["name"] == name)
        return steps(tool(name, **dict.fromkeys(schema["parameters"]["required"], "x")), "")(
            request
        )

    async def ask(connection, field):
        async def answer(arguments):
            heard[field] = dict(arguments)
            await both.wait()
            return ToolResult("Taken.")

        tools = {"answer": AgentTool(define("Answer", 1, **{field: ("string", "")}), answer)}
        async with connection.temporary_session(folder, tools=tools) as session:
            async for _ in connection.prompt(session, Mode.READ, "Go"):
                pass

    async with coder.hydra.tools.agents.default.lease() as connection:
        coder.model.script = script
        await asyncio.gather(ask(connection, "verdict"), ask(connection, "plan"))
        await asyncio.gather(ask(connection, "risk"), ask(connection, "title"))
        coder.model.script = lambda request: Reply("Hello")
        async with connection.temporary_session(folder) as session:
            async for _ in connection.prompt(session, Mode.WORK, "Go"):
                pass

    assert heard == {name: {name: "x"} for name in ("verdict", "plan", "risk", "title")}
    assert not [name for name in coder.model.requests[-1].tools if "hydra" in name]


async def test_it_answers_only_a_sessions_token_and_runs_nothing_between_prompts():
    await (server := McpServer()).start()
    endpoint = server.add()
    endpoint.tools = {"ping": AgentTool(define("Ping", 0), None)}
    call = LIST | {"method": "tools/call", "params": {"name": "ping"}}
    bridge = as_server(endpoint, speaks_http=False)
    process = await asyncio.create_subprocess_exec(
        *bridge.command, env=bridge.values, stdin=-1, stdout=-1
    )
    answers = []
    for message in (LIST, call):
        process.stdin.write(json.dumps(message).encode() + b"\n")
        answers.append(json.loads(await process.stdout.readline())["result"])
    await process.communicate(b"")
    async with httpx.AsyncClient(trust_env=False) as client:
        garbled = await client.post(endpoint.url, content="[", headers=endpoint.headers)
        server.remove(endpoint)
        late = await client.post(endpoint.url, json=LIST, headers=endpoint.headers)
    server.close()

    assert [each["name"] for each in answers[0]["tools"]] == ["ping"]
    assert answers[1]["content"][0]["text"] == "The turn has ended."
    assert (garbled.status_code, late.status_code) == (400, 403)


async def test_opening_a_session_on_an_agent_that_has_been_replaced_says_so(quick_coder, tmp_path):
    agent = quick_coder.hydra.tools.agents.default
    tools = {"answer": AgentTool(define("Answer", 1, verdict=("string", "")), None)}
    async with agent.lease() as connection:
        for process in quick_coder.running(acp_agent.__file__):
            process.kill()
        await eventually(lambda: not connection.alive)

        async with agent.lease():
            with pytest.raises(AgentError, match="stopped unexpectedly"):
                await connection.new_session(tmp_path, (), tools)
