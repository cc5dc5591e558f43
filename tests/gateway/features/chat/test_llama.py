"""Chat against a real llama.cpp server with a small context. See CONTRIBUTING.md."""

import asyncio
from asyncio.subprocess import DEVNULL
from contextlib import suppress

import httpx
import pytest

from hydra_gateway.app.doctor.run_all import run_checks
from tests.support.pictures import picture, show
from tests.support.small_model import MODEL, SERVER

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not MODEL.exists(), reason="llama.cpp is not installed; see CONTRIBUTING.md"
    ),
]
CONTEXT = 768
QUESTION = "What is the capital of France?"
ENDLESS = "Write a very long story about a dragon, with ten chapters."


@pytest.fixture
async def server(unstarted, unused_tcp_port):
    options = f"--host 127.0.0.1 --port {unused_tcp_port} -c {CONTEXT} -np 1 -t 1 --temp 0"
    process = await asyncio.create_subprocess_exec(
        *(SERVER, "-m", MODEL, "--offline", "--no-warmup", *options.split()),
        env={"HOME": unstarted.env["HOME"]},
        stdout=DEVNULL,
        stderr=DEVNULL,
    )
    url = f"http://127.0.0.1:{unused_tcp_port}"
    unstarted.env["HYDRA_CHAT_BASE_URL"] = f"{url}/v1"
    try:
        async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as client:
            await becomes(client, generating=False)
            yield client
    finally:
        process.kill()
        await process.wait()


async def becomes(server, *, generating):
    async with asyncio.timeout(60):
        while True:
            with suppress(httpx.HTTPError):
                (slot,) = (await server.get("/slots")).raise_for_status().json()
                if slot["is_processing"] == generating:
                    return
            await asyncio.sleep(0.05)


async def test_chat_through_llama_cpp(unstarted, server):
    bot = await unstarted.start()
    owner, last = bot.owner, "SELECT state, tokens_in, tokens_out FROM turns ORDER BY id DESC"
    checks = run_checks(bot.env, None, 60)
    assert [finding.status async for area, finding in checks if area == "chat"] == ["ok"]

    owner.send(f"/fast {ENDLESS}")
    await becomes(server, generating=True)
    await owner.says("/stop")
    await becomes(server, generating=False)
    assert bot.query(last)[0][0] == "stopped"

    await owner.says("/new")
    assert "Paris" in await owner.says(f"/fast {QUESTION}")
    _, shortest, written = bot.query(last)[0]
    assert shortest > written > 0
    assert "Send something shorter" in await owner.says("/fast " + "1" * CONTEXT)
    assert "HYDRA_VISION_MODEL" in await show(owner, picture())

    # Each digit is a token, so this fits only without the history, and leaves little room.
    filler = "1" * (CONTEXT - shortest - 16)
    assert "ran out of room" in await owner.says(f"/fast {filler}\n{ENDLESS}")
