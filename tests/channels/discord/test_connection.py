import asyncio
import contextlib
import time
from urllib.parse import urlsplit

import pytest

from hydra_channels.discord.cursors import MOST_CHANNELS
from hydra_channels.discord.logins import BURST
from hydra_channels.protocol import BadCredentials, SlowDown, Unavailable
from tests.rig.discord_rules import ApiError
from tests.support.discord_adapter import adapter_and_stand_in
from tests.support.recorder import Recorder
from tests.support.waits import eventually


@pytest.fixture
async def hydra():
    async with adapter_and_stand_in() as adapter:
        yield adapter


@pytest.mark.parametrize("resumable", [True, False])
async def test_a_dropped_socket_loses_nothing(hydra, resumable):
    await hydra.start()
    hydra.dm("one")
    await hydra.hears("one")

    hydra.discord.socket.drop(resumable=resumable)
    hydra.dm("two")
    await eventually(hydra.discord.is_connected)
    hydra.dm("three")

    await hydra.hears("three")
    assert hydra.heard.distinct_texts == ["one", "two", "three"]
    assert hydra.discord.socket.identifies == (1 if resumable else 2)


async def test_downtime_is_caught_up_everywhere_in_order_and_once(hydra):
    world = hydra.world
    world.new_role(hydra.guild, "Admin", 1001)
    await hydra.start(guild_id=hydra.guild.id, allowed_roles=["Admin"])
    thread = world.new_thread(hydra.general)
    hydra.dm("old direct")
    hydra.mention("old thread", thread)
    await hydra.hears("old thread")
    await hydra.send("2002", "a notice")
    await hydra.stop()

    numbers = [str(number) for number in range(120)]  # More than a page of history.
    hydra.mention("in a channel never used")
    world.say(1001, hydra.general, "chatter")
    for number in numbers:
        hydra.dm(number)
    world.say(1001, thread, "in a thread since archived")
    world.set_archived(thread, True)
    hydra.dm("about the notice", 2002)
    await hydra.start()
    hydra.dm("live")
    await hydra.hears("live")

    assert hydra.heard.distinct_texts[2:] == [
        "in a channel never used",
        *numbers,
        "in a thread since archived",
        "about the notice",
        "live",
    ]
    assert all(each.vouched == (each.sender == "1001") for each in hydra.heard.distinct)
    assert (await hydra.hears("in a channel never used")).open_place
    await hydra.stop()
    served = len(hydra.heard.texts)
    await hydra.start()
    hydra.dm("later")
    await hydra.hears("later")
    assert set(hydra.heard.texts[served:]) == {"later"}


@pytest.mark.slow
async def test_a_server_that_is_announced_late_is_caught_up_then(hydra):
    await hydra.start()
    await hydra.stop()
    hydra.mention("while it was down")
    hydra.discord.socket.late_guilds.add(hydra.guild.id)
    await hydra.start()
    hydra.dm("meanwhile")
    await hydra.hears("meanwhile")

    hydra.discord.socket.dispatch("GUILD_CREATE", hydra.world.guild_payload(hydra.guild))

    await hydra.hears("while it was down")


async def test_someone_written_to_before_listening_is_caught_up(hydra):
    hydra.build()
    await hydra.send("1001", "Hydra has started")
    hydra.dm("good")
    await hydra.start()
    assert (await hydra.hears("good")).conversation == "1001"


@pytest.mark.parametrize("how", ["dm", "mention"])
async def test_a_message_that_could_not_be_stored_is_served_again(hydra, how):
    await hydra.start()
    hydra.heard.faults = 1
    getattr(hydra, how)("one")
    getattr(hydra, how)("two")
    with pytest.raises(OSError, match="disk is full"):
        await hydra.ending()

    await hydra.restart()

    await hydra.hears("two")
    assert hydra.heard.distinct_texts == ["one", "two"]


async def test_a_failed_role_look_up_does_not_make_a_member_a_stranger(hydra):
    hydra.world.new_role(hydra.guild, "Admin", 2002)
    await hydra.start(guild_id=hydra.guild.id, allowed_roles=["Admin"])
    hydra.discord.fail_next(("member",), ApiError(503, 0, "Service Unavailable"))
    hydra.dm("hi", 2002)
    with pytest.raises(Unavailable):
        await hydra.ending()
    await hydra.restart()
    assert (await hydra.hears("hi")).vouched


async def test_strangers_cannot_crowd_out_a_conversation(hydra):
    await hydra.start()
    hydra.dm("mine")
    crowd = range(5000, 5010 + MOST_CHANNELS)
    hydra.heard.strangers = set(map(str, crowd))
    await hydra.hears("mine")
    for person in crowd:
        hydra.dm(f"from {person}", person)
    await hydra.hears(f"from {crowd[-1]}")
    await hydra.stop()
    assert len(hydra.heard.recall("cursors")["known"]) == MOST_CHANNELS

    hydra.dm("missed")
    await hydra.start()
    await hydra.hears("missed")


