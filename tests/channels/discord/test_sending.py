import pytest

from hydra_channels.protocol import (
    Button,
    File,
    MessageGone,
    Outgoing,
    Refused,
    SlowDown,
    Unavailable,
)
from hydra_channels.styled import Styled
from tests.rig.discord_rules import Window
from tests.support.discord_adapter import adapter_and_stand_in

NO_EMBEDS = 4


@pytest.fixture
async def hydra():
    async with adapter_and_stand_in() as adapter:
        yield adapter


async def mentioned(hydra):
    """The conversation that a mention begins, and its thread's id."""
    await hydra.start()
    thread = int(hydra.mention("fix the build")["id"])
    return (await hydra.hears("fix the build")).conversation, thread


async def test_writing_needs_no_socket_and_pings_nobody(hydra):
    channel, direct = hydra.build(), hydra.world.direct(1001)
    first = await hydra.send("1001", "@everyone <@1001>")
    await hydra.send("1001", "loud", notify=True)
    await channel.edit("1001", first, Outgoing(Styled("@here <@&5>")))
    await hydra.send("1001", "", file=File("a.txt", b"data"))
    gone = await hydra.send("1001", "gone")
    await channel.delete("1001", gone)

    assert [(seen.text, seen.silent, seen.files) for seen in hydra.discord.shown(direct.id)] == [
        ("@here <@&5>", True, {}),
        ("loud", False, {}),
        ("", True, {"a.txt": b"data"}),
    ]
    assert all(message["flags"] & NO_EMBEDS for message in direct.messages.values())
    assert not hydra.discord.pings and not hydra.discord.socket.connections
    with pytest.raises(MessageGone):
        await channel.edit("1001", gone, Outgoing(Styled("again")))


@pytest.mark.parametrize("key", ["7-0", "k" * 40])
async def test_a_repeated_send_leaves_one_message_with_the_newer_content(hydra, key):
    hydra.build()
    hydra.discord.answers_to_lose = 1
    with pytest.raises(Unavailable):
        await hydra.send("1001", "half", key=key, buttons=(Button("Stop", "/stop"),))

    sent = await hydra.send("1001", "whole", key=key)

    [seen] = hydra.discord.shown(hydra.discord.direct(1001))
    assert (seen.id, seen.text, seen.buttons) == (sent, "whole", {})


async def test_a_key_used_for_someone_else_does_not_swallow_the_message(hydra):
    hydra.build()
    await hydra.send("1001", "one", key="1-0")
    await hydra.send("2002", "two", key="1-0")
    assert [hydra.texts_in(hydra.discord.direct(p)) for p in (1001, 2002)] == [["one"], ["two"]]


async def test_buttons_are_fitted_to_the_component_limits(hydra):
    hydra.build()
    buttons = [Button(f"{n} {'long ' * 30}", f"/ok {n}") for n in (*range(25), 0)]
    await hydra.send("1001", "Which?", buttons=tuple(buttons))
    [seen] = hydra.discord.shown(hydra.discord.direct(1001))
    assert list(seen.buttons.values()) == [f"/ok {n}" for n in range(25)]


async def test_waiting_and_retrying_are_left_to_the_caller(hydra):
    hydra.build()
    hydra.discord.rate_limit_next_write(20)
    with pytest.raises(SlowDown) as flood:
        await hydra.send("1001", "hi")
    assert (flood.value.seconds, len(hydra.discord.calls_to("send"))) == (20, 1)

    hydra.discord.closed_to_bots.add(2002)
    with pytest.raises(Refused, match="Cannot send messages to this user"):
        await hydra.send("2002", "hi")

    await hydra.discord.unplug()
    with pytest.raises(Unavailable):
        await hydra.send("1001", "hi")
    await hydra.discord.listen()
    await hydra.send("1001", "hi")
    assert hydra.texts_in(hydra.discord.direct(1001)) == ["hi"]


