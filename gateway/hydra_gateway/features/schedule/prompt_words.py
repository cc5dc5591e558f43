"""Whether the words after a time are certainly all prompt, and none of them more of the time.

Ways to say when cannot be listed, so the shape of an order is accepted instead: a verb and the
things that it acts on. A time has no place in that shape. It needs a preposition, a conjunction,
an adverb, a figure or a phrase of its own, and any of those is doubt, which costs only a tap.
"""

import re
from enum import Enum, auto
from functools import cache
from pathlib import Path

from hydra_gateway.core.routing.vocabulary import ENTRIES
from hydra_gateway.features.schedule.phrase import ANY_DAY, MONTH, NUMBER, PART_OF_DAY

ENGLISH_FILE = Path(__file__).with_name("english.txt")
_PERIOD = (
    r"(?:sec(?:ond)?|min(?:ute)?|hour|hr|day|week|wk|fortnight|month|quarter|year|decade"
    r"|(?:week|work|holi)(?:day|end|night))s?"
)
_OF_TIME = re.compile(
    rf"{_PERIOD}|{ANY_DAY}s?|{MONTH}|(?:{PART_OF_DAY})s?|today|toni\w+|tomor\w+|tmr\w*|times?|noon"
    r"|(?:bi|semi)?(?:hour|dai|night|week|fortnight|month|quarter|year|annual)ly|everyday|mid\w*"
    r"|summer|winter|spring|autumn|season|semester|term|sprint|end|rest|future|clock|forever|last"
    r"|again|twice|repeat\w*|recurr\w+|every|each|until|till?|next|later|first|half|odd|annual"
    r"|christmas|early|late|never|always|going|beginning|alternate|peak|non|keep"
    r"|after|before|during|sooner|earlier|longer"
    r"|utc|gmt|[ecmp][sd]?t|eastern|central|mountain|pacific|[ap]\.?m"
)
_A_FIGURE = re.compile(rf"(?:x|utc|gmt)?\d[\d:./-]*(?:[a-z]{{1,4}}[\d:./-]*)?|{NUMBER}")

# English has few words of these kinds. One that is not here, such as "during", is never passed.
_DETERMINER = re.compile(r"the|an?|my|our|your|his|her|their|its|this|these|those|all|any|some")
_PRONOUN = re.compile(r"me|us|it|them|him|you|i|we|s?he|they|there|that|(?:some|any|every)\w{3,5}")
_LINK = re.compile(
    r"to|of|about|with|up|out|off|down|back|please|what|which|who|how|why|where|whether"
    r"|is|are|was|were|be|been|has|have|do|does|did|can|could|should|will|would|much|many|like"
)
_OF_PLACE = re.compile(r"in|into|on|at|for|from|against")
_PAIR = re.compile(
    r"(?:me|us|check|see|ask|out|know) (?:if|when)|look (?:at|for|into)|(?:check|search) for"
    r"|(?:turn|switch|work|check|report) on|good (?:morning|night)|each one"
)
_BREAK = re.compile(r"[,;:.!?-]|and|then|or")
_OF_A_PROJECT = frozenset(("repository", "technical", "technology", "software", "symptom", "app"))
_OF_ANY_THING = _OF_A_PROJECT | {
    "everyday",
    "plain_app",
    "device",
    "surface",
    "screenshot",
    "social",
}


_CODE = re.compile(
    r'`[^`\n]*`|(?<=\w )["“][^"“”\n]*["”]'
    r"|(?<!\S)\S*(?:://|[a-z]_|\w@|[A-Z]{3}-\d|[a-z]{2}\.[a-z]{2}|[a-z]\.[a-z]{2})\S*"
    r"|(?<!\S)(?:[@#/]|--)[^\W\d]\S*|(?<!\S)#\d+|<[@#!][^<>\s]{1,80}>"
)
_AN_IDENTIFIER = re.compile(r"[a-z]+[A-Z][a-z]\w*|[A-Za-z]{3,}\d[\w.-]*|[a-z]\d+[a-z]+", re.ASCII)
_TAKES_A_NAME = re.compile(r"to|about|with|of|say|echo|print|ping|call|email|text|tell|ask")
_TOKEN = re.compile(r"\w*\d\w*(?:[-:./]\w+)*|\w+(?:'\w+)?|[,;:.!?(&+]|(?<!\S)-(?!\S)")
_AS_PLAIN = str.maketrans("’–—\n", "'--.")
_SOME_CODE = "_"


