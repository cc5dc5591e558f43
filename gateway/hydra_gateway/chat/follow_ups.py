"""Whether a message needs a picture that was sent a little earlier."""

import re
from collections.abc import Sequence

from hydra_gateway.routing import Route, conversation
from hydra_gateway.routing.reading import read
from hydra_gateway.turns.records import Exchange, Turn

FOLLOWING_TURNS = 3
_ABOUT_LOOKS = re.compile(
    r"\b(pic|picture|photo|image|screenshot|shown?|see|look|read|visible|colou?r|left|right|top"
    r"|bottom|corner|middle|background|behind|here|there|he|she|his|her|him)s?\b",
    re.IGNORECASE,
)
_COMPARES = re.compile(
    r"\b(previous|earlier|first|last|other|before|both|same|than|compare[ds]?|differen\w+)\b",
    re.IGNORECASE,
)
_ANY_ONE = re.compile(r"\ban? ", re.IGNORECASE)
_OWN_SUBJECT = ("tell_me_a", "capital_of", "history_of", "who_invented", "who_won")
_WORD = re.compile(r"\w{4,}")
_COMMON = frozenset(
    _WORD.findall("what whats which when where does have with from about some your tell best")
)


def picture_in_question(turn: Turn, history: Sequence[Exchange]) -> Exchange | None:
    """The recent turn whose pictures this one may be about. In doubt, it is about them."""
    recent = (past for past in reversed(history[-FOLLOWING_TURNS:]) if past.route is Route.VISION)
    if turn.task_id or not (past := next(recent, None)):
        return None
    if turn.has("image"):
        return past if _COMPARES.search(turn.text) else None
    return None if _stands_alone(turn.text, past) else past


def _stands_alone(text: str, past: Exchange) -> bool:
    message = read(text)
    if _ABOUT_LOOKS.search(text) or message.has("reference"):
        return False
    if conversation.is_small_talk(message) and not message.clauses:
        return True
    if _words(text) & _words(f"{past.text} {past.answer}"):
        return False
    # "Translate" and "how do I fix the error" lack a subject; "how do I boil an egg" has its own.
    is_general = message.has("general") and not message.has("definite") and _ANY_ONE.search(text)
    return bool(is_general) or any(term.text in _OWN_SUBJECT for term in message.terms)


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in set(_WORD.findall(text.lower())) - _COMMON}
