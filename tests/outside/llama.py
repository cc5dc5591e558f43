"""Chat against a real llama.cpp server with a context of 1,024 tokens. See docs/chat.md."""

import asyncio
import os
from dataclasses import replace

import httpx
import pytest

from hydra_gateway.app.doctor.run_all import run_checks
from tests.rig.loopback import until
from tests.support.pictures import picture, show

ENDLESS = "/fast Write a very long story about a dragon, with ten chapters."


@pytest.fixture
async def server():
    async with httpx.AsyncClient(base_url=os.environ["LLAMA_URL"], trust_env=False) as client:
        yield client


@pytest.fixture
async def bot(unstarted, server):
    unstarted.env["HYDRA_CHAT_BASE_URL"] = str(server.base_url.join("/v1"))
    unstarted.limits = replace(unstarted.limits, edit_interval=0.2)
    return await unstarted.start()


async def is_generating(server):
    return any(slot["is_processing"] for slot in (await server.get("/slots")).json())


async def test_doctor_and_an_answer_with_its_tokens(bot):
    found = [
        finding.status async for area, finding in run_checks(bot.env, None, 60) if area == "chat"
    ]
    assert found == ["ok"]

    assert "Paris" in await bot.owner.says("What is the capital of France?")
    assert all(bot.query("SELECT tokens_in, tokens_out FROM turns")[0])


async def test_a_request_that_offers_the_hand_over_tool_is_taken(bot):
    bot.owner.send("make it purple")  # So small a model rambles, and never calls it.
    assert await until(lambda: len(bot.telegram.calls_to("editMessageText")) >= 4, 60)
    assert bot.query("SELECT state FROM turns") == [("running",)]


async def test_an_answer_grows_and_stop_frees_the_server(bot, server):
    bot.owner.send(ENDLESS)
    assert await until(lambda: len(bot.telegram.calls_to("editMessageText")) >= 4, 60)
    assert await is_generating(server)

    await bot.owner.says("/stop")

    async with asyncio.timeout(5):
        while await is_generating(server):
            await asyncio.sleep(0.05)
    assert bot.query("SELECT state FROM turns") == [("stopped",)]


async def test_history_is_shed_to_fit_and_too_long_a_message_is_refused(bot):
    for number in range(3):
        padding = f"Fact {number}: the sky is blue and the grass is green. " * 28
        await bot.owner.says(f"/fast {padding}\nIn one word, what is the capital of France?")
    assert bot.query("SELECT state FROM turns") == [("done",)] * 3
    sizes = [size for (size,) in bot.query("SELECT tokens_in FROM turns")]
    assert sizes[2] < sizes[1] + sizes[0] / 2, "the whole history cannot have fitted"

    assert "Send something shorter" in await bot.owner.says("/fast " + "1 2 " * 900)
    assert "Paris" in await bot.owner.says("What is the capital of France?")


async def test_an_answer_that_fills_the_context_says_so(bot):
    assert "ran out of room" in await bot.owner.says(f"/fast {'1 2 ' * 215}\n{ENDLESS[6:]}")


async def test_a_model_that_cannot_see_is_asked_once(bot):
    assert "HYDRA_VISION_MODEL" in await show(bot.owner, picture())
    assert "1/50" in await bot.owner.says("/vision-usage")
