"""What the Slack adapter passes on, through the real library."""

from dataclasses import replace

import pytest

from hydra_channels.protocol import Attachment, Refused
from hydra_channels.slack.channel import LIMITS
from hydra_channels.unreadable import NOTHING_READABLE
from tests.rig.slack import Slack
from tests.rig.slack_workspace import BOT_USER, MENTION
from tests.support.slack import Adapter, SlackPlatform


@pytest.fixture
async def slack():
    async with SlackPlatform() as slack:
        yield slack


@pytest.fixture
async def adapter(slack):
    async with Adapter(slack) as adapter:
        yield await adapter.start()


@pytest.fixture
def write(slack):
    """Write to the bot in a DM, in Slack's encoding."""
    channel = slack.workspace.direct("U1")
    return lambda text, thread=None, **more: slack.workspace.say(
        channel, "U1", text, thread, **more
    )


async def test_a_dm_is_one_conversation_even_in_its_threads(adapter, slack, write):
    write("two", write("one")["ts"])

    heard = await adapter.acknowledged()

    assert [(m.conversation, m.sender, m.sender_name, m.text) for m in heard] == [
        ("U1", "U1", "User1", "one"),
        ("U1", "U1", "User1", "two"),
    ]
    assert len(slack.calls_to("users.info")) == 1


async def test_a_mention_opens_a_thread_that_needs_no_further_mention(adapter, slack):
    say, channel = slack.workspace.say, slack.workspace.new_channel()
    chatter = say(channel, "U2", "lunch?")["ts"]
    say(channel, "U1", "yes", chatter)
    asked = say(channel, "U1", f"{MENTION}: look at this")["ts"]
    say(channel, "U2", "and this", asked)
    say(channel, "U2", f"what does {MENTION} think?", chatter)

    assert [(m.id.split(":")[0], m.conversation, m.text) for m in await adapter.acknowledged()] == [
        (channel, f"#{channel}/{asked}", "look at this"),
        (channel, f"#{channel}/{asked}", "and this"),
        (channel, f"#{channel}/{chatter}", "what does think?"),
    ]


async def test_a_channel_passes_on_only_exact_commands_and_replies_to_the_bot(adapter, slack):
    say, channel = slack.workspace.say, slack.workspace.new_channel()
    for text in ("!stats", "!important", "<!here> hello", "!status", f"{MENTION} /stop", MENTION):
        say(channel, "U1", text)
    say(channel, "U1", "thanks", say(channel, BOT_USER, "news", bot_id="B0HYDRA")["ts"])
    root = say(channel, BOT_USER, "more news", bot_id="B0HYDRA")
    reply = slack.workspace.add(channel, "U1", "to all", root["ts"], subtype="thread_broadcast")
    del reply["parent_user_id"]
    reply["root"] = root
    slack.workspace.announce(channel, reply)

    await adapter.acknowledged()

    assert adapter.heard.texts == ["/status", "/stop", "/help", "thanks", "to all"]


async def test_text_arrives_as_it_was_typed(adapter, write):
    meanings = {
        "!Status now": "/Status now",
        "!copilot_login": "/copilot_login",
        "!stauts": "/stauts",
        " /stop": "/stop",
        "!important: do it": "!important: do it",
        "`a &lt; b &amp;&amp; c` &amp;lt;": "`a < b && c` &lt;",
        "```run <http://setup.py|setup.py>\n    now```": "```run setup.py\n    now```",
        "<https://a.example/?x=1&amp;y=2>": "https://a.example/?x=1&y=2",
        "see <https://a.example/b|the docs>": "see the docs (https://a.example/b)",
        "<mailto:a@b.example|a@b.example>": "a@b.example",
        "<@U2> in <#C1|general>, <!here> <!subteam^S1|@ops>": "@U2 in #general, @here @ops",
        f"&lt;@{BOT_USER}&gt; is a mention": f"{MENTION} is a mention",
    }
    for encoded in meanings:
        write(encoded)

    await adapter.acknowledged()

    assert adapter.heard.texts == list(meanings.values())


