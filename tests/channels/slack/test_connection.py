"""The Slack adapter's socket: credentials, acknowledgements, outages and catching up."""

import asyncio
import time

import pytest

from hydra_channels.protocol import BadCredentials, Unavailable
from tests.rig.loopback import until
from tests.rig.slack_workspace import MENTION
from tests.support.slack import Adapter, SlackPlatform


@pytest.fixture
async def slack():
    async with SlackPlatform() as slack:
        yield slack


@pytest.fixture
async def adapter(slack):
    async with Adapter(slack) as adapter:
        yield adapter


@pytest.fixture
async def away(adapter):
    """An adapter that has run before, and is now off."""
    await adapter.start()
    await adapter.stop()
    return adapter


@pytest.mark.parametrize("token", ["bot_token", "app_token"])
async def test_a_bad_token_is_named(slack, token):
    async with Adapter(slack, **{token: "x-wrong"}) as adapter:
        with pytest.raises(BadCredentials, match=f"SLACK_{token.upper()}"):
            await adapter.start()


async def test_missing_scopes_are_named_and_the_rest_still_works(away, slack):
    slack.scopes -= {"users:read", "channels:read"}
    slack.say(1, slack.direct(1), "missed")

    await away.start()
    await away.hears("missed")

    assert "lacks channels:read, users:read." in away.heard.advice[0]
    assert away.heard.messages[0].sender_name == "U1"


async def test_what_could_not_be_stored_is_not_acknowledged_and_comes_again(adapter, slack):
    await adapter.start()
    slack.say(1, slack.direct(1), "first")
    await adapter.acknowledged()
    adapter.heard.faults = 1
    slack.say(1, slack.direct(1), "second")
    [envelope] = slack.socket.pending

    with pytest.raises(OSError, match="disk is full"):
        await asyncio.wait_for(adapter.task, 20)
    assert (envelope.attempts, envelope.acked) == (1, False)

    envelope.due = 0
    await adapter.start()
    await adapter.acknowledged()
    assert envelope.acked
    assert adapter.heard.texts == ["first", "second"]


async def test_nothing_is_acknowledged_before_it_is_on_the_disk(adapter, slack):
    await adapter.start()
    adapter.heard.disk.clear()
    slack.say(1, slack.direct(1), "first")
    [envelope] = slack.socket.pending
    await adapter.heard.hears("first")
    await asyncio.sleep(0.1)
    assert not envelope.acked

    adapter.heard.disk.set()
    await adapter.acknowledged()
    assert envelope.acked


async def test_a_mention_has_one_id_however_it_comes(adapter, slack):
    await adapter.start()
    channel = slack.workspace.new_channel()
    mention = slack.workspace.say(channel, "U1", f"{MENTION} hi")
    assert len(await adapter.acknowledged()) == 1
    await adapter.stop()
    adapter.heard.facts.clear()

    await adapter.start()
    slack.workspace.announce(channel, mention)

    first, again = await adapter.acknowledged()
    assert first == again


@pytest.mark.parametrize("fate", ["drop", "freeze"])
async def test_a_dead_socket_is_noticed(slack, fate):
    async with Adapter(slack, ping_seconds=0.3) as adapter:
        await adapter.start()
        getattr(slack.socket, fate)()

        with pytest.raises(Unavailable, match="lost"):
            await asyncio.wait_for(adapter.task, 20)


async def test_an_outage_is_unavailable_and_leaves_no_task_behind(adapter, slack):
    before = asyncio.all_tasks()
    await adapter.start()
    await adapter.stop()
    await slack.unplug()

    with pytest.raises(Unavailable):
        await adapter.start()

    assert await until(lambda: asyncio.all_tasks() <= before, 10), asyncio.all_tasks() - before
    await slack.listen()


async def test_a_routine_renewal_is_no_failure_and_loses_nothing(adapter, slack):
    await adapter.start()

    await slack.socket.ask_to_reconnect()
    slack.say(1, slack.direct(1), "in the gap")

    await adapter.hears("in the gap")
    assert slack.socket.connections == 2


