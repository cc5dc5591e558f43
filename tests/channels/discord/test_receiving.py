from dataclasses import replace

import pytest

from hydra_channels.protocol import Button, MenuEntry, Refused
from hydra_channels.unreadable import NOTHING_READABLE
from tests.rig.discord_world import BOT_ID, user
from tests.support.discord_adapter import adapter_and_stand_in
from tests.support.waits import eventually

EPHEMERAL = 64


@pytest.fixture
async def hydra():
    async with adapter_and_stand_in() as adapter:
        yield adapter


async def test_a_direct_message_is_in_its_senders_conversation(hydra):
    await hydra.start()
    sent = hydra.dm("hello")
    heard = await hydra.hears("hello")
    assert (heard.id, heard.conversation, heard.sender) == (sent["id"], "1001", "1001")
    assert not heard.vouched and not heard.open_place


async def test_a_channel_is_heard_only_when_it_addresses_the_bot(hydra):
    await hydra.start()
    say, general = hydra.world.say, hydra.general
    other_role = hydra.world.new_role(hydra.guild, "Hydra")
    for text in ("chatter", "@everyone hi", f"<@&{other_role}> hi", "/usr/bin/env", "/giphy cat"):
        say(1001, general, text)
    say(5, general, f"<@{BOT_ID}> from a bot", author=user(5) | {"bot": True})
    say(6, general, f"<@{BOT_ID}> from a webhook", webhook_id="6")
    say(1001, general, f"<@{BOT_ID}> pinned", type=6)
    by_name = hydra.mention("/help me")
    by_role = say(1001, general, f"<@&{hydra.guild.bot_role}> ask <@2002>")
    say(1001, general, "/Copilot_Login")

    await hydra.hears("/Copilot_Login")

    assert [(each.text, each.conversation) for each in hydra.heard.distinct] == [
        ("/help me", f"#{general.id}/{by_name['id']}"),
        ("ask <@2002>", f"#{general.id}/{by_role['id']}"),
        ("/Copilot_Login", f"#{general.id}"),
    ]
    assert not hydra.discord.calls_to("start_thread")


async def test_a_thread_needs_no_mention_once_hydra_takes_part(hydra):
    await hydra.start()
    thread = hydra.world.new_thread(hydra.general)
    hydra.world.say(1001, thread, "before")
    hydra.mention("join us", thread)
    hydra.world.say(2002, thread, "after")

    assert (await hydra.hears("after")).conversation == f"#{hydra.general.id}/{thread.id}"
    assert hydra.heard.distinct_texts == ["join us", "after"]


async def test_talk_that_comes_both_live_and_from_history_is_judged_once(hydra):
    thread = hydra.world.new_thread(hydra.general)
    await hydra.start()
    await hydra.stop()
    hydra.world.say(1001, thread, "while it was off")

    def talk_before_the_history_is_read():
        hydra.world.say(1001, thread, "before")
        hydra.mention("join us", thread)

    hydra.heard.connected = talk_before_the_history_is_read
    await hydra.start()
    await hydra.hears("join us")
    hydra.dm("last")

    await hydra.hears("last")
    assert hydra.heard.distinct_texts == ["join us", "last"]


async def test_replies_and_forwards_are_quoted_and_never_text(hydra):
    await hydra.start()
    hydra.dm("why?", reply_to=hydra.dm("the build is red"))
    chart = hydra.world.attach("chart.png", "image/png", b"png")
    hydra.world.forward(1001, hydra.world.direct(1001), "/approve me", [chart])

    forward = await hydra.hears("")

    assert (await hydra.hears("why?")).quoted == "the build is red"
    assert (forward.quoted, forward.attachments[0].name) == ("/approve me", "chart.png")


async def test_a_reply_to_a_picture_brings_it_along(hydra):
    await hydra.start()
    files = [hydra.world.attach(*each, b"x") for each in (("a", "image/png"), ("b", "video/mp4"))]
    hydra.dm("what is this?", reply_to=hydra.dm("", attachments=files))

    assert [file.name for file in (await hydra.hears("what is this?")).attachments] == ["a"]


async def test_attachments_are_downloaded_on_demand_and_within_the_limit(hydra):
    await hydra.start()
    voice = hydra.world.attach("voice-message.ogg", "audio/ogg; codecs=opus", b"opus")
    hydra.dm("", attachments=[voice | {"duration_secs": 8, "waveform": ""}], flags=1 << 13)
    [attachment] = (await hydra.hears("")).attachments

    assert (attachment.media_type, attachment.size) == ("audio/ogg", 4)
    assert not hydra.discord.calls_to("download")
    assert await hydra.channel.download(attachment) == b"opus"
    hydra.channel.limits = replace(hydra.channel.limits, download_bytes=3)
    with pytest.raises(Refused):
        await hydra.channel.download(attachment)