async def test_a_limit_announced_in_headers_is_never_hit(hydra):
    hydra.build()
    hydra.discord.channel_limit = Window(2, 0.2)
    for number in range(6):
        await hydra.send("1001", str(number))
    assert not hydra.discord.refusals


@pytest.mark.parametrize("restart", [False, True])
async def test_the_thread_is_opened_by_the_first_answer(hydra, restart):
    conversation, thread = await mentioned(hydra)
    await hydra.channel.show_typing(conversation)
    assert thread not in hydra.world.channels
    if restart:
        await hydra.restart()

    await hydra.send(conversation, "one")
    await hydra.send(conversation, "two")
    hydra.world.say(1001, hydra.world.channels[thread], "thanks")

    assert hydra.texts_in(thread) == ["one", "two"]
    assert hydra.world.channels[thread].name == ("Hydra" if restart else "fix the build")
    assert (await hydra.hears("thanks")).conversation == conversation


async def test_a_thread_that_someone_opened_first_is_used(hydra):
    conversation, thread = await mentioned(hydra)
    hydra.world.new_thread(hydra.general, thread)
    await hydra.send(conversation, "done")
    assert hydra.texts_in(thread) == ["done"]


@pytest.mark.parametrize("permission", ["Create Public Threads", "Send Messages in Threads"])
async def test_without_threads_the_conversation_goes_on_in_the_channel(hydra, permission):
    hydra.guild.denied.add(permission)
    conversation, _ = await mentioned(hydra)
    sent = await hydra.send(conversation, "working")
    assert permission in hydra.heard.advice[0]
    await hydra.restart()

    await hydra.channel.edit(conversation, sent, Outgoing(Styled("done")))
    [seen] = hydra.discord.shown(hydra.general.id)
    hydra.discord.reply(1001, hydra.general.id, seen, "and the tests")
    hydra.discord.press(1001, hydra.general.id, seen, "/stop")

    assert seen.text == "done" and not hydra.discord.pings
    for heard in (await hydra.hears("and the tests"), await hydra.hears("/stop")):
        assert (heard.conversation, heard.reply_to) == (conversation, sent)


async def test_a_deleted_mention_is_answered_in_its_channel(hydra):
    conversation, thread = await mentioned(hydra)
    del hydra.general.messages[thread]
    await hydra.send(conversation, "done")
    assert hydra.texts_in(hydra.general.id) == ["done"]


@pytest.mark.parametrize("denied", [(), ("Create Public Threads", "Read Message History")])
async def test_a_deleted_private_thread_never_spills_into_its_channel(hydra, denied):
    await hydra.start()
    thread = hydra.world.new_thread(hydra.general)
    hydra.mention("in private", thread)
    conversation = (await hydra.hears("in private")).conversation
    del hydra.world.channels[thread.id]
    hydra.guild.denied.update(denied)

    for _ in range(2):
        with pytest.raises(Refused):
            await hydra.send(conversation, "secret")
    assert not hydra.general.messages


async def test_an_archived_thread_is_reopened_for_an_edit_unless_locked(hydra):
    conversation, thread_id = await mentioned(hydra)
    sent = await hydra.send(conversation, "Run it?")
    thread = hydra.world.channels[thread_id]
    hydra.world.set_archived(thread, True)

    await hydra.channel.edit(conversation, sent, Outgoing(Styled("Allowed")))

    assert hydra.texts_in(thread_id) == ["Allowed"]
    thread.archived = thread.locked = True
    with pytest.raises(MessageGone):
        await hydra.channel.edit(conversation, sent, Outgoing(Styled("Again")))


async def test_a_missing_permission_is_named(hydra):
    conversation, _ = await mentioned(hydra)
    hydra.guild.denied.add("Attach Files")
    with pytest.raises(Refused):
        await hydra.send(conversation, "", file=File("a.txt", b"data"))
    assert "Attach Files" in hydra.heard.advice[0]