async def test_the_slash_command_takes_a_command_or_prose(adapter, slack):
    channel = slack.workspace.new_channel()
    for text in ("", "status", "/stop now", "!stop", "stauts", "stats are down &amp; out"):
        slack.workspace.slash("D9", "U1", text)
    slack.workspace.slash(channel, "U1", "help")

    heard = await adapter.acknowledged()

    expected = ["/help", "/status", "/stop now", "/stop", "/stauts", "stats are down & out"]
    assert [(m.conversation, m.text) for m in heard] == [
        *(("U1", text) for text in expected),
        (f"#{channel}", "/help"),
    ]


async def test_a_press_belongs_to_the_conversation_of_its_message(adapter, slack):
    workspace, channel = slack.workspace, slack.workspace.new_channel()
    top = workspace.add(channel, BOT_USER, "card")["ts"]
    inner = workspace.add(channel, BOT_USER, "card", top)["ts"]
    for ts in (top, inner, inner):
        workspace.press(channel, "U2", ts, "/ok 7")

    heard = await adapter.acknowledged()

    assert [m.conversation for m in heard] == [f"#{channel}", *[f"#{channel}/{top}"] * 2]
    assert {(m.sender, m.text, m.pressed) for m in heard} == {("U2", "/ok 7", True)}
    assert len({m.id for m in heard}) == 3


async def test_bots_and_notices_are_ignored_and_an_edit_is_no_new_message(adapter, slack, write):
    write("beep", bot_id="B2")
    write("pinned a message", subtype="pinned_item")
    channel = slack.workspace.new_channel()
    edited = slack.workspace.add(
        channel, "U1", f"{MENTION} added later", ts="1000.000000", edited={"user": "U1"}
    )
    slack.workspace.changed(channel, edited)
    slack.workspace.event(edited | {"type": "app_mention", "channel": channel})
    slack.workspace.event({"type": "app_home_opened", "user": "U1"})
    write("real")

    heard = [(message.text, bool(message.edited_at)) for message in await adapter.acknowledged()]
    assert sorted(heard) == [("added later", True), ("real", False)]


async def test_a_shared_message_is_quoted_and_a_preview_is_not(adapter, write):
    shared = {"is_share": True, "author_name": "Ann", "text": "!stop a &lt; b"}
    write("", attachments=[shared, {"text": "A web page", "from_url": "https://a.example"}])

    [message] = await adapter.acknowledged()

    assert (message.text, message.quoted) == ("", "Ann: !stop a < b")


def rich(*elements):
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}


TABLE = {
    "type": "table",
    "rows": [
        [{"type": "raw_text", "text": "Name"}, rich({"type": "text", "text": "Total"})],
        [
            rich({"type": "link", "url": "https://a.example", "text": "Ann"}),
            {"type": "raw_number", "value": 0},
        ],
    ],
}


@pytest.mark.parametrize("fields", [{"attachments": [{"blocks": [TABLE]}]}, {"blocks": [TABLE]}])
@pytest.mark.parametrize("words", ["sum this", ""])
async def test_a_pasted_table_is_part_of_the_text(adapter, write, fields, words):
    typed = [rich({"type": "text", "text": words})] if words else []
    write(words, **fields | {"blocks": typed + fields.get("blocks", [])})

    [message] = await adapter.acknowledged()

    table = "| Name | Total |\n| --- | --- |\n| Ann (https://a.example) | 0 |"
    assert message.text == f"{words}\n\n{table}".strip()


async def test_a_shared_alert_is_quoted_from_its_blocks(adapter, write):
    def mrkdwn(text):
        return {"type": "mrkdwn", "text": text}

    button = {"type": "button", "text": {"type": "plain_text", "text": "Logs"}}
    blocks = [
        {"type": "header", "text": {"type": "plain_text", "text": "Deploy failed"}},
        {"type": "section", "text": mrkdwn("a &lt; b"), "fields": [mrkdwn("Env: prod")]},
        {"type": "container", "child_blocks": [{"type": "markdown", "text": "exit 1"}]},
        {"type": "actions", "elements": [button | {"url": "https://a.example"}, button]},
        {"type": "image", "image_url": "https://b.example/c.png", "alt_text": "Errors"},
    ]
    shared = {"is_share": True, "message_blocks": [{"message": {"blocks": blocks}}]}
    write("why?", attachments=[shared])

    [message] = await adapter.acknowledged()

    assert message.quoted.split("\n\n") == [
        "Deploy failed",
        "a < b\nEnv: prod",
        "exit 1",
        "Logs (https://a.example)",
        "[A picture: Errors (https://b.example/c.png)]",
    ]
    assert not message.attachments


