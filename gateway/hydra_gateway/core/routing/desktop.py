"""Limits on the desktop route. A wrong guess moves someone's mouse, so the model can be vetoed."""

import math
import re

from hydra_gateway.core.routing.clauses import ParsedMessage, is_a
from hydra_gateway.core.routing.model import (
    CLEAR_THINGS,
    DESKTOP_THINGS,
    DESKTOP_VERBS,
    foreign_words,
)
from hydra_gateway.core.routing.orders import is_polite, orders_an_action

# No chat or coding message in the tuning sample of tests/routing/public_text.py passes these.
_THRESHOLD_FOR_PLAIN_ORDERS = 0.8
_THRESHOLD = 0.96
_THRESHOLD_FOR_A_CLEAR_TASK = 0.99
_THRESHOLD_FOR_LOOSE_WORDING = 0.995
_THRESHOLD_FOR_ANY_TASK = 0.9995

_VERBS = (*DESKTOP_VERBS, "ui_verb")
_VAGUE_VERBS = frozenset({"tell", "make", "write", "describe", "show", "get", "find", "put"})
_ANY_SCREEN = frozenset({"on_screen", "onscreen", "the_screen", "on_the_screen", "on_the_desktop"})
_BINDING = re.compile(r"(?:cmd|ctrl|alt|shift)[+ -]\S+ to ", re.I)
_LONGEST_FRAGMENT = 4
_LONGEST_FOLLOW_UP = 12


def chance_needed(message: ParsedMessage) -> float:
    """How sure the model must be before the message goes to the desktop."""
    if not _is_addressed(message) or _is_about_code(message) or _wants_an_answer(message):
        return _chance_needed_for_a_task(message)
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


def _chance_needed_for_a_task(message: ParsedMessage) -> float:
    """For a task on something that a desktop has: "could you make the title of my slides bold?"."""
    is_a_task = orders_an_action(message) and message.has(*DESKTOP_THINGS) and not message.has_lines
    is_for_words = message.has("general", "snippet") or message.orders("talk_verb", "negation")
    is_work = message.names_project or message.has("requirement") or message.orders("dev_verb")
    if not is_a_task or is_for_words or is_work:
        return math.inf
    # A change to an app is seldom put as a favour, and seldom names another app or a document.
    is_a_favour = is_polite(message) or any(term.text == "my" for term in message.terms)
    names_an_app = any(is_a(term, "app") and term.text != "web_address" for term in message.terms)
    if is_a_favour or names_an_app or message.has_document:
        return _THRESHOLD_FOR_A_CLEAR_TASK
    return _THRESHOLD_FOR_ANY_TASK


def _is_addressed(message: ParsedMessage) -> bool:
    """Whether its form points at this desktop, now. Desktop words alone never do.

    A change to an app is asked for in the same words: "hide the window in full screen".
    """
    if not message.clauses:
        return False
    if any(is_a(term, "machine") and term.text not in _ANY_SCREEN for term in message.terms):
        return True
    if message.opens_with("question"):
        return message.has("on_show", "machine", "control") and foreign_words(message) <= 1
    return _begins_with_an_app(message) or _is_a_short_order(message)


def _begins_with_an_app(message: ParsedMessage) -> bool:
    """As in "open Safari and …" or "in Finder, …", whatever follows."""
    first, *rest = message.clauses[0]
    named = next((term for term in rest if not is_a(term, "definite", "glue")), None)
    if first.text in ("in", "use", "using", "在"):
        return named is not None and is_a(named, "app")
    opens = is_a(first, "app_verb") and first.text not in ("hide", "switch", "focus")
    return opens and named is not None and is_a(named, "app", "plain_app")


def _is_a_short_order(message: ParsedMessage) -> bool:
    """Whether it is in desktop words, and says which thing or is too short to say anything else."""
    words = [term for clause in message.clauses for term in clause]
    if len(words) > _LONGEST_FOLLOW_UP or words[0].text == "not":
        return False
    if message.opens_with("input_verb") or (words[0].text == "type" and message.has("app")):
        points = any(is_a(term, "definite", "key", "app") for term in words[1:4])
        return foreign_words(message) <= 3 if points else not foreign_words(message)
    is_mine = message.has("personal") or any(term.text == "my" for term in words)
    is_mine = is_mine and message.has(*CLEAR_THINGS, "surface")
    is_stuck = message.has("frozen") and message.has("app")
    if is_mine or is_stuck or message.has("screenshot") or words[0].text in ("mute", "unmute"):
        return foreign_words(message) <= 1
    # Apps have windows and settings of their own, but no Wi-Fi or volume.
    names_clearly = message.has(*CLEAR_THINGS) and not message.orders("edit_verb", "ui_verb")
    operates = message.opens_with(*DESKTOP_VERBS)
    if len(words) <= _LONGEST_FRAGMENT and message.has(*CLEAR_THINGS):
        return (operates or names_clearly) and foreign_words(message) <= 1
    says_which = any(is_a(term, "definite") for term in words[1:3])
    is_whole = not foreign_words(message) and message.has(*DESKTOP_THINGS)
    is_whole = is_whole and (message.has(*CLEAR_THINGS) or len(words) <= _LONGEST_FRAGMENT)
    return operates and says_which and is_whole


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
    # "Cmd+W to close a tab" gives a key its meaning.
    if _BINDING.match(message.text):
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
