"""Limits on being sure that a message is chat.

The model calls chat whatever is unlike code and unlike a manual, which "invite the neighbours" is
too. So it is believed readily only if the message asks a question or asks for words.
"""

import math
import re

from hydra_gateway.core.routing.clauses import ParsedMessage, is_a
from hydra_gateway.core.routing.model import CLEAR_THINGS, DESKTOP_THINGS
from hydra_gateway.core.routing.orders import MAKES_WORDS, is_polite, orders_an_action, verbs

# Chosen on the tuning sources of tests/routing/public_text.py.
_PROBABLY, _LIKELY, _CLEARLY, _VERY_CLEARLY, _UNMISTAKABLY = 0.5, 0.75, 0.9, 0.98, 0.999

_OPENING_TERMS = 30  # What follows is often a text to work on.
# Where a question often goes without its mark, and its question word need not come first.
_QUESTION_WORD = re.compile("[哪谁]|多少|怎样|[すん]か|อะไร|ใคร|กี่|เท่าไ|อย่างไร|ไหน|ทำไม|ใด")


def is_an_errand(message: ParsedMessage) -> bool:
    """Whether it may need the sender's mail, calendar or files, which the chat model cannot see."""
    if sets_a_role(message) or _asks_how(message):
        return False
    return (
        message.has_document
        or any(is_a(term, "belonging") for term in message.terms[:_OPENING_TERMS])
        or any(is_a(verb, "errand_verb") for verb in verbs(message))
    )


def chance_needed(message: ParsedMessage) -> float:
    """For a first message that is long enough to be judged by its words."""
    asks, wants_words = _asks(message), _wants_words(message)
    acts, has_things = orders_an_action(message), message.has(*DESKTOP_THINGS)
    is_ours = message.has("team") and message.has("technical", "software", "progress")
    if message.has("snippet", *CLEAR_THINGS):
        return _CLEARLY if (asks or wants_words) and not acts else math.inf
    if not (asks or wants_words):
        if has_things or is_ours:
            return _UNMISTAKABLY
        is_a_remark = message.opens_with("personal", "definite", "team") and not acts
        return _CLEARLY if is_a_remark else _VERY_CLEARLY
    if is_ours or (acts and has_things):
        return _UNMISTAKABLY if acts and not wants_words else _VERY_CLEARLY
    if acts and not wants_words:
        return _CLEARLY
    if acts or has_things or message.has("technical", "software", "symptom", "team"):
        return _LIKELY if wants_words or message.has("general") else _CLEARLY
    return _PROBABLY


def sets_a_role(message: ParsedMessage) -> bool:
    return bool(message.clauses) and message.clauses[0][0].text in ("act", "act_as")


def _asks_how(message: ParsedMessage) -> bool:
    return message.opens_with("general") and message.clauses[0][0].text.startswith("how_")


def _asks(message: ParsedMessage) -> bool:
    if message.opens_with("question") or message.has("general"):
        return True
    if _QUESTION_WORD.search(message.text):
        return True
    # "Could you…?" is an order, whatever it ends with.
    return message.has_question_mark and (message.orders("question") or not is_polite(message))


def _wants_words(message: ParsedMessage) -> bool:
    return (
        message.has("writing")
        # It brings the text to work on, unless it is a report.
        or (message.has_lines and not message.has("technical", "symptom"))
        or message.orders("talk_verb")
        or any(clause[0].text in MAKES_WORDS for clause in message.clauses)
    )
