import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hydra_channels.discord import dialect
from hydra_channels.discord.channel import LIMITS
from hydra_channels.markdown import render
from hydra_channels.splitter import split
from hydra_channels.styled import Style, Styled, utf16_length
from tests.rig import discord_markup

SYNTAX = [
    *("*", "**", "_", "__", "~", "~~", "`", "``", "```", "```py\n", "\\", "[", "]", "(", ")", "||"),
    *("\n", "\n\n", " ", " ", "- ", "-# ", "1. ", "> ", ">>> ", "# ", "<", ">", "😀", ":x:"),
    *("<@1001>", "@everyone", "https://example.com/a_b", "](https://example.com/c_d)"),
    *("**a** ", " *b* ", "~~c~~", "`d`", "[e](https://example.com/e)", "word", "word"),
]
documents = st.lists(st.sampled_from(SYNTAX), max_size=50).map("".join)


def shown(source):
    return discord_markup.render(dialect.content(render(source)))


def letters(text):
    return re.sub(r"\s", "", text)


def assert_nothing_lost(part):
    seen = discord_markup.render(dialect.content(part))
    links = [span.detail for span in part.spans if span.style is Style.LINK]
    wanted, got = letters(part.text), letters(seen.text)
    for address in links:
        spelled = "(" + address.replace("(", "%28").replace(")", "%29") + ")"
        wanted, got = wanted.replace(spelled, ""), got.replace(spelled, "")
    assert got == wanted


@pytest.mark.parametrize(
    "text",
    [
        "__init__.py and _private_ and 2*3*4",
        "a || b || c, ~~ d ~~",
        "# one\n-# two\n> three\n- four\n1. five\n1. six",
        "<@1001> <#5> <t:0> :smile:",
        r"C:\_tmp\* and `ticks` and ```more```",
        "[label](https://example.com)",
    ],
)
def test_text_stays_text(text):
    seen = discord_markup.render(dialect.content(Styled(text)))
    assert (seen.text, seen.styles) == (text, [])


def test_styles_are_kept():
    seen = shown("**a** *b* ~~c~~ `d` [e](https://example.com)\n> f\n```py\ng\n```")
    kinds = ["bold", "italic", "strike", "code", "quote", "block"]
    assert seen.styles == list(zip(kinds, "abcdfg", strict=True))
    assert seen.addresses == ["https://example.com"]


@pytest.mark.parametrize(
    "source",
    ["see {}.", "({})", "**{}**", "{}`code`", "[a_b]({})", "[{0}]({0})", "[`x`]({})"],
)
@pytest.mark.parametrize("address", ["https://example.com/a_b_c?d=~e", "https://example.com/*/x"])
def test_addresses_stay_whole(source, address):
    seen = shown(source.format(address))
    assert seen.addresses == [address]
    assert "\\" not in seen.text


def test_a_fence_inside_code_does_not_end_it():
    assert shown("````\n```py\n*a*\n```\n````").styles == [("block", "```py\n*a*\n```")]
    assert shown("``` `a`` ```").styles == [("code", "`a``")]


def test_a_huge_line_of_code_stays_code_in_every_part():
    source = f"```\n{'x' * 9000}\n```\n{'😀' * 3000} a_b < c & d **"
    parts = [dialect.content(part) for part in split(render(source), LIMITS)]
    seen = [discord_markup.render(part) for part in parts]
    assert max(map(utf16_length, parts)) <= 2000
    assert "".join(text for each in seen for _, text in each.styles) == "x" * 9000
    assert letters("".join(each.text for each in seen)) == letters(render(source).text)


def test_a_part_that_is_too_long_with_its_styles_goes_without_them():
    body = render("**a** " * 400)
    assert dialect.measure(body) > 2000
    assert discord_markup.render(dialect.content(body)).text == body.text


@pytest.mark.slow
@settings(max_examples=500)
@given(documents)
def test_writing_loses_no_text(source):
    assert_nothing_lost(render(source))


@pytest.mark.slow
@given(documents, st.integers(20, 80))
def test_splitting_loses_no_text_and_breaks_no_limit(source, repeats):
    whole = render(source * repeats)
    parts = split(whole, LIMITS)
    assert letters("".join(part.text for part in parts)) == letters(whole.text)
    for part in parts:
        assert 0 < utf16_length(dialect.content(part)) <= 2000
        assert_nothing_lost(part)
