import asyncio
import subprocess
import sys
import time

import httpx
import pytest
from aiohttp import web

from hydra_channels.http_pool import HttpPool
from tests.rig.loopback import LoopbackServer


async def test_clients_are_bounded_never_shared_and_all_closed_in_the_end():
    made, in_use, busiest = set(), set(), 0

    async def call():
        nonlocal busiest
        async with lanes.borrowed() as client:
            assert client not in in_use
            assert not client.is_closed
            made.add(client)
            in_use.add(client)
            await asyncio.sleep(0)
            busiest = max(busiest, len(in_use))
            in_use.remove(client)

    lanes = HttpPool(40)
    await asyncio.gather(*(call() for _ in range(200)))
    async with lanes.borrowed():
        await lanes.close()

    assert busiest == 40
    assert all(client.is_closed for client in made)


@pytest.fixture
async def server():
    """It answers with the caller's port, which tells one connection from another."""

    async def answer(request):
        response = web.Response(text=str(request.transport.get_extra_info("peername")[1]))
        response.set_cookie("seen", "1")
        return web.Response(status=400) if request.cookies else response

    server, pool = LoopbackServer(), HttpPool(1)

    async def connection_used():
        async with pool.borrowed() as client:
            return int((await client.send(httpx.Request("GET", server.url))).text)

    server.app.router.add_get("/", answer)
    server.connection_used = connection_used
    async with server:
        yield server
        await pool.close()


async def test_a_name_and_password_in_the_address_are_sent():
    async def answer(request):
        return web.Response(text=request.headers["Authorization"])

    server, pool = LoopbackServer(), HttpPool(1)
    server.app.router.add_get("/", answer)
    async with server, pool.borrowed() as client:
        request = httpx.Request("GET", server.url.replace("//", "//name:secret@"))
        assert (await client.send(request)).text == "Basic bmFtZTpzZWNyZXQ="
        await pool.close()


async def test_a_call_goes_through_the_environments_proxy(monkeypatch):
    async def answer(request):
        return web.Response(text=request.raw_path)

    proxy, pool = LoopbackServer(), HttpPool(1)
    proxy.app.router.add_get("/", answer)
    async with proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "other.invalid")
        async with pool.borrowed() as client:
            # Only a proxy is sent the whole address.
            assert (await client.send(httpx.Request("GET", proxy.url))).text == f"{proxy.url}/"
        await pool.close()


def move_on(monkeypatch, clock, seconds):
    real = getattr(time, clock)
    monkeypatch.setattr(time, clock, lambda: real() + seconds)


async def test_a_connection_is_kept_while_a_person_answers(server, monkeypatch):
    first = await server.connection_used()
    for clock in ("time", "monotonic"):
        move_on(monkeypatch, clock, 40)

    assert await server.connection_used() == first


async def test_a_connection_is_not_used_again_after_the_machine_has_slept(server, monkeypatch):
    first = await server.connection_used()
    move_on(monkeypatch, "time", 600)

    assert await server.connection_used() != first


async def test_a_connection_that_the_server_closed_is_replaced_with_no_failure(server):
    first = await server.connection_used()
    await server.unplug()
    await server.listen()

    assert await server.connection_used() != first


def test_httpcore_is_not_loaded_for_someone_who_only_chats():
    modules = (
        "hydra_gateway.app.daemon, hydra_gateway.app.wiring.hydra, "
        "hydra_gateway.features.chat.openai, hydra_channels.telegram.channel"
    )
    program = f"import sys, {modules}; sys.exit('httpcore' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], env={}, check=False).returncode == 0
