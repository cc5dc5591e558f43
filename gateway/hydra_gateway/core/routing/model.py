"""A linear model of which route a message wants. tests/routing/training.py fits it."""

import math
import struct
import sys
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from hydra_gateway.core.routing.clauses import ParsedMessage, is_a
from hydra_gateway.core.routing.vocabulary import Kind, Term

CLEAR_THINGS: tuple[Kind, ...] = ("screenshot", "machine", "app", "control", "device")
DESKTOP_THINGS: tuple[Kind, ...] = (*CLEAR_THINGS, "surface", "media", "plain_app")
DESKTOP_VERBS: tuple[Kind, ...] = ("input_verb", "app_verb", "control_verb")

_TOPICS: tuple[Kind, ...] = ("repository", "technology", "technical", "everyday", "software")
_SIGNS: tuple[Kind, ...] = (
    *("symptom", "requirement", "general", "snippet", "team", "personal", "on_show", "frozen"),
)
_OPENINGS: tuple[Kind, ...] = (
    *("general", "dev_verb", "talk_verb", *DESKTOP_VERBS, "edit_verb", "ui_verb"),
    *("question", "definite", "personal"),
)
_DESKTOP_TALK: tuple[Kind, ...] = (
    *(*DESKTOP_THINGS, *DESKTOP_VERBS, "ui_verb", "ui", "key", "on_show", "frozen"),
    *("glue", "filler", "definite", "reference", "question", "personal"),
)
# Words of these kinds stand for their kind, so what is learnt of one holds for the rest.
_GENERALISED_KINDS: tuple[Kind, ...] = (*DESKTOP_THINGS, *_TOPICS, *DESKTOP_VERBS, "edit_verb")
WEIGHTS_FILE = Path(__file__).with_name("weights.bin")
WEIGHT_UNIT = 1 / 32
_USUAL_WORDING = 30


def features(message: ParsedMessage) -> dict[int, float]:
    """The hash and the value of each feature.

    Wording counts for less the more there is of it, so that length alone makes nothing sure.
    """
    wording = set(_wording(message))
    share = min(1, math.sqrt(_USUAL_WORDING / (len(wording) or 1)))
    values = dict.fromkeys(wording, share)
    values |= dict.fromkeys(("bias", *_cues(message), *_shape(message)), 1)
    return {hashed(name): value for name, value in values.items()}


def hashed(name: str) -> int:
    return crc32(name.encode(errors="replace"))


def foreign_words(message: ParsedMessage) -> int:
    """How many words have no place in talk about the desktop."""
    return sum(not (is_a(term, *_DESKTOP_TALK) or term.text.isdigit()) for term in message.terms)


def _cues(message: ParsedMessage) -> Iterator[str]:
    yield from (f"has:{kind}" for kind in message.kinds if not kind.endswith("_verb"))
    for kind in _TOPICS:
        if message.count(kind) > 1:
            yield f"many:{kind}"
        if message.has(kind) and message.points_at(kind):
            yield f"the:{kind}"
    subject = _subject(message)
    yield f"about:{subject}"
    yield from (f"has:{kind}+about:{subject}" for kind in _SIGNS if message.has(kind))
    if sum(map(message.has, DESKTOP_THINGS)) > 1:
        yield "many:desktop"
    yield f"foreign:{min(foreign_words(message), 3)}+about:{subject}"
    if message.names_project:
        yield "names:project"
    if message.has_trace:
        yield "names:trace"
    if message.has_identifier:
        yield "names:identifier"
    if message.has_question_mark:
        yield from ("asks", f"asks+about:{subject}")


def _shape(message: ParsedMessage) -> Iterator[str]:
    """How each clause opens, crossed with the subject. A request may follow a long lead-in."""
    subject = _subject(message)
    for at, clause in enumerate(message.clauses):
        opening = next((kind for kind in _OPENINGS if kind in clause[0].kinds), "other")
        yield from (f"clause:{opening}", f"clause:{opening}+about:{subject}")
        # The verb's own object tells "close the tab" from "close stale links in a tab".
        target = next((t for t in clause[1:] if not is_a(t, "glue", "definite", "reference")), None)
        yield f"clause:{opening}+object:{_generalised(target) if target else 'none'}"
        if at == 0:
            yield f"opens:{opening}"
            for kind in (*_TOPICS, *DESKTOP_THINGS):
                if message.count(kind):
                    yield f"opens:{opening}+{kind}"


def _wording(message: ParsedMessage) -> Iterator[str]:
    subject = _subject(message)
    for clause in message.clauses:
        verb = clause[0].text
        yield from (f"first:{verb}", f"first:{verb}+about:{subject}")
        if len(clause) > 1:
            yield f"first:{verb}+{_generalised(clause[1])}"
        yield f"last:{_generalised(clause[-1])}"
    yield from (f"word:{term.text}" for term in message.terms)
    # A word's first letters survive most endings and typos, and often a change of language.
    yield from (f"stem:{term.text[:4]}" for term in message.terms if len(term.text) > 3)
    for word in (term.text for term in message.terms if not term.kinds):
        if len(word) > 6:
            yield from (f"stem:{word[:6]}", f"end:{word[-3:]}")
        if len(word) > 1 and not word.isascii():
            yield from (f"start:{word[:2]}", f"end:{word[-2:]}")
    yield from (f"pair:{a}+{b}" for a, b in pairwise(map(_generalised, message.terms)))
    yield from (f"pair:{a.text}+{b.text}" for a, b in pairwise(message.terms))


def _subject(message: ParsedMessage) -> str:
    if message.has("repository", "technical"):
        return "code"
    if message.has(*CLEAR_THINGS):
        return "desktop"
    if message.has("surface", "media", "plain_app", "key"):
        return "screen"
    return next((kind for kind in _TOPICS if message.has(kind)), "nothing")


def _generalised(term: Term) -> str:
    if not term.kinds:
        return "<unknown>"
    return next((f"<{kind}>" for kind in _GENERALISED_KINDS if kind in term.kinds), term.text)


class Chances(NamedTuple):
    code: float
    computer: float
    chat: float


class Weights(NamedTuple):
    """Sorted hashes of features, and what each adds to code and to computer. Chat is the zero."""

    hashes: "array[int]"
    code: "array[int]"
    computer: "array[int]"

    def packed(self) -> bytes:
        hashes = struct.pack(f"<{len(self.hashes)}I", *self.hashes)
        return hashes + self.code.tobytes() + self.computer.tobytes()


@cache
def shipped_weights() -> Weights:
    data = WEIGHTS_FILE.read_bytes()
    count = len(data) // 6
    hashes = array("I", data[: 4 * count])
    if sys.byteorder == "big":
        hashes.byteswap()
    return Weights(hashes, array("b", data[4 * count : 5 * count]), array("b", data[5 * count :]))


def chances(message: ParsedMessage) -> Chances:
    hashes, for_code, for_computer = shipped_weights()
    code = computer = 0.0
    for feature, value in sorted(features(message).items()):
        at = bisect_left(hashes, feature)
        if at < len(hashes) and hashes[at] == feature:
            code += for_code[at] * value * WEIGHT_UNIT
            computer += for_computer[at] * value * WEIGHT_UNIT
    top = max(code, computer, 0.0)
    code, computer, chat = math.exp(code - top), math.exp(computer - top), math.exp(-top)
    total = code + computer + chat
    return Chances(code / total, computer / total, chat / total)
