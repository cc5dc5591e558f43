"""Paths from the repository's root, which is the empty one."""

import posixpath
import re
from collections.abc import Container, Iterable, Iterator

_TEST = re.compile(
    r"(?:^|/)(?:tests?|__tests__|specs?|e2e|androidTest)/|(?:^|/)(?:test_[^/]*|tests?|conftest)\.\w+$"
    r"|[._](?:test|spec)\.\w+$|[a-z0-9](?:Tests?|Spec|IT)\.(?:java|kt)$"
)


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def join(folder: str, *rest: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, *rest))
    return "" if joined == "." else joined


def upwards(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = folder_of(folder)
    yield ""


def first_in(known: Container[str], candidates: Iterable[str]) -> str | None:
    return next((each for each in candidates if each in known), None)


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))
