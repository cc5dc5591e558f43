"""A patch as one HTML page for a phone, with no script and nothing to fetch."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cache
from html import escape
from itertools import accumulate, groupby, pairwise
from pathlib import Path, PurePosixPath

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String, _TokenType
from pygments.util import ClassNotFound

from hydra_gateway.tools.workspace.patch_parser import Hunk, Line, PatchedFile, parse_patch

_MOST_LINES, _LONGEST_LINE, _COLUMNS = 30_000, 2000, 42
_OPEN_LINES, _OPEN_FILE_LINES = 1500, 500  # Past these, files start folded.
_WHOLE_FILE_CHARACTERS, _COLOURED_CHARACTERS = 400_000, 1_500_000
_MOST_WORDS, _PAIRING_REACH, _ALIKE = 200, 8, 0.5
_GENERATED = re.compile(r"(\.lock|-lock\.(json|yaml)|go\.sum|\.min\.(js|css)|\.map|\.snap|\.svg)$")
_WORD = re.compile(r"\w+|  |.", re.DOTALL)
# Controls, and characters that hide or reorder text, with which code can be made to read wrongly.
_UNSEEN = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060-\u2069\ufeff]")
_CLASSES = {
    Comment: "c", Comment.Preproc: "k", Keyword: "k", Operator.Word: "k", String: "s", Number: "n",
    Keyword.Constant: "n", Name.Attribute: "n", Name.Function: "f", Name.Decorator: "f",
    Name.Class: "t", Name.Tag: "t", Name.Builtin: "t", Keyword.Type: "t",
}  # fmt: skip
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="format-detection" content="telephone=no, date=no, address=no, email=no">"""

_Tokens = list[tuple[str, str]]
"""A line's pieces, each a CSS class and its text."""
_Spans = list[tuple[int, int]]
ReadBlob = Callable[[str, int], str | None]
"""Given a blob's id and a size, its text if it is no larger."""


def diff_page(title: str, notes: Sequence[str], patch: bytes, read: ReadBlob | None) -> bytes:
    """Redact the patch first: the page shows no other text, but breaks that up with tags.

    With no `read` there are no syntax colours, and no lexer that odd input could hold up.
    """
    style = Path(__file__).with_suffix(".css").read_text()
    page = [_HEAD, f"<title>{escape(title)}</title><style>{style}</style><h1>{_text(title)}</h1>"]
    page += (f"<p>{_text(note)}</p>" for note in notes)
    files, colours = parse_patch(patch.decode(errors="replace")), _Colours(read)
    sizes = [sum(len(hunk.lines) for hunk in file.hunks) for file in files]
    most, is_short = _fair_share(sizes), sum(min(n, _OPEN_FILE_LINES) for n in sizes) <= _OPEN_LINES
    for file, size in zip(files, sizes, strict=True):
        is_open = is_short and size <= _OPEN_FILE_LINES and not _GENERATED.search(file.path)
        page.append(f"<details{' open' * (is_open or len(files) == 1)}>{_summary(file)}")
        file.hunks = list(_first_lines(file.hunks, most))
        page += _section(file, colours.of(file)) if file.hunks else ["<p>No lines to show.</p>"]
        if size > most:
            page.append(f"<p>{size - most:,} more lines are in the patch file.</p>")
        page.append("</details>")
    return "\n".join(page).encode(errors="replace")


