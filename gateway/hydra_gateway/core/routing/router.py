"""Choosing a route."""

import math
import re
from itertools import pairwise

from hydra_gateway.core.routing import desktop, reminders, small_talk
from hydra_gateway.core.routing.clauses import ParsedMessage, is_a, read
from hydra_gateway.core.routing.model import (
    CLEAR_THINGS,
    DESKTOP_THINGS,
    DESKTOP_VERBS,
    Chances,
    chances,
)
from hydra_gateway.core.routing.verdict import Route, Verdict

# Chosen on the tuning sources of tests/routing/public_text.py. Below them, the chat model decides.
_CODE_ABOUT_A_FILE = 0.2
_CODE_IN_THE_PROJECT = 0.5
_CODE_WITH_SIGNS = 0.8
_CODE_WITHOUT_SIGNS = 0.9
_CODE_ABOUT_A_DESKTOP = 0.995
_CERTAINLY_CODE = 0.98
_CERTAINLY_CHAT = 0.99
_LIKELY_CHAT = 0.75
_CLEARLY_CHAT = 0.9
_ANOTHER_TOPIC = 0.98

_MAKES_WORDS = frozenset(("write", "explain", "describe", "tell", "list", "give", "answer"))

_PULL_REQUEST = re.compile(r"pr(?<![a-z0-9]pr)\s?#\d|pull[ -]request\s{0,3}#?\d|/pulls?/\d")
_ISSUE_ADDRESS = re.compile(r"https?://(?:[^\s/]{1,100}/){3,6}issues/\d")


def route(text: str, previous: Route | None = None, *, has_image: bool = False) -> Verdict:
    """Choose a message's route. `previous` is that of the conversation's last turn."""
    is_note = reminders.asks_for_a_note(text, while_coding=previous is Route.CODE)
    # In a session the agent proposes tasks and notes itself.
    is_for_later = previous is not Route.CODE and reminders.asks_for_later(text)
    if is_note or is_for_later or reminders.asks_for_a_reminder(text):
        # Unsure, since "remember the window's size" is work.
        if has_image:
            return Verdict(Route.VISION, "has an image")
        return Verdict(Route.CHAT, "unsure: may ask for a reminder or a note", unsure=True)
    if _PULL_REQUEST.search(text.lower()):
        return Verdict(Route.CODE, "names a pull request")
    if _ISSUE_ADDRESS.search(text):
        return Verdict(Route.CODE, "links to an issue")
    message = read(text)
    return decide(message, chances(message), previous, has_image)


def decide(
    message: ParsedMessage, chance: Chances, previous: Route | None, has_image: bool
) -> Verdict:
    if has_image and previous is Route.CODE:
        return Verdict(Route.CODE, "follows a coding turn")
    if chance.computer > desktop.chance_needed(message) and _may_act(message, previous, has_image):
        return Verdict(Route.COMPUTER, "asks to use the Mac")
    if previous is Route.COMPUTER and not has_image and desktop.continues(message):
        return Verdict(Route.COMPUTER, "follows a desktop turn")
    if chance.code > _code_chance_needed(message, previous, has_image):
        return Verdict(Route.CODE, _reason_for_code(message))
    if has_image:
        return Verdict(Route.VISION, "has an image")
    if small_talk.is_small_talk(message):
        return Verdict(Route.CHAT, "is small talk")
    follows_code = previous is Route.CODE and not small_talk.changes_topic(message)
    if follows_code and not _stands_apart(message, chance):
        return Verdict(Route.CODE, "follows a coding turn")
    if follows_code or _could_be_work(message, chance, previous):
        return Verdict(Route.CHAT, "unsure: could be a question or a task", unsure=True)
    return Verdict(Route.CHAT, "reads as conversation")


def _stands_apart(message: ParsedMessage, chance: Chances) -> bool:
    """Whether, after a coding turn, it is a whole request that reads as something else."""
    is_whole = len(message.terms) > 5 and not message.has("reference", "progress", "team")
    return is_whole and max(chance.chat, chance.computer) > _ANOTHER_TOPIC


def _may_act(message: ParsedMessage, previous: Route | None, has_image: bool) -> bool:
    if has_image and not desktop.is_an_order(message):
        return False
    if previous is Route.CODE:
        # Here "close the dialog" or "check it in Chrome" is about the work in hand.
        names_the_mac = message.has("screenshot", "machine")
        return names_the_mac or (message.has("app", "control") and desktop.is_an_order(message))
    return True


def _code_chance_needed(message: ParsedMessage, previous: Route | None, has_image: bool) -> float:
    if _reworks_an_answer(message, previous):
        return math.inf
    if has_image and not message.orders("edit_verb", "dev_verb"):
        return _CERTAINLY_CODE  # "What does this error mean?" is about the picture.
    is_ours = message.has_trace or message.has("repository", "team") or message.orders("dev_verb")
    if not is_ours and not message.has("symptom", "requirement"):
        # People have files, and even code, in the apps and folders on their desktop.
        if message.has("app", "machine"):
            return math.inf
        if message.has("plain_app") and not message.has("technical", "technology"):
            return _CODE_ABOUT_A_DESKTOP
    if message.names_project and not message.has("app", "machine", "snippet"):
        is_about_a_file = message.has_file and not message.has("general")
        return _CODE_ABOUT_A_FILE if is_about_a_file else _CODE_IN_THE_PROJECT
    if message.names_project or message.has("team") or message.orders("dev_verb"):
        return _CODE_WITH_SIGNS
    # "Hide the sidebar" and "disable autocorrect" are work in one place, and a setting in another.
    is_a_setting = message.opens_with(*DESKTOP_VERBS) or message.has("app", "machine")
    if message.has("app") and message.opens_with("ui_verb", *DESKTOP_VERBS):
        return _CODE_ABOUT_A_DESKTOP
    if message.has("technical", "technology", "symptom") or message.has_identifier:
        is_on_a_desktop = is_a_setting or message.has(*DESKTOP_THINGS)
        return _CERTAINLY_CODE if is_on_a_desktop else _CODE_WITH_SIGNS
    if is_a_setting or message.has(*DESKTOP_THINGS):
        return _CODE_ABOUT_A_DESKTOP
    # The words that point back at a conversation are listed only in English.
    return _CERTAINLY_CODE if previous and _is_foreign(message) else _CODE_WITHOUT_SIGNS


