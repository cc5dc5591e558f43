import asyncio

from hydra_gateway.local_socket import ask_daemon


async def test_the_desktop_is_probed_inside_the_daemon(bot):
    answer = await asyncio.to_thread(ask_daemon, bot.home, "desktop")
    assert [each["passed"] for each in answer["findings"]] == [False]
