"""Lines of code that deserve a second look, whoever wrote them."""

import re
from functools import cache
from pathlib import PurePosixPath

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


def _patterns_for(path: str) -> list[tuple[str, re.Pattern[str]]]:
    return _compiled(PurePosixPath(path).suffix.lower())