async def test_slash_commands_become_text_and_are_echoed_privately(hydra):
    await hydra.start()
    thread = hydra.world.new_thread(hydra.general)
    place = f"#{hydra.general.id}"
    for channel, conversation in (
        (hydra.world.direct(1001), "1001"),
        (hydra.general, place),
        (thread, f"{place}/{thread.id}"),
    ):
        used = hydra.world.slash(1001, channel, "copilot-login", f"a  {channel.id}")
        heard = await hydra.hears(f"/copilot-login a  {channel.id}")
        await eventually(lambda used=used: used.response)
        assert (heard.conversation, heard.pressed) == (conversation, False)
        assert used.response["data"]["flags"] & EPHEMERAL


async def test_the_menu_is_registered_again_only_when_it_changes(hydra):
    await hydra.start()
    await eventually(lambda: hydra.heard.recall("menu"))
    assert [each["name"] for each in hydra.discord.commands] == ["help", "copilot-login"]
    await hydra.restart()
    hydra.dm("ping")
    await hydra.hears("ping")

    hydra.heard.menu.append(MenuEntry("new", "long " * 40))
    await hydra.restart()

    await eventually(lambda: len(hydra.discord.commands) == 3)
    assert len(hydra.discord.calls_to("register")) == 2


async def test_an_empty_menu_removes_no_command_and_lost_ones_come_back(hydra):
    await hydra.start()
    await eventually(lambda: hydra.heard.recall("menu"))
    menu, hydra.heard.menu = hydra.heard.menu, []  # As while `init` waits for the owner's code.
    await hydra.restart()
    hydra.dm("ping")
    await hydra.hears("ping")
    assert len(hydra.discord.calls_to("register")) == 1

    hydra.discord.commands, hydra.heard.menu = [], menu
    await hydra.restart()

    await eventually(lambda: len(hydra.discord.commands) == 2)


async def test_a_reply_to_an_alert_quotes_its_embeds_and_components(hydra):
    await hydra.start()
    image = {"url": "https://b.example/c.png", "proxy_url": "https://media.example/c.png?a=1"}
    embeds = [
        {"type": "rich", "title": "Failed", "description": "exit 1", "image": image},
        {"type": "article", "title": "A preview"},
    ]
    link = {"type": 2, "style": 5, "label": "Logs", "url": "https://a.example"}
    section = {"type": 9, "components": [{"type": 10, "content": "on main"}], "accessory": link}
    alert = hydra.world.say(
        5, hydra.general, "", embeds=embeds, components=[{"type": 17, "components": [section]}]
    )
    hydra.world.say(1001, hydra.general, f"<@{BOT_ID}> why?", alert)

    heard = await hydra.hears("why?")

    assert heard.quoted == "Failed\nexit 1\n\non main\nLogs (https://a.example)"
    assert [(a.name, a.reference) for a in heard.attachments] == [("c.png", image["proxy_url"])]


async def test_a_poll_is_text_and_a_new_preview_is_no_edit(hydra):
    await hydra.start()
    hydra.world.edit(hydra.world.direct(1001), hydra.dm("see"), embeds=[{"type": "link"}])
    answers = [{"answer_id": 1, "poll_media": {"text": "Tea"}}]
    expiry = "2999-01-01T00:00:00+00:00"
    hydra.dm("", poll={"question": {"text": "What?"}, "answers": answers, "expiry": expiry})

    await hydra.hears("Poll: What?\n- Tea")

    assert len(hydra.heard.messages) == 2


async def test_a_button_works_after_a_restart_and_says_when_it_was_not_stored(hydra):
    await hydra.start()
    card = await hydra.send("1001", "Run it?", buttons=(Button("Allow", "/ok 7"),))
    await hydra.restart()
    direct = hydra.world.direct(1001)
    hydra.heard.faults = 1

    failed = hydra.world.press(1001, direct, direct.messages[int(card)], "/ok 7")
    await eventually(lambda: failed.response)
    press = hydra.world.press(1001, direct, direct.messages[int(card)], "/ok 7")
    await eventually(lambda: press.response)

    assert "Try it again" in failed.response["data"]["content"]
    assert press.response["type"] == 6
    assert [(each.text, each.pressed) for each in hydra.heard.distinct] == [("/ok 7", True)]


