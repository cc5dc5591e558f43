"""Finding a command in what was typed."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydra_channels.markdown import render
from hydra_gateway.commands import COMMANDS
from hydra_gateway.commands.parser import Invocation, Mistyped, parse


@given(st.sampled_from(sorted(COMMANDS)), st.data())
def test_every_command_is_found_however_a_phone_types_it(name, data):
    def typed(letter):
        return data.draw(st.sampled_from("-_–—" if letter == "-" else letter + letter.upper()))

    before = data.draw(st.sampled_from(["", " ", "\n", "\u200b", "\ufeff"]))
    after = data.draw(st.sampled_from(["", ".", "!", " ", "\xa0", "\n"]))
    assert parse(f"{before}/{''.join(map(typed, name))}{after}", COMMANDS) == Invocation(name, "")


@given(st.sampled_from(["", "/", "/stop", "/sto", "/status ", "/İ"]), st.text())
def test_any_text_is_prose_a_hint_or_a_command_that_it_names(start, rest):
    match parse(text := start + rest, COMMANDS):
        case Invocation(name, arguments):
            assert text.endswith(arguments)
            assert f"/{name}" in re.sub("[_–—]", "-", text.lower())
        case Mistyped(name, meant) as mistyped:
            assert name not in COMMANDS
            assert meant in (None, *COMMANDS)
            assert render(mistyped.advice).text.startswith(f"There is no command /{name}.")


async def test_typos_get_hints_and_slashes_in_prose_stay_prose(bot):
    bot.owner.send("/help@other_bot")
    assert "Did you mean /status?" in await bot.owner.says("/statuss")
    assert len(bot.owner.transcript) == 1
    assert "/steer <text>" in await bot.owner.says("/steer")
    assert await bot.owner.says("/r/aww is nice, thanks") == "re: /r/aww is nice, thanks"


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("/STOP", Invocation("stop", "")),
        (" /stop.", Invocation("stop", "")),
        ("/copilot_status", Invocation("copilot-status", "")),
        ("/copilot–status", Invocation("copilot-status", "")),
        ("/code\xa0“a” — b\n  c", Invocation("code", "“a” — b\n  c")),
        ("/stpo", Mistyped("stpo", "stop")),
        ("/cod fix it", Mistyped("cod", "code")),
        ("/xyzzy", Mistyped("xyzzy", None)),
        ("/etc/hosts what is this", None),
        ("/tmp is full", None),
        ("/checkout crashes on a coupon", None),
        ("/session cookie is never set", None),
        ("/status returns 500, fix it", None),
        ("/stop right now please", Invocation("stop", "right now please")),
        ("/help.html is a 404", None),
        ("/ 2", None),
    ],
)
def test_parsing(text, parsed):
    assert parse(text, [*COMMANDS, "copilot-status"]) == parsed


@given(st.sampled_from(["code", "fast", "steer", "check"]), st.text().map(str.lstrip))
def test_arguments_are_never_altered(name, text):
    assert parse(f"/{name.upper()} {text}", COMMANDS) == Invocation(name, text)


async def test_a_command_answers_alike_with_a_hyphen_and_an_underscore(bot):
    assert await bot.owner.says("/copilot-status") == await bot.owner.says("/copilot_status")
    assert "no command" not in bot.owner.transcript[-1]
