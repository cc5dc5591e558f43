"""Reducing a message to clauses of known terms, in bounded time."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from hydra_gateway.core.routing.vocabulary import ENTRIES, Kind, Term, terms

# People put the request before or after a paste, never in the middle of it.
_HEAD_CHARACTERS, _TAIL_CHARACTERS = 320, 160
_HEAD_WORDS, _TAIL_WORDS = 36, 14
_SHORT_CHARACTERS = 200

_ACCENTS_AND_APOSTROPHES = re.compile("[\u0300-\u036f'‘’`]")
# Chinese and Japanese have no spaces, so each character is a word and entries are phrases.
_TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+|[,;:.!?](?!\S)|[\n，。！？]")
_BREAKS = frozenset(",;:.!?\n，。！？")
_QUOTATION = re.compile(r'["“][^"“”\n]{1,80}["”]')
_URL = re.compile(r"https?://\S+|(?<!\S)[\w.-]{1,40}\.(?:com|org|net|io|dev)\b\S*")
_FILE = re.compile(
    r"\w\.(?:py|[jt]sx?|go|rs|rb|java|kt|swift|cpp|cs|[ch]|php|sh|sql|s?css|html|vue|json|ya?ml"
    r"|toml|md|lock|ini|tf)\b|\.env\b|\b(?:src|lib|tests?|app|api|docs|pkg|scripts)/"
)
_DOCUMENT = re.compile(
    r"(?<!\S)\S{1,80}\.(?:txt|rtf|pdf|docx?|xlsx?|pptx?|png|jpe?g|gif|mp[34]|mov|zip)\b", re.I
)
_FRAMEWORK = re.compile(r"\b(?:node|next|vue|nuxt|react|three|express)\.js")
_IDENTIFIER = re.compile(
    r"[a-z]_[a-z]|[A-Z]_[A-Z]|\b(?!mac)[a-z]{2,20}[A-Z][a-z]|\w\(\)|`\w| --?[a-z]| /\w"
)
_CLASS_NAME = re.compile(r"\b(?:[A-Z][a-z]{2,20}){2,6}\b")
_TICKET = re.compile(r"#\d|\b(?:issue|ticket) \d")
_QUESTION_MARK = re.compile(r"[?？؟]|[α-ώ][^.;]{0,20};$")  # Greek asks with a semicolon.
_TRACE = re.compile(
    r'Traceback \(most|File "[^"\n]{1,200}", line|\w(?:Error|Exception)(?::| at | in )|npm ERR'
    r"|\.[a-z]{1,4}[:(]\d|\bpanic:|\berror(?:\[E| TS|:)|\bFAIL(?:ED)? |\bfatal:|\bERROR\b"
)

Clause = tuple[Term, ...]


class ParsedMessage(NamedTuple):
    text: str
    """As it was sent, less the middle of a long one."""
    terms: Clause
    clauses: tuple[Clause, ...]
    """The clauses without their polite openings. None of them is empty."""
    kinds: frozenset[Kind]
    has_file: bool
    has_document: bool
    has_identifier: bool
    has_ticket: bool
    has_trace: bool
    has_question_mark: bool
    has_lines: bool

    @property
    def names_project(self) -> bool:
        return self.has_file or self.has_ticket or self.has_trace or self.has("repository")

    def has(self, *kinds: Kind) -> bool:
        return not self.kinds.isdisjoint(kinds)

    def count(self, kind: Kind) -> int:
        """Distinct terms of a kind, leaving out the verbs that open clauses."""
        found = {term.text for term in self.terms if kind in term.kinds}
        return len(found - {c[0].text for c in self.clauses if is_a(c[0], "edit_verb", "dev_verb")})

    def opens_with(self, *kinds: Kind) -> bool:
        return bool(self.clauses) and is_a(self.clauses[0][0], *kinds)

    def orders(self, *kinds: Kind) -> bool:
        """Whether any clause opens with one of these kinds."""
        return any(is_a(clause[0], *kinds) for clause in self.clauses)

    def points_at(self, kind: Kind) -> bool:
        """Whether it names a particular one: "the retry handler", not "a handler"."""
        return any(
            kind in later.kinds
            for at, term in enumerate(self.terms)
            if "definite" in term.kinds
            for later in self.terms[at + 1 : at + 4]
        )


def is_a(term: Term, *kinds: Kind) -> bool:
    return any(map(kinds.__contains__, term.kinds))


def read(text: str) -> ParsedMessage:
    if len(text) > _HEAD_CHARACTERS + _TAIL_CHARACTERS:
        text = f"{text[:_HEAD_CHARACTERS]}\n{text[-_TAIL_CHARACTERS:]}"
    sent = text
    # Its name may look like an identifier, or a path.
    text, documents = _DOCUMENT.subn("document", text)
    lowered = text.lower()
    # What is quoted is talked about, not asked for.
    prose = _QUOTATION.sub(" quotation ", lowered)
    # A short message may ask to open an address. A long one only cites it.
    prose = _URL.sub(" web address " if _is_short(_URL.sub("", prose)) else " link ", prose)
    sentences = [tuple(terms(words)) for words in split(prose)]
    found = tuple(term for sentence in sentences for term in sentence)
    return ParsedMessage(
        text=sent,
        terms=found,
        clauses=tuple(clause for sentence in sentences for clause in _clauses(sentence)),
        kinds=frozenset(kind for term in found for kind in term.kinds),
        has_file=bool(_FILE.search(_FRAMEWORK.sub("", prose))),
        has_document=bool(documents),
        has_identifier=bool(_IDENTIFIER.search(text))
        or any(name.lower() not in ENTRIES for name in _CLASS_NAME.findall(text)),
        has_ticket=bool(_TICKET.search(lowered)),
        has_trace=bool(_TRACE.search(text)),
        has_question_mark=bool(_QUESTION_MARK.search(text)),
        has_lines="\n" in text.strip(),
    )


def _is_short(prose: str) -> bool:
    return "\n" not in prose.strip() and len(prose) < _SHORT_CHARACTERS


def split(prose: str) -> list[list[str]]:
    """The words of each sentence, without accents."""
    plain = _ACCENTS_AND_APOSTROPHES.sub("", unicodedata.normalize("NFD", prose))
    plain = unicodedata.normalize("NFC", plain)
    tokens = _TOKEN.findall(plain.replace("ß", "ss"))
    if len(tokens) > _HEAD_WORDS + _TAIL_WORDS:
        tokens = [*tokens[:_HEAD_WORDS], "\n", *tokens[-_TAIL_WORDS:]]
    sentences: list[list[str]] = [[]]
    for token in tokens:
        if token in _BREAKS:
            sentences.append([])
        else:
            sentences[-1].append(token)
    return sentences


def _clauses(sentence: Clause) -> Iterator[Clause]:
    """Split a sentence before each request.

    People leave out the comma in "im in bed can you mute it".
    """
    cuts = [at for at, term in enumerate(sentence) if "request" in term.kinds]
    for start, end in pairwise([0, *cuts, len(sentence)]):
        if clause := _without_opening(sentence[start:end]):
            yield clause


def _without_opening(sentence: Clause) -> Clause:
    for at, term in enumerate(sentence):
        if not is_a(term, "filler", "social"):
            return sentence[at:]
    return ()
