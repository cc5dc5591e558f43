"""A command that Hydra names can be sent as it is shown, and nobody else's text is changed."""

import re

import pytest

from hydra_channels.command_spelling import spell_commands
from hydra_channels.escapes import block, escape, verbatim
from hydra_channels.markdown import render
from hydra_channels.slack.channel import LIMITS as SLACK
from hydra_channels.telegram.channel import LIMITS as TELEGRAM
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.commands import COMMANDS
from hydra_gateway.tools.agents.events import AgentError
from hydra_gateway.tools.agents.relay import explained
from tests.rig.model import Reply


def shown(markdown, limits):
    return render(spell_commands(markdown, COMMANDS, limits)).text


@pytest.mark.parametrize(
    ("written", "on_slack", "on_telegram"),
    [
        ("See /help.", "See !help.", "See /help."),
        ("(/status, /new)", "(!status, !new)", "(/status, /new)"),
        ("Send `/copilot-model a/b`", "Send !copilot-model a/b", "Send /copilot_model a/b"),
        ("`/schedule 9am /status`", "!schedule 9am /status", "/schedule 9am /status"),
        ("**/copilot-login** now", "!copilot-login now", "/copilot_login now"),
    ],
)
def test_a_command_is_spelled_for_its_channel(written, on_slack, on_telegram):
    assert (shown(written, SLACK), shown(written, TELEGRAM)) == (on_slack, on_telegram)


@pytest.mark.parametrize(
    "written",
    [
        "/invite it, in /run/user or /help.txt, at https://a.example/status and/or /status?a=1",
        "GET /status, POST `/tasks` and the `/search` endpoint; `cat /status`",
        block("/status\n```\n/new"),
        escape("Queued: /status is slow"),
        verbatim("Add `/status` and **/tasks**"),
    ],
)
def test_what_is_no_advice_stays_as_it_is(written):
    assert shown(written, SLACK) == render(written).text
    assert "\u2060" not in shown(written, SLACK)


async def test_each_command_in_the_help_works_as_it_is_shown(stage):
    await stage.start()
    await stage.owner.says("/help all", "usage")
    await stage.settled()

    listed = re.findall(r"^([/!][\w-]+)", "\n".join(stage.owner.transcript), re.MULTILINE)

    usable = {"telegram": r"/[a-z_]+", "discord": r"/[a-z-]+", "slack": r"![a-z-]+"}
    assert len(listed) > 70
    assert all(re.fullmatch(usable[stage.platform.name], each) for each in listed)
    await stage.owner.says(next(each for each in listed if "vision" in each), "requests used")


@pytest.mark.parametrize("stage", ["slack"], indirect=True)
async def test_a_models_answer_is_not_respelled(stage, model):
    model.script = lambda request: Reply("Open `/status` or /search. END")
    await stage.start()

    await stage.owner.says("hi", "END")
    await stage.settled()

    assert stage.owner.transcript == ["Open /status or /search. END"]
    assert "!tasks" in model.requests[0].text


async def test_a_command_for_another_app_is_spelled_for_that_app(everywhere):
    await everywhere.start()

    assert re.search(r"\n/link \S+\n", await everywhere.owner.on("slack").says("/link"))
    assert re.search(r"/link (\S+), or on Slack !link \1", await everywhere.owner.says("/link"))


@pytest.mark.parametrize("stage", ["slack"], indirect=True)
async def test_advice_in_a_notice_or_an_error_is_spelled_too(stage):
    await stage.start()
    stage.hydra.core.owner_notices.send("my_app starts from another commit: see /diff.")
    await stage.owner.sees("my_app starts from another commit: see !diff.")

    error = AgentError("Choose another with /model.")
    assert shown(explained(error, Redactor()), SLACK) == "Choose another with !model."
