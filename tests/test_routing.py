"""The local router, against labelled messages and awkward input."""

from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydra_gateway.routing import Route, route, training
from hydra_gateway.routing.coding import WEIGHTS_FILE
from hydra_gateway.routing.vocabulary import ENTRIES, Kind

DATA = Path(__file__).with_name("routing")
FIRST_MESSAGES = training.load(DATA / "first_messages.tsv")
FOLLOW_UPS = training.load(DATA / "follow_ups.tsv")


@pytest.mark.parametrize("expected", [Route.CODE, Route.CHAT, Route.COMPUTER])
def test_known_first_messages_mostly_reach_their_route(expected: Route) -> None:
    texts = [text for label, text in FIRST_MESSAGES if label == expected]
    missed = [text for text in texts if route(text).route is not expected]
    assert len(missed) <= 0.08 * len(texts), missed


def test_no_chat_or_coding_request_reaches_the_desktop() -> None:
    others = [text for label, text in FIRST_MESSAGES if label != Route.COMPUTER]
    assert [text for text in others if route(text).route is Route.COMPUTER] == []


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


def test_the_shipped_weights_come_from_the_examples() -> None:
    """If this fails, retrain as docs/routing.md describes."""
    assert training.render(training.fit(FIRST_MESSAGES)) == WEIGHTS_FILE.read_text(encoding="utf-8")
