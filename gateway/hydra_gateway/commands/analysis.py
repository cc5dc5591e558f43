"""Commands that read the project's code, and call no model."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hydra_channels.escapes import escape
from hydra_channels.protocol import Button, File
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.text import counted
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command, number
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.features.coding.lifecycle.session_picker import SessionPicker
from hydra_gateway.features.coding.results.flags import Flags
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.analysis.reports import (
    CodeMap,
    Entry,
    Risk,
    SentinelReport,
    listing,
    shown,
)
from hydra_gateway.tools.workspace.named_paths import leading_words

_LISTED, _CHOICES = 30, 9
_WHOLE = "`/guard .` reads every file."
_FIX = (
    "Fix the quoted flags from Hydra's scan of this code. Check each first: if one is mistaken, "
    "change nothing for it and say so. Do not hide code from the scan, or repeat a secret's value."
)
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
    """With a file, it shows that file's importers, imports, variables and tests. `rebuild` ignores
    the cache."""
    asked = request.text.strip().strip("\"'“”‘’`")
    folder, label, _, _ = await _subject(request, progress, workplaces, session_picker)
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
    "[paths]",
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
    flags: Flags,
) -> Reply | str:
    """It reads all that this session has changed or, with no session, the project's uncommitted
    work. With paths, folders or patterns, it reads every line of those files for secrets and
    dangers."""
    folder, label, project, place = await _subject(request, progress, workplaces, session_picker)
    if words := [
        word.removeprefix(f"{folder}/") for word, _ in leading_words(request.text.strip())
    ]:
        files, found = await analyst.guard_paths(folder, words)
        watched = SentinelReport((), (), (), ())
        size, clean = counted(len(files), "file"), "no secrets or dangers found"
    else:
        base, head = "HEAD", None
        if place and place.worktree:
            now = await asyncio.to_thread(place.worktree.snapshot)
            base, head = await asyncio.to_thread(place.base_of, now), now.tree
        elif not (folder / ".git").exists():
            return f"{label} is not a git repository, so there is no change to check. {_WHOLE}"
        found = await analyst.guard_change(folder, base, head)
        watched = await analyst.sentinel(folder, base, head)
        if not watched.changed:
            return f"{label}: no changes to check. {_WHOLE}"
        size = counted(len(watched.changed), "changed file")
        clean = "no secrets, dangers or breakages found"
    findings, broken = (
        flags.standing(project, found.findings),
        flags.standing(project, watched.flags),
    )
    skipped = {each.path: each for each in (*watched.skipped, *found.skipped)}
    sections = {
        "Guard": [each.line for each in findings],
        "Sentinel": [each.line for each in broken],
        "Widely imported": [shown(path) for path in watched.risky],
        "Not checked": [each.line for each in skipped.values()],
    }
    total = len(findings) + len(broken)
    hidden = len(found.findings) + len(watched.flags) - total
    parts = [f"{label}: {size}, {counted(total, 'finding') if total or hidden else clean}."]
    parts += [f"**{title}**\n{listing(lines, 15)}" for title, lines in sections.items() if lines]
    if hidden:
        parts.append(f"Left out as not a problem: {hidden}. /flags lists them.")
    if any(each.is_secret for each in findings):
        parts.append("If a secret is real, take it out of the code and replace it with a new one.")
    seen = {f.mark: f.line for f in findings[:15]} | {f.mark: f.line for f in broken[:15]}
    reply = Reply("\n\n".join(parts), flags.offer(place, seen) if place and seen else ())
    if all(len(lines) <= 15 for lines in sections.values()):
        return reply
    whole = (
        f"## {title}\n\n{listing(lines, 1000)}\n" for title, lines in sections.items() if lines
    )
    return replace(reply, file=File("guard.md", "\n".join(whole).encode()))


@command(
    "flags",
    "[reset]",
    summary="List the findings marked as not a problem",
    role=Role.MEMBER,
    for_owners=lambda words: words[:1] != ["fix"],
)
def act_on_flags(
    request: Request,
    workplaces: Workplaces,
    conversations: Conversations,
    turns: Turns,
    flags: Flags,
) -> Reply | str | None:
    """They are kept for each project. `reset` has them flagged again."""
    action, *numbers = [word.lower() for word in request.words(most=4)] or [""]
    if action in ("", "reset") and not numbers:
        if not (project := conversations.get(request.conversation).project):
            return "Choose a project first, with /project."
        if not (dismissed := flags.dismissed(project)):
            return "Nothing in this project is marked as not a problem."
        if action:
            flags.set_dismissed(project, {})
            return "Everything that was marked as not a problem will be flagged again."
        text = f"**Not a problem**\n{listing([*dismissed.values()][::-1], _LISTED)}"
        return Reply(text, (Button("Flag them again", "/flags reset"),))
    if action not in ("fix", "dismiss") or len(numbers) < 2:
        raise UsageError
    session_id, card, *chosen = map(number, numbers)
    place = workplaces.current(request.conversation, request.role, session_id)
    lines = flags.on_card(project := place.session.project, card)
    if not (lines := {k: line for k, line in lines.items() if chosen in ([], [0], [k])}):
        return "That is already marked as not a problem."
    if action == "fix":
        turn = replace(request, text=_FIX).as_turn(Route.CODE)
        turns.submit(replace(turn, quoted="\n".join(lines.values()), session_id=place.session.id))
        return None
    if len(lines) > 1 and not chosen:
        listed = (f"{at}. {line}" for at, line in enumerate(lines.values(), 1))
        choices = {str(at): mark for at, mark in enumerate([*lines][:_CHOICES], 1)} | {"All": 0}
        again = f"/flags dismiss {session_id} {card}"
        buttons = (Button(label, f"{again} {mark}") for label, mark in choices.items())
        return Reply("\n".join(("Which is not a problem?", *listed)), tuple(buttons))
    flags.set_dismissed(project, {**flags.dismissed(project), **lines})
    listed_now = listing([*lines.values()], _LISTED)
    return (
        "Not flagged again in this project, unless the code changes. "
        f"`/flags reset` undoes that.\n{listed_now}"
    )


async def _subject(
    request: Request, progress: Progress, workplaces: Workplaces, session_picker: SessionPicker
) -> tuple[Path, str, str, Workplace | None]:
    """The session's folder or else the project's own, with its label and its project."""
    with suppress(TurnError):
        place = workplaces.of_command(progress, labelled=False)
        return place.directory, place.label, place.session.project, place
    project = await session_picker.project(progress)
    return project.root, escape(project.name), str(project.path), None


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
        f"between them. Newly parsed: {found.parsed:,}.\nRisk: {risks}."
    ]
    if busiest := [f"{shown(e.path)}: {len(e.importers)}, {e.risk.word}" for e in found.entries]:
        parts.append(f"**Most imported**\n{listing(busiest, _LISTED)}")
    if found.skipped:
        parts.append(f"**Not read**\n{listing([each.line for each in found.skipped], 5)}")
    return "\n\n".join([*parts, "`/map <file>` shows one file."])