async def test_files_and_voice_clips_are_fetched_only_when_asked_for(adapter, slack, write):
    page = b"<!DOCTYPE html><p>mine"
    files = [
        slack.file("page.html", "text/html", page),
        slack.file("audio_message.mp4", "video/mp4", b"sound", subtype="slack_audio"),
        slack.file("Plan", "application/pdf", b"", is_external=True),
    ]
    write("", files=files, subtype="file_share")

    [message] = await adapter.acknowledged()
    document, clip, external = message.attachments

    assert not slack.calls_to("download")
    assert (clip.media_type, clip.size, external.reference) == ("audio/mp4", 5, "")
    assert await adapter.channel.download(document) == page


def attachment(file):
    return Attachment(file["url_private_download"], file["name"], file["mimetype"], file["size"])


async def test_a_login_page_is_not_taken_for_the_file(adapter, slack):
    slack.scopes.remove("files:read")

    with pytest.raises(Refused, match="files:read"):
        await adapter.channel.download(attachment(slack.file("a.html", "text/html", b"<html>")))


async def test_the_token_goes_to_no_other_server(adapter):
    async with Slack() as other:
        with pytest.raises(Refused, match="not stored in Slack"):
            await adapter.channel.download(attachment(other.file("a.txt", "text/plain", b"a")))

        assert not other.calls


async def test_a_file_larger_than_it_claims_is_refused(slack):
    file = slack.file("a.bin", "application/zip", bytes(2**20 + 1), size=1)

    async with Adapter(slack, limits=replace(LIMITS, download_bytes=2**20)) as adapter:
        with pytest.raises(Refused, match="over 1 MB"):
            await adapter.channel.download(attachment(file))


async def test_a_link_to_a_drive_is_no_file_and_one_from_slack_connect_is(adapter, slack, write):
    address = "https://docs.example/d/1?a=1&b=2"
    plan = {"id": "F9", "title": "Plan", "is_external": True, "url_private": address}
    log = slack.file("log.txt", "text/plain", b"full")
    write(f"see <{address.replace('&', '&amp;')}>", files=[plan])
    write("see", files=[plan])
    write("why?", files=[{"id": log["id"], "file_access": "check_file_info"}])

    assert [(each.text, each.attachments) for each in await adapter.acknowledged()] == [
        (f"see {address}", ()),
        (f"see\n\nPlan ({address})", ()),
        ("why?", (attachment(log),)),
    ]


async def test_nothing_that_a_person_sends_passes_in_silence(adapter, write):
    write("typed", subtype="a_new_kind", client_msg_id="1")
    write("", attachments=[{"from_url": "https://a.example"}])
    write("", attachments=[{"is_share": True, "from_url": "https://a.example"}])
    write("", blocks=[{"type": "call", "call_id": "R1"}], files=None)
    write("from a launcher", bot_id="B2", app_id="A2")

    assert [(m.text, m.quoted, m.attachments) for m in await adapter.acknowledged()] == [
        ("typed", "", ()),
        ("", "", NOTHING_READABLE),
        ("", "https://a.example", ()),
        ("[A part that cannot be read: call]", "", ()),
    ]
    assert "in a person's name" in adapter.heard.advice[0]


async def test_a_forwarded_bots_blocks_are_read_beside_their_summary(adapter, write):
    inline = [{"type": "text", "text": "disk full in "}, {"type": "team", "team_id": "T1"}]
    blocks = [
        {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": inline}]},
        {"type": "task_card", "title": "Deploy", "status": "error"},
        {"type": "video", "title": "Replay", "video_url": "https://a.example"},
    ]
    inner = {"message": {"bot_id": "B2", "blocks": blocks}}
    write("why?", attachments=[{"is_share": True, "text": "Alert", "message_blocks": [inner]}])

    [message] = await adapter.acknowledged()

    assert message.quoted.split("\n\n") == [
        "Alert",
        "disk full in [A part that cannot be read: team]",
        "Deploy\nerror",
        "Replay (https://a.example)",
    ]
