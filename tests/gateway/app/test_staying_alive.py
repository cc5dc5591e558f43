"""Stalls, sleep, restarts, stopping, and saying why not."""

import asyncio
import copy
import gc
import logging
import os
import signal
import sys
import time
from dataclasses import replace
from subprocess import PIPE

import psutil
import pytest

from hydra_channels.telegram.channel import TelegramChannel
from hydra_gateway.app.daemon import CannotRun
from hydra_gateway.base.health import Health
from hydra_gateway.base.last_run import why_not_running
from tests.rig.model import Reply
from tests.support import service
from tests.support.bot import EXECUTABLE
from tests.support.coding import SETSID
from tests.support.discord import DiscordPlatform
from tests.support.discord_adapter import Adapter as DiscordAdapter
from tests.support.pictures import picture
from tests.support.slack import Adapter as SlackAdapter
from tests.support.slack import SlackPlatform
from tests.support.waits import PATIENCE, eventually


def hang_the_first_poll(bot):
    """For longer than any test waits, as far as the channel's own deadline goes."""
    telegram = bot.telegram
    telegram.polls_to_swallow = 1
    channel = TelegramChannel(telegram.token, telegram.url, limits=bot.limits, poll_grace=3600)
    bot.make_channels = lambda settings: {"telegram": channel}


async def test_a_connection_that_makes_no_progress_is_replaced(unstarted):
    hang_the_first_poll(unstarted)
    unstarted.timing = replace(unstarted.timing, channel_silence=1)
    bot = await unstarted.start()

    assert await bot.owner.says("ping") == "re: ping"
    assert "no answer in 1 s" in bot.log


async def test_waking_replaces_the_connection_at_once(unstarted):
    hang_the_first_poll(bot := unstarted)
    bot.timing = replace(bot.timing, sleep_poll=0.02, wall_clock=bot.timing.now)
    await bot.start()
    await eventually(lambda: bot.telegram.open_polls)
    bot.owner.send("ping")

    bot.skew += 8 * 3600

    assert await bot.owner.gets() == "re: ping"
    assert "Awake after 8 h" in bot.log


async def test_refused_connections_and_a_brief_return_are_outlasted(unstarted, telegram):
    await telegram.unplug()
    bot = await unstarted.start()
    health = bot.parts[Health].channels["telegram"]
    await eventually(lambda: health.failures >= 3)
    await telegram.listen()
    await eventually(lambda: not health.trouble)
    await telegram.unplug()
    await eventually(lambda: health.trouble)
    assert health.failures > 3  # The brief return has not reset the spacing.
    bot.owner.send("ping")

    await telegram.listen()

    assert await bot.owner.gets() == "re: ping"


@pytest.mark.slow
async def test_heartbeats_count_as_progress():
    async with DiscordPlatform() as discord, SlackPlatform() as platform:
        adapter, answers = DiscordAdapter(discord), []
        adapter.heard.connected = lambda: answers.append(1)
        discord.socket.heartbeat_milliseconds = 1000
        await adapter.start()
        try:
            async with SlackAdapter(platform, ping_seconds=0.5) as slack:
                await slack.start()
                await eventually(lambda: slack.heard.connections > 1)
            await eventually(lambda: len(answers) > 1)
            assert discord.socket.connections == 1
        finally:
            await adapter.stop()


