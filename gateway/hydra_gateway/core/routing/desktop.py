"""Limits on the desktop route. A wrong guess moves someone's mouse, so the model can be vetoed."""

import math

from hydra_gateway.core.routing.clauses import ParsedMessage, is_a
from hydra_gateway.core.routing.model import (
    CLEAR_THINGS,
    DESKTOP_THINGS,
    DESKTOP_VERBS,
    foreign_words,
)

# No chat or coding message of the tuning sources in tests/routing/public_text.py passes these.
_THRESHOLD_FOR_PLAIN_ORDERS = 0.82
_THRESHOLD = 0.97
_THRESHOLD_FOR_LOOSE_WORDING = 0.99

_VERBS = (*DESKTOP_VERBS, "ui_verb")
_VAGUE_VERBS = frozenset({"tell", "make", "write", "describe", "show", "get", "find", "put"})
_LONGEST_FRAGMENT = 4
_LONGEST_FOLLOW_UP = 12


def chance_needed(message: ParsedMessage) -> float:
    """How sure the model must be before the message goes to the desktop."""
    if _is_about_code(message) or _wants_an_answer(message) or not _has_a_target(message):
        return math.inf
    if _names_software(message):
        return _THRESHOLD_FOR_LOOSE_WORDING
    if not foreign_words(message):
        return (
            _THRESHOLD_FOR_PLAIN_ORDERS
            if is_an_order(message) or message.has("screenshot")
            else _THRESHOLD
        )
    anchored = message.has("app", "machine", "screenshot") or message.orders("input_verb")
    return _THRESHOLD if anchored else _THRESHOLD_FOR_LOOSE_WORDING


def _is_about_code(message: ParsedMessage) -> bool:
    if message.names_project or message.has("requirement") or message.orders("dev_verb"):
        return True
    if message.has("technical", "technology"):
        return not message.has("app", "machine")
    # "Check the layout in Firefox" names an app only as the place to try the work.
    edits = message.opens_with("edit_verb") and not message.opens_with(*DESKTOP_VERBS)
    if edits and (_names_software(message) or not message.has("personal", "app", "machine")):
        return True
    # "Add a border to the screen": programs have screens too.
    if edits and message.has("software") and not message.has("personal", "app"):
        return True
    # "Switch from one service to another" replaces a part.
    if [term.text for term in message.terms[:2]] == ["switch", "from"]:
        return True
    # "Pause the music when a call starts" is a rule to build, not something to do now.
    if not message.has("machine", "personal") and _states_a_rule(message):
        return True
    # A fault may prompt an order ("Word crashed, reopen it"), but alone it is a bug report.
    faulty = any(is_a(term, "symptom") and not is_a(term, *_VERBS) for term in message.terms)
    followed_up = len(message.clauses) > 1 or message.has("frozen")
    return faulty and not (followed_up and message.orders(*_VERBS, "question"))


def _states_a_rule(message: ParsedMessage) -> bool:
    """Whether it has a condition, and nothing up to that clause's end points at the screen."""
    for clause in message.clauses:
        if any(is_a(term, "on_show", "reference") for term in clause):
            return False
        if any(is_a(term, "condition") for term in clause):
            return True
    return False


def _names_software(message: ParsedMessage) -> bool:
    return not message.has("machine") and any(t.kinds == ("software",) for t in message.terms)


def _wants_an_answer(message: ParsedMessage) -> bool:
    if message.has("general", "snippet") or message.opens_with("talk_verb", "negation"):
        return True
    if message.has("everyday") and not message.has(*CLEAR_THINGS, "plain_app", "surface", "media"):
        return True
    if len(message.clauses) == 1 and message.clauses[0][0].text == "if":
        return True
    if any(term.text == "or" for term in message.terms) and not message.has("machine", "on_show"):
        return True
    # "What's the transfer window" asks about the world, whatever noun it ends on.
    if message.opens_with("question") and foreign_words(message) and len(message.clauses) == 1:
        return not message.has("machine", "screenshot", "app", "on_show", "personal")
    # "Slack is ruining my focus" neither orders nor asks, unlike "Slack is frozen".
    return (
        len(message.terms) > _LONGEST_FRAGMENT
        and message.opens_with("app", "machine", "device", "personal", "definite")
        and not message.orders(*_VERBS, "edit_verb", "question", "screenshot")
        and not message.has("on_show", "frozen", "control_verb")
    )


def _has_a_target(message: ParsedMessage) -> bool:
    return message.has(*DESKTOP_THINGS, "ui", "on_show") or message.orders(*DESKTOP_VERBS)


def is_an_order(message: ParsedMessage) -> bool:
    """Whether it asks for an action, which an attached image cannot answer."""
    return message.orders(*DESKTOP_VERBS)


def continues(message: ParsedMessage) -> bool:
    """Whether this reads as the next step of a desktop turn."""
    if len(message.terms) > _LONGEST_FOLLOW_UP or message.has("technical", "technology", "general"):
        return False
    if message.names_project or message.has_identifier:
        return False
    if message.opens_with("talk_verb", "negation"):
        return False
    if message.orders("edit_verb", "dev_verb") and not message.orders(*_VERBS):
        return False
    if message.has("everyday") and not message.opens_with("input_verb"):
        return False
    if message.has("ui", "surface", "app", "control", "screenshot", "on_show"):
        return True
    if message.orders(*_VERBS):
        # These also open requests for conversation: "tell me how vaccines work".
        return message.has("reference") or message.clauses[0][0].text not in _VAGUE_VERBS
    return len(message.terms) <= 5 and message.has("assent", "reference")
