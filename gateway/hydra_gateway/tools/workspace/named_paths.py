"""Telling the paths in a request from its prose."""

import fnmatch
import posixpath
import re

LIKE_A_PATH = re.compile(r"[^\s/*]*[/*]\S*|\S*\.\w{1,10}|\.")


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
