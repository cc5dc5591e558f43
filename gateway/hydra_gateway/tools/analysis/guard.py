"""The guard: secrets and dangerous patterns, in what a change adds or in a text."""

import posixpath
import re
from collections import Counter
from functools import cache, lru_cache
from pathlib import PurePosixPath

from hydra_gateway.tools.analysis.credentials import secret_in
from hydra_gateway.tools.analysis.reports import Finding, GuardReport, Skipped, mark_of
from hydra_gateway.tools.analysis.sources import LINK, Files, Unreadable

_PYTHON = (".py",)
_SCRIPT = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte", ".html")
_ANY: tuple[str, ...] = ()
_PROSE = {".md", ".rst", ".txt", ".adoc"}
_COMMENT = re.compile(r"\s*(#|//|/\*|\* |--\s|>>>)")
_RUNS_TEXT = "runs text as code"
_SHELL = "runs a command through a shell"
_UNSAFE_LOAD = "loads data in a way that can run code"
_SQL = r"(?:SELECT\b.{1,200}\bFROM|INSERT INTO|UPDATE\b.{1,80}\bSET|DELETE FROM)\b"
_PATTERNS = (
    (_RUNS_TEXT, _PYTHON, r"(?<![\w.`])(?<!def )(?:eval|exec)\((?!\))"),
    (_RUNS_TEXT, _SCRIPT, r"(?<![\w.$])eval\(|\bnew Function\("),
    (_RUNS_TEXT, (".rb",), r"(?<![\w.])eval[( ]"),
    (_SHELL, _PYTHON, r"\bshell\s*=\s*True|\bos\.(?:system|popen)\("),
    (_SHELL, _SCRIPT, r"(?:(?<![\w.])|child_process\.)exec(?:Sync)?\((?:`.*\$\{|.*['\"] ?\+)"),
    (_SHELL, _SCRIPT, r"\bshell:\s*true"),
    (_SHELL, (".rb",), r"(?:\bsystem[( ]\"|%x.).*#\{"),
    (_SHELL, (".go", ".rs"), r"Command(?:::new)?\(\"(?:/bin/)?(?:ba)?sh\""),
    (_SHELL, (".java", ".kt"), r"Runtime\.getRuntime\(\)\.exec\("),
    (_UNSAFE_LOAD, _PYTHON, r"\b(?:pickle|marshal)\.loads?\(|\byaml\.(?:unsafe_)?load\((?!.*Safe)"),
    (_UNSAFE_LOAD, (".rb",), r"\bMarshal\.load|\bYAML\.unsafe_load"),
    (_UNSAFE_LOAD, (".java", ".kt"), r"\bObjectInputStream\("),
    (
        "turns off certificate checks",
        _ANY,
        r"\bverify\s*=\s*False|_create_unverified_context|rejectUnauthorized\W+false"
        r"|NODE_TLS_REJECT_UNAUTHORIZED\W+0|InsecureSkipVerify\W+true|\bVERIFY_NONE"
        r"|danger_accept_invalid_certs\(true|\bcurl\b.* (?:-k|--insecure)\b",
    ),
    (
        "builds SQL from text",
        _ANY,
        rf"\bf[\"']+{_SQL}.*\{{|[\"`]{_SQL}.*[$#]\{{|[\"']{_SQL}.*[\"'] ?(?:\+ ?\w|% |\.format\()",
    ),
    ("writes unescaped HTML", _SCRIPT, r"\.innerHTML\s*\+?=\s*(?![\s='\"])|dangerouslySetInner"),
    ("pipes a download into a shell", _ANY, r"\b(?:curl|wget)\b[^|]*\|\s*(?:sudo )?(?:ba|z)?sh\b"),
    (
        "deletes a root or home folder",
        _ANY,
        r"\brm\s+-(?:rf|fr)\s+\"?(?:/|~/?|\$HOME/?|\$\{HOME\}/?)\*?(?:[\s\"';]|$)",
    ),
    ("lets everyone write a file", _ANY, r"\bchmod\b.{0,80}\b(?:0o?)?777\b"),
    ("destroys stored data", _ANY, r"\b(?:DROP (?:TABLE|DATABASE|SCHEMA)|TRUNCATE TABLE)\b"),
    ("force-pushes", _ANY, r"\bgit push\b.* (?:-f|--force)(?![\w-])"),
    ("a merge conflict's marker", _ANY, r"^<{7} "),
)
_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")
_MOST_CHARACTERS = 8 * 2**20
_MOST_FINDINGS = 500
# Long lines are read in overlapping pieces, since some patterns take quadratic time.
_PIECE, _OVERLAP = 600, 250
_KEY_FILE = re.compile(
    r"(?:^|/)(?:\.env(?:\.(?:local|prod|production))?|id_(?:rsa|ecdsa|ed25519)|\.netrc|\.pypirc"
    r"|[^/]*\.(?:p12|pfx|jks|keystore))$"
)


