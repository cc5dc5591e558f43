"""Choosing a route."""

import math
import re

from hydra_gateway.core.routing import conversation, desktop, reminders, small_talk
from hydra_gateway.core.routing.clauses import ParsedMessage, read
from hydra_gateway.core.routing.model import (
    DESKTOP_THINGS,
    DESKTOP_VERBS,
    Chances,
    chances,
)
from hydra_gateway.core.routing.orders import is_polite, orders_an_action
from hydra_gateway.core.routing.verdict import Route, Verdict

# Chosen on the tuning sources of tests/routing/public_text.py. Below them, the chat model decides.
# Code needs odds against each other route.
_POSSIBLE, _EVEN, _LIKELY, _CLEAR = 0.1, 1, 2, 4
_VERY_LIKELY, _CERTAIN, _BEYOND_DOUBT = 8, 50, 200
# Chat needs a probability.
_LIKELY_CHAT = 0.75
_CLEARLY_CHAT = 0.9
_ANOTHER_TOPIC = 0.98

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
    if _is_code(message, chance, previous, has_image):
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


def _is_code(
    message: ParsedMessage, chance: Chances, previous: Route | None, has_image: bool
) -> bool:
    """Whether code beats chat and beats the desktop. The signs against each are different."""
    return (
        not _reworks_an_answer(message, previous)
        and chance.code > _odds_against_chat(message, previous, has_image) * chance.chat
        and chance.code > _odds_against_the_desktop(message) * chance.computer
    )


def _odds_against_chat(message: ParsedMessage, previous: Route | None, has_image: bool) -> float:
    if has_image and not message.orders("edit_verb", "dev_verb"):
        return _CERTAIN  # "What does this error mean?" is about the picture.
    if message.names_project and not message.has("snippet"):
        return _POSSIBLE if message.has_file and not message.has("general") else _EVEN
    if message.has("general", "snippet", "writing") or message.opens_with("talk_verb"):
        # Such words turn up in the body of any report.
        return _CLEAR if message.has_lines and message.has("technical") else _VERY_LIKELY
    has_signs = message.has("team", "technical", "technology", "symptom") or message.has_identifier
    if has_signs or message.orders("dev_verb"):
        return _LIKELY
    # The words that point back at a conversation are listed only in English.
    if previous and _is_foreign(message):
        return _CERTAIN
    # Commits are terse too, so the model takes any fragment for one.
    is_a_fragment = len(message.terms) < 6 and not message.opens_with("edit_verb")
    return _CERTAIN if is_a_fragment else _VERY_LIKELY


def _odds_against_the_desktop(message: ParsedMessage) -> float:
    """A desktop task is asked for. A fault or a change that is only stated is seldom one."""
    if message.has_trace or message.has_ticket or message.has("repository"):
        return _LIKELY if message.has("app", "machine") else _EVEN
    if message.orders("dev_verb"):
        return _CLEAR
    if message.has_file and not message.has("app", "machine"):
        is_a_document = message.has("plain_app") and not message.has("technical", "technology")
        return _BEYOND_DOUBT if is_a_document else _POSSIBLE
    is_personal = message.has("personal") or is_polite(message)
    if message.has_lines or not (is_personal or orders_an_action(message)):
        if message.has("app", "machine"):
            return _CERTAIN
        # It may be an order whose verb is not listed.
        is_in_doubt = _is_foreign(message) or conversation.is_an_errand(message)
        return _VERY_LIKELY if is_in_doubt and not message.has_lines else _CLEAR
    # People have files, and even code, in the apps and folders on their desktop.
    if message.has("app", "machine"):
        return _BEYOND_DOUBT if message.has("symptom", "requirement") else math.inf
    # "Hide the sidebar" and "disable autocorrect" are work in one place, and a setting in another.
    if message.opens_with(*DESKTOP_VERBS) or message.has(*DESKTOP_THINGS):
        return _BEYOND_DOUBT if is_personal else _CERTAIN
    is_an_errand = conversation.is_an_errand(message) and not message.has_identifier
    return _CERTAIN if is_personal or is_an_errand else _VERY_LIKELY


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


def _could_be_work(message: ParsedMessage, chance: Chances, previous: Route | None) -> bool:
    if message.names_project or message.has("machine"):
        return True
    if previous and not message.terms:
        return True  # A thumbs-up may accept an offer.
    if conversation.is_an_errand(message):
        return True
    if not previous and len(message.terms) > 3:
        return chance.chat <= conversation.chance_needed(message)
    if chance.chat < _LIKELY_CHAT:
        return True
    if previous is Route.CODE and not message.opens_with("talk_verb", "question", "general"):
        return True
    if message.has("snippet") and message.orders("edit_verb"):
        return True  # "Write a function that…" may be meant for the project.
    if message.has("general"):
        # "How do I add a footer?" wants words, unless it goes on: "Could you set it up?"
        goes_on = message.has(*DESKTOP_THINGS) and orders_an_action(message)
        return goes_on or not (message.opens_with("general") or chance.chat > _ANOTHER_TOPIC)
    if message.has("app", "screenshot"):
        return True
    wants_words = message.opens_with("question", "talk_verb") or conversation.sets_a_role(message)
    if wants_words and chance.chat > _ANOTHER_TOPIC and not previous and not message.has("team"):
        return False
    if orders_an_action(message) or message.has("team"):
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


def _is_foreign(message: ParsedMessage) -> bool:
    unknown = sum(not term.kinds for term in message.terms)
    return unknown > len(message.terms) / 2 and not message.has("definite", "glue")
