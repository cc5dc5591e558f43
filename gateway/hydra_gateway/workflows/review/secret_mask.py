"""Hiding what the secret scan finds, in texts and in whole trees. Lines keep their numbers."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from hydra_gateway.base.errors import TurnError
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.analysis.reports import Finding, GuardReport
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.trees import Entry
from hydra_gateway.workflows.review import trees

MASK = "[masked by Hydra]"
_MOST_PASSES = 6
_LONGEST_KEY = 200
_MOST_VALUES = 500
_NAME = re.compile(r"""[\s+-]*(?:(?:[a-z]+ ){0,2}["']?[A-Za-z_.-]{1,30}["']?\s*[:=] ?)?""")
_VALUE = re.compile(r"""(?:["'`]|[:=]\s*|Bearer )([^\s"'`:=@,;()<>]{6,})""")
_KEY_BODY = re.compile(r"[A-Za-z0-9+/=]{16}")
_TOO_MANY = "There are too many possible secrets here to mask. /guard lists them. Nothing was sent."


class SecretMask:
    """Masks, and scans again until nothing is found. It remembers values only in memory."""

    def __init__(self, analyst: Analyst) -> None:
        self._analyst = analyst
        self._values: set[str] = set()

    async def text(self, text: str, name: str = "") -> tuple[str, list[Finding]]:
        found: list[Finding] = []
        for count in range(_MOST_PASSES):
            report = await self._analyst.guard_text(text, name) if text else GuardReport((), 0, ())
            if not report.secrets:
                return text, found
            found += () if count else report.secrets
            text = self._masked(text, {each.line_number for each in report.secrets}, count > 0)
        raise TurnError(_TOO_MANY)

    async def files(
        self, git: Git, files: Mapping[str, Entry], *, with_dangers: bool = False
    ) -> tuple[dict[str, Entry], GuardReport]:
        """With the report of the first scan."""
        masked, first = dict(files), None
        scan = self._analyst.guard_change if with_dangers else self._analyst.secrets_in_change
        empty = await asyncio.to_thread(trees.tree_of, git, {})
        for count in range(_MOST_PASSES):
            tree = await asyncio.to_thread(trees.tree_of, git, files)
            report = await scan(git.folder, empty, tree)
            first = first or report
            # A file's name stays as suspect as it was, once its contents are gone.
            if not (secrets := [each for each in report.secrets if each.line_number or not count]):
                return masked, first
            changed = await asyncio.to_thread(self._rewritten, git, files, secrets, count > 0)
            masked |= changed
            files = {path: masked[path] for path in files} if _is_cut(report) else changed
        raise TurnError(_TOO_MANY)

    def elsewhere(self, text: str) -> str:
        """Mask the values already found, which may recur where nothing gives them away."""
        for value in sorted(self._values, key=len, reverse=True):
            text = text.replace(value, MASK)
        return text

    def elsewhere_in(self, git: Git, files: Mapping[str, Entry]) -> dict[str, Entry]:
        """Mask the values already found in these files too. Blocks."""
        masked = dict(files)
        tree = trees.tree_of(git, files) if self._values else None
        for path in trees.holding(git, tree, self._values) if tree else ():
            text = self.elsewhere(trees.read(git, files[path]))
            masked[path] = trees.written(git, text, files[path].mode)
        return masked

    def _rewritten(
        self, git: Git, files: Mapping[str, Entry], secrets: Iterable[Finding], whole: bool
    ) -> dict[str, Entry]:
        lines, changed = defaultdict[str, set[int]](set), {}
        for secret in secrets:
            lines[secret.path].add(secret.line_number)
        for path, numbers in lines.items():
            masked = self._masked(text := trees.read(git, files[path]), numbers - {0}, whole)
            is_all_secret = 0 in numbers or "\0" in text  # UTF-16 has its lines elsewhere.
            masked = f"{MASK}\n" * (text.count("\n") or 1) if is_all_secret else masked
            changed[path] = trees.written(git, masked, files[path].mode)
        return changed

    def _masked(self, text: str, numbers: Collection[int], whole: bool) -> str:
        """Mask these lines. Unless `whole`, each keeps the name that it assigns to."""
        lines = text.split("\n")
        original = list(lines)
        for at in (number - 1 for number in numbers if number <= len(lines)):
            self._remember(original[at])
            kept = "" if whole or not (name := _NAME.match(original[at])) else name[0]
            lines[at] = kept + MASK
            for inside in _key_body(original, at):
                lines[inside] = MASK
        return "\n".join(lines)

    def _remember(self, line: str) -> None:
        for value in _VALUE.findall(line[:2000]):
            is_odd = re.search(r"\d", value) and re.search("[A-Za-z]", value)
            if is_odd and len(value) >= 8 and len(self._values) < _MOST_VALUES:
                self._values.add(value)


def _key_body(lines: list[str], at: int) -> range:
    """The lines of a private key, of which the scan names only the first."""
    if not re.search("PRIVATE KEY|PuTTY", lines[at]) or "-END " in lines[at]:
        return range(0)
    following = range(at + 1, min(len(lines), at + _LONGEST_KEY))
    ends = (each for each in following if "-END " in lines[each] or "Private-MAC" in lines[each])
    others = (each - 1 for each in following if not _KEY_BODY.search(lines[each]))
    return range(at + 1, 1 + (next(ends, None) or next(others, following.stop - 1)))


def _is_cut(report: GuardReport) -> bool:
    """Whether a report may be truncated: it lists secrets first, and has nothing else."""
    return len(report.secrets) == len(report.findings) >= 100
