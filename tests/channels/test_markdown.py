import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydra_channels import escapes
from hydra_channels.discord import dialect as discord
from hydra_channels.markdown import Renderer, render
from hydra_channels.protocol import Limits, Outgoing
from hydra_channels.slack import outbound as slack
from hydra_channels.splitter import Splitter, split
from hydra_channels.styled import Style, utf16_length
from tests.rig import discord_markup, slack_blocks

SYNTAX = [
    *("*", "**", "_", "__", "~~", "`", "```", "```py\n", "\\", "[", "](", ")", "![", "<", ">", "|"),
    *(
        "\n",
        "\n\n",
        " ",
        "    ",
        "- ",
        "1. ",
        "> ",
        "# ",
        "---",
        "|---|---|\n",
        "&amp;",
        "]: ",
        "😀",
    ),
    "](https://example.com/",
]


@st.composite
def documents(draw):
    """Markdown syntax in any order, around words that each appear once."""
    pieces = draw(st.lists(st.sampled_from([*SYNTAX, None, None, None, None, None]), max_size=60))
    return "".join(piece or f"w{index}x" for index, piece in enumerate(pieces))


def styled(source):
    result = render(source)
    return [(span.style, result.text[span.start : span.end]) for span in result.spans]


@pytest.mark.parametrize(
    "text",
    [
        "List<String> and <thinking>hm</thinking>",
        "<div>\nblock\n</div>",
        "edit __init__.py and snake_case_name",
        "$HOME/$USER, a || b || c",
        "2*3*4 and 2**3 + 4**2",
        "src/*.py and lib/*.js",
        r"C:\Users\me and \d+\.\d+",
        r"C:\Program Files\_build\*.txt and D:\logs\*.log",
        r"(C:\_build) or C:\Users\<name>\[old]\#1\~tmp",
        r"\\server\share\_x",
        r"open \\nas01",
        r"src\main\__init__.py",
        "C:\\Temp\\\nmake \\\nall",
        "&lt; stays",
        "[1]: https://example.com",
        "handlers[0](event)",
        "**unclosed",
        "长*宽*高 и а*б*в, f(*args, **kwargs) и 2**10",
        "* * * * * /usr/bin/job",
        "7. seven\n8. eight",
    ],
)
def test_what_only_looks_like_markup_is_kept(text):
    assert (render(text).text, styled(text)) == (text, [])


def test_markup_is_rendered():
    assert styled("# Title\n**a** *b* ~~c~~ `d` [e](https://example.com)\n> f\n```py\nopen") == [
        (Style.BOLD, "Title"),
        (Style.BOLD, "a"),
        (Style.ITALIC, "b"),
        (Style.STRIKE, "c"),
        (Style.CODE, "d"),
        (Style.LINK, "e"),
        (Style.QUOTE, "f"),
        (Style.BLOCK, "open"),
    ]
    assert render("- a\n  - b\n- c").text == "• a\n   • b\n• c"


@pytest.mark.parametrize(
    ("source", "styled_part"),
    [
        ("**注意：**先备份数据。", "注意："),
        ("这是**“重点”**内容", "“重点”"),
        ("**注意：**API 会变", "注意："),
        ("使用Python**很好**啊", "很好"),
        ("これは**「重要」**です。", "「重要」"),
        ("**스크립트(script)**는 빠르다", "스크립트(script)"),
        ("运行**`make`**即可", "make"),
        ("**ข้อควรระวัง:**สำรองข้อมูล", "ข้อควรระวัง:"),
        ("*注意。*然后", "注意。"),
        ("这是*“重点”*内容", "“重点”"),
        ("请*注意：*API 会变", "注意："),
        ("*注意:*然后", "注意:"),
        ("これは*「重要」*です。", "「重要」"),
        ("~~旧的。~~新的", "旧的。"),
        ("**Note:**back up first", "Note:"),
    ],
)
def test_marks_count_beside_punctuation_that_no_space_follows(source, styled_part):
    assert styled(source)[0][1] == styled_part
    for shown in (
        render(source).text,
        slack_blocks.visible(slack.content(Outgoing(render(source)))),
        discord_markup.render(discord.content(render(source))).text,
    ):
        assert shown == re.sub("[*~`]", "", source)


@pytest.mark.parametrize("text", ["面积是宽*(高+1)*深", "删除*.log和*.tmp文件", "a*(b+c)*d"])
def test_a_product_or_a_glob_keeps_its_asterisks(text):
    assert render(text).text == text


def test_a_table_lines_up_wide_characters_and_breaks_lines_in_a_cell():
    assert render("|名前|n|\n|-|-|\n|a|1|").text == "名前  n\n----  -\na     1"
    assert render("|a|b|\n|-|-|\n|1|x<br>y `<br>`|").text == "a: 1\nb: x\ny <br>"


