"""Recognising that a message asks for something to be done."""

from collections.abc import Iterator
from itertools import pairwise

from hydra_gateway.core.routing.clauses import ParsedMessage, is_a
from hydra_gateway.core.routing.model import DESKTOP_VERBS
from hydra_gateway.core.routing.vocabulary import Term

MAKES_WORDS = frozenset(("write", "explain", "describe", "tell", "list", "give", "answer"))


def verbs(message: ParsedMessage) -> Iterator[Term]:
    """The terms that stand where the verb of an order would."""
    yield from (clause[0] for clause in message.clauses)
    yield from (b for a, b in pairwise(message.terms) if a.text in ("and", "then", "help_me"))


def orders_an_action(message: ParsedMessage) -> bool:
    """Whether it asks for something that words alone may not do: "…, could you change that?"."""
    return any(
        is_a(verb, "edit_verb", "dev_verb", "ui_verb", *DESKTOP_VERBS)
        and not is_a(verb, "talk_verb", "general")
        and verb.text not in MAKES_WORDS
        for verb in verbs(message)
    )


def is_polite(message: ParsedMessage) -> bool:
    """Whether it is put to someone: "could you…", "please…"."""
    return any(is_a(term, "request") and term.text != "so" for term in message.terms)
