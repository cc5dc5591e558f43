"""Changing text as a model asks, and keeping the bytes that a model cannot see. These block."""

import difflib
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from hydra_gateway.tools.agents.toolbox import ToolFailed

BOM = "\ufeff"
_UNKNOWN = "\ufffd"
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_UNSEEN = re.compile("[\udc80-\udcff\ufffd]")
_LINE = re.compile("[^\n]*\n|[^\n]+")
_PLAIN_PUNCTUATION = str.maketrans("‘’“”‐‑‒–—\u00a0", "''\"\"----- ")
_MOST_COMPARED_LINES = 4000  # difflib takes quadratic time.
_MARGIN_LINES = 30  # For context, also where difflib puts a change a little further out.
_COMPARISONS: tuple[Callable[[str], str], ...] = (
    str.rstrip,
    str.strip,
    lambda line: " ".join(line.translate(_PLAIN_PUNCTUATION).split()),
)


def shown(data: bytes) -> str:
    """As a model sees it: plain line ends, and one mark for each byte that is not UTF-8."""
    return _shown(data.decode(errors="surrogateescape").removeprefix(BOM))


def stored(text: str, original: bytes) -> bytes:
    """An edit of `shown(original)`, with the original's BOM, line ends and other bytes."""
    whole = original.decode(errors="surrogateescape")
    ending = "\r\n" if whole.count("\r\n") * 2 > whole.count("\n") else "\n"
    raw, old = _LINE.findall(whole.removeprefix(BOM)), _LINE.findall(shown(original))
    new = _LINE.findall(text.removeprefix(BOM))
    head, tail = _shared_ends(old, new)
    unused: defaultdict[str, deque[int]] = defaultdict(deque)
    for at in range(head, len(old) - tail):
        unused[old[at]].append(at)
    middle = new[head : len(new) - tail]
    kept = [unused[line].popleft() if unused.get(line) else None for line in middle]

    replaced = "".join(raw[at] for at in sorted(at for left in unused.values() for at in left))
    unseen = deque(_UNSEEN.findall(replaced) if _NOT_UTF8.search(replaced) else ())
    marks = sum(line.count(_UNKNOWN) for line, at in zip(middle, kept, strict=True) if at is None)
    if unseen and marks not in (0, len(unseen)):
        raise ToolFailed(f"{_UNKNOWN} stands for bytes that are not UTF-8. Keep all or none.")
    for index, source in enumerate(kept):
        line = middle[index].replace("\n", ending) if source is None else raw[source]
        if source is None and unseen:
            line = re.sub(_UNKNOWN, lambda _: unseen.popleft(), line)
        middle[index] = line
    bom = BOM if whole.startswith(BOM) or text.startswith(BOM) else ""
    lines = (bom, *raw[:head], *middle, *raw[len(raw) - tail :])
    return "".join(lines).encode(errors="surrogateescape")


def replace(text: str, old: str, new: str, everywhere: bool) -> str:
    """An exact match wins. Failing that, whole lines may differ in white space, in one place."""
    old, new = _shown(old).removeprefix(BOM), _shown(new).removeprefix(BOM)
    several = ToolFailed(
        "oldString matches in more than one place. Add the lines round the one that you mean, "
        "or copy it exactly and set replaceAll."
    )
    if old and (first := text.find(old)) >= 0:
        if not everywhere and text.find(old, first + 1) >= 0:
            raise several
        return text.replace(old, new)
    lines, wanted, given = text.split("\n"), old.split("\n"), new.split("\n") if new else []
    if old.endswith("\n") and given and given[-1].strip():
        given.append("")
    for end in (0, -1):  # Blank lines round both strings are only padding.
        while wanted and not wanted[end].strip():
            del wanted[end]
            if given and not given[end].strip():
                del given[end]
    if len(places := loose_matches(lines, wanted)) > 1:
        raise several
    if not places:
        raise ToolFailed(
            "oldString is not in the file. Read the file again, and copy the text exactly, "
            "without the line numbers."
        )
    found = lines[places[0] : places[0] + len(wanted)]
    head, tail = _shared_ends(wanted, given)
    changed = reindented(given[head : len(given) - tail], list(zip(wanted, found, strict=True)))
    lines[places[0] + head : places[0] + len(wanted) - tail] = changed
    return "\n".join(lines)


