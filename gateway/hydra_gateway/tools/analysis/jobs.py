"""The child process: it reads one job at a time from its input, and ends when that is closed."""

import gc
import os
import pickle
import re
import sys
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hydra_gateway.base.errors import TurnError
from hydra_gateway.tools.analysis import code_map, guard, probes, sentinel
from hydra_gateway.tools.analysis.cache import FactCache
from hydra_gateway.tools.analysis.graph import Graphs
from hydra_gateway.tools.analysis.reports import CodeMap, GuardReport, Probe, SentinelReport, shown
from hydra_gateway.tools.analysis.sources import Files, Repository
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.named_paths import leading_paths, matches

_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_last_listed: dict[tuple[Path, str], Files] = {}


class Jobs:
    def __init__(self, cache: Path) -> None:
        self._graphs = Graphs(FactCache(cache))

    def map(self, folder: Path, paths: Sequence[str] | None, afresh: bool) -> CodeMap:
        files = Repository(folder, os.environ).at(None)
        return code_map.describe(self._graphs.of(files, afresh), paths)

    def sentinel(self, folder: Path, base: str, head: str | None) -> SentinelReport:
        old, new = _before_and_after(folder, base, head)
        if not any(map(sentinel.concerns, changed := old.differing(new))):
            return SentinelReport((), tuple(changed), (), ())
        return sentinel.inspect(self._graphs.of(old), self._graphs.of(new))

    def probes(self, folder: Path) -> tuple[Probe, ...]:
        return probes.probe(self._graphs.of(Repository(folder, os.environ).at(None)))

    def guard_change(self, folder: Path, base: str, head: str | None) -> GuardReport:
        return guard.in_change(*_before_and_after(folder, base, head))

    def secrets_in_change(self, folder: Path, base: str, head: str) -> GuardReport:
        return guard.in_change(*_before_and_after(folder, base, head), only_secrets=True)

    def guard_paths(self, folder: Path, words: Sequence[str]) -> tuple[list[str], GuardReport]:
        files = Repository(folder, os.environ).at(None)
        paths, unknown = leading_paths([(word, word) for word in words], list(files.blobs))
        if unknown:
            raise TurnError(
                f"There is no file {shown(unknown[:80])}. Paths start at the repository's root, "
                "and files that git ignores are not read."
            )
        chosen = {f: blob for f, blob in files.blobs.items() if any(matches(f, p) for p in paths)}
        return list(chosen), guard.in_change(replace(files, blobs={}), replace(files, blobs=chosen))

    def guard_text(self, text: str, name: str) -> GuardReport:
        return guard.in_text(text, name)

    def diff_page(self, folder: Path, title: str, notes: Sequence[str], patch: bytes) -> bytes:
        from hydra_gateway.tools.workspace.diff_page import diff_page

        git = Git(folder, os.environ)

        def read(blob: str, most: int) -> str | None:
            size = git.maybe("cat-file", "-s", blob)
            if not size or int(size) > most:
                return None
            return git.attempt("cat-file", "blob", blob).stdout.decode(errors="replace")

        return diff_page(title, notes, patch, read)


def _before_and_after(folder: Path, base: str, head: str | None) -> tuple[Files, Files]:
    """The files before and after a change. The last two that a hash named are remembered.

    The sentinel follows the guard on the same change, and a turn starts where the last one ended.
    """
    if not (head and _HASH.fullmatch(base) and _HASH.fullmatch(head)):
        repository = Repository(folder, os.environ)
        return repository.at(base), repository.at(head)
    old = _last_listed.get((folder, base)) or Repository(folder, os.environ).at(base)
    new = _last_listed.get((folder, head)) or old.moved_on(base, head)
    _last_listed.clear()
    _last_listed.update({(folder, base): old, (folder, head): new})
    return old, new


def serve(jobs: Jobs) -> None:
    while True:
        try:
            name, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            outcome = getattr(jobs, name)(*arguments)
        except TurnError as error:
            outcome = TurnError(str(error))
        except Exception as error:  # Its message could quote a secret, so only its place is told.
            where = "".join(traceback.format_tb(error.__traceback__))
            outcome = RuntimeError(f"{type(error).__name__} in the analysis process:\n{where}")
        answer = pickle.dumps(outcome)
        sys.stdout.buffer.write(len(answer).to_bytes(8) + answer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    gc.set_threshold(100_000)  # A map is many small tuples, and none of them is garbage.
    serve(Jobs(Path("cache", "map.db").absolute()))
