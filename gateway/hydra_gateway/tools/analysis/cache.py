"""Each file's facts by its blob hash, so that only what has changed is ever parsed again."""

import gc
import hashlib
import os
import pickle
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import islice
from pathlib import Path

import ast_grep_py

from hydra_gateway.tools.analysis import languages
from hydra_gateway.tools.analysis.languages.contract import Facts, Language
from hydra_gateway.tools.analysis.sources import Files, Unreadable

_MOST_ROWS, _MOST_IN_MEMORY = 200_000, 100_000
_WORTH_SHARING, _BATCH = 300, 1500


class FactCache:
    """Parsed facts, in memory and on disk.

    The file on disk is only a convenience: when it is damaged or locked, files are parsed.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._memory: dict[str, Facts | Unreadable] = {}
        readers = [*Path(languages.__file__).parent.glob("*.py"), Path(ast_grep_py.__file__)]
        stamps = sorted((each.name, each.stat().st_mtime_ns) for each in readers)
        self._version = hashlib.sha256(repr(stamps).encode()).hexdigest()[:8]

    def facts(
        self, files: Files, code: Mapping[str, Language], afresh: bool
    ) -> tuple[dict[str, Facts | Unreadable], int]:
        """The facts for each path, and the number of files that had to be parsed."""
        if len(self._memory) > _MOST_IN_MEMORY:
            self._memory.clear()
        keys = {p: f"{self._version} {each.grammar} {files.blobs[p]}" for p, each in code.items()}
        if not afresh:
            self._load([key for key in keys.values() if key not in self._memory])
        lacking = {key: path for path, key in keys.items() if afresh or key not in self._memory}
        for batch in _parsed(files.texts(lacking.values()), len(lacking)):
            self._memory.update((keys[path], facts) for path, facts in batch)
            self._save([(keys[p], pickle.dumps(f)) for p, f in batch if isinstance(f, Facts)])
        return {path: self._memory[key] for path, key in keys.items()}, len(lacking)

    def _load(self, keys: list[str]) -> None:
        if not keys:
            return
        with suppress(sqlite3.Error, OSError, pickle.PickleError), closing(self._open()) as store:
            for at in range(0, len(keys), 500):
                some = keys[at : at + 500]
                asked = f"SELECT key, facts FROM facts WHERE key IN ({','.join('?' * len(some))})"
                self._memory.update((k, pickle.loads(v)) for k, v in store.execute(asked, some))

    def _save(self, rows: list[tuple[str, bytes]]) -> None:
        try:
            with closing(self._open()) as store, store:
                store.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", rows)
                oldest = "DELETE FROM facts WHERE rowid <= (SELECT max(rowid) FROM facts) - ?"
                store.execute(oldest, (_MOST_ROWS,))
        except (sqlite3.OperationalError, OSError):
            return
        except sqlite3.DatabaseError:
            self._file.unlink(missing_ok=True)

    def _open(self) -> sqlite3.Connection:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        store = sqlite3.connect(self._file)
        store.execute("PRAGMA synchronous = OFF")
        store.execute("CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, facts BLOB)")
        return store


def _parsed(
    texts: Iterable[tuple[str, str]], count: int
) -> Iterator[list[tuple[str, Facts | Unreadable]]]:
    cores, remaining = min(4, os.cpu_count() or 1), iter(texts)
    with ExitStack() as stack:
        pool = None
        if count >= _WORTH_SHARING and cores > 1:
            pool = stack.enter_context(ProcessPoolExecutor(cores, initializer=gc.disable))
        under_way: Iterable[tuple[str, Facts | Unreadable]] = ()
        while batch := list(islice(remaining, _BATCH)):
            # One batch is parsed while the last is stored and the next is read.
            started = pool.map(_read, batch, chunksize=25) if pool else map(_read, batch)
            if finished := list(under_way):
                yield finished
            under_way = started
        if finished := list(under_way):
            yield finished


def _read(file: tuple[str, str]) -> tuple[str, Facts | Unreadable]:
    path, text = file
    if isinstance(text, Unreadable):
        return path, text
    language = languages.language_of(path)
    assert language
    try:
        return path, language.facts(text, language.grammar)
    except RecursionError:
        return path, Unreadable("nested too deeply")