class Form(Enum):
    """How much the time has settled already."""

    MOMENT = auto()
    """`in 20 minutes` or `tomorrow at 9`: a phrase like "on the way" cannot limit it."""
    OPEN = auto()


class Part(Enum):
    """What a word is in its clause."""

    BREAK = auto()
    VERB = auto()
    LINK = auto()
    DETERMINER = auto()
    THING = auto()


def doubtful_words(prompt: str, form: Form) -> str | None:
    """The prompt from the first word that may belong to the time, if there is one."""
    if re.match(r"/[a-z]{2}", prompt, re.IGNORECASE):
        return None
    masked = _CODE.sub(lambda code: _SOME_CODE.ljust(len(code[0])), prompt).translate(_AS_PLAIN)
    tokens = list(_TOKEN.finditer(masked))
    words = [re.sub(r"'(?:s|re|ve|m|d|ll)$", "", token[0].lower()) for token in tokens]
    part: Part | None = Part.BREAK
    for at, token in enumerate(tokens):
        before, word, after = words[max(0, at - 3) : at], words[at], words[at + 1 : at + 9]
        if not (part := _part(token[0], before, word, after, part or Part.BREAK, form)):
            return prompt[token.start() :]
    return None


def _part(
    typed: str, before: list[str], word: str, after: list[str], last: Part, form: Form
) -> Part | None:
    previous, following = "".join(before[-1:]), "".join(after[:1])
    if _PAIR.fullmatch(f"{previous} {word}") or (word, following) == ("each", "one"):
        return Part.LINK
    if _is_in_the_past(before, word, following) or word == "today":
        return Part.THING
    if _OF_TIME.fullmatch(word):
        # "the nightly build" and "the build time" name things.
        describes = last is Part.DETERMINER and word not in ("next", "first", "last")
        describes = describes or (not before and word in ("daily", "morning"))
        is_measured = word == "time" and (last is not Part.THING or _is_listed(previous))
        return Part.THING if (describes and _is_a_thing(following)) or is_measured else None
    if _A_FIGURE.fullmatch(word) and (before or after or not word.isalpha()):
        counts = (last in (Part.VERB, Part.DETERMINER) or previous in ("me", "top")) and after
        names = previous in ("issue", "pr", "ticket", "port", "version", "job")
        return (
            Part.THING if names or (counts and word.isdigit() and _is_a_thing(following)) else None
        )
    if _BREAK.fullmatch(word):
        return Part.BREAK if before and not _is_an_afterthought(word, following) else None
    if last is Part.THING and following in ("it", "that") and _is_a_verb(word):
        return None  # An afterthought with no comma: "call mum make it later".
    if _DETERMINER.fullmatch(word):  # After a thing it begins another phrase: "…the whole trip".
        return None if last is Part.THING else Part.DETERMINER
    if _OF_PLACE.fullmatch(word):
        is_free = form is Form.MOMENT and following in ("the", "my", "our")
        return Part.LINK if before and (is_free or _names_a_place(word, after)) else None
    if _LINK.fullmatch(word) or _PRONOUN.fullmatch(word):
        is_a_limit = (word, following) == ("up", "to") or (not before and word in ("to", "with"))
        return None if is_a_limit else Part.LINK
    if (last in (Part.BREAK, Part.LINK) or previous == "go") and _is_a_verb(word):
        return Part.VERB if word != "stop" or following else None
    if not before and word.isascii() and following in ("the", "my", "our", "me"):
        return Part.VERB
    if word in _cities() and typed.istitle():  # Left bare, it names a zone.
        return Part.THING if last is not Part.THING and before else None
    if _is_a_thing(word) or _is_a_verb_in_use(word, last):
        return Part.THING
    if _is_a_name(typed, before, after, last):
        return Part.VERB if previous == "to" else Part.THING
    return None