def _reworks_an_answer(message: ParsedMessage, previous: Route | None) -> bool:
    """Whether the message asks to change the chat model's last answer.

    After chat, "add tests to it" most likely means the code that the chat model wrote.
    """
    return (
        previous in (Route.CHAT, Route.VISION)
        and any(term.text in ("it", "that") for term in message.terms[:5])
        and not (message.has_file or message.has_trace or message.has("repository", "team"))
        and not message.orders("dev_verb")
    )


def _reason_for_code(message: ParsedMessage) -> str:
    signs = (
        (message.has_trace, "contains an error trace"),
        (message.has_file, "names a source file"),
        (message.names_project or message.has("team"), "refers to the project"),
        (message.orders("dev_verb", "edit_verb"), "asks for coding work"),
        (message.has("symptom"), "reports a fault in the software"),
    )
    return next((reason for present, reason in signs if present), "is about the code")


def _orders_an_action(message: ParsedMessage) -> bool:
    """Whether it asks for something that words alone may not do: "…, could you change that?"."""
    joined = (b for a, b in pairwise(message.terms) if a.text in ("and", "then", "help_me"))
    return any(
        is_a(verb, "edit_verb", "dev_verb", "ui_verb", *DESKTOP_VERBS)
        and not is_a(verb, "talk_verb", "general")
        and verb.text not in _MAKES_WORDS
        for verb in (*(clause[0] for clause in message.clauses), *joined)
    )


def _could_be_work(message: ParsedMessage, chance: Chances, previous: Route | None) -> bool:
    if message.names_project or message.has("machine"):
        return True
    if not previous and _asks_about_the_world(message, chance):
        return False
    if chance.chat < _LIKELY_CHAT:
        return True
    if previous is Route.CODE and not message.opens_with("talk_verb", "question", "general"):
        return True
    if message.has("snippet") and message.orders("edit_verb"):
        return True  # "Write a function that…" may be meant for the project.
    if message.has("general"):
        # "How do I add a footer?" wants words, unless it goes on: "Could you set it up?"
        goes_on = message.has(*DESKTOP_THINGS) and _orders_an_action(message)
        return goes_on or not (message.opens_with("general") or chance.chat > _ANOTHER_TOPIC)
    if message.has("app", "screenshot"):
        return True
    wants_words = message.opens_with("question", "talk_verb") or _sets_a_role(message)
    if wants_words and chance.chat > _ANOTHER_TOPIC and not previous and not message.has("team"):
        return False
    if _orders_an_action(message) or message.has("team"):
        return True
    if not (message.has_question_mark or wants_words):
        # "Put the dentist on my calendar" is about everyday life too.
        is_long = len(message.terms) > 5
        if message.has(*DESKTOP_THINGS) or (is_long and chance.chat < _ANOTHER_TOPIC):
            return True
    if message.has("everyday"):
        return False
    if message.orders("assent", *DESKTOP_VERBS) or (previous and message.has("assent")):
        return True
    if previous in (Route.CODE, Route.COMPUTER) and not message.opens_with("talk_verb"):
        return True
    if message.has(*DESKTOP_THINGS, "technical"):
        return chance.chat < _ANOTHER_TOPIC
    is_a_first_question = message.has_question_mark and not previous
    return not is_a_first_question and chance.chat < _CLEARLY_CHAT


def _asks_about_the_world(message: ParsedMessage, chance: Chances) -> bool:
    """Whether it wants words, and has no sign of a project or a desktop."""
    if message.has(*CLEAR_THINGS, "snippet") or len(message.terms) < 4:
        return False
    if chance.chat > _CERTAINLY_CHAT:
        return not (message.has("team") and message.has("technical", "software", "progress"))
    if message.has(*DESKTOP_THINGS, "technical", "software", "symptom", "team"):
        return False
    if message.opens_with("talk_verb") or _sets_a_role(message) or _orders_words(message):
        return chance.chat > _LIKELY_CHAT
    if not _is_foreign(message) or _orders_an_action(message):
        return False
    # Manuals are all that the model has read of many languages, and they ask nothing.
    asks = message.has_question_mark and not message.has("request", *DESKTOP_VERBS)
    return chance.code < 1 - _LIKELY_CHAT if asks else chance.chat > _CLEARLY_CHAT


def _orders_words(message: ParsedMessage) -> bool:
    return bool(message.clauses) and message.clauses[0][0].text in _MAKES_WORDS


def _is_foreign(message: ParsedMessage) -> bool:
    unknown = sum(not term.kinds for term in message.terms)
    return unknown > len(message.terms) / 2 and not message.has("definite", "glue")


def _sets_a_role(message: ParsedMessage) -> bool:
    return bool(message.clauses) and message.clauses[0][0].text in ("act", "act_as")
