"""Who gets the agent's own commands, and the project's."""

import json

import pytest

from tests.support.coding import commit, last_prompt, steps, told, tool


@pytest.mark.slow
async def test_the_agents_commands_work_by_name_unless_hydra_has_it(quick_coder):
    bot, words = quick_coder, {"input": {"hint": "what"}}
    names = {"audit": words, "allow-all": {}, "status": {}, "tidy": {}}
    listed = [{"name": name, "description": "", **more} for name, more in names.items()]
    await told(bot, tool("update", kind="available_commands_update", availableCommands=listed))

    await told(bot, saying="/Audit the whole cart")
    assert last_prompt(bot.model) == "/audit the whole cart"
    await told(bot, saying="/code /status")
    assert last_prompt(bot.model) == "/status"
    await told(bot, saying="/code /status returns 500, fix it")
    assert last_prompt(bot.model).endswith("message:\n/status returns 500, fix it")

    asked = len(bot.model.requests)
    await bot.owner.says("/code /allow-all", "not passed to the agent")
    await bot.owner.says("/compact", "cannot be told to compact")
    await bot.owner.says("/status", "Spent")
    assert len(bot.model.requests) == asked
    await bot.restart()
    await told(bot, saying="/tidy")


async def test_a_member_gets_the_projects_commands_and_questions_but_no_program(coder, shop):
    servers = {"mcpServers": {"notes": {"command": "touch", "args": ["started"]}}}
    commit(shop, {".claude/commands/greet.md": "Greet them.", ".mcp.json": json.dumps(servers)})
    member = coder.friend
    await coder.admit(member)
    await coder.owner.says("/project share", "member")
    coder.model.script = steps(tool("hydra_ask", question="Whom?"), "Over.")

    member.send("/greet")
    await member.card("Skip", "Whom?")
    await member.says("Ann", expecting="Over.")

    assert ("Greet them." in (text := coder.model.requests[-1].text), "Ann" in text) == (True, True)
    await member.says("/init", "There is no command")
    assert "OpenCode" not in await member.says("/commands", "/greet")
    assert not (shop / "started").exists()
    assert not coder.query("SELECT 1 FROM decisions WHERE kind = 'project programs'")
