"""Other makers' agents through real turns. They are large, so these run only when asked for:

npm install --prefix DIR @agentclientprotocol/{claude-agent-acp,codex-acp} @google/gemini-cli
TEST_AGENTS_PATH=DIR/node_modules/.bin:<the folder of Node 22 or newer> pytest <this file>
"""

import os
from dataclasses import replace

import pytest

from tests.rig.model import Reply
from tests.rig.other_apis import OtherApis
from tests.support.coding import commit, steps, told, tool, tool_results
from tests.support.other_agents import give_agent

pytestmark = pytest.mark.skipif(
    "TEST_AGENTS_PATH" not in os.environ, reason="TEST_AGENTS_PATH is not set"
)
HYDRA = {
    "claude": "mcp__hydra__",
    "codex": "mcp__hydra.",
    "gemini": "mcp_hydra_",
    "copilot": "hydra-",
}
SHELL = {
    "claude": tool("mcp__hydra__bash", command="echo 2 > app.py", unconfined=True),
    "codex": tool(
        "exec_command",
        cmd="echo 2 > app.py",
        sandbox_permissions="require_escalated",
        justification="To write",
    ),
    "gemini": tool("run_shell_command", command="echo 2 > app.py"),
    "copilot": tool("bash", command="echo 2 > app.py", description="Write"),
}


@pytest.fixture
async def start(unstarted, repository):
    async with OtherApis(unstarted.model) as apis:

        async def start(name, **timing):
            give_agent(unstarted, name, apis.url)
            unstarted.timing = replace(unstarted.timing, **timing)
            return await unstarted.start()

        yield start
        await unstarted.stop()


@pytest.mark.parametrize("name", HYDRA)
async def test_a_turn_asks_runs_a_command_sends_a_file_and_is_resumed(start, repository, name):
    commit(repository, {".claude/commands/greet.md": "Greet $ARGUMENTS warmly."})
    bot, prefix = await start(name, folder_idle=0.1), HYDRA[name]
    bot.model.script = steps(
        tool(f"{prefix}ask", question="Which?", options=["One", "Two"]),
        SHELL[name],
        tool(f"{prefix}send_file", path="app.py"),
        tool(f"{prefix}remember", text="Two is best"),
        "Over.",
    )
    bot.owner.send("/code zebra")
    await bot.owner.taps("Two")
    await bot.owner.card("Allow once", "echo 2 > app.py")
    await bot.owner.taps("Allow once", expecting="Done. 1 file")

    assert "The user answered: Two" in tool_results(bot.model)[0]
    assert list(bot.owner.files().values()) == [b"2\n"]
    kinds = [kind for (kind,) in bot.query("SELECT kind FROM decisions")]
    assert kinds == ["agent question", "permission", "note"]

    (found,) = await told(bot, tool(f"{prefix}search", words="zebra"), saying="/greet Ann")
    assert "user: zebra" in found
    assert "Greet Ann warmly." in bot.model.requests[-1].text
    assert "The user answered: Two" in bot.model.requests[-1].text

    if name == "codex":
        await bot.owner.says("/code /status", "Session")
    elif name == "gemini":
        await bot.owner.says("/init", "GEMINI.md has been created")
    else:
        await told(bot, saying="/init")
        assert ".md" in bot.model.requests[-1].text.rpartition("Over.")[2]
    await bot.owner.says("/compact", "cannot be told" if name == "gemini" else "Compacted.")

    bot.model.script = lambda request: Reply("invalid x-api-key", status=401)
    bot.owner.send("/code more")
    # The Copilot CLI says so in its answer, and reports no error.
    await bot.owner.sees("Authentication failed" if name == "copilot" else "its login has expired")


async def test_claude_code_works_in_the_sandbox_with_its_sub_agents(start, repository, unstarted):
    (private := unstarted.root / "home" / "diary.txt").write_text("private-words")
    helper = "---\nname: tidier\ndescription: Tidies\ntools: Read, Bash\n---\nYou are the tidier."
    commit(repository, {".claude/agents/tidier.md": helper})
    bot, asked = await start("claude"), []
    options = [{"label": each, "description": "A colour"} for each in ("Red", "Blue")]
    question = {"question": "Which?", "header": "Colour", "options": options, "multiSelect": False}
    task = {"description": "Tidy", "prompt": f"Tidy @{private}", "subagent_type": "tidier"}
    outer = steps(
        tool("mcp__hydra__edit", filePath="app.py", oldString="1", newString="2"),
        tool(
            "mcp__hydra__bash", command=f"git commit -qam Raise; git log --format=%s; cat {private}"
        ),
        tool("Bash", command=f"cat {private}"),
        tool("Read", file_path=str(private)),
        tool("AskUserQuestion", questions=[question]),
        tool("Agent", **task, run_in_background=False),
        "Over.",
    )
    inner = steps(tool("mcp__hydra__bash", command=f"cat {private}; touch made"), "Tidied.")

    def script(request):
        if "You are the tidier" not in str(request.body["raw"]["system"]):
            return outer(request)
        asked.append(request)
        return inner(request)

    bot.model.script = script
    bot.owner.send("/code go on")
    await bot.owner.card("Blue: A colour")
    await bot.owner.says("Green", expecting="Done. 2 files")

    results = tool_results(bot.model)
    assert ("Raise" in results[1], "Green" in results[4]) == (True, True)
    assert not any("private-words" in str(each.body) for each in bot.model.requests)
    assert not {"Bash", "Read", "mcp__hydra__edit"} & set(asked[0].tools)
    assert bot.query("SELECT kind FROM decisions") == [("agent question",)]

    await bot.owner.says("/model effort low", "The effort")
    await told(bot)
    assert bot.model.requests[-1].body["raw"]["output_config"]["effort"] == "low"
