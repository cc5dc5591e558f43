"""The guard: secrets and dangerous patterns, in what a change adds or in a text."""

import posixpath
import re
from collections import Counter

from hydra_gateway.analysis.credentials import secret_in
from hydra_gateway.analysis.dangers import danger_in
from hydra_gateway.analysis.reports import Finding, GuardReport, Skipped
from hydra_gateway.analysis.sources import LINK, Files, Unreadable

_MOST_CHARACTERS = 8 * 2**20
_MOST_FINDINGS = 500
# Long lines are read in overlapping pieces, since some patterns take quadratic time.
_PIECE, _OVERLAP = 600, 250
_KEY_FILE = re.compile(
    r"(?:^|/)(?:\.env(?:\.(?:local|prod|production))?|id_(?:rsa|ecdsa|ed25519)|\.netrc|\.pypirc"
    r"|[^/]*\.(?:p12|pfx|jks|keystore))$"
)


def in_change(old: Files, new: Files) -> GuardReport:
    scan, changed = _Scan(), old.differing(new)
    # A line that was in any of these files has only been moved, as in a rename.
    moved: Counter[int] = Counter()
    for _, text in old.texts(path for path in changed if path in old.blobs):
        moved.update(map(hash, text.split("\n")))
    for path, text in new.texts(path for path in changed if path in new.blobs):
        if path not in old.blobs and _KEY_FILE.search(path):
            scan.findings.append(Finding(path, 0, "a file of the kind that holds keys", True))
        if text is LINK and _leads_outside(path, new.target(path)):
            scan.findings.append(Finding(path, 0, "links to outside the repository", False))
        else:
            scan.read(path, text, moved)
    return scan.report()


def in_text(text: str, name: str) -> GuardReport:
    scan = _Scan()
    scan.read(name, text, Counter())
    return scan.report()


class _Scan:
    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self._skipped: list[Skipped] = []
        self._scanned = self._characters = 0

    def read(self, path: str, text: str, known: Counter[int]) -> None:
        if isinstance(text, Unreadable):
            self._skipped.append(Skipped(path, str(text)))
            return
        for number, line in enumerate(text.split("\n"), 1):
            if known[hash(line)] > 0:
                known[hash(line)] -= 1
                continue
            self._characters += len(line)
            if self._characters > _MOST_CHARACTERS:
                self._skipped.append(Skipped(path, "past the limit of 8 MB for one scan"))
                return
            if len(line) > 6:
                self._judge(path, number, line)
        self._scanned += 1

    def report(self) -> GuardReport:
        found = sorted(self.findings, key=lambda f: (not f.is_secret, f.path, f.line_number))
        return GuardReport(tuple(found[:_MOST_FINDINGS]), self._scanned, tuple(self._skipped))

    def _judge(self, path: str, number: int, line: str) -> None:
        starts = range(0, max(1, len(line) - _OVERLAP), _PIECE - _OVERLAP)
        for check in (secret_in, danger_in):
            verdicts = (check(line[at : at + _PIECE], path) for at in starts)
            if what := next(filter(None, verdicts), None):
                self.findings.append(Finding(path, number, what, check is secret_in))


def _leads_outside(link: str, target: str) -> bool:
    reached = posixpath.normpath(posixpath.join(posixpath.dirname(link), target))
    return reached.partition("/")[0] in ("", "..")
