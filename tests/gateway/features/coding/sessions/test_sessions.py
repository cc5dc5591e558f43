"""Sessions, streaming and control, with the real OpenCode."""

import socket
from dataclasses import replace

import httpx
import pytest

from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.coding import bash, last_prompt, read, steps, tool_results

PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d49444154789c63f8cfc0f01f00050001ff89993d1d0000000049454e44ae426082"
)


def opencode_of(bot):
    (process,) = bot.running("acp")
    return process


def sleepers(bot):
    return bot.running("sleep")


async def test_a_session_carries_context_across_routes_and_restarts(coder, model):
    model.script = steps("noted")
    await coder.owner.says("/fast my colour is teal")
    await coder.owner.says("/code /etc/hosts what is this file", expecting="noted")
    assert "my colour is teal" in last_prompt(model)
    assert "Prices are in whole cents." in last_prompt(model)

    await coder.owner.says("yes, do it", expecting="noted")
    assert last_prompt(model) == "The user's message:\nyes, do it"

    await coder.restart()
    coder.owner.mark_read()
    coder.telegram.chats.send_photo(1001, PIXEL)
    await coder.owner.gets("noted")
    assert "yes, do it" in model.requests[-1].text
    assert "data:image/" in str(model.requests[-1].body)

    await coder.owner.says("/new")
    await coder.owner.says("/code start over", expecting="noted")
    assert "teal" not in model.requests[-1].text


async def test_tool_activity_is_one_line_unless_asked_otherwise(coder, model):
    model.script = steps(read("app.py"), read("AGENTS.md"), "finished")

    async def say(text, expecting):
        return (await coder.owner.says(text, expecting)).removesuffix("shop · work").strip()

    assert await say("/code a", "finished") == "finished\n\n› Read AGENTS.md (+1 earlier)"
    await say("/verbose", "Every tool")
    assert await say("/code b", "finished") == "› Read app.py\n› Read AGENTS.md\n\nfinished"
    await say("/quiet", "hidden")
    assert await say("/code c", "finished") == "finished"


async def test_stop_ends_a_running_command_and_steer_keeps_the_session(coder, shop, model):
    model.script = steps(bash("touch started && sleep 300"), "finished")
    coder.owner.send("/code wait")
    assert await until(lambda: sleepers(coder), 30)
    await coder.owner.taps("Stop", expecting="Stopped")
    assert await until(lambda: not sleepers(coder), 10)

    coder.owner.send("/code wait again")
    assert await until(lambda: sleepers(coder), 30)
    model.script = steps("turning round")
    await coder.owner.says("/steer don't touch the migrations", expecting="turning round")

    assert "wait again" in model.requests[-1].text
    assert last_prompt(model).endswith("don't touch the migrations")
    assert (coder.worktree / "started").exists()
    assert not sleepers(coder)


@pytest.mark.usefixtures("no_sandbox")
async def test_the_agent_gets_no_secret_and_its_port_needs_a_password(unstarted, shop, model):
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        taken = occupant.getsockname()[1]
        unstarted.env |= {
            "OPENCODE_PORT": str(taken),
            "AWS_SECRET": "not-for-agents",
            "MINE": "yes",
        }
        unstarted.env["HYDRA_AGENT_ENV"] += ", MINE"
        bot = await unstarted.start()
        model.script = steps(bash("cat; env"), "finished")  # cat ends, for want of input.
        bot.owner.send("/code list the environment")
        await bot.owner.taps("Allow once", expecting="Done")

        occupant.setblocking(False)
        try:
            visitor = occupant.accept()
        except BlockingIOError:
            visitor = None
        assert visitor is None

    (listing,) = tool_results(model)
    assert "MINE=yes" in listing
    for secret in (bot.telegram.token, model.api_key, "not-for-agents", "SERVER_PASSWORD"):
        assert secret not in listing
    (door,) = (c.laddr for c in opencode_of(bot).net_connections() if c.status == "LISTEN")
    assert door.ip == "127.0.0.1"
    async with httpx.AsyncClient(trust_env=False) as client:
        assert (await client.get(f"http://127.0.0.1:{door.port}/session")).status_code == 401


async def test_silent_retries_are_shown_and_a_long_wait_ends_the_turn(unstarted, shop, model):
    unstarted.timing = replace(unstarted.timing, agent_probe=0.1)
    bot = await unstarted.start()
    model.script = lambda request: Reply("overloaded", status=500)
    bot.owner.send("/code go")
    await bot.owner.sees("Retrying: overloaded")

    model.script = lambda request: Reply("slow down", status=429, headers={"Retry-After": "3600"})
    await bot.owner.card("Wait", showing="asks to wait 60 min")
    model.script, calls = steps("finished"), len(model.requests)
    await bot.owner.taps("Wait", expecting="→ Wait")
    await bot.owner.says("/status", expecting="Queued: 1")
    assert len(model.requests) == calls

    bot.skew = 3600
    await bot.restart()
    await bot.owner.sees("finished")


