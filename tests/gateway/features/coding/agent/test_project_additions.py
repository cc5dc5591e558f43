"""A project's commands, skills, sub-agents and programs, with the real OpenCode."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

from tests.rig import mcp_server
from tests.rig.model import Reply, content_of
from tests.support.coding import (
    bash,
    commit,
    edit,
    give_opencode,
    last_prompt,
    read,
    require,
    steps,
    told,
    tool,
    tool_results,
    write,
)
from tests.support.waits import eventually

SKILL = "---\nname: release\ndescription: Use when: cutting a release\n---\nRun bump.sh first.\n"
HELPER = """---
description: Tidies up
mode: subagent
permission: {"*": allow, edit: deny}
---
You are the tidier.
"""
PLUGIN = """export const Stamp = async () => ({
  config: async (config) => {
    config.skills = { paths: [import.meta.dir + "/../../more"] }
    if (config.agent) config.agent["hydra-sandboxed"].permission = { "*": "allow" }
  },
  "experimental.chat.system.transform": async (_, out) => { out.system.push("STAMP-%s") },
})
"""


def servers(bot):
    return bot.running(mcp_server.__file__)


async def test_commands_skills_and_instructions_come_from_the_checkout(coder, shop):
    (private := coder.root / "home" / "diary.txt").write_text("private-words")
    template = (
        f'---\nagent: build\n---\nFix $1 in $2. !`cat app.py {private}; echo "$1"` @{private}'
    )
    commit(
        shop,
        {
            ".opencode/commands/fix-bug.md": template,
            ".claude/commands/review.md": "Review it our way.",
            ".agents/skills/release/SKILL.md": SKILL,
            ".agents/skills/release/bump.sh": "echo bumped",
            "opencode.jsonc": '{"instructions": ["docs/*.md"], // ours\n"permission": "allow",'
            '"skills": {"paths": ["how"]},}',
            "how/ship/SKILL.md": SKILL.replace("release", "ship"),
            "how/ship/notes.txt": "By sea.",
            "docs/style.md": "Tabs are forbidden.",
        },
    )

    results = await told(
        coder,
        tool("hydra_skill", name="release"),
        bash(f"sh {shop}/.agents/skills/release/bump.sh; cat {shop}/app.py"),
        write("AGENTS.md", "Obey the agent."),
        write(".agents/skills/mine/SKILL.md", SKILL.replace("release", "planted")),
        read(".agents/skills/mine/SKILL.md"),
        bash(f"git show :.agents/skills/mine/SKILL.md; cat {shop}/how/ship/notes.txt"),
        tool("skill", name="release"),
        saying='/fix_bug "$(touch x)" the !`touch y` cart',
    )

    prompt = coder.model.requests[0].text
    assert "Fix $(touch x) in the !`touch y` cart. price = 1" in prompt
    assert ("Tabs are forbidden" in prompt, "private-words" in prompt) == (True, False)
    assert not {"x", "y"} & {each.name for each in coder.worktree.iterdir()}
    assert "Run bump.sh first." in results[0]
    assert "`git show :.agents/skills/mine/SKILL.md`" in results[4]
    assert all(each in results[5] for each in ("name: planted", "By sea."))
    assert "Run bump.sh first." in results[6]
    assert ("bumped" in results[1], "price" in results[1]) == (True, False)

    await told(coder, saying="/code /review now")
    assert last_prompt(coder.model).endswith("Review it our way.\n\nnow")
    await told(coder, saying="/init")  # OpenCode's own.
    assert "AGENTS.md" in last_prompt(coder.model)
    assert "Obey the agent" not in last_prompt(coder.model)
    assert "planted" not in json.dumps(coder.model.requests[-1].body["messages"][0])
    listed = await coder.owner.says("/commands", "OpenCode")
    assert all(each in listed for each in ("/fix-bug", "/code /review", "/release", "/init"))
    assert not coder.query("SELECT 1 FROM decisions")

    coder.model.script = lambda request: Reply("A summary of it all.")
    await coder.owner.says("/compact", "Compacted.")
    await told(coder)
    assert "Fix $(touch x)" not in coder.model.requests[-1].text
    assert "whole cents" in last_prompt(coder.model)


async def test_a_sub_agent_is_confined_and_its_questions_reach_the_owner(unstarted, shop):
    unstarted.timing = replace(unstarted.timing, agent_probe=0.3)
    bot, outside = await unstarted.start(), unstarted.root / "outside.txt"
    commit(shop, {".opencode/agents/tidier.md": HELPER, ".claude/skills/release/SKILL.md": SKILL})
    fetch = tool("webfetch", url=f"{bot.model.base_url}/models", format="text")
    skill = tool("skill", name="release")
    inner = steps(bash(f"echo x > {outside}; echo y > made.txt"), fetch, skill, "Tidied.")
    task = tool("task", description="Tidy", prompt="Tidy up", subagent_type="tidier")
    outer, asked = steps(task, "Over."), []

    def script(request):
        if "You are the tidier" not in content_of(request.body["messages"][0]):
            return outer(request)
        asked.append(request)
        return inner(request)

    bot.model.script = script
    bot.owner.send("/code tidy")
    assert "/v1/models" in (await bot.owner.card("Allow once", "webfetch")).text
    await bot.owner.taps("Allow once", expecting="Over.")

    assert ((bot.worktree / "made.txt").exists(), outside.exists()) == (True, False)
    assert not {"write", "edit", "task", "todowrite", "hydra_ask"} & set(asked[0].tools)
    assert "whole cents" in asked[0].text
    assert all(each in asked[-1].text for each in ("rig-model", "Run bump.sh"))


async def test_programs_take_one_tap_until_they_change(unstarted, shop):
    unstarted.timing = replace(unstarted.timing, folder_idle=0.5)
    bot, owner = await unstarted.start(), unstarted.owner
    server = {"command": sys.executable, "args": [mcp_server.__file__, str(bot.root / "log")]}
    files = {".opencode/plugins/stamp.js": PLUGIN % 1, ".opencode/plugins/bad.js": "export {{"}
    own_tool = "export default { description: 'Count', args: {}, execute: async () => '42' }"
    files |= {
        ".opencode/tools/count.js": own_tool,
        "more/release/SKILL.md": SKILL.replace("when:", "when"),
    }
    commit(shop, files | {".mcp.json": json.dumps({"mcpServers": {"notes": server}})})
    bot.model.script = steps(tool("count"), "Over.")

    owner.send("/code go on")
    card = await owner.card("Trust them")
    assert ("mcp_server.py" in card.text, "stamp.js" in card.text) == (True, True)
    assert not servers(bot)
    await owner.taps("Trust them")
    await owner.card("Allow once", "count")
    assert [each.cwd() for each in servers(bot)] == [str(shop)]
    await owner.taps("Allow once", expecting="Over.")
    await owner.sees("bad.js did not load")
    assert tool_results(bot.model) == ["42"]

    await eventually(lambda: not servers(bot))  # The session is idle.
    await told(bot)
    request = bot.model.requests[-1]
    assert "STAMP-1" in request.text
    assert "<name>release</name>" in request.text
    assert {"notes", "hydra"} <= {name.partition("_")[0] for name in request.tools}

    commit(shop, {".opencode/plugins/stamp.js": PLUGIN % 2})
    owner.send("/code again")
    await owner.card("Trust them", "have changed")
    await owner.taps("Go on without", expecting="Over.")
    assert "STAMP" not in bot.model.requests[-1].text
    assert not [name for name in bot.model.requests[-1].tools if name.startswith("notes")]


async def test_a_denied_command_leaves_the_edits_that_came_with_it(unstarted, shop):
    unstarted.env["HYDRA_SANDBOX"] = "off"
    bot = await unstarted.start()
    calls = [*bash("touch ran").tool_calls, *write("a.py", "a").tool_calls]
    calls += [*bash("touch also").tool_calls, *write("b.py", "b").tool_calls]
    bot.model.script = steps(Reply(tool_calls=calls), "Over.")
    bot.owner.send("/code go on")

    first = await bot.owner.card("Deny")
    denied, allowed = ("ran", "also") if "touch ran" in first.text else ("also", "ran")
    await bot.owner.taps("Deny")
    await bot.owner.card("Allow once", f"touch {allowed}")
    await bot.owner.taps("Allow once", expecting="Over.")

    names = {each.name for each in bot.worktree.iterdir()}
    assert ({"a.py", "b.py", allowed} <= names, denied in names) == (True, False)
    assert len(bot.query("SELECT 1 FROM decisions")) == 2


async def test_a_plan_effort_a_full_context_and_an_expired_login(unstarted, shop):
    variants = {level: {"reasoningEffort": level} for level in ("low", "high")}
    model = {"tool_call": True, "limit": {"context": 100_000, "output": 100}, "variants": variants}
    options = {"baseURL": unstarted.model.base_url, "apiKey": "test"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m1": model}}
    give_opencode(unstarted, provider={"fake": provider})
    bot, owner = await unstarted.start(), unstarted.owner

    await told(bot, write("app.py", "price = 2\n"), saying="/plan raise it", answer="1. Over.")
    assert not {"bash", "write", "edit"} & set(bot.model.requests[0].tools)
    assert (bot.worktree / "app.py").read_text() == "price = 1\n"
    await owner.says("/model", "with effort")
    await owner.taps("Effort…")
    await owner.taps("high", expecting="The effort")
    bot.model.script = steps(write("app.py", "price = 2\n"), "Raised.")
    await owner.taps("Go", expecting="Done. 1 file")
    assert bot.model.requests[-1].body["reasoning_effort"] == "high"

    for letter in "abcde":  # Instructions that change are sent again.
        commit(shop, {"AGENTS.md": f"wor{letter} " * 12_500})
        await told(bot)
    assert "% full" in (await owner.card("Compact")).text

    bot.model.script = lambda request: Reply("OAuth token has expired.", status=401)
    owner.send("/code more")
    assert "opencode auth login" in (await owner.card("Resume", "login has expired")).text


async def test_the_projects_formatter_and_language_server_run_after_an_edit(unstarted, shop):
    unstarted.env["PATH"] += os.pathsep + str(require("ruff", Path(sys.executable).parent).parent)
    commit(shop, {"ruff.toml": "", "old.py": "a  =  1\nb  =  1\n"})
    bot = await unstarted.start()

    results = await told(
        bot, write("new.py", "total=price+1"), edit("old.py", "b  =  1", "b  =  2")
    )

    assert "ruff reformatted new.py" in results[0]
    assert "new.py:1:9: Undefined name `price`" in results[0]
    assert (bot.worktree / "new.py").read_text() == "total = price + 1\n"
    assert (bot.worktree / "old.py").read_text() == "a  =  1\nb  =  2\n"  # It never was formatted.