def danger_in(line: str, path: str) -> str | None:
    if (patterns := _patterns_for(path)) and _REORDERING.search(line):
        return "invisible characters that reorder the text"
    if _COMMENT.match(line):
        return None
    return next((what for what, pattern in patterns if pattern.search(line)), None)


@cache
def _compiled(suffix: str) -> list[tuple[str, re.Pattern[str]]]:
    return [
        (what, re.compile(pattern))
        for what, suffixes, pattern in _PATTERNS
        if suffix not in _PROSE and (not suffixes or suffix in suffixes)
    ]


@lru_cache(1)  # It is asked for each line.
def _patterns_for(path: str) -> list[tuple[str, re.Pattern[str]]]:
    return _compiled(PurePosixPath(path).suffix.lower())


def in_change(old: Files, new: Files, *, only_secrets: bool = False) -> GuardReport:
    scan, changed = _Scan(only_secrets=only_secrets), old.differing(new)
    # A line that was in any of these files has only been moved, as in a rename.
    moved: Counter[int] = Counter()
    for _, text in old.texts(path for path in changed if path in old.blobs):
        moved.update(map(hash, text.split("\n")))
    for path, text in new.texts(path for path in changed if path in new.blobs):
        if path not in old.blobs and _KEY_FILE.search(path):
            scan.add(path, 0, "a file of the kind that holds keys", new.blobs[path], is_secret=True)
        if text is LINK and _leads_outside(path, new.target(path)):
            scan.add(path, 0, "links to outside the repository", new.blobs[path])
        else:
            scan.read(path, text, moved)
    return scan.report()


def in_text(text: str, name: str) -> GuardReport:
    scan = _Scan()
    scan.read(name, text, Counter())
    return scan.report()


class _Scan:
    def __init__(self, *, only_secrets: bool = False) -> None:
        self._checks = (secret_in,) if only_secrets else (secret_in, danger_in)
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

    def add(self, path: str, at: int, what: str, text: str, *, is_secret: bool = False) -> None:
        self.findings.append(Finding(path, at, what, is_secret, mark_of(path, what, text)))

    def report(self) -> GuardReport:
        found = sorted(self.findings, key=lambda f: (not f.is_secret, f.path, f.line_number))
        return GuardReport(tuple(found[:_MOST_FINDINGS]), self._scanned, tuple(self._skipped))

    def _judge(self, path: str, number: int, line: str) -> None:
        starts = range(0, max(1, len(line) - _OVERLAP), _PIECE - _OVERLAP)
        for check in self._checks:
            verdicts = (check(line[at : at + _PIECE], path) for at in starts)
            if what := next(filter(None, verdicts), None):
                self.add(path, number, what, line.strip(), is_secret=check is secret_in)


def _leads_outside(link: str, target: str) -> bool:
    reached = posixpath.normpath(posixpath.join(posixpath.dirname(link), target))
    return reached.partition("/")[0] in ("", "..")