def matches(lines: list[str], wanted: list[str]) -> list[int]:
    """Each index at which `wanted` starts."""
    starts = (at for at, line in enumerate(lines) if wanted and line == wanted[0])
    return [at for at in starts if lines[at : at + len(wanted)] == wanted]


def loose_matches(lines: list[str], wanted: list[str]) -> list[int]:
    """The matches under the strictest comparison that finds any."""
    for key in _COMPARISONS:
        if places := matches([*map(key, lines)], [*map(key, wanted)]):
            return places
    return []


def reindented(lines: list[str], pairs: Sequence[tuple[str, str]]) -> list[str]:
    """`lines`, moved as it takes to turn the model's line of each pair into the file's."""
    indents = [(_indent(given), _indent(found)) for given, found in pairs if given.strip()]
    if not indents or not lines:
        return lines
    for move in _indent_moves(*indents[0]):
        if all(move(given) == found for given, found in indents):
            moved = [(move(_indent(line)), line.lstrip(" \t")) for line in lines]
            if all(indent is not None or not rest for indent, rest in moved):
                return [f"{indent}{rest}" if rest else "" for indent, rest in moved]
            break
    raise ToolFailed("Those lines are indented differently in the file. Read it, and copy them.")


def unified_diff(path: Path, before: bytes | None, after: bytes | None) -> str:
    """None is a file that does not exist."""
    names = ("/dev/null" if data is None else path for data in (before, after))
    title = "--- {}\n+++ {}\n".format(*names)
    if b"\0" in (before or b""):
        title, before = f"{title}The old file is binary.\n", None
    old, new = (_LINE.findall(shown(data or b"")) for data in (before, after))
    head, tail = (max(0, shared - _MARGIN_LINES) for shared in _shared_ends(old, new))
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) > _MOST_COMPARED_LINES:
        header = f"@@ -{int(bool(old))},{len(old)} +{int(bool(new))},{len(new)} @@\n"
        lines = [header, *(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    else:
        lines = list(difflib.unified_diff(old, new))[2:]
    for at, line in enumerate(lines):
        if line.startswith("@@"):
            lines[at] = re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + head), line)
        elif not line.endswith("\n"):
            lines[at] += "\n\\ No newline at end of file\n"
    return title + "".join(lines)


def _shown(text: str) -> str:
    return _NOT_UTF8.sub(_UNKNOWN, text.replace("\r\n", "\n"))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent_moves(given: str, found: str) -> Iterator[Callable[[str], str | None]]:
    """Ways in which one indent may have become the other, the likeliest first."""

    def move(old: str, new: str, cut: str, added: str, indent: str) -> str | None:
        indent = indent.replace(old, new)
        return added + indent.removeprefix(cut) if indent.startswith(cut) else None

    if found.endswith(given):
        yield partial(move, "", "", "", found.removesuffix(given))
    elif given.endswith(found):
        yield partial(move, "", "", given.removesuffix(found), "")
    for spaces in ("    ", "  ", " " * 8):
        for old, new in ((spaces, "\t"), ("\t", spaces)):
            yield partial(move, old, new, "", "")
    yield partial(move, "  ", "    ", "", "")
    yield partial(move, "    ", "  ", "", "")


def _shared_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """How many lines are the same at the start, and how many others at the end."""
    most = min(len(old), len(new))
    head = next((n for n in range(most) if old[n] != new[n]), most)
    return head, next((n for n in range(most - head) if old[~n] != new[~n]), most - head)
