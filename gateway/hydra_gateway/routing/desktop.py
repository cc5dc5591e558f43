"""Recognising requests to control the Mac.

A wrong guess here moves someone's mouse, so nothing is weighed: the message must open with a
known form of request and say nothing that suggests code or conversation.
"""

from itertools import takewhile

from hydra_gateway.routing.reading import Clause, Reading, is_a
from hydra_gateway.routing.vocabulary import Kind

_VERBS: tuple[Kind, ...] = ("app_verb", "control_verb", "ui_verb", "key_verb", "pointer_verb")
_VAGUE_VERBS = frozenset({"tell", "make", "write", "describe", "show", "get", "find", "put"})
_ASKS_FOR_ADVICE = frozenset({"why", "how", "does", "do", "can", "will", "would", "when", "who"})
_LONGEST_FOLLOW_UP = 12


def request(message: Reading) -> str | None:
    """Why this is a desktop request, or None if it is not clearly one."""
    if not message.clauses or _is_about_something_else(message):
        return None
    clause = message.clauses[0]
    if _asks_for_screenshot(clause):
        return "asks for a screenshot"
    if _asks_what_is_showing(clause):
        return "asks what is on the screen"
    return order(message)


def order(message: Reading) -> str | None:
    """Like `request`, but only for orders to act, which an attached image cannot answer."""
    if not message.clauses or _is_about_something_else(message):
        return None
    clause = message.clauses[0]
    if clause[0].text in ("in", "on") and _mentions(clause[1:3], "app", "machine"):
        # "In Safari, open a new tab"
        clause = clause[2:] or message.clauses[-1]
        return "asks to use an app" if is_a(clause[0], *_VERBS) else None
    verb, rest = clause[0], clause[1:]
    if is_a(verb, "pointer_verb") and _names_a_target(rest):
        return "asks to click or scroll"
    if is_a(verb, "key_verb") and _names_a_key(rest):
        return "asks to press a key or button"
    if is_a(verb, "app_verb") and _object_is(rest, "app", "plain_app"):
        return "asks to use an app"
    if is_a(verb, "app_verb", "control_verb") and _object_is(rest, "control"):
        return "asks to control the Mac"
    if verb.text in ("switch", "put", "set") and _mentions(rest[:1], "machine"):
        return "asks to control the Mac"
    if is_a(verb, *_VERBS) and _object_is(rest, "machine"):
        return "asks to act on the screen"
    if verb.text in ("mute", "unmute") and _is_bare(rest):
        return "asks to control the Mac"
    if is_a(verb, "app_verb", "control_verb") and _object_is(rest, "surface", "app"):
        return "asks to act on the screen"
    if verb.text == "make" and _object_is(rest, "app") and _mentions(rest, "surface"):
        return "asks to act on the screen"
    if is_a(verb, *_VERBS) and verb.text not in _VAGUE_VERBS and _names_a_place(rest):
        return "asks to act on the screen"
    return None


def continues(message: Reading) -> bool:
    """Whether this reads as the next step of a desktop turn."""
    if len(message.terms) > _LONGEST_FOLLOW_UP or message.has("technical", "technology", "general"):
        return False
    if message.has("repository") or message.has_file or message.has_trace or message.has_identifier:
        return False
    if message.orders("edit_verb", "dev_verb") and not message.orders(*_VERBS):
        return False
    if message.has("everyday") and not message.opens_with("pointer_verb"):
        return False
    if message.opens_with("talk_verb"):
        return False
    if message.has("ui", "app", "control", "screenshot", "on_show"):
        return True
    if message.orders(*_VERBS):
        # These also open requests for conversation: "tell me how vaccines work".
        return message.has("reference") or message.clauses[0][0].text not in _VAGUE_VERBS
    return len(message.terms) <= 5 and message.has("assent", "reference")


def _is_about_something_else(message: Reading) -> bool:
    return (
        message.has_trace
        or message.has_file
        or message.has_ticket
        or message.has_identifier
        or message.has("repository", "general", "snippet", "team", "requirement")
        or any(is_a(term, "symptom") and not is_a(term, *_VERBS) for term in message.terms)
        or message.has("technical", "technology")
        or message.orders("dev_verb")
    )


def _asks_for_screenshot(clause: Clause) -> bool:
    for at, term in enumerate(clause):
        if is_a(term, "screenshot"):
            return _is_bare(clause[:at]) and _says_only_where(clause[at + 1 :])
    return False


def _asks_what_is_showing(clause: Clause) -> bool:
    if not (is_a(clause[0], "question", "ui_verb") or clause[0].text.endswith("_on")):
        return False
    if clause[0].text in _ASKS_FOR_ADVICE or _mentions(clause, "everyday"):
        return False
    if not _mentions(clause, "on_show"):
        return False
    if _mentions(clause, "machine"):
        return True
    # Without "my screen", one stray word makes it another question: "is Netflix showing Dune".
    known: tuple[Kind, ...] = ("question", "on_show", "app", "surface", "ui_verb", "personal")
    return all(is_a(term, "glue", "reference", *known) for term in clause) and (
        _mentions(clause, "app", "surface") or any(t.text in ("app", "apps") for t in clause[:2])
    )


def _names_a_target(rest: Clause) -> bool:
    if _says_only_where(rest):
        return True
    return is_a(rest[0], "glue", "key") and _mentions(rest, "ui", "key", "app")


def _names_a_key(rest: Clause) -> bool:
    return (
        _object_is(rest, "key")
        or any(term.text in ("cmd", "command", "ctrl") for term in rest[:1])
        or any(term.text in ("button", "key", "icon") for term in rest[:4])
    )


def _names_a_place(rest: Clause) -> bool:
    """The Mac itself, or somewhere such as "in Safari" or "the Notes window"."""
    return _mentions(rest, "machine") or any(
        (term.text in ("in", "into", "on") and _object_is(rest[at + 1 :], "app"))
        or (is_a(term, "app", "plain_app") and _mentions(rest[at + 1 : at + 2], "surface"))
        for at, term in enumerate(rest)
    )


def _object_is(rest: Clause, *kinds: Kind) -> bool:
    """Whether the verb's whole object is of these kinds: "Safari", not "Safari support"."""
    for at, term in enumerate(rest):
        if is_a(term, *kinds):
            return _says_only_where(rest[at + 1 :], *kinds)
        if not is_a(term, "glue", "reference", "definite"):
            return False
    return False


def _says_only_where(words: Clause, *also: Kind) -> bool:
    """Whether a step ends without a condition, as "close the dialog on escape" does not."""
    step = takewhile(lambda term: term.text not in ("and", "then", "so"), words)
    return all(
        is_a(term, "glue", "machine", "surface", "app", *also) or term.text.isdigit()
        for term in step
    )


def _is_bare(words: Clause) -> bool:
    return all(is_a(term, "glue") for term in words)


def _mentions(words: Clause, *kinds: Kind) -> bool:
    return any(is_a(term, *kinds) for term in words)