async def test_the_first_start_replays_nothing(adapter, slack):
    channel = slack.workspace.direct("U1")
    slack.workspace.add(channel, "U1", "old", ts=f"{time.time() - 5:.6f}")

    await adapter.start()
    slack.workspace.say(channel, "U1", "new")

    await adapter.hears("new")
    assert adapter.heard.texts == ["new"]


async def test_missed_messages_come_in_order_across_pages_and_before_live_ones(away, slack):
    slack.page_size = 2
    say, channel = slack.workspace.say, slack.workspace.direct("U1")
    for user in ("U2", "U3", "U4"):
        slack.workspace.direct(user)
    first = say(channel, "U1", "0")["ts"]
    for number in range(1, 9):
        say(channel, "U1", str(number), first if number % 2 else None)
    say("D4", "U4", "a newcomer")
    slack.fail_next(["conversations.history"], "ratelimited", 429, 1)

    await away.start()
    say(channel, "U1", "9")

    await away.hears("9")
    await away.hears("a newcomer")
    assert [m.text for m in away.heard.messages if m.sender == "U1"] == list("0123456789")


async def test_channels_and_threads_are_caught_up_and_nothing_is_repeated(adapter, slack):
    add, channel = slack.workspace.add, slack.workspace.new_channel()
    long_ago = [add(channel, "U2", "chat", ts=f"{1000 + n}.000000")["ts"] for n in range(6)]
    slack.page_size = 4
    await adapter.start()
    slack.workspace.say(channel, "U2", "before it was asked", long_ago[0])
    slack.workspace.say(channel, "U1", f"{MENTION} join us", long_ago[0])
    await adapter.acknowledged()
    await adapter.stop()

    add(channel, "U1", "in its thread, far down the history", long_ago[0])
    add(channel, "U1", "in another thread", long_ago[5])
    add(channel, "U1", f"{MENTION} mentioned in another thread", long_ago[5])
    add(channel, "U1", "more chat")
    add(channel, "U1", "and its reply", add(channel, "U1", f"{MENTION} a new one")["ts"])
    await adapter.start()

    await adapter.hears("and its reply")
    assert adapter.heard.texts == [
        "join us",
        "in its thread, far down the history",
        "mentioned in another thread",
        "a new one",
        "and its reply",
    ]


async def test_an_unreadable_history_holds_up_nothing_and_is_not_skipped(away, slack):
    slack.broken_channels.add(slack.direct(1)[0])
    slack.say(1, slack.direct(1), "missed")
    await away.start()
    slack.workspace.say(slack.direct(2)[0], "U2", "much later", ts=f"{time.time() + 600:.6f}")
    await away.hears("much later")
    await away.stop()

    await away.start()
    slack.broken_channels.clear()

    await away.hears("missed")


async def test_the_bookmark_is_bounded_and_costs_no_commit_for_each_message(adapter, slack):
    await adapter.start()
    group = slack.new_group()
    for number in range(400):
        slack.say(1, group, str(number), mention=True)
        if number % 20 == 0:
            await adapter.acknowledged()
    await adapter.acknowledged()
    await adapter.stop()

    assert adapter.heard.texts == [str(number) for number in range(400)]
    assert adapter.heard.commits < 10
    assert len(adapter.heard.facts["bookmark"]) < 12_000


@pytest.mark.parametrize("reason", ["refresh_requested", "too_many_websockets"])
async def test_a_cancellation_is_not_lost_in_the_end_of_a_connection(adapter, slack, reason):
    for steps in range(12):  # The two meet at one particular step of the event loop.
        await adapter.start()
        await slack.socket.ask_to_reconnect(reason)
        for _ in range(steps):
            await asyncio.sleep(0)

        if adapter.task.cancel():
            await asyncio.wait([adapter.task], timeout=10)
            assert adapter.task.cancelled(), steps
        await adapter.stop()