async def test_history_that_may_not_be_read_is_pointed_out(hydra):
    await hydra.start()
    hydra.mention("one")
    await hydra.hears("one")
    await hydra.stop()
    hydra.guild.denied.add("Read Message History")
    hydra.mention("two")
    await hydra.start()
    await eventually(lambda: hydra.heard.advice)
    assert "Read Message History" in hydra.heard.advice[0]


async def test_more_history_than_is_read_is_pointed_out_where_hydra_is_used(hydra):
    unused = hydra.world.new_channel(hydra.guild)
    await hydra.start()
    hydra.mention("one")
    await hydra.hears("one")
    await hydra.stop()
    hydra.mention("buried")
    for channel in (hydra.general, unused):
        for _ in range(500):
            hydra.world.say(1001, channel, "chatter")
    hydra.mention("last")

    await hydra.start()

    await hydra.hears("last")
    (advice,) = hydra.heard.advice
    assert "only the newest 500" in advice


@pytest.mark.parametrize("excepted", [False, True])
async def test_every_connection_obeys_the_environments_proxy(hydra, monkeypatch, excepted):
    asked = []

    async def relay(reader, writer):
        asked.append(head := await reader.readuntil(b"\r\n\r\n"))
        port = urlsplit(head.split()[1].decode()).port
        answers, onward = await asyncio.open_connection("127.0.0.1", port)
        onward.write(head)
        await asyncio.gather(_copy(reader, onward, asked), _copy(answers, writer, []))

    async with await asyncio.start_server(relay, "127.0.0.1") as proxy:
        monkeypatch.setenv("http_proxy", f"me:word@127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1" if excepted else "")
        await hydra.start()
        hydra.dm("hello")
        await hydra.hears("hello")
        await hydra.send("1001", "an answer")
        await hydra.stop()

    for part in (b"Upgrade: websocket", b"/applications/@me", b"an answer", b"Basic bWU6d29yZA=="):
        assert (part in b"".join(asked)) != excepted


async def _copy(reader, writer, seen):
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(2**16):
            seen.append(data)
            writer.write(data)


@pytest.mark.parametrize("announced", [True, False])
async def test_without_the_content_intent_it_says_so_and_carries_on(hydra, announced):
    hydra.discord.socket.content_intent = False
    if not announced:
        hydra.discord.application["flags"] = 1 << 19
    await hydra.start()
    thread = hydra.world.new_thread(hydra.general)
    hydra.mention("mention", thread)
    hydra.world.say(1001, thread, "unreadable")
    hydra.dm("direct")

    await hydra.hears("direct")
    await hydra.hears("mention")
    assert sorted(hydra.heard.distinct_texts) == ["direct", "mention"]
    assert "Message Content Intent" in hydra.heard.advice[0]
    assert hydra.discord.socket.identifies == (1 if announced else 2)


async def test_a_bad_token_is_named_but_not_quoted(hydra):
    hydra.token = "wrong.token.value"
    with pytest.raises(BadCredentials, match="DISCORD_TOKEN") as error:
        await hydra.start()
    assert hydra.token not in str(error.value)


async def test_a_crash_loop_cannot_use_up_the_days_logins(hydra):
    for _ in range(BURST):
        await hydra.restart()
    with pytest.raises(SlowDown, match="1,000 a day") as held:
        await hydra.restart()

    assert hydra.discord.socket.identifies == BURST
    assert held.value.seconds > 60
    await hydra.send("1001", "writing still works")
    hydra.heard.remember("logins", hydra.heard.recall("logins") - held.value.seconds)
    await hydra.restart()
    assert hydra.discord.socket.identifies == BURST + 1


async def test_a_clock_that_was_set_back_delays_a_login_by_minutes_at_most(hydra):
    hydra.heard.remember("logins", time.time() + 10**7)
    with pytest.raises(SlowDown) as held:
        await hydra.start()
    assert held.value.seconds < 180


async def test_logins_that_another_program_used_count_too(hydra):
    hydra.discord.logins_left = 3
    with pytest.raises(SlowDown):
        await hydra.start()
    assert not hydra.discord.socket.connections


@pytest.mark.parametrize("once_connected", [True, False])
async def test_a_socket_that_keeps_closing_is_left_to_the_callers_backoff(hydra, once_connected):
    if once_connected:
        await hydra.start()
        hydra.dm("hi")
        await hydra.hears("hi")
    hydra.discord.socket.hangs_up = True
    hydra.discord.socket.drop()
    with pytest.raises(Unavailable):
        await (hydra.ending() if once_connected else hydra.start())
    assert hydra.discord.socket.connections < 15


async def test_a_cancellation_during_the_login_is_not_lost(hydra):
    class Leaving(Recorder):
        def remember(self, name, value):
            if name == "logins":
                listening.cancel()

    listening = asyncio.create_task(hydra.build().listen(Leaving()))

    await asyncio.wait([listening], timeout=10)
    assert listening.cancelled()
