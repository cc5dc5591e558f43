"""The local router, against labelled messages and awkward input."""

from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydra_gateway.core.routing import Route, route
from hydra_gateway.core.routing.clauses import read
from hydra_gateway.core.routing.model import chances
from hydra_gateway.core.routing.vocabulary import ENTRIES, Kind
from tests.routing.labelled import load
from tests.routing.training import outcomes

FOLLOW_UPS = load("follow_ups.tsv")


@pytest.mark.parametrize("label", ["chat", "code", "computer"])
def test_messages_that_it_was_never_trained_on(label: str) -> None:
    texts = [text for route, text in load("held_out.tsv") if route == label]
    counts = outcomes(label, texts)
    # A missed desktop task costs only a model call, so fewer of them are sure.
    assert counts["right"] >= (0.55 if label == "computer" else 0.7) * len(texts)
    assert counts["wrong"] <= 0.04 * len(texts)
    assert not counts["wrongly to the desktop"]


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("chat", "Which methods do historians use to date a text?"),
        ("chat", "Provide insights into the correlation between interest rates and house prices."),
        ("chat", "Опишите пять принципов хорошей аргументации."),
        ("computer", "Set the Dock to hide automatically."),
        ("computer", "Please change the first paragraph to double spacing."),
        ("computer", "I need my slides to be portrait, could you change that?"),
        ("computer", "将 Safari 的主页设置为 example.com。"),
        ("code", "Switch to a dropdown that lets users choose the mode"),
        ("code", "Add window calculations for two thirds of the screen"),
        ("code", "Switch from example.org to example.dev"),
        ("code", "Scroll to the top when pressing Home\nThis helps in a browser with Cmd+Up."),
        ("code", "add low power mode switch"),
        ("code", "Choose the subtitle source in preferences"),
        ("code", "Disable cmd 1-9 in fullscreen"),
        ("code", "Bring the window to the front on macOS"),
        ("code", "点击托盘图标时不再显示主窗口"),
        ("code", "Hide the reconnect settings earlier"),
        ("computer", "In TextEdit, save the draft as notes.md on the desktop"),
        ("computer", "Put the dentist on my calendar"),
        ("computer", "I am learning to use spreadsheets, could you freeze the top row for me?"),
        ("chat", "read my reminders"),
        ("chat", "shut up!"),
        ("chat", "Send something shorter"),
        ("chat", "und am Tag danach auch"),
        ("computer", "My sister is getting married. Would you please centre the heading for me?"),
        ("code", "Hide debugbar for printer."),
        ("chat", "not connected to telegram"),
        ("computer", "Email the plumber that Thursday suits me"),
        ("computer", "Who is coming to the meeting on Wednesday?"),
        ("computer", "Summarise the emails from my landlord"),
        ("computer", "What was the largest expense in budget.xlsx?"),
        ("computer", "¿Cuándo es mi próxima reunión con Ana?"),
        ("computer", "给妈妈发短信说我在路上"),
        ("chat", "see this (https://example.com/a)"),
        ("chat", "解释通货膨胀的概念。"),
    ],
)
def test_it_is_right_or_says_that_it_is_unsure(label: str, text: str) -> None:
    verdict = route(text)
    assert verdict.route == label or verdict.unsure


@pytest.mark.parametrize("previous", [None, Route.CODE, Route.COMPUTER])
@pytest.mark.parametrize(
    "text",
    [
        "remind me after lunch to fix the failing test in cart.py",
        "can I get a reminder at 5 to fix the build",
        "message me tomorrow morning to review the PR",
        "set a reminder: fix login bug, Friday 9am",
        "remindme 2h fix the flaky test",
        "remember that this repo uses pnpm",
        "erinnere mich morgen daran, PR #12 zu mergen",
        "recuérdame mañana hacer el deploy",
        "напомни в 9 запустить тесты",
        "明天九点提醒我修复登录的bug",
        "pnpmを使っていることを覚えておいて",
        "I need to be reminded at 5pm to merge the PR",
        "note that we use pnpm in this repo",
        "cancel my reminder about the deploy",
    ],
)
def test_a_reminder_or_a_note_reaches_the_model_with_the_tools(text: str, previous: Route) -> None:
    assert route(text, previous).route is Route.CHAT