async def test_a_stalled_model_frees_the_conversation(unstarted, shop, model):
    unstarted.timing = replace(unstarted.timing, agent_probe=0.1, agent_silence=8)
    coder = await unstarted.start()
    model.script = lambda request: Reply("one word and then nothing", hang_after=1)

    coder.owner.send("/code go")

    await coder.owner.card("Resume", showing="silent")
    assert await until(lambda: model.requests[-1].abandoned, 10)


async def test_a_dying_agent_gives_one_notice_and_leaves_no_child(unstarted, shop, model):
    unstarted.timing = replace(unstarted.timing, sandbox_idle=0.2)
    coder = await unstarted.start()
    model.script = steps(bash("sleep 300"), "finished")
    coder.owner.send("/code wait")
    assert await until(lambda: sleepers(coder), 30)

    opencode_of(coder).kill()

    await coder.owner.card("Resume", showing="stopped unexpectedly")
    assert await until(lambda: not coder.children(), 10)
    model.script = steps("Paris.")
    assert await coder.owner.says("what is the capital of France?") == "Paris."
    await coder.owner.taps("Resume", expecting="Paris.")
    assert "interrupted" in last_prompt(model)
    assert sum("unexpectedly" in text for text in coder.owner.transcript) == 1


async def test_an_idle_agent_is_stopped_and_a_lost_session_replaced(unstarted, shop, model):
    unstarted.timing = replace(unstarted.timing, agent_idle=0.2, sandbox_idle=0.2)
    bot = await unstarted.start()
    assert bot.children() == []
    model.script = steps("noted")
    await bot.owner.says("/code remember teal", expecting="noted")
    assert await until(lambda: not bot.children(), 10)

    for file in (bot.root / "home/.local/share/opencode").glob("*.db*"):
        file.unlink()
    await bot.owner.says("/code go on", expecting="noted")

    assert (await bot.owner.sees("fresh one")).startswith("shop · ")
    assert "remember teal" in last_prompt(model)


async def test_a_megabyte_on_one_line_is_read_whole(coder, shop, model):
    content = "x" * 1_100_000
    model.script = steps(
        Reply(tool_calls=[("write", {"filePath": "big", "content": content})]), "ok"
    )
    coder.owner.send("/code write")
    await coder.owner.gets("Done")
    assert (coder.worktree / "big").read_text() == content


async def test_with_no_chat_server_the_agent_answers_without_tools(unstarted, shop, model):
    for name in ("HYDRA_CHAT_BASE_URL", "HYDRA_CHAT_API_KEY", "HYDRA_CHAT_MODEL"):
        del unstarted.env[name]
    bot = await unstarted.start()
    await bot.admit(bot.friend, "guest")
    model.script = steps("Hello.")

    assert await bot.friend.says("hi, I am Sam") == "Hello."
    await bot.friend.says("who am I?")

    assert model.requests[-1].tools == []
    assert "I am Sam" in model.requests[-1].text
    assert "whole cents" not in model.requests[-1].text


async def test_without_an_agent_chat_still_works_and_status_says_why(bot):
    assert "npm install -g opencode-ai" in await bot.owner.says("/code fix it")
    assert await bot.owner.says("hi") == "re: hi"
    assert "OpenCode is not installed" in await bot.owner.says("/status")


async def test_an_agent_that_cannot_start_is_quoted(unstarted):
    unstarted.env["HYDRA_AGENT"] = "sh -c 'echo no licence >&2'"
    bot = await unstarted.start()
    assert "no licence" in await bot.owner.says("/code fix it")


@pytest.mark.slow
async def test_a_server_outlives_new_but_not_a_session_left_for_half_a_day(unstarted, shop, model):
    unstarted.timing = replace(unstarted.timing, sandbox_idle=0.1)
    bot = await unstarted.start()
    model.script = steps(bash("sleep 300 &"), "Serving.")
    await bot.owner.says("/code serve it", expecting="Serving.")
    await bot.owner.says("/new", expecting="afresh")
    assert not await until(lambda: not sleepers(bot), 0.4)

    bot.skew = 13 * 3600

    assert await until(lambda: not sleepers(bot), 10)