def _is_an_afterthought(joint: str, following: str) -> bool:
    """Whether what follows may amend the request, like ", cancel that", and not add to it."""
    return joint not in ("and", "then") and following not in ("", "and", "then", "please", "thanks")


def _is_in_the_past(before: list[str], word: str, following: str) -> bool:
    """As in "the commits of the last 24 hours", which says what to look at."""
    phrase = " ".join([*before, word])
    opening = r"the (?:last|past)(?: \d+)?|since(?: \w+)?|yesterday|ed this(?: week| month)?"
    whole = rf"(?:{opening}|(?:last|past)(?: \d+)? {_PERIOD})$"
    return bool(re.search(whole, phrase)) and (following != "of" or not _OF_TIME.fullmatch(word))


def _names_a_place(preposition: str, after: list[str]) -> bool:
    """Whether the phrase after a preposition ends on a part of a project, as "in cart.py" does."""
    head = ""
    for word in after:
        if _BREAK.fullmatch(word) or _OF_PLACE.fullmatch(word) or _LINK.fullmatch(word):
            break
        head = word
    is_a_city = preposition == "in" and bool(after) and after[0] in _cities()
    if preposition == "at" or [preposition, *after[:1]] == ["for", "the"]:  # An event may follow.
        return head == _SOME_CODE
    return (
        is_a_city
        or head in ("main", "master", "me", "calendar")
        or _is_a_thing(head, _OF_A_PROJECT)
    )


def _is_a_name(typed: str, before: list[str], after: list[str], last: Part) -> bool:
    """Whether an unknown word stands where only the name of something can."""
    previous, following = "".join(before[-1:]), "".join(after[:1])
    if _AN_IDENTIFIER.fullmatch(typed):
        return True
    if not before:
        return not after and typed.isascii()
    if _TAKES_A_NAME.fullmatch(previous):
        return (typed.isascii() or typed.istitle()) and not re.search(r"\d", typed)
    if last is Part.VERB:
        return typed.isascii() and (typed.istitle() or _is_a_thing(following))
    # Other languages have "a" too.
    return last is Part.DETERMINER and (previous != "a" or _is_a_thing(following))


def _is_a_verb_in_use(word: str, last: Part) -> bool:
    """As in "…what shipped" and "…if the tests pass"."""
    stem = re.sub(r"(?:e?s|ed)$" if last is Part.THING else r"(?:e?s|ed|ing)$", "", word)
    return last is not Part.BREAK and any(map(_is_a_verb, _spellings(stem)))


def _spellings(stem: str) -> tuple[str, ...]:
    return stem, f"{stem}e", re.sub(r"(\w)\1$", r"\1", stem)


def _is_a_verb(word: str) -> bool:
    return word in _english()[0] or any(k.endswith("_verb") for k in ENTRIES.get(word, ()))


def _is_listed(word: str) -> bool:
    return not _OF_A_PROJECT.isdisjoint(ENTRIES.get(word, ()))


def _is_a_thing(word: str, kinds: frozenset[str] = _OF_ANY_THING) -> bool:
    forms = (word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word))
    if word == _SOME_CODE or any(not kinds.isdisjoint(ENTRIES.get(form, ())) for form in forms):
        return True
    return kinds is _OF_ANY_THING and not _english()[1].isdisjoint(forms)


@cache
def _english() -> list[frozenset[str]]:
    """Common verbs, and common nouns and adjectives."""
    return [frozenset(words.split()) for words in ENGLISH_FILE.read_text().split("\n\n")]


@cache
def _cities() -> frozenset[str]:
    from zoneinfo import available_timezones

    return frozenset(name.lower().rpartition("/")[2] for name in available_timezones())
