"""Choosing a route."""

import math
import re

from hydra_gateway.core.routing import desktop, reminders, small_talk
from hydra_gateway.core.routing.clauses import ParsedMessage, read
from hydra_gateway.core.routing.model import (
    DESKTOP_VERBS,
    Chances,
    chances,
    features,
    shipped_weights,
)
from hydra_gateway.core.routing.verdict import Route, Verdict

_LIKELY_CODE = 0.45
_CLEARLY_CODE = 0.82
_CERTAINLY_CODE = 0.98
_LIKELY_CHAT = 0.75
_CLEARLY_CHAT = 0.95

_PULL_REQUEST = re.compile(
    r"pr(?<![a-z0-9]pr)\s?#\d|pull[ -]request\s{0,3}#?\d|github\.com/[\w.-]+/[\w.-]+/pull/\d"
)


def route(text: str, previous: Route | None = None, *, has_image: bool = False) -> Verdict:
    """Choose a message's route. `previous` is that of the conversation's last turn."""
    is_note = reminders.asks_for_a_note(text, while_coding=previous is Route.CODE)
    if is_note or reminders.asks_for_a_reminder(text):
        # Unsure, since "remember the window's size" is work.
        seen_by = Route.VISION if has_image else Route.CHAT
        return Verdict(seen_by, "may ask for a reminder or a note", unsure=not has_image)
    if _PULL_REQUEST.search(text.lower()):
        return Verdict(Route.CODE, "names a pull request")
    message = read(text)
    return decide(message, chances(features(message), shipped_weights()), previous, has_image)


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
    if previous is Route.CODE and not small_talk.changes_topic(message):
        return Verdict(Route.CODE, "follows a coding turn")
    if _could_be_work(message, chance, previous):
        return Verdict(Route.CHAT, "could be a question or a task", unsure=True)
    return Verdict(Route.CHAT, "reads as conversation")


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
    if has_image:
        # "What does this error mean?" is about the picture.
        return _CLEARLY_CODE if message.orders("edit_verb", "dev_verb") else _CERTAINLY_CODE
    return _CLEARLY_CODE if previous in (Route.CHAT, Route.VISION) else _LIKELY_CODE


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
    if message.names_project or message.has("machine") or chance.chat < _LIKELY_CHAT:
        return True
    if previous is Route.CODE and not message.opens_with("talk_verb", "question", "general"):
        return True
    if message.has("general", "everyday", "snippet"):
        return False
    if message.has("app", "screenshot", "surface", "control", "device"):
        return True
    if message.orders("assent", *DESKTOP_VERBS) or (previous and message.has("assent")):
        return True
    if previous in (Route.CODE, Route.COMPUTER) and not message.opens_with("talk_verb"):
        return True
    if not small_talk.is_plain_chat(message):
        # The model means little here: it may be in a language that the lists do not cover.
        return True
    return message.has("technical", "software") and chance.chat < _CLEARLY_CHAT
