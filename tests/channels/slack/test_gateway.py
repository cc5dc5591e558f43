"""Direct messages, from the Slack stand-in through the whole gateway and back."""

import pytest

from tests.rig import slack_blocks
from tests.rig.model import Reply
from tests.rig.slack_workspace import MENTION
from tests.support.bot import pairing_code
from tests.support.slack import SlackPlatform
from tests.support.waits import eventually


@pytest.fixture
async def slack():
    async with SlackPlatform() as slack:
        yield slack


@pytest.fixture
async def bot(slack, unstarted):
    unstarted.env |= slack.env | {"HYDRA_OWNER_IDS": "slack:U1001"}
    unstarted.make_channels = lambda settings: {"slack": slack.make_channel(settings, paced=False)}
    await unstarted.start()
    await eventually(slack.is_connected)
    yield unstarted
    await unstarted.stop()


async def sees(slack, person, words):
    def found():
        shown = slack.shown(slack.direct(person))
        return [seen for seen in shown if words in seen.text and "Stop" not in seen.buttons]

    await eventually(found, lambda: slack.shown(slack.direct(person)))
    return found()[0]


async def test_an_ordinary_turn_makes_no_call_but_its_answer(bot, slack):
    slack.say(1001, slack.direct(1001), "hello")
    await sees(slack, 1001, "re: hello")
    before = len(slack.calls)

    slack.say(1001, slack.direct(1001), "thanks")
    await sees(slack, 1001, "re: thanks")

    assert {call.method for call in slack.calls[before:]} <= {"chat.postMessage", "chat.update"}


async def test_a_pairing_button_works_after_a_restart_and_replays_nothing(bot, slack, model):
    slack.say(2002, slack.direct(2002), "said as a stranger")
    assert pairing_code((await sees(slack, 2002, "code is")).text)
    card = await sees(slack, 1001, "User2002")
    await bot.restart()

    slack.press(1001, slack.direct(1001), card, next(iter(card.buttons.values())))
    await sees(slack, 2002, "You are in")
    await bot.restart()
    slack.say(2002, slack.direct(2002), "hello")

    await sees(slack, 2002, "re: hello")
    assert "said as a stranger" not in str([request.body for request in model.requests])


async def test_messages_sent_while_off_are_answered_once_and_in_order(bot, slack):
    await bot.stop()
    await eventually(lambda: not slack.is_connected())
    for word in ("one", "two", "three"):
        slack.say(1001, slack.direct(1001), word)

    await bot.start()

    await sees(slack, 1001, "re: three")
    answers = [seen.text for seen in slack.shown(slack.direct(1001)) if "re:" in seen.text]
    assert [answer.split()[1] for answer in answers] == ["one", "two", "three"]


@pytest.mark.slow
async def test_a_long_answer_outlasts_a_429_whole_and_pings_nobody(bot, slack, model):
    model.script = lambda request: Reply(f"<!channel>\n```\n{'x<' * 9000}\n```\nthe end")
    slack.rate_limit_next_write(1)

    slack.say(1001, slack.direct(1001), "hello")

    await sees(slack, 1001, "the end")
    assert "x<" * 9000 in "".join(seen.text for seen in slack.shown(slack.direct(1001)))
    assert (slack.pings, slack.refusals) == ([], ["chat.postMessage: ratelimited"])


@pytest.mark.parametrize("stage", ["slack"], indirect=True)
async def test_a_mention_that_comes_twice_and_again_after_a_restart_runs_once(stage, model):
    await stage.start()
    workspace, channel = stage.platform.workspace, stage.platform.new_group()
    await (owner := stage.owner.at(channel)).says("/enable", "Enabled", mention=True)
    mention = workspace.say(channel[0], owner.id, f"{MENTION} hello")  # As two kinds of event.
    owner = owner.at((channel[0], mention["ts"]))
    await owner.sees("re: hello")
    await stage.settled()
    stage.skew = 600
    await stage.restart()

    workspace.announce(channel[0], mention)
    await owner.says("bye", "re: bye")

    assert owner.transcript == ["re: hello", "re: bye"]
    assert len(model.requests) == 2


@pytest.mark.parametrize("stage", ["slack"], indirect=True)
async def test_a_reply_outlasts_a_network_that_slack_does_not_allow(stage):
    await stage.start()
    stage.platform.fail_next(("chat.postMessage",), "accesslimited")
    await stage.owner.says("/vision-usage", "requests used today")


@pytest.mark.parametrize("stage", ["slack"], indirect=True)
async def test_the_slash_command_is_answered_in_a_channel_that_the_bot_is_not_in(stage):
    await stage.start()
    workspace = stage.platform.workspace

    async def response(words):
        shown = await eventually(
            lambda: [each for each in workspace.responses if words in slack_blocks.visible(each)],
            lambda: list(map(slack_blocks.visible, workspace.responses)),
        )
        return shown[0]

    workspace.slash("G0PRIVATE", stage.owner.id, "hello")
    card = await response("/invite it")
    workspace.press("G0PRIVATE", stage.owner.id, "1.0", slack_blocks.buttons(card)[0]["value"])

    assert (await response("re: hello"))["channel"] == "G0PRIVATE"
    await stage.settled()
    assert len(workspace.responses) == 3  # The card, its outcome and the finished answer.
    assert not any("Authorization" in call.params for call in stage.platform.calls_to("respond"))
