"""What plain code can tell about the files of a task and about a change to them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.analysis.reports import Entry, Risk, shown
from hydra_gateway.workflows.draft.outputs import Lead
from hydra_gateway.workflows.engine.documents import some

MOST_NAMED = 5
_MOST_FILES = 40
_LONGEST_HISTORY = 10_000
_LOG = ("log", "--date=short", "--no-show-signature", "--format=%h %ad %an: %s")


@frozen
class Survey:
    lines: tuple[str, ...]
    """For a model: each file, with what the map knows of it."""
    paths: tuple[str, ...]
    high_risk: bool
    risky: tuple[str, ...] = ()
    """A sentence of Markdown for each file of high risk."""
    tests: tuple[str, ...] = ()
    """Those that cover the files."""


async def survey(analyst: Analyst, folder: Path, leads: Sequence[Lead]) -> Survey:
    """Describe these files, dropping any that are missing or outside."""
    reasons = {path: lead.why for lead in leads if (path := _within(folder, lead.path))}
    entries: dict[str, Entry] = {}
    with suppress(TurnError):  # A task can do without the map.
        found = (await analyst.map(folder, [*reasons][:_MOST_FILES])).entries if reasons else ()
        entries = {entry.path: entry for entry in found}
    about = {path: f"It is of {_about(entry)}." for path, entry in entries.items()}
    lines = (f"{shown(path)}: {why} {about.get(path, '')}".strip() for path, why in reasons.items())
    risky = [
        f"{shown(path)} is of {e.risk.word} risk: {len(e.importers)} files import it."
        for path, e in entries.items()
        if e.risk >= Risk.HIGH
    ]
    tests = dict.fromkeys(shown(test) for entry in entries.values() for test in entry.tests)
    return Survey(tuple(lines), tuple(reasons), bool(risky), tuple(risky), tuple(tests))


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


def _about(entry: Entry) -> str:
    users, tests = (some([*map(shown, p)], MOST_NAMED) for p in (entry.importers, entry.tests))
    word = entry.risk.word
    return f"{word} risk, imported by {users or 'nothing'} and covered by {tests or 'no test'}"


def _within(folder: Path, path: str) -> str | None:
    try:
        file, root = (folder / path.strip("` ")).resolve(), folder.resolve()
        return str(file.relative_to(root)) if file.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None
