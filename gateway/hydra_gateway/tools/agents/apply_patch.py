"""The `*** Begin Patch` format, in which OpenAI's models write their edits. These block."""

import re
from dataclasses import dataclass, field

from hydra_gateway.tools.agents.text_edits import loose_matches, matches, reindented
from hydra_gateway.tools.agents.toolbox import ToolFailed

_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File:\s*(\S.*)")
_MOVE = re.compile(r"\*\*\* Move to:\s*(\S.*)")
_LINE_NUMBERS = re.compile(r"^-\d+(,\d+)? \+\d+(,\d+)? @@.*")


@dataclass
class Hunk:
    anchors: list[str] = field(default_factory=list)
    """Lines that come before it, such as its class and then its function."""
    lines: list[str] = field(default_factory=list)
    """Each starts with a space, a minus or a plus."""
    at_end: bool = False


@dataclass
class FilePatch:
    action: str
    path: str
    move_to: str | None = None
    hunks: list[Hunk] = field(default_factory=list)


def parse(text: str) -> list[FilePatch]:
    lines = text.replace("\r\n", "\n").split("\n")
    begins = [at for at, line in enumerate(lines) if line.strip() == "*** Begin Patch"]
    ends = [at for at, line in enumerate(lines) if line.strip() == "*** End Patch"]
    if not begins or not ends:
        raise ToolFailed("Put the patch between the lines *** Begin Patch and *** End Patch.")
    files: list[FilePatch] = []
    blanks = 0  # Inside a hunk they are lines that lost their sign; after it they are nothing.
    for line in lines[begins[0] + 1 : ends[-1]]:
        if not line:
            blanks += 1
            continue
        if header := _HEADER.fullmatch(line.rstrip()):
            files.append(FilePatch(header[1], header[2]))
        elif not (files and _add_line(files[-1], line, blanks)):
            raise ToolFailed(
                f"This line does not belong there: {line[:200]!r}. A file starts with *** Add "
                "File:, *** Update File: or *** Delete File:. Each line of an added file starts "
                "with +, and each line of an update with @@, a space, - or +."
            )
        blanks = 0
    if not files or any(f.action == "Update" and not (f.hunks or f.move_to) for f in files):
        raise ToolFailed("The patch, or an update in it, is empty. Send the lines to change.")
    return files


def patched(text: str, patch: FilePatch) -> str:
    lines, position = text.removesuffix("\n").split("\n") if text else [], 0
    for number, hunk in enumerate(patch.hunks, 1):
        try:
            position = _apply(lines, hunk, position)
        except ToolFailed as error:
            raise ToolFailed(f"No file was changed. {patch.path}, hunk {number}: {error}") from None
    return "\n".join(lines) + ("\n" if lines and text[-1:] in ("", "\n") else "")


def _add_line(patch: FilePatch, line: str, blanks: int) -> bool:
    updates, hunks = patch.action == "Update", patch.hunks
    if updates and not hunks and (move := _MOVE.fullmatch(line.rstrip())):
        patch.move_to = move[1]
    elif updates and line.startswith("@@"):
        if not hunks or hunks[-1].lines:
            hunks.append(Hunk())
        if anchor := _LINE_NUMBERS.sub("", line[2:].strip()).removesuffix("@@").strip():
            hunks[-1].anchors.append(anchor)
    elif hunks and line.rstrip() == "*** End of File":
        hunks[-1].at_end = True
    elif line[0] in {"Update": " -+", "Add": "+"}.get(patch.action, ""):
        if not hunks:
            hunks.append(Hunk())
        if hunks[-1].lines:
            hunks[-1].lines += [" " if updates else "+"] * blanks
        hunks[-1].lines.append(line)
    else:
        return False
    return True


def _apply(lines: list[str], hunk: Hunk, position: int) -> int:
    """Changes `lines`, and returns where the next hunk is looked for."""
    for depth, anchor in enumerate(hunk.anchors):
        position = _find_anchor(lines, anchor, position + bool(depth))
    body = hunk.lines
    if not any(line[0] != "+" for line in body):
        start = position + 1 if hunk.anchors and not hunk.at_end else len(lines)
        lines[start:start] = [line[1:] for line in body]
        return start + len(body)
    while (start_or_none := _find(lines, body, position, hunk)) is None:
        if body[-1] != " ":
            raise ToolFailed("its lines are not in the file. Read the file, and copy them exactly.")
        body = body[:-1]  # Models take the last line end for an empty line.
    start, old = start_or_none, [line for line in body if line[0] != "+"]
    found = lines[start : start + len(old)]
    # A context line that lost its sign says nothing about the indent.
    pairs = [(given[1:], real) for given, real in zip(old, found, strict=True) if given != real]
    added = iter(reindented([line[1:] for line in body if line[0] == "+"], pairs))
    existing, new = iter(found), []
    for line in body:
        taken = next(added if line[0] == "+" else existing)
        if line[0] != "-":
            new.append(taken)
    lines[start : start + len(old)] = new
    return start + len(new)


def _find_anchor(lines: list[str], anchor: str, position: int) -> int:
    """Models often give only its start, and repeat it for each hunk under it."""
    for pattern in (re.escape(anchor) + "$", re.escape(anchor) + r"(?!(?<=\w)\w)"):
        places = [at for at, line in enumerate(lines) if re.match(pattern, line.strip())]
        if places:
            return next((at for at in places if at >= position), places[-1])
    raise ToolFailed(f"the line after @@ is not in the file: {anchor[:200]!r}.")


def _find(lines: list[str], body: list[str], position: int, hunk: Hunk) -> int | None:
    """The next exact match, as the format says. Any other match must be the only one."""
    old = [line[1:] for line in body if line[0] != "+"]
    last = max(0, len(lines) - len(old))
    if hunk.at_end and loose_matches(lines[last:], old):
        return last
    if exact := matches(lines[position:], old):
        return position + exact[-1 if hunk.at_end else 0]
    places = [position + at for at in loose_matches(lines[position:], old)]
    if not places and not hunk.anchors:
        places = loose_matches(lines, old)
    if len(places) > 1:
        raise ToolFailed("it fits in more than one place. Give more lines, exactly and in order.")
    return places[0] if places else None
