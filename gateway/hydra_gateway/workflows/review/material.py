"""All that the council will be shown, with secrets masked and within bounds."""

import asyncio
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hydra_channels.escapes import code
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.text import counted
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.features.coding.agent.prompt_builder import project_rules
from hydra_gateway.tools.analysis.reports import NOT_TEXT, Finding, shown
from hydra_gateway.tools.files.attachments import SavedFile
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.named_paths import matches
from hydra_gateway.tools.workspace.trees import Entry
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.workspace import LONGEST_PATCH
from hydra_gateway.workflows.review import trees
from hydra_gateway.workflows.review.findings import NothingToReview, Subject
from hydra_gateway.workflows.review.order import Kind
from hydra_gateway.workflows.review.secret_mask import SecretMask

MOST_FILES, MOST_LINES = 400, 40_000
_MOST_LISTED, _LONGEST_LOG = 100, 8000
_INSTRUCTIONS = {"agents.md", "claude.md", "gemini.md", "context.md", "copilot-instructions.md"}


@dataclass
class Material:
    """What the council is shown. Its lists are lines of Markdown, but for `files`."""

    tree: str = ""
    size: str = ""
    lines: int = 0
    files: list[str] = field(default_factory=list)
    code: str = ""
    """A patch, or whole files with their lines numbered."""
    texts: dict[str, str] = field(default_factory=dict)
    """What else the prompts hold, by a name for each."""
    pictures: int = 0
    secrets: list[str] = field(default_factory=list)
    """Those in the subject itself."""
    other_secrets: int = 0
    masked_in_files: int = 0
    dangers: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    too_long: int = 0
    """Files that did not fit in the prompt, and are read in the copy."""
    unscanned: int = 0
    """Files outside the subject that were too much for the scan, and are not in the copy."""


@frozen
class MaterialCollector:
    run: Run

    async def material(self, subject: Subject) -> Material:
        material, secret_mask = Material(), SecretMask(self.run.uses.analyst)
        await self._texts(subject, material, secret_mask)
        if subject.tree:
            await self._code(subject, material, secret_mask)
        material.texts = {n: secret_mask.elsewhere(text) for n, text in material.texts.items()}
        said = material.texts.keys() - {"instructions", "commits"}
        if not (material.code or material.pictures or said):
            raise TurnError("There is no text in that to review. Send text, a picture or a path.")
        return material

    async def _texts(self, subject: Subject, material: Material, secret_mask: SecretMask) -> None:
        project = subject.project and self.run.uses.projects.at(subject.project)
        texts = {
            "message": subject.words,
            "quoted": subject.quoted,
            "description": subject.description,
            # From the user's own checkout, so that no change under review rewrites them.
            "instructions": project_rules(project) if project else "",
        }
        if subject.base:
            span = f"{subject.base}..{subject.head}"
            log = ("log", "--no-merges", "--no-show-signature", "-50", "--format=* %B", span)
            said = await asyncio.to_thread((await self.run.workspace.git()).maybe, *log) or ""
            texts["commits"] = f"{said}\n"[:_LONGEST_LOG].rpartition("\n")[0]
        for each in await self._attached(subject):
            if each.text is not None:
                texts[f"attached {each.name}"] = each.text
            elif not each.is_image:
                material.left_out.append(f"{shown(each.name)}: attached, and not text")
        material.pictures = sum(each.is_image for each in await self._attached(None))
        pasted = sum(len(text) for name, text in texts.items() if name != "instructions")
        if pasted > LONGEST_PATCH:
            raise TurnError(
                f"That is {pasted:,} characters of text, and a review takes {LONGEST_PATCH:,}. "
                "Send the part that matters."
            )
        for name, text in texts.items():
            masked, found = await secret_mask.text(text.strip(), name.removeprefix("attached "))
            if masked:
                material.texts[name] = masked
            if name != "instructions":  # Those are counted with the project's files.
                material.secrets += (each.line for each in found)

    async def _attached(self, subject: Subject | None) -> Sequence[SavedFile]:
        """This run's own, and with `subject` also those of the review that it repeats."""
        ids = {self.run.record.first_turn, subject.material_of if subject else None}
        uses = self.run.uses
        turns = filter(None, map(uses.turn_records.get, sorted(filter(None, ids))))
        return [each for turn in turns for each in (await uses.attachments.receive(turn)).files]

    async def _code(self, subject: Subject, material: Material, secret_mask: SecretMask) -> None:
        git, uses = await self.run.workspace.git(), self.run.uses
        new, old, ours = await asyncio.to_thread(_chosen, git, subject)
        # The subject is scanned by itself, so that a large project cannot use up its scan.
        present = {p: new[p] for p in ours if p in new}
        after, report = await secret_mask.files(git, present, with_dangers=not subject.base)
        before, removed = await secret_mask.files(git, {p: old[p] for p in ours if p in old})
        others, around = await secret_mask.files(git, {p: new[p] for p in new.keys() - set(ours)})
        material.secrets += (each.line for each in report.secrets[:_MOST_LISTED])
        material.other_secrets += len(around.secrets) + _only_in(removed.secrets, report.secrets)
        material.masked_in_files = len(report.secrets) + len(around.secrets)
        # What could not be scanned is not shown.
        for skipped in {each.path: each for each in (*removed.skipped, *report.skipped)}.values():
            if skipped.reason != NOT_TEXT[1]:
                material.left_out.append(skipped.line)
                before.pop(skipped.path, None)
                after.pop(skipped.path, None)
        for skipped in around.skipped:
            others.pop(skipped.path, None)
            material.unscanned += skipped.reason not in NOT_TEXT
        material.files = [path for path in ours if path in before or path in after]
        if ours and not material.files:
            listed = "\n".join(material.left_out[:5])
            raise TurnError(f"There is no text to review in {subject.label}.\n{listed}")
        if subject.base:
            report = await uses.analyst.guard_change(git.folder, subject.base, subject.tree)
        dangers = (each.line for each in report.findings if not each.is_secret)
        material.dangers = list(dangers)[:_MOST_LISTED]

        def lay_out() -> None:
            was, now = secret_mask.elsewhere_in(git, before), secret_mask.elsewhere_in(git, after)
            _show(git, subject, material, was, now)
            copy = secret_mask.elsewhere_in(git, others) | now
            if not subject.trusted:  # Agents obey such files by themselves. The patch shows them.
                copy = {p: copy[p] for p in copy if Path(p).name.lower() not in _INSTRUCTIONS}
            material.tree = trees.tree_of(git, copy)

        await asyncio.to_thread(lay_out)
        material.code = uses.redactor.clean(material.code)


