"""Commands that read the project's code, and call no model."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hydra_channels.escapes import escape
from hydra_channels.protocol import File
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.text import counted
from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.session_picker import SessionPicker
from hydra_gateway.features.coding.workplaces import Workplace, Workplaces
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.analysis.reports import CodeMap, Entry, Risk, listing, shown

_LISTED = 30
_LANGUAGES = "Python, JavaScript, TypeScript, Go, Java, Kotlin, Ruby and Rust"


@command(
    "map",
    "[file|rebuild]",
    summary="Show what imports what, and what is risky to change",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
)
async def show_map(
    request: Request,
    progress: Progress,
    workplaces: Workplaces,
    session_picker: SessionPicker,
    analyst: Analyst,
) -> Reply | str:
    """With a file: its importers, imports, variables and tests. `rebuild` ignores the cache."""
    asked = request.text.strip().strip("\"'“”‘’`")
    folder, label, _ = await _subject(request, progress, workplaces, session_picker)
    if not asked or asked.lower() == "rebuild":
        return _overview(label, await analyst.map(folder, rebuild=bool(asked)))
    found = await analyst.map(folder, [asked.removeprefix(f"{folder}/")[:1000]])
    if not found.entries:
        return f"{found.unknown[0].line}. /map shows the whole of {label}."
    (entry,) = found.entries
    sections = _sections(entry)
    text = "\n\n".join(
        (
            f"{shown(entry.path)} in {label}\n{entry.language}, {entry.risk.word} risk, "
            f"{counted(len(entry.importers), 'importer')}.",
            *(
                f"**{title}**\n{listing(list(map(shown, names)), _LISTED)}"
                for title, names in sections
            ),
        )
    )
    if all(len(names) <= _LISTED for _, names in sections):
        return text
    whole = "\n\n".join("\n".join((f"{title}:", *names)) for title, names in sections)
    return Reply(text, file=File("map.txt", whole.encode(errors="backslashreplace")))


@command(
    "guard",
    summary="Check the changes for secrets, dangerous code and breakages",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
)
async def guard(
    request: Request,
    progress: Progress,
    workplaces: Workplaces,
    session_picker: SessionPicker,
    analyst: Analyst,
) -> Reply | str:
    """All that this session has changed, or with no session, what the project has uncommitted."""
    request.words()
    folder, label, place = await _subject(request, progress, workplaces, session_picker)
    base, head = "HEAD", None
    if place and place.worktree:
        now = await asyncio.to_thread(place.worktree.snapshot)
        base, head = await asyncio.to_thread(place.base_of, now), now.tree
    elif not (folder / ".git").exists():
        return f"{label} is not a git repository, so there is no change to check."
    found = await analyst.guard_change(folder, base, head)
    watched = await analyst.sentinel(folder, base, head)
    if not watched.changed:
        return f"{label}: no changes to check."
    skipped = {each.path: each for each in (*watched.skipped, *found.skipped)}
    sections = {
        "Guard": [each.line for each in found.findings],
        "Sentinel": [each.line for each in watched.flags],
        "Widely imported": [shown(path) for path in watched.risky],
        "Not checked": [each.line for each in skipped.values()],
    }
    total = len(found.findings) + len(watched.flags)
    verdict = counted(total, "finding") if total else "no secrets, dangers or breakages found"
    parts = [f"{label}: {counted(len(watched.changed), 'changed file')}, {verdict}."]
    parts += [f"**{title}**\n{listing(lines, 15)}" for title, lines in sections.items() if lines]
    if found.secrets:
        parts.append("If a secret is real, take it out of the code and replace it with a new one.")
    if all(len(lines) <= 15 for lines in sections.values()):
        return "\n\n".join(parts)
    whole = (
        f"## {title}\n\n{listing(lines, 1000)}\n" for title, lines in sections.items() if lines
    )
    return Reply("\n\n".join(parts), file=File("guard.md", "\n".join(whole).encode()))


async def _subject(
    request: Request, progress: Progress, workplaces: Workplaces, session_picker: SessionPicker
) -> tuple[Path, str, Workplace | None]:
    """The session's folder if there is a session, or else the project's own."""
    with suppress(TurnError):
        place = workplaces.current(
            request.conversation, request.role, replied=request.chosen_session
        )
        return place.directory, place.label, place
    project = await session_picker.project(progress)
    return project.root, escape(project.name), None


def _sections(entry: Entry) -> list[tuple[str, Sequence[str]]]:
    sections = (
        ("Imported by", entry.importers),
        ("Imports", entry.imports),
        ("Packages", entry.packages),
        ("Variables", entry.variables),
        ("Tests", entry.tests),
    )
    return [(title, names) for title, names in sections if names]


def _overview(label: str, found: CodeMap) -> str:
    if not found.languages:
        return f"{label} has no code that the map reads: {_LANGUAGES}."
    files = sum(count for _, count in found.languages)
    languages = ", ".join(f"{name} {count:,}" for name, count in found.languages)
    risks = ", ".join(f"{found.risks[risk]:,} {risk.word}" for risk in reversed(Risk))
    parts = [
        f"{label}: {counted(files, 'file')} ({languages}), {counted(found.edges, 'import')} "
        f"between them. Read {found.parsed:,} afresh.\nRisk: {risks}."
    ]
    if busiest := [f"{shown(e.path)}: {len(e.importers)}, {e.risk.word}" for e in found.entries]:
        parts.append(f"**Most imported**\n{listing(busiest, _LISTED)}")
    if found.skipped:
        parts.append(f"**Not read**\n{listing([each.line for each in found.skipped], 5)}")
    return "\n\n".join([*parts, "`/map <file>` shows one file."])
