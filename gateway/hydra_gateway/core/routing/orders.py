"""Recognising that a message asks for something to be done."""

from itertools import pairwise

from hydra_gateway.core.routing.clauses import ParsedMessage, is_a
from hydra_gateway.core.routing.model import DESKTOP_VERBS

_MAKES_WORDS = frozenset(("write", "explain", "describe", "tell", "list", "give", "answer"))


def orders_an_action(message: ParsedMessage) -> bool:
    """Whether it asks for something that words alone may not do: "…, could you change that?"."""
    joined = (b for a, b in pairwise(message.terms) if a.text in ("and", "then", "help_me"))
    return any(
        is_a(verb, "edit_verb", "dev_verb", "ui_verb", *DESKTOP_VERBS)
        and not is_a(verb, "talk_verb", "general")
        and verb.text not in _MAKES_WORDS
        for verb in (*(clause[0] for clause in message.clauses), *joined)
    )


def is_polite(message: ParsedMessage) -> bool:
    """Whether it is put to someone: "could you…", "please…"."""
    return any(is_a(term, "request") and term.text != "so" for term in message.terms)