@pytest.mark.parametrize(
    "text",
    [
        "every morning at 9 run the tests and fix what fails",
        "run the test suite every night at 2am",
        "schedule a dependency update every monday",
        "tomorrow at 9 fix the failing test",
        "from now on always use pnpm",
        "run the tests tomorrow at 9",
        "next Monday bump the dependencies",
        "at 5pm tell me to push the branch",
        "jeden Morgen um 9 die Tests in diesem Repo laufen lassen",
        "emlékeztetnél holnap a cart.py javítására",
        "明日9時にcart.pyのバグ修正を通知して",
    ],
)
def test_work_for_later_does_not_start_a_coding_session(text: str) -> None:
    assert route(text).route is Route.CHAT and route(text).unsure


@pytest.mark.parametrize(
    "text", ["fix the crash at line 12 of cart.py", "cap the width at 80% in app.css"]
)
def test_a_figure_that_is_no_time_holds_up_no_work(text: str) -> None:
    assert route(text).route is Route.CODE


@pytest.mark.parametrize(
    "text",
    [
        *("mute", "take a screenshot", "click the save button", "quit Spotify", "lock my screen"),
        "Could you set the background colour of the second slide in my presentation to grey?",
        "put firefox on the left and notes on the right",
    ],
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


@pytest.mark.parametrize("previous", [None, *Route])
@pytest.mark.parametrize(
    "text",
    [
        "https://github.com/owner/repo/issues/12",
        "<https://github.com/owner/repo/issues/12#issuecomment-345>\n",
        "http://127.0.0.1:3000/gitea/owner/repo/issues/7",
        "schau dir das an: https://github.com/owner/repo/issues/12",
    ],
)
def test_the_address_of_an_issue_goes_to_code(text: str, previous: Route | None) -> None:
    assert route(text, previous).route is Route.CODE


def test_a_report_that_cites_an_address_is_still_coding_work() -> None:
    text = "Add a checksum to the fetcher's cache\nThe design is at https://example.org/design"
    assert route(text).route is Route.CODE


def test_an_issue_of_a_magazine_is_no_coding_work() -> None:
    assert route("https://example.org/issues/12").route is Route.CHAT


def test_a_vague_first_order_can_be_handed_over() -> None:
    verdict = route("make it purple")
    assert (verdict.route, verdict.unsure) == (Route.CHAT, True)


@pytest.mark.parametrize(("previous", "expected", "text"), FOLLOW_UPS)
def test_follow_ups_depend_on_the_last_turn(previous: str, expected: str, text: str) -> None:
    assert route(text, Route(previous)).route == expected


@pytest.mark.parametrize(
    "text",
    [
        *("hi ASK00042", "thanks", "what is the capital of Peru", "tell me a joke"),
        *("how do I write a polite email?", "写一首关于秋天的诗"),
    ],
)
@pytest.mark.parametrize("previous", [None, Route.CHAT])
def test_plain_chat_is_sure(text: str, previous: Route | None) -> None:
    verdict = route(text, previous)
    assert (verdict.route, verdict.unsure) == (Route.CHAT, False)


@pytest.mark.parametrize(
    "text", ["Πόσα νησιά έχει η Ελλάδα;", "भारत की सबसे लंबी नदी कौन सी है?", "Why do we dream?"]
)
def test_a_first_question_about_the_world_is_chat_in_any_language(text: str) -> None:
    verdict = route(text)
    assert (verdict.route, verdict.unsure) == (Route.CHAT, False)


@pytest.mark.parametrize(
    "text",
    [
        "zrób to jeszcze raz",
        "popraw błąd w logowaniu",
        "ok do it",
        "yes please",
        "go ahead",
        "fix it",
        "👍",
    ],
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
    assert ("unsure" in verdict.reason) == verdict.unsure
    assert verdict.route is Route.CHAT or not verdict.unsure
    assert verdict.route is not (Route.CHAT if has_image else Route.VISION)


def test_the_word_lists_are_the_declared_kinds() -> None:
    assert {kind for kinds in ENTRIES.values() for kind in kinds} == set(get_args(Kind))


@pytest.mark.slow
def test_the_shipped_weights_fit_the_examples() -> None:
    """If this fails, the features or the examples have changed: refit as CONTRIBUTING.md says."""
    rows = load("first_messages.tsv")
    likeliest = [max((odds := chances(read(text))._asdict()), key=odds.get) for _, text in rows]
    right = sum(label == found for (label, _), found in zip(rows, likeliest, strict=True))
    assert right >= 0.985 * len(rows)
