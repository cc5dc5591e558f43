"""Full-text search of one conversation's notes and history."""

import re

from sqlalchemy import text

from hydra_channels.escapes import shorten
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.memory import scope_word, spaced

MOST_TERMS = 12
LONGEST_QUERY = 200
_EXCERPT = 160
_LEAD = 40
_TERM = re.compile(r'["“„«]([^"“”«»]+)["”“»]|(\S+)')
# The index gives rows in order of id without sorting, so a common word costs no more than a rare.
_NOTES = text(
    "SELECT notes.created_at AS at, notes.text, '' AS quoted, '' AS answer "
    "FROM search_index CROSS JOIN notes ON notes.id = -search_index.rowid "
    "WHERE search_index MATCH :sought AND notes.role >= :least "
    "ORDER BY search_index.rowid LIMIT :most"
)
_TURNS = text(
    "SELECT turns.sent_at AS at, turns.text, turns.quoted, turns.answer "
    "FROM search_index CROSS JOIN turns ON turns.id = search_index.rowid "
    "WHERE search_index MATCH :sought AND turns.role >= :least "
    "ORDER BY search_index.rowid DESC LIMIT :most"
)


@frozen
class Hit:
    is_note: bool
    at: float
    asked: str
    answer: str


@frozen
class Search:
    database: Database

    def find(
        self, conversation: str, words: str, most: int, least: Role = Role.STRANGER
    ) -> list[Hit]:
        """Find what has all of the words, and is by someone of at least that role.

        Returns up to `most` notes and `most` turns, each newest first.
        """
        terms = _terms(words)
        # In quotes, nothing that someone types is the index's own syntax.
        phrases = " ".join('"{}"'.format(spaced(term).replace('"', " ")) for term in terms)
        hits = []
        for table, statement in (("notes", _NOTES), ("turns", _TURNS)):
            query = f"scope:{scope_word(table, conversation)} AND words:({phrases})"
            for row in self.database.all(statement, sought=query, most=most, least=int(least)):
                asked = _excerpt(f"{row['text']} {row['quoted']}", terms)
                hits.append(Hit(table == "notes", row["at"], asked, _excerpt(row["answer"], terms)))
        return hits


def _terms(words: str) -> list[str]:
    found = (phrase or word for phrase, word in _TERM.findall(words.replace("\0", " ")))
    terms = [term for term in found if any(map(str.isalnum, term))]
    if not terms:
        raise TurnError("Give me a word or a number to look for, as in `/search coupon`.")
    if len(terms) > MOST_TERMS or len(words) > LONGEST_QUERY:
        raise TurnError(f"Search for up to {MOST_TERMS} words and {LONGEST_QUERY} characters.")
    return terms


def _excerpt(whole: str, terms: list[str]) -> str:
    """The text around the longest term, or around that term's start: the index ignores endings."""
    words = sorted(re.findall(r"\w+", " ".join(terms)), key=len, reverse=True)
    sought = (re.escape(word[:length]) for length in (None, 4) for word in words)
    found = next(filter(None, (re.search(each, whole, re.IGNORECASE) for each in sought)), None)
    start = found.start() - _LEAD if found and found.end() > _EXCERPT - _LEAD else 0
    return ("…" if start > 0 else "") + shorten(whole[max(0, start) :][: 4 * _EXCERPT], _EXCERPT)