@pytest.mark.parametrize(
    ("program", "expected"),
    [("caffeinate", [f"-i -w {os.getpid()}"]), ("systemd-inhibit", ["sleep:idle", "what=idle"])],
)
async def test_the_machine_is_kept_awake_while_a_turn_runs(unstarted, model, program, expected):
    bot, calls = unstarted, unstarted.root / "calls"
    (fake := bot.root / program).write_text(
        f'#!/bin/sh\necho $$ "$@" >>{calls}\ncase $1 in *sleep*) exit 1;; esac\nread line\n'
    )
    fake.chmod(0o700)
    calls.touch()
    bot.env |= {"HYDRA_KEEP_AWAKE": "", "PATH": str(bot.root)}
    bot.env["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={bot.root}/bus"
    bot.timing = replace(bot.timing, sleep_poll=0.02)
    await bot.start()
    model.script = lambda request: Reply("one word", hang_after=1)

    bot.owner.send("hi")
    await eventually(lambda: calls.read_text().count("\n") == len(expected))
    lines = calls.read_text().splitlines()
    assert all(words in line for words, line in zip(expected, lines, strict=True))
    holder = int(lines[-1].split()[0])
    assert psutil.pid_exists(holder)

    await bot.owner.taps("Stop")
    await eventually(lambda: not psutil.pid_exists(holder))


@pytest.mark.slow
async def test_restart_rereads_the_settings_once_and_sigterm_leaves_no_child(unstarted):
    bot, settings = unstarted, unstarted.home / ".env"
    bot.home.mkdir()
    bot.owner.send("/restart", date=int(time.time()) - 60)
    await bot.spawn()
    await bot.owner.gets("not restarting again")
    settings.write_bytes("A=1".encode("utf-16"))
    assert "UTF-8" in await bot.owner.says("/restart", expecting="Not restarting")

    stubborn = f"#!/bin/sh\ntrap '' TERM\n{SETSID} sleep 300 &\nsleep 300\n"
    settings.write_text(f"HYDRA_AGENT={service.program(bot.root / 'stubborn', stubborn)}\n")
    bot.owner.send("/restart")
    update = copy.deepcopy(bot.telegram.chats.pending[-1])
    await bot.owner.gets("Hydra is back")
    bot.telegram.chats.pending.append(update)
    bot.owner.send("/code wait")
    await eventually(lambda: [p.name() for p in bot.children()].count("sleep") == 2)
    assert bot.owner.transcript.count("Restarting.") == 1
    assert bot.log.count(f"Starting as process {bot.process.pid}") == 2

    os.kill(bot.process.pid, signal.SIGTERM)

    await eventually(lambda: not bot.process.alive)
    assert bot.children() == []
    assert "too long" not in bot.log
    assert "told to stop" in why_not_running(bot.home)


async def test_a_stop_that_overruns_still_ends_the_children_and_the_process(unstarted):
    program = """if True:
        import asyncio, os, threading
        from hydra_gateway.app.process import Process

        async def life():
            asyncio.get_running_loop().call_soon(os.kill, os.getpid(), 15)
            await asyncio.to_thread(threading.Event().wait)

        process = Process(seconds_to_stop=0.1)
        process.on_forced_exit = lambda: print("children ended", flush=True)
        process.run(life())
    """
    status, output = await unstarted.run("-c", program, executable=sys.executable)
    assert (status, "children ended" in output) == (0, True)


@pytest.mark.slow
async def test_status_says_why_it_is_not_running(unstarted):
    bot = unstarted
    assert "no record of a start" in why_not_running(bot.home)
    (bot.root / "file").touch()
    assert "is unusable" in why_not_running(bot.root / "file" / "hydra")

    token = bot.env.pop("TELEGRAM_BOT_TOKEN")
    bot.make_channels, usual = lambda settings: {}, bot.make_channels
    with pytest.raises(CannotRun):
        await bot.start()
    status, output = await bot.run("status")
    assert (status, "could not run: No bot token" in output) == (1, True)
    assert "No bot token" in (await bot.run("logs"))[1]

    bot.make_channels, bot.env["TELEGRAM_BOT_TOKEN"] = usual, token
    await bot.spawn()
    await bot.owner.says("hi")
    await bot.kill()
    assert "was killed" in (await bot.run("status"))[1]  # Its socket is still there.


@pytest.mark.slow
async def test_twenty_restarts_send_one_notice(unstarted):
    unstarted.env["HYDRA_TIMEZONE"] = "Mars/Olympus"
    bot = await unstarted.start()
    await bot.owner.sees("HYDRA_TIMEZONE")
    await bot.settled()
    for _ in range(20):
        await bot.restart()

    await bot.owner.says("hi", expecting="re: hi")
    assert len(bot.owner.transcript) == 2


@pytest.mark.slow
async def test_the_log_is_bounded_and_can_be_followed_as_it_rotates(bot, model, caplog):
    log = logging.getLogger("hydra_gateway.test")
    await bot.owner.says("/help")  # After this, nothing else is logged.
    log.info("two \x1b[2J %s", model.api_key)
    follower = await asyncio.create_subprocess_exec(
        EXECUTABLE, "logs", "-f", "-n", "1", env=bot.env, stdout=PIPE, limit=2**24
    )
    try:
        async with asyncio.timeout(PATIENCE):
            assert (await follower.stdout.readline()).decode().endswith("two \ufffd[2J [secret]\n")
            for _ in range(120):
                log.info("x" * 30_000)
            log.info("rotated")
            assert (await follower.stdout.readuntil(b"rotated\n")).count(b"x\n") == 120
    finally:
        follower.kill()
        await follower.communicate()

    for _ in range(400):
        log.info("x" * 30_000)
    caplog.clear()
    sizes = [file.stat().st_size for file in (bot.home / "logs").iterdir()]
    assert (len(sizes), max(sizes) < 2.1 * 2**20) == (4, True)


@pytest.mark.slow
async def test_new_topics_photos_and_strangers_leave_nothing_behind(bot):
    chats, group, strangers = bot.telegram.chats, -500, iter(range(10_000, 20_000))
    chats.say(group, "/enable", user_id=1001)

    async def crowd():
        """What is held afterwards: Hydra's own objects, and the process's descriptors."""
        for _ in range(20):
            topic = {"user_id": 1001, "topic": chats.open_topic(group)}
            chats.say(group, "@hydra_test_bot hello", **topic)
            chats.send_photo(group, picture(), "@hydra_test_bot what is this?", **topic)
            chats.say(next(strangers), "let me in")
        finished = "SELECT count(*) FROM turns WHERE state = 'done' AND conversation LIKE '%#%'"
        done = bot.query(finished)[0][0]
        await eventually(lambda: bot.query(finished)[0][0] == done + 40)
        await bot.owner.says("ping", expecting="re: ping")
        await bot.settled()
        gc.collect()
        kinds = (str(type(each).__module__) for each in gc.get_objects())
        return sum(kind.startswith("hydra_") for kind in kinds), psutil.Process().num_fds()

    (objects, descriptors), (later_objects, later_descriptors) = await crowd(), await crowd()

    assert later_objects - objects < 20
    assert later_descriptors - descriptors < 20