def _fair_share(sizes: list[int]) -> int:
    """How many lines a file may show, so that a huge one does not crowd out the rest."""
    left = _MOST_LINES
    for index, size in enumerate(sorted(sizes)):
        if size > (share := left // (len(sizes) - index)):
            return share
        left -= size
    return _MOST_LINES


def _first_lines(hunks: list[Hunk], most: int) -> Iterator[Hunk]:
    for hunk in hunks:
        if most > 0:
            yield Hunk(hunk.context, hunk.lines[:most])
        most -= len(hunk.lines)


def _summary(file: PatchedFile) -> str:
    folder, slash, name = file.path.rpartition("/")
    notes = "".join(f" · {_text(note)}" for note in file.notes)
    counts = f"<ins>+{file.count('+')}</ins> <del>−{file.count('-')}</del>" if file.hunks else ""
    path = f"{_text(folder + slash).replace('/', '/<wbr>')}<b>{_text(name)}</b>"
    return f"<summary><span>{path}{notes}</span><small>{counts}</small></summary>"


def _section(file: PatchedFile, colours: dict[Line, _Tokens]) -> Iterator[str]:
    digits = len(str(max(line.number for line in file.hunks[-1].lines)))
    yield f'<section style="--digits:{digits}">'
    for hunk in file.hunks:
        if hunk.lines[0].number > 1:
            yield f"<h2>⋯ {_text(hunk.context)}</h2>"
        marks = _changed_words(hunk.lines)
        endings = {line.text.endswith("\r\n") for line in hunk.lines if line.text.endswith("\n")}
        for line in hunk.lines:
            yield _row(line, colours.get(line), marks.get(line, []), len(endings) > 1)
    yield "</section>"


def _row(line: Line, tokens: _Tokens | None, marks: _Spans, shows_endings: bool) -> str:
    text = _bare(line.text)
    pieces = [
        (f'<i class="{kind}">{_text(piece)}</i>' if kind else _text(piece), is_marked)
        for kind, piece, is_marked in _split(tokens or [("", text[:_LONGEST_LINE])], marks)
    ]
    code = "".join(
        ("<mark>{}</mark>" if is_marked else "{}").format("".join(html for html, _ in run))
        for is_marked, run in groupby(pieces, key=lambda piece: piece[1])
    )
    if len(text) > _LONGEST_LINE:
        code += f"<u>and {len(text) - _LONGEST_LINE:,} more characters</u>"
    if line.sign != " " and not line.text.endswith("\n"):
        code += ' <i class="c">(no newline)</i>'
    elif shows_endings and line.text.endswith("\r\n"):
        code += "<u>CR</u>"
    start = text[:40].expandtabs(2)
    indent = min(len(start) - len(start.lstrip(" ")), 16)
    kind = {"+": ' class="new"', "-": ' class="old"'}.get(line.sign, "")
    # A word that fits no row would first move down, and leave the row above it empty.
    if indent + max(map(len, text[:200].split()), default=0) > _COLUMNS:
        kind += " data-long"
    hang = f' style="--i:{indent}"' if indent else ""
    return f'<div{kind} data-n="{line.number}"{hang}>{code}</div>'


def _split(tokens: _Tokens, marks: _Spans) -> Iterator[tuple[str, str, bool]]:
    """The tokens, cut wherever a mark starts or ends, each with whether it is marked."""
    at, edges = 0, [edge for span in marks for edge in span]
    for kind, text in tokens:
        cuts = (at, *(edge for edge in edges if at < edge < at + len(text)), at + len(text))
        for start, end in pairwise(cuts):
            yield kind, text[start - at : end - at], any(a <= start < b for a, b in marks)
        at += len(text)


def _text(text: str) -> str:
    return _UNSEEN.sub(lambda found: f"<u>U+{ord(found[0]):04X}</u>", escape(text, quote=False))


def _bare(text: str) -> str:
    return text.removesuffix("\r\n").removesuffix("\n")


def _changed_words(lines: list[Line]) -> dict[Line, _Spans]:
    """Pairs each removed line with the nearby added one that is most like it, if any is."""
    marks: dict[Line, _Spans] = {}
    runs = [list(run) for _, run in groupby(lines, key=lambda line: line.sign)]
    for removed, added in pairwise(runs):
        if (removed[0].sign, added[0].sign) != ("-", "+"):
            continue
        words = {line: _WORD.findall(_bare(line.text)[:_LONGEST_LINE]) for line in removed + added}
        at = 0
        for old in removed:
            near = added[at : at + _PAIRING_REACH]
            likeness = [_likeness(words[old], words[new]) for new in near]
            if max(likeness, default=0) >= _ALIKE:
                at += likeness.index(max(likeness)) + 1
                new = added[at - 1]
                marks[old], marks[new] = _differences(words[old], words[new])
    return marks


def _likeness(old: list[str], new: list[str]) -> float:
    if max(len(old), len(new)) > _MOST_WORDS:
        return 0
    ours, theirs = ({word for word in words if not word.isspace()} for words in (old, new))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def _differences(old: list[str], new: list[str]) -> tuple[_Spans, _Spans]:
    changes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    sides: tuple[_Spans, _Spans] = ([], [])
    for words, spans, column in ((old, sides[0], 0), (new, sides[1], 2)):
        offsets, text = [0, *accumulate(map(len, words))], "".join(words)
        for kind, *bounds in changes:
            start, end = offsets[bounds[column]], offsets[bounds[column + 1]]
            if kind != "equal" and start < end:
                if spans and text[spans[-1][1] : start].isspace():
                    start = spans.pop()[0]
                spans.append((start, end))
    return sides


class _Colours:
    """Syntax colours, until a page has had its share of the time that they take."""

    def __init__(self, read: ReadBlob | None) -> None:
        self._read, self._spent = read, 0

    def of(self, file: PatchedFile) -> dict[Line, _Tokens]:
        found: dict[Line, _Tokens] = {}
        if not self._read or not (lexer := _lexer(PurePosixPath(file.path).name)):
            return found
        for side, signs in (("-", "-"), ("+", " +")):
            hunks = [[line for line in hunk.lines if line.sign in signs] for hunk in file.hunks]
            if not (lines := [line for hunk in hunks for line in hunk]):
                continue
            # A hunk may start inside a string or a comment, which only the whole file shows.
            room = _WHOLE_FILE_CHARACTERS - self._spent
            is_whole = lines[-1].number == len(lines)
            source = self._read(file.blobs[side], room) if room > 0 and not is_whole else None
            if source is not None:
                rows = self._rows(lexer, source.split("\n")[: lines[-1].number + 50])
                found |= {line: rows[line.number - 1] for line in lines if line.number <= len(rows)}
                continue
            for hunk in hunks:
                found |= zip(hunk, self._rows(lexer, [_bare(n.text) for n in hunk]), strict=False)
        # A line in which a secret was masked differs from the file's, and must not come from it.
        return {
            line: tokens
            for line, tokens in found.items()
            if "".join(text for _, text in tokens) == _bare(line.text)[:_LONGEST_LINE]
        }

    def _rows(self, lexer: Lexer, lines: list[str]) -> list[_Tokens]:
        source = "".join(line.removesuffix("\r")[:_LONGEST_LINE] + "\n" for line in lines)
        if self._spent + len(source) > _COLOURED_CHARACTERS:
            return []
        self._spent += len(source)
        rows: list[_Tokens] = [[]]
        for kind, run in groupby(lexer.get_tokens(source), key=lambda token: _class_of(token[0])):
            first, *rest = "".join(text for _, text in run).split("\n")
            rows[-1] += [(kind, first)] * bool(first)
            rows += ([(kind, text)] * bool(text) for text in rest)
        return rows


@cache
def _class_of(token: _TokenType) -> str:
    return _CLASSES.get(token) or (_class_of(token.parent) if token.parent else "")


def _lexer(name: str) -> Lexer | None:
    stem, _, ending = name.rpartition(".")
    # Finding one tries every lexer's patterns, so it is done once for each ending.
    return _lexer_for(f"file.{ending}" if stem and ending != "txt" else name)


@cache
def _lexer_for(name: str) -> Lexer | None:
    with suppress(ClassNotFound):
        return get_lexer_for_filename(name, stripnl=False)
    return None