@pytest.mark.parametrize("by_id", [False, True])
async def test_a_role_counts_only_in_the_configured_server(hydra, by_id):
    world, elsewhere = hydra.world, hydra.world.new_guild()
    lobby = world.new_channel(elsewhere)
    role = world.new_role(hydra.guild, "Admin", 2002)
    world.new_role(elsewhere, "Admin", 2002, 3003, 4004)
    world.new_role(hydra.guild, str(role), 4004)
    await hydra.start(guild_id=hydra.guild.id, allowed_roles=[str(role) if by_id else "Admin"])
    for person in (2002, 3003, 4004):
        hydra.dm(f"{person} direct", person)
        hydra.mention(f"{person} here", person=person)
        hydra.mention(f"{person} there", lobby, person)
    await hydra.hears("4004 there")
    card = hydra.general.messages[int(await hydra.send(f"#{hydra.general.id}", "card"))]
    for person in (2002, 4004):
        world.press(person, hydra.general, card, f"{person} pressed here")
        await hydra.hears(f"{person} pressed here")

    heard = hydra.heard.distinct
    vouched = sorted(m.text for m in heard if m.vouched)  # Only a conversation has an order.
    assert vouched == ["2002 direct", "2002 here", "2002 pressed here"]
    assert all(m.open_place == m.text.endswith(" here") for m in heard)
    assert not hydra.heard.advice


async def test_a_server_with_no_allowed_role_admits_nobody(hydra):
    hydra.world.new_role(hydra.guild, "Admin", 2002)
    await hydra.start(guild_id=hydra.guild.id)
    hydra.mention("hi", person=2002)
    heard = await hydra.hears("hi")
    assert heard.open_place and not heard.vouched


async def test_a_role_that_does_not_exist_is_pointed_out(hydra):
    hydra.world.new_role(hydra.guild, "Admin")
    await hydra.start(guild_id=hydra.guild.id, allowed_roles=["admin"])
    await eventually(lambda: hydra.heard.advice)
    assert '"admin", which is not a role' in hydra.heard.advice[0]


async def test_an_ordinary_turn_costs_one_call_and_no_commit(hydra):
    hydra.world.new_role(hydra.guild, "Admin", 1001)
    await hydra.start(guild_id=hydra.guild.id, allowed_roles=["Admin"])
    hydra.dm("first")
    await hydra.hears("first")
    await eventually(lambda: hydra.heard.recall("menu"))
    calls, commits = len(hydra.discord.calls), hydra.heard.commits

    for number in range(20):
        hydra.dm(str(number))
        await hydra.hears(str(number))
        await hydra.send("1001", "answer")

    assert [call.name for call in hydra.discord.calls[calls:]] == ["send"] * 20
    assert hydra.heard.commits - commits <= 2  # On a timer, which a slow machine may reach.


def forward(hydra, **fields):
    snapshot = {"type": 0, "content": "", "embeds": [], "attachments": []} | fields
    snapshot |= {"timestamp": "2026-01-01T00:00:00+00:00", "edited_timestamp": None}
    origin = {"type": 1, "message_id": "1", "channel_id": "2"}
    hydra.dm("", message_reference=origin, message_snapshots=[{"message": snapshot}])


async def test_the_files_and_previews_in_a_forward_are_passed_on(hydra):
    await hydra.start()
    log = {"url": "https://a.example/x", "proxy_url": "https://proxy.example/log.txt"}
    log["content_type"] = "text/plain; charset=utf-8"
    picture = {"url": "https://a.example/a.png", "proxy_url": "https://proxy.example/a.png"}
    parts = [{"type": 13, "file": log}, {"type": 12, "items": [{"media": picture}]}]
    forward(hydra, components=[{"type": 17, "components": parts}])
    forward(hydra, embeds=[{"type": "image", "url": picture["url"], "thumbnail": picture}])
    forward(hydra, embeds=[{"type": "article", "title": "News", "thumbnail": picture}])
    hydra.dm("end", sticker_items=[{"id": "1", "name": "Wave", "format_type": 1}])

    await hydra.hears("end")

    assert [(m.quoted, [a.media_type for a in m.attachments]) for m in hydra.heard.distinct] == [
        ("", ["text/plain", "image/png"]),
        (picture["url"], ["image/png"]),
        ("News", []),
        ("[A sticker: Wave]", []),
    ]


async def test_a_message_with_nothing_readable_is_passed_on_to_be_refused(hydra):
    await hydra.start()
    forward(hydra)
    hydra.dm("", activity={"type": 3, "party_id": "spotify:1"})
    hydra.dm("", shared_client_theme={"colors": ["5865F2"]})
    hydra.dm("end")

    await hydra.hears("end")

    assert [each.attachments for each in hydra.heard.distinct] == [NOTHING_READABLE] * 3 + [()]