def _chosen(git: Git, subject: Subject) -> tuple[dict[str, Entry], dict[str, Entry], list[str]]:
    """The files after and before, and the paths under review."""
    if not trees.exists(git, subject.base):
        raise TurnError("Git has since cleaned away where that review began. Send /review anew.")
    new = trees.entries(git, subject.tree)
    old = trees.entries(git, subject.base) if subject.base else {}
    if subject.kind is Kind.QUESTION:
        return new, old, []
    if subject.base:
        ours = sorted({path for path, _ in old.items() ^ new.items()})
    else:
        ours = [file for file in new if any(matches(file, path) for path in subject.paths)]
    if not ours:
        raise NothingToReview(
            f"There is nothing to review in {subject.label}. /review also takes `checkout`, "
            "`branch`, `PR #N`, paths or a question."
        )
    if len(ours) > MOST_FILES:
        raise _too_big(f"{len(ours):,} files", dict.fromkeys(ours, 1))
    return new, old, ours


def _show(
    git: Git,
    subject: Subject,
    material: Material,
    old: Mapping[str, Entry],
    new: Mapping[str, Entry],
) -> None:
    pair = trees.tree_of(git, old), trees.tree_of(git, new)
    changed = diffs.changes(git, *pair)
    sizes = {each.path: (each.added or 0) + (each.removed or 0) for each in changed}
    material.lines = sum(sizes.values())
    if material.lines > MOST_LINES:
        raise _too_big(f"{material.lines:,} lines", sizes)
    if subject.base:
        material.size = diffs.totals(changed)
        parts = re.split(r"\n(?=diff --git )", diffs.numbered(diffs.readable_patch(git, *pair)))
    else:
        material.size = f"{counted(len(new), 'file')}, {counted(material.lines, 'line')}"
        parts = [_numbered(path, trees.read(git, entry)) for path, entry in new.items()]
    material.size = material.size if old or new else ""
    material.code, material.too_long = _fitted(parts)


def _fitted(parts: list[str]) -> tuple[str, int]:
    """Fit parts into the prompt. The longest are cut first, as likeliest to be generated."""
    room, kept = LONGEST_PATCH, list(parts)
    for done, index in enumerate(sorted(range(len(parts)), key=lambda at: len(parts[at]))):
        kept[index] = clipped(parts[index], room // (len(parts) - done))
        room -= len(kept[index])
    return "\n".join(kept), sum(a != b for a, b in zip(kept, parts, strict=True))


def _numbered(path: str, text: str) -> str:
    lines = (f"{at}: {line}" for at, line in enumerate(text.removesuffix("\n").split("\n"), 1))
    return "\n".join((f"File {path}", *lines, "")).encode(errors="replace").decode()


def _too_big(size: str, weights: Mapping[str, int]) -> TurnError:
    tops = Counter[str]()
    for path, weight in weights.items():
        tops[path.partition("/")[0]] += weight
    most = ", ".join(f"{shown(name)} ({weight:,})" for name, weight in tops.most_common(3))
    return TurnError(
        f"That is {size}, and a review takes {MOST_FILES} files and {MOST_LINES:,} lines. "
        f"Most are in {most}. Name a part, as in {code('/review src/api')}, or have git ignore "
        "what is generated."
    )


def _only_in(old: Sequence[Finding], new: Sequence[Finding]) -> int:
    return (Counter(each.path for each in old) - Counter(each.path for each in new)).total()
