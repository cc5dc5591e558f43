"""What the Slack adapter shows, and how it reports what Slack refuses."""

import re
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hydra_channels.markdown import render
from hydra_channels.protocol import (
    Button,
    File,
    MessageGone,
    Outgoing,
    Refused,
    SlowDown,
    Unavailable,
)
from hydra_channels.slack import outbound
from hydra_channels.slack.channel import LIMITS
from hydra_channels.splitter import split
from hydra_channels.styled import Styled
from tests.rig import slack_blocks
from tests.support.slack import Adapter, SlackPlatform


@pytest.fixture
async def slack():
    async with SlackPlatform() as slack:
        yield slack


@pytest.fixture
async def adapter(slack):
    async with Adapter(slack) as adapter:
        yield adapter


def text(markdown, *buttons):
    return Outgoing(render(markdown), buttons)


async def test_a_message_is_sent_edited_and_deleted_with_no_socket(adapter, slack):
    channel, where = adapter.channel, slack.direct(1)

    sent = await channel.send("U1", text("**one** https://a.example", Button("Stop", "/stop")))
    assert [(s.text, s.buttons) for s in slack.shown(where)] == [
        ("one https://a.example", {"Stop": "/stop"})
    ]
    await channel.edit("U1", sent, text("two"))
    assert [(s.text, s.buttons) for s in slack.shown(where)] == [("two", {})]
    await channel.delete("U1", sent)

    assert slack.shown(where) == slack.unfurled == []
    assert len(slack.calls_to("conversations.open")) == 1
    with pytest.raises(MessageGone):
        await channel.edit("U1", sent, text("three"))


async def test_text_and_files_stay_in_their_thread(adapter, slack):
    where = slack.say(1, slack.new_group(), "hi")
    conversation, file = "#{}/{}".format(*where), Outgoing(Styled(), file=File("a.diff", b"+1"))

    await adapter.channel.send(conversation, text("here"))
    sent = await adapter.channel.send(conversation, file)
    assert [(s.text, s.files) for s in slack.shown(where)] == [
        ("here", {}),
        ("", {"a.diff": b"+1"}),
    ]

    with pytest.raises(MessageGone):  # Which makes the caller send the new one.
        await adapter.channel.edit(conversation, sent, file)
    assert len(slack.shown(where)) == 1


@pytest.mark.parametrize(
    ("failure", "error", "words"),
    [
        (("ratelimited", 429, 17), SlowDown, "17 s"),
        (("", 503), Unavailable, "503"),
        (("internal_error",), Unavailable, "internal_error"),
        (("is_archived",), Refused, "is_archived"),
    ],
)
async def test_a_failure_is_reported_and_not_retried(adapter, slack, failure, error, words):
    slack.fail_next(["chat.postMessage"], *failure)

    with pytest.raises(error, match=words):
        await adapter.channel.send("U1", text("hi"))

    assert len(slack.calls_to("chat.postMessage")) == 1


async def test_the_owner_hears_of_a_missing_scope_or_invitation(adapter, slack):
    await adapter.start()
    slack.scopes.remove("files:write")

    with pytest.raises(Refused):
        await adapter.channel.send("U1", Outgoing(Styled(), file=File("a", b"a")))
    with pytest.raises(Refused):
        await adapter.channel.send("#C404", text("hi"))

    assert "files:write" in adapter.heard.advice[0]
    assert "/invite" in adapter.heard.advice[1]


async def test_refused_markdown_is_sent_plain(adapter, slack):
    slack.refuses_markdown = True

    await adapter.channel.send("U1", text(f"[docs](https://a.example) {'😀' * 4000}"))

    assert slack.shown(slack.direct(1))[0].text == f"docs (https://a.example) {'😀' * 4000}"


async def test_edits_in_different_channels_share_one_limit(adapter, slack):
    sent = {f"U{n}": await adapter.channel.send(f"U{n}", text("a")) for n in range(20)}
    slack.enforce_flood_limits()
    edited = 0

    with pytest.raises(SlowDown):
        for user, ts in sent.items():
            await adapter.channel.edit(user, ts, text("b"))
            edited += 1

    assert edited >= LIMITS.edit_pace.burst


def test_links_lead_where_they_did_and_code_stays_code():
    source = "Look! https://a.example/x_y_z?a=1&b=2, wow![b](https://b.example/(c)) `<b>&amp;`"
    tokens = slack_blocks.tokens(outbound.markdown(render(source)))

    assert [token.attrs["href"] for token in tokens if token.type == "link_open"] == [
        "https://a.example/x_y_z?a=1&b=2",
        "https://b.example/%28c%29",
    ]
    assert [token.content for token in tokens if token.type == "code_inline"] == ["<b>&amp;"]


PIECES = [
    *("<!channel>", "<!here|here>", "<@U123>", "<!subteam^S1>", "@everyone", "@here", "<", "!"),
    *("*", "**", "_", "~~", "`", "```", "\n```py\n", "\\", "&", "&amp;", "&#60;", ">", "|", "#"),
    *("\n", "\n\n", "\n> ", "\n- ", "\n1. ", "\n    ", "\n---\n", "\n===", " ", "\t", "[", "]"),
    *("[a](https://a.example/b_c)", "https://a.example/x_(y)", "<div>", "word", "é", "😀", "7"),
]
SOURCES = st.lists(st.sampled_from(PIECES), max_size=60).map("".join)
LONG_MIXTURE = f"```\n{'x' * 9000}\n```\n{'😀' * 3000} a_b < c & d **unclosed {'<&' * 3000}"


def shown(parts):
    """What a reader sees of the parts, none of which Slack may refuse or turn into a ping."""
    contents = [outbound.content(Outgoing(part)) for part in parts]
    for content in contents:
        slack_blocks.check(content["text"], content["blocks"])
        assert slack_blocks.pings(content["text"], content["blocks"]) == []
    return "".join(map(slack_blocks.visible, contents))


def unspaced(words):
    return re.sub(r"\s", "", words)


@pytest.mark.slow
@settings(max_examples=400)
@given(SOURCES, st.sampled_from([(150, 1), (150, 3), (LIMITS.length, 1), (LIMITS.length, 80)]))
@example(LONG_MIXTURE, (LIMITS.length, 1))
def test_rendering_and_splitting_lose_nothing_break_no_limit_and_ping_nobody(source, size):
    length, repeats = size
    whole = render(source * repeats)

    seen = iter(shown(split(whole, replace(LIMITS, length=length))))

    # Markdown cannot express every emphasis, so a stray mark may show; nothing may be missing.
    assert all(character in seen for character in unspaced(whole.text))


@pytest.mark.slow
@settings(max_examples=400)
@given(SOURCES)
def test_unstyled_text_is_shown_exactly(source):
    assert unspaced(shown(split(Styled(source), LIMITS))) == unspaced(source)