def test_an_escape_beside_code_or_on_another_line_is_still_one():
    assert render("`\\d` a\\_b\nC:\\x\nc\\*").text == "\\d a_b\nC:\\x\nc*"
    for text in (r"\server", "x:_y", r"\\a\b C:\_d", "*x:*", "(\\a"):
        assert render(f"**Note:** {escapes.escape(text)}").text == f"Note: {text}"


def test_a_narrow_table_is_a_grid_and_a_wide_one_is_records():
    assert styled("|a|bb|\n|-|-|\n|ccc|d|") == [(Style.BLOCK, "a    bb\n---  --\nccc  d")]
    wide = "x" * 60
    assert render(f"|a|b|\n|-|-|\n|1|{wide}|\n|2|y|").text == f"a: 1\nb: {wide}\n\na: 2\nb: y"
    assert "surplus" in render("|a|\n|-|\n|1|surplus|").text


def test_deep_nesting_loses_nothing():
    assert "bottom" in render("> " * 200 + "bottom").text


@given(documents())
def test_rendering_loses_no_word(source):
    result = render(source)
    kept = result.text + " ".join(span.detail for span in result.spans)
    assert set(re.findall(r"w\d+x", source)) <= set(re.findall(r"w\d+x", kept))


@given(documents(), st.integers(1, 9))
def test_rendering_as_it_grows_gives_the_same_result(source, step):
    renderer = Renderer()
    for end in range(0, len(source), step):
        renderer.render(source[:end])
    assert renderer.render(source) == render(source)


@pytest.mark.slow
@given(st.lists(st.tuples(st.sampled_from(["- ", " - ", "* ", "1. ", "  - ", ""]), documents())))
def test_a_growing_list_is_rendered_and_split_like_a_finished_one(items):
    source = "\n".join(marker + text[:12] for marker, text in items)
    renderer, splitter, limits = Renderer(), Splitter(), Limits(16)
    for end in range(0, len(source), 3):
        splitter.split(renderer.render(source[:end]), limits)
    assert renderer.render(source) == render(source)
    assert splitter.split(render(source), limits) == split(render(source), limits)


@pytest.mark.parametrize("piece", ["- an **item**\n", "a `paragraph`\r\n\r\n"])
def test_only_the_end_of_a_growing_text_is_parsed_and_measured_again(piece):
    measured = []
    limits = Limits(100, measure=lambda part: measured.append(part) or len(part.text))
    renderer, splitter = Renderer(), Splitter()
    splitter.split(renderer.render(piece * 1000), limits)
    measured.clear()

    assert renderer.unparsed(piece * 1001) <= 3 * len(piece)
    parts = splitter.split(renderer.render(piece * 1001), limits)
    assert len(measured) < 20
    assert sum(len(part.spans) for part in parts) == 1001


@given(documents(), st.integers(2, 40), st.integers(4, 8))
def test_splitting_keeps_every_character_and_its_style(source, length, spans):
    def letters(text):
        styles = (
            {span.style for span in text.spans if span.start <= at < span.end}
            for at in range(len(text.text))
        )
        return [pair for pair in zip(text.text, styles, strict=True) if not pair[0].isspace()]

    whole = render(source)
    parts = split(whole, Limits(length, spans=spans))

    assert [letter for part in parts for letter in letters(part)] == letters(whole)
    for part in parts:
        assert part.text.strip()
        assert utf16_length(part.text) <= length
        assert len(part.spans) <= spans or len(part.text) == 1


def test_cuts_fall_between_paragraphs_and_before_code():
    def texts(source):
        return [part.text for part in split(render(source), Limits(20))]

    assert texts("first one here\n\nand the second") == ["first one here", "and the second"]
    assert texts("some words here\n```\na\nb\nc\nd\n```") == ["some words here", "a\nb\nc\nd"]


@given(
    st.text(st.sampled_from(list("ab `*_[]()<>#|~\\&!:")), min_size=1).map(str.strip).filter(bool)
)
def test_quoted_text_comes_out_as_it_went_in(text):
    for quote in (escapes.escape, escapes.code, escapes.block):
        assert render(quote(text)).text == text


@given(st.lists(st.sampled_from(SYNTAX) | st.text(max_size=3), max_size=40).map("".join))
def test_any_text_renders_to_spans_that_lie_within_it(source):
    result = render(source)
    assert all(0 <= span.start < span.end <= len(result.text) for span in result.spans)


@given(st.lists(st.sampled_from(["> ", "- ", "1. ", "*", "**", "[", "~~"]), max_size=300))
def test_nesting_of_any_depth_keeps_its_words(openers):
    assert "bottom" in render("".join(openers) + "bottom" + "".join(reversed(openers))).text
