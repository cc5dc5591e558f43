"""Telling the paths in a request from its prose."""

import fnmatch
import posixpath
import re

LIKE_A_PATH = re.compile(r"[^\s/*]*[/*]\S*|\S*\.\w{1,10}|\.")
WORD = re.compile(r"[\"“`]([^\"”`\n]+)[\"”`],?\s*|(\S+)\s*")
_MOST_WORDS = 100


def leading_words(text: str) -> list[tuple[str, str]]:
    """Each of the first words, without its quotes, and the text from that word on."""
    words: list[tuple[str, str]] = []
    at = 0
    while len(words) < _MOST_WORDS and (found := WORD.match(text, at)):
        words.append((found[1] or found[2].strip("'‘’,;:"), text[at:]))
        at = found.end()
    return words


def matches(file: str, path: str) -> bool:
    return path in (".", file) or file.startswith(f"{path}/") or fnmatch.fnmatchcase(file, path)


def leading_paths(words: list[tuple[str, str]], files: list[str]) -> tuple[list[str], str]:
    paths: list[str] = []
    for word, rest in words:
        path = posixpath.normpath(word or "/")
        # A phone gives the first word a capital.
        spellings = (path, path[0].lower() + path[1:])
        if not (known := [each for each in spellings if any(matches(f, each) for f in files)]):
            return paths, rest
        paths.append(known[0])
    return paths, ""
