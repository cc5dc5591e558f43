"""The local router, against labelled messages and awkward input."""

from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydra_gateway.core.routing import Route, route
from hydra_gateway.core.routing.clauses import read
from hydra_gateway.core.routing.model import WEIGHTS_FILE
from hydra_gateway.core.routing.router import decide
from hydra_gateway.core.routing.vocabulary import ENTRIES, Kind
from tests.routing import training

FIRST_MESSAGES = training.load("first_messages.tsv")
FOLLOW_UPS = training.load("follow_ups.tsv")


def test_messages_that_it_was_never_trained_on() -> None:
    unseen = training.load("held_out.tsv")
    routed = [(label, route(text).route) for label, text in unseen]
    assert sum(label == taken for label, taken in routed) >= 0.9 * len(unseen)
    assert {label for label, taken in routed if taken is Route.COMPUTER} == {Route.COMPUTER}


@pytest.mark.slow
def test_no_chat_or_coding_request_reaches_the_desktop_when_left_out_of_training() -> None:
    """If this fails, add examples like the stray one, or raise the router's threshold."""
    strays = [
        text
        for label, text, chance in training.held_out(FIRST_MESSAGES)
        if label != Route.COMPUTER
        and decide(read(text), chance, None, has_image=False).route is Route.COMPUTER
    ]
    assert strays == []


@pytest.mark.parametrize(
    "text", ["mute", "take a screenshot", "click the save button", "quit Spotify", "lock my screen"]
)
def test_a_plain_desktop_order_reaches_the_desktop(text: str) -> None:
    assert route(text).route is Route.COMPUTER


@pytest.mark.parametrize("previous", [None, *Route])
@pytest.mark.parametrize("text", ["open a PR", "open a pull request in chrome", "don't quit Slack"])
def test_a_veto_holds_after_any_turn(text: str, previous: Route | None) -> None:
    assert route(text, previous).route is not Route.COMPUTER


@pytest.mark.parametrize("previous", [None, *Route])
@pytest.mark.parametrize("has_image", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "thanks for PR #12",
        "write a poem about pull request 12",
        "open https://github.com/owner/repo/pull/12 in Safari",
        pytest.param(f"{'lorem ipsum ' * 99}pr#12{' dolor sit' * 99}", id="inside a paste"),
    ],
)
def test_a_numbered_pull_request_always_goes_to_code(
    text: str, has_image: bool, previous: Route | None
) -> None:
    assert route(text, previous, has_image=has_image).route is Route.CODE


def test_a_vague_first_order_can_be_handed_over() -> None:
    verdict = route("make it purple")
    assert (verdict.route, verdict.unsure) == (Route.CHAT, True)


@pytest.mark.parametrize(("previous", "expected", "text"), FOLLOW_UPS)
def test_follow_ups_depend_on_the_last_turn(previous: str, expected: str, text: str) -> None:
    assert route(text, Route(previous)).route == expected


@pytest.mark.parametrize(
    "text", ["hi ASK00042", "thanks", "what is the capital of Peru", "tell me a joke"]
)
@pytest.mark.parametrize("previous", [None, Route.CHAT])
def test_plain_chat_is_sure(text: str, previous: Route | None) -> None:
    verdict = route(text, previous)
    assert (verdict.route, verdict.unsure) == (Route.CHAT, False)


@pytest.mark.parametrize(
    "text", ["popraw błąd w logowaniu", "ok do it", "yes please", "go ahead", "fix it"]
)
@pytest.mark.parametrize("previous", [Route.CHAT, Route.VISION])
def test_a_possible_order_after_chat_can_be_handed_over(text: str, previous: Route) -> None:
    verdict = route(text, previous)
    assert (verdict.route, verdict.unsure) == (Route.CHAT, True)


@pytest.mark.parametrize(
    ("caption", "previous", "expected"),
    [
        ("", None, Route.VISION),
        ("what plant is this?", Route.CHAT, Route.VISION),
        ("what's on the screen?", None, Route.VISION),
        ("what does this error mean", None, Route.VISION),
        ("fix this layout bug in Header.tsx", None, Route.CODE),
        ("make the login page look like this", None, Route.CODE),
        ("", Route.CODE, Route.CODE),
        ("what is this?", Route.CODE, Route.CODE),
        ("click this button", Route.COMPUTER, Route.COMPUTER),
    ],
)
def test_an_image_goes_to_vision_unless_it_is_for_the_agent(
    caption: str, previous: Route | None, expected: Route
) -> None:
    assert route(caption, previous, has_image=True).route is expected


def test_a_request_is_found_at_either_end_of_a_huge_paste() -> None:
    paste = "lorem ipsum dolor sit amet\n" * 100_000
    assert route(f"fix this in parser.py\n{paste}").route is Route.CODE
    assert route(f"{paste}fix this in parser.py").route is Route.CODE


@given(
    st.text() | st.lists(st.sampled_from([*sorted(ENTRIES), ",", "\n"])).map(" ".join),
    st.none() | st.sampled_from(Route),
    st.booleans(),
)
def test_any_message_gets_a_coherent_verdict(
    text: str, previous: Route | None, has_image: bool
) -> None:
    verdict = route(text, previous, has_image=has_image)
    assert verdict.reason
    assert verdict.route is Route.CHAT or not verdict.unsure
    assert verdict.route is not (Route.CHAT if has_image else Route.VISION)


def test_the_word_lists_are_the_declared_kinds() -> None:
    assert {kind for kinds in ENTRIES.values() for kind in kinds} == set(get_args(Kind))


@pytest.mark.slow
def test_the_shipped_weights_come_from_the_examples() -> None:
    """If this fails, retrain as docs/routing.md describes."""
    assert training.render(training.fit(FIRST_MESSAGES)) == WEIGHTS_FILE.read_text(encoding="utf-8")
