"""What is left of a message once TDLib, Telegram's own library, has cleaned it up."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydra_channels.command_spelling import spell_commands
from hydra_channels.markdown import render
from hydra_channels.splitter import split
from hydra_channels.styled import Style, utf16_length
from hydra_channels.telegram import outbound
from hydra_channels.telegram.channel import LIMITS
from hydra_gateway.commands import COMMANDS

tdjson = pytest.importorskip("tdjson")

TYPES = {"text_link": "TextUrl", "blockquote": "BlockQuote"}
ADDRESS = "https://example.com/a"


def execute(method, **arguments):
    answer = json.loads(tdjson.td_execute(json.dumps({"@type": method, **arguments}).encode()))
    assert answer["@type"] != "error", answer
    return answer


def listed(text, entities):
    units = text.encode("utf-16-le")
    return [
        (
            each["type"]["@type"].removeprefix("textEntityType"),
            units[2 * each["offset"] : 2 * (each["offset"] + each["length"])].decode("utf-16-le"),
            each["type"].get("url"),
        )
        for each in entities
    ]


def shown(part):
    """The text and its entities. The call also parses Markdown, so the text must hold none."""
    body = outbound.prepared(part, in_group=True)
    entities = [
        {
            "offset": each.offset,
            "length": each.length,
            "type": {"@type": f"textEntityType{TYPES.get(each.type, each.type.title())}"}
            | ({"url": each.url} if each.url else {}),
        }
        for each in outbound.entities(body)
    ]
    cleaned = execute("parseMarkdown", text={"text": body.text, "entities": entities})
    return cleaned["text"], listed(cleaned["text"], cleaned["entities"])


def found_by_itself(text):
    return listed(text, execute("getTextEntities", text=text)["entities"])


@pytest.fixture(autouse=True, scope="module")
def quiet():
    execute("setLogVerbosityLevel", new_verbosity_level=0)


@pytest.mark.parametrize("label", ["`run()`", "**`run()`**", "see `run()`", "`a` and `b`"])
def test_a_link_whose_label_is_code_keeps_its_address(label):
    _, entities = shown(render(f"😀 [{label}]({ADDRESS})"))

    assert ("TextUrl", re.sub("[*`]", "", label), ADDRESS) in entities


def test_a_picture_within_a_link_leads_where_the_link_does():
    _, entities = shown(render(f"[![CI](https://example.com/badge.svg)]({ADDRESS})"))

    assert entities == [("TextUrl", "CI", ADDRESS)]


def test_code_that_is_indented_with_tabs_keeps_its_shape():
    text, entities = shown(render("```go\nif a {\n\tif b {\n\t\tc()\n```\n**end**"))

    assert entities == [("Pre", "if a {\n    if b {\n        c()", None), ("Bold", "end", None)]
    assert text.endswith("c()\n\nend")


def test_characters_that_telegram_drops_are_replaced():
    assert shown(render("a\u030ar one\u2028two **b**")) == ("år one\ntwo b", [("Bold", "b", None)])


def test_a_file_name_does_not_become_a_link():
    text, entities = shown(
        render("Edit main.py, README.md, a.test.sh and Main.java; see python.org.")
    )

    links = {words for kind, words, _ in found_by_itself(text) if kind == "Url"}
    assert links - {words for kind, words, _ in entities if kind == "Code"} == {"python.org"}


def test_a_tap_on_any_command_sends_all_of_its_name():
    text = spell_commands(" ".join(f"/{name}" for name in COMMANDS), COMMANDS, LIMITS)

    assert [words for _, words, _ in found_by_itself(text)] == text.split()


@pytest.mark.parametrize("line", ["```\n\t\t\t\t\t\tx\n```", f"**a `b` c [d]({ADDRESS}) e**"])
def test_a_long_answer_is_within_the_limits_as_telegram_counts_them(line):
    for part in split(render(f"{line}\n\n" * 200 + "```\n" + "\t" * 1500 + "x"), LIMITS):
        text, entities = shown(part)
        assert utf16_length(text) <= 4096
        assert len(entities) <= 100


PIECES = st.recursive(
    st.sampled_from(["word", "😀", "字：", "`code`", "main.py", "@someone", "a\tb"]),
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=3).map(" ".join),
        st.tuples(st.sampled_from(["**{}**", "*{}*", "~~{}~~", f"[{{}}]({ADDRESS})"]), inner).map(
            lambda pair: pair[0].format(pair[1])
        ),
    ),
    max_leaves=6,
)
BLOCKS = st.tuples(st.sampled_from(["{}", "# {}", "> {}", "- {}", "> ```\n> {}\n> ```"]), PIECES)


@given(st.lists(BLOCKS, min_size=1, max_size=4))
def test_no_text_and_no_link_is_lost(blocks):
    body = render("\n\n".join(form.format(words) for form, words in blocks))
    if re.search(r"[*~`\[]", body.text):
        return

    text, entities = shown(body)

    assert text == body.text.replace("\t", "    ")
    links = [span.detail for span in body.spans if span.style is Style.LINK]
    assert [address for _, _, address in entities if address] == links
