"""Recognising the words and phrases listed in words.txt."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, cast

Kind = Literal[
    "filler",
    "social",
    "assent",
    "reference",
    "progress",
    "definite",
    "team",
    "personal",
    "question",
    "general",
    "snippet",
    "talk_verb",
    "writing",
    "everyday",
    "repository",
    "dev_verb",
    "edit_verb",
    "technical",
    "technology",
    "software",
    "symptom",
    "requirement",
    "app",
    "plain_app",
    "belonging",
    "errand_verb",
    "app_verb",
    "input_verb",
    "control_verb",
    "ui_verb",
    "key",
    "control",
    "device",
    "media",
    "surface",
    "ui",
    "machine",
    "screenshot",
    "on_show",
    "frozen",
    "negation",
    "glue",
    "condition",
    "request",
]


class Term(NamedTuple):
    """A word or listed phrase. An unknown word has no kinds."""

    text: str
    kinds: tuple[Kind, ...]


def _load() -> dict[str, tuple[Kind, ...]]:
    entries: dict[str, tuple[Kind, ...]] = {}
    kind: tuple[Kind, ...] = ()
    for line in Path(__file__).with_name("words.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            kind = (cast(Kind, line[1 : line.index("]")]),)
        elif not line.startswith("#"):
            for entry in line.split():
                entries[entry] = entries.get(entry, ()) + kind
    return entries


ENTRIES = _load()
_PHRASE_STARTS = {
    entry.rsplit("_", cut)[0]
    for entry in ENTRIES
    if "_" in entry
    for cut in range(1, entry.count("_") + 1)
}
# Long words only: a short word less one letter is usually another word.
_LONG_WORDS: dict[tuple[str, str, int], list[str]] = {}
"""By their first letter, last letter and length."""
for _word, _its_kinds in reversed(ENTRIES.items()):
    if len(_word) >= 8 and "_" not in _word and "everyday" not in _its_kinds:
        _LONG_WORDS.setdefault((_word[0], _word[-1], len(_word)), []).append(_word)


def terms(words: Sequence[str]) -> Iterator[Term]:
    """Group words into terms, preferring the longest phrase."""
    spelled = [_respell(word) for word in words]
    start = 0
    while start < len(spelled):
        text = phrase = spelled[start]
        kinds, end = _kinds(text), start + 1
        for at in range(start + 1, len(spelled)):
            if phrase not in _PHRASE_STARTS:
                break
            phrase = f"{phrase}_{spelled[at]}"
            if phrase_kinds := _kinds(phrase):
                text, kinds, end = phrase, phrase_kinds, at + 1
        yield Term(text, kinds)
        start = end


def _kinds(text: str) -> tuple[Kind, ...]:
    if text in ENTRIES:
        return ENTRIES[text]
    if len(text) < 3 or not text.endswith("s"):
        return ()
    singular = text[:-3] + "y" if text.endswith("ies") else text[:-1]
    kinds = ENTRIES.get(singular) or ENTRIES.get(singular.removesuffix("e"), ())
    # "Clicks" and "opens" describe; only the bare verb gives an order.
    return tuple(kind for kind in kinds if not kind.endswith("_verb"))


def _respell(word: str) -> str:
    """Undo one dropped, doubled or swapped letter."""
    if not 4 <= len(word) <= 14 or word in _PHRASE_STARTS or _kinds(word):
        return word
    for entry in _LONG_WORDS.get((word[0], word[-1], len(word) + 1), ()):
        if any(entry[:at] + entry[at + 1 :] == word for at in range(1, len(word))):
            return entry
    for at in range(1, len(word) - 1):
        first, second = word[at], word[at + 1]
        guess = word[:at] + (first if first == second else second + first) + word[at + 2 :]
        if guess in ENTRIES and len(guess) >= 4:
            return guess
    return word
