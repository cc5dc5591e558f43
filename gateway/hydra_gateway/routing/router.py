"""Choosing a route."""

import math

from hydra_gateway.routing import coding, conversation, desktop
from hydra_gateway.routing.reading import Reading, read
from hydra_gateway.routing.verdict import Route, Verdict

# Log-odds of coding work. The bar is above even because an unsure chat can still hand over.
_CLEARLY_CHAT = -3.0
_LIKELY_CHAT = -1.0
_LIKELY_CODE = 0.2
_CLEARLY_CODE = 1.5
_CERTAINLY_CODE = 4.0


def route(text: str, previous: Route | None = None, *, has_image: bool = False) -> Verdict:
    """`previous` is the route of the conversation's last turn."""
    if has_image and previous is Route.CODE:
        return Verdict(Route.CODE, "follows a coding turn")
    message = read(text)
    odds = coding.weigh(message)
    reason = desktop.order(message) if has_image else desktop.request(message)
    if reason and odds < _CLEARLY_CODE:
        return Verdict(Route.COMPUTER, reason)
    if previous is Route.COMPUTER and not has_image and desktop.continues(message):
        return Verdict(Route.COMPUTER, "follows a desktop turn")
    if odds > _odds_needed(message, previous, has_image):
        return Verdict(Route.CODE, coding.explain(message))
    if has_image:
        return Verdict(Route.VISION, "has an image")
    if conversation.is_small_talk(message):
        return Verdict(Route.CHAT, "is small talk")
    if previous is Route.CODE and not conversation.changes_topic(message):
        return Verdict(Route.CODE, "follows a coding turn")
    if _could_be_work(message, odds, previous):
        return Verdict(Route.CHAT, "could be a question or a task", unsure=True)
    return Verdict(Route.CHAT, "reads as conversation")


def _odds_needed(message: Reading, previous: Route | None, has_image: bool) -> float:
    if _reworks_an_answer(message, previous):
        return math.inf
    if has_image:
        # "What does this error mean?" is about the picture.
        return _CLEARLY_CODE if message.orders("edit_verb", "dev_verb") else _CERTAINLY_CODE
    return _CLEARLY_CODE if previous in (Route.CHAT, Route.VISION) else _LIKELY_CODE


def _reworks_an_answer(message: Reading, previous: Route | None) -> bool:
    """After chat, "add tests to it" most likely means the code that the chat model wrote."""
    return (
        previous in (Route.CHAT, Route.VISION)
        and any(term.text in ("it", "that") for term in message.terms[:5])
        and not (message.has_file or message.has_trace or message.has("repository", "team"))
        and not message.orders("dev_verb")
    )


def _could_be_work(message: Reading, odds: float, previous: Route | None) -> bool:
    if message.has("repository", "machine") or message.has_file or message.has_trace:
        return True
    if previous is Route.CODE and not message.opens_with("talk_verb", "question", "general"):
        return True
    if message.has("general", "everyday", "snippet") and odds < _LIKELY_CHAT:
        return False
    if message.has("app", "screenshot", "surface", "control") or message.orders("assent"):
        return True
    if message.orders("app_verb", "pointer_verb", "key_verb", "control_verb"):
        return True
    if previous in (Route.CODE, Route.COMPUTER) and not message.opens_with("talk_verb"):
        return True
    if previous is not None and message.has("assent"):
        return True
    if not conversation.is_plain_chat(message):
        # Low odds mean little here: it may be in a language that the lists do not cover.
        return True
    return odds > (_CLEARLY_CHAT if message.has("technical", "software") else _LIKELY_CHAT)
