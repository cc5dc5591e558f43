"""What plain code can tell about the files of a task and about a change to them."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.analysis.reports import Entry, Risk, shown
from hydra_gateway.workflows.draft.outputs import Lead

_MOST_NAMED = 5
_MOST_FILES = 40
_MOST_FINDINGS = 200
_LONGEST_HISTORY = 10_000
_LOG = ("log", "--date=short", "--no-show-signature", "--format=%h %ad %an: %s")


@dataclass(frozen=True)
class Survey:
    lines: tuple[str, ...]
    """For a model: each file, with what the map knows of it."""
    paths: tuple[str, ...]
    high_risk: bool


@dataclass(frozen=True)
class Inspection:
    """Its lines are Markdown."""

    findings: tuple[str, ...] = ()
    """The guard's, then the sentinel's."""
    risky: tuple[str, ...] = ()
    """The map's word on each changed file of high risk."""
    gaps: tuple[str, ...] = ()
    """What could not be looked at."""
    tests: tuple[str, ...] = ()
    """Those that cover the changed files."""


async def survey(analyst: Analyst, folder: Path, leads: Sequence[Lead]) -> Survey:
    """Describe the files that a scout named, dropping any that are missing or outside."""
    reasons = {path: lead.why for lead in leads if (path := _within(folder, lead.path))}
    entries = await _entries(analyst, folder, reasons)
    lines = (
        f"{shown(path)}: {why} {f'({_about(entries[path])})' if path in entries else ''}".strip()
        for path, why in reasons.items()
    )
    high_risk = any(entry.risk >= Risk.HIGH for entry in entries.values())
    return Survey(tuple(lines), tuple(reasons), high_risk)


async def inspect(analyst: Analyst, folder: Path, base: str, head: str) -> Inspection:
    """Run the guard and the sentinel. If one fails, the card says what is unknown."""
    findings: list[str] = []
    gaps: list[str] = []
    try:
        guard = await analyst.guard_change(folder, base, head)
        findings += (f"Guard: {each.line}" for each in guard.findings)
        gaps += (f"The guard skipped {each.line}." for each in guard.skipped)
    except TurnError as error:
        gaps.append(f"The guard did not run. {error}")
    try:
        sentinel = await analyst.sentinel(folder, base, head)
    except TurnError as error:
        gaps.append(f"The sentinel did not run. {error}")
        return Inspection(tuple(findings[:_MOST_FINDINGS]), (), tuple(gaps[:_MOST_FINDINGS]))
    findings += (f"Sentinel: {each.line}" for each in sentinel.flags)
    gaps += (f"The sentinel skipped {each.line}." for each in sentinel.skipped)
    entries = await _entries(analyst, folder, (*sentinel.risky, *sentinel.changed))
    risky = (
        f"{shown(path)}: {_about(entries[path]) if path in entries else 'high risk'}."
        for path in sentinel.risky[:_MOST_FILES]
    )
    tests = dict.fromkeys(test for entry in entries.values() for test in entry.tests)
    return Inspection(
        tuple(findings[:_MOST_FINDINGS]),
        tuple(risky),
        tuple(gaps[:_MOST_FINDINGS]),
        tuple(map(shown, tests))[:_MOST_FILES],
    )


async def history(place: Workplace, paths: Sequence[str]) -> str:
    """The git log of these paths, for a reader, who has neither a shell nor a `.git`."""

    def read() -> str:
        worktree = place.in_git()
        now, git = worktree.snapshot(), worktree.checkout()
        diff = ("diff-tree", "-r", "--stat=200", "--no-ext-diff", "--no-textconv")
        literal = [f":(literal){path}" for path in paths]
        sections = {
            "Branches, newest first": git(
                "for-each-ref", "--count=30", "--sort=-committerdate", "refs/heads",
                "--format=%(refname:short) %(committerdate:short) %(subject)",
            ),
            f"Not yet committed on {worktree.branch}": git(*diff, now.head, now.tree),
            "Changed since this branch began": git(*diff, place.base_of(now), now.tree),
            "Its last 30 commits": git(*_LOG, "-30", "--name-status", now.head, "--"),
            "The last 30 that touch the scout's files": (
                git(*_LOG, "-30", "--name-status", now.head, "--", *literal) if paths else ""
            ),
        }  # fmt: skip
        whole = "\n\n".join(
            f"{heading}:\n{clipped(text, _LONGEST_HISTORY) or 'none'}"
            for heading, text in sections.items()
        )
        return whole.encode(errors="replace").decode()

    return await asyncio.to_thread(read)


def named(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


async def _entries(analyst: Analyst, folder: Path, paths: Iterable[str]) -> dict[str, Entry]:
    """The code map's entries for these paths, if it has any: a task can do without."""
    if not (wanted := list(dict.fromkeys(paths))[:_MOST_FILES]):
        return {}
    try:
        return {entry.path: entry for entry in (await analyst.map(folder, wanted)).entries}
    except TurnError:
        return {}


def _about(entry: Entry) -> str:
    importers, tests = (named([*map(shown, paths)]) for paths in (entry.importers, entry.tests))
    return (
        f"{entry.risk.word} risk, imported by {importers or 'nothing'}; "
        f"covered by {tests or 'no test'}"
    )


def _within(folder: Path, path: str) -> str | None:
    try:
        file, root = (folder / path.strip("` ")).resolve(), folder.resolve()
        return str(file.relative_to(root)) if file.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None
