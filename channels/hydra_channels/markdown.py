"""Markdown as models write it, turned into styled text without losing any of it."""

import importlib
import re
from collections.abc import Callable, Sequence
from copy import copy
from functools import lru_cache
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis, strikethrough
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from hydra_channels.escapes import NO_COMMAND, NO_PATH, WINDOWS_PATH
from hydra_channels.layout import Writer
from hydra_channels.styled import Styled
from hydra_channels.unicode_scripts import has_unspaced

_MAX_NESTING = 20
_STRIDE = 8000
_PROSE_RUN = re.compile(r"(?:\\.|[^\n`\\])++")  # Of a line, between pieces of code.
_ESCAPE = re.compile(r"\\(.)")
_KEPT = re.compile(r"\\(?:_+|\*+|\S)?")  # With all of a mark, lest its remainder open a style.


@lru_cache(maxsize=4)
def _literal_backslashes(source: str) -> frozenset[int]:
    """The positions of backslashes that are text.

    Whoever leaves one backslash before a letter, or writes a path, is escaping nothing.
    """
    found: set[int] = set()
    for segment in _PROSE_RUN.finditer(source):
        pairs = list(_ESCAPE.finditer(source, *segment.span()))
        if any(pair[1].isalnum() for pair in pairs) or WINDOWS_PATH.search(source, *segment.span()):
            found.update(pair.start() for pair in pairs)
    return frozenset(found)


def _kept_backslash(state: StateInline, silent: bool) -> bool:
    """A parsing rule that keeps literal backslashes.

    One at the end of a line ends a path or continues a command.
    """
    if not (kept := _KEPT.match(state.src, state.pos, state.posMax)):
        return False
    if kept[0] != "\\" and state.pos not in _literal_backslashes(state.src):
        state.pending = state.pending if silent else state.pending.removesuffix(NO_PATH)
        return False
    state.pending += "" if silent else kept[0]
    state.pos = kept.end()
    return True


def _lenient(rule: Callable[[StateInline, bool], bool]) -> Callable[[StateInline, bool], bool]:
    """A rule for marks that also takes `**注意!**先` and `**Note:**first`.

    CommonMark wants a space or punctuation outside a mark that has punctuation inside it.
    """

    def tokenize(state: StateInline, silent: bool) -> bool:
        start, known = state.pos, len(state.delimiters)
        if not rule(state, silent):
            return False
        before, after = (
            state.src[start - 1 : start] or " ",
            state.src[state.pos : state.pos + 1] or " ",
        )
        is_unspaced = has_unspaced(before + after)
        # Beside most ASCII signs, one asterisk is a product or a glob: 宽*(高+1), 删除*.log.
        is_a_mark = not any(
            each.isascii() and not each.isalnum() and each not in ':!?"`' for each in before + after
        )
        if state.src[start] != "_" and (state.pos - start > 1 or (is_unspaced and is_a_mark)):
            for mark in state.delimiters[known:]:
                mark.open |= is_unspaced and before.isalnum() and not after.isspace()
                if is_unspaced or before == ":":
                    mark.close |= after.isalnum() and not before.isspace()
        return True

    return tokenize


# The disabled rules swallow text: tags, link definitions, character references.
_parser = (
    MarkdownIt("commonmark", {"html": False, "maxNesting": _MAX_NESTING})
    .enable(["table", "strikethrough"])
    .disable(["reference", "entity", "text_join"])
)
# The parser pads short rows, and by default lets 4 KB of table cost it seconds. Past this many
# missing cells, the other rows are paragraphs.
vars(importlib.import_module("markdown_it.rules_block.table"))["MAX_AUTOCOMPLETED_CELLS"] = 1000
_parser.inline.ruler.before("escape", "kept_backslash", _kept_backslash)
_parser.inline.ruler.at("emphasis", _lenient(emphasis.tokenize))
_parser.inline.ruler.at("strikethrough", _lenient(strikethrough.tokenize))


def render(source: str) -> Styled:
    return Renderer().render(source)


class Renderer:
    """Renders a growing text, parsing again only the blocks that can still change."""

    def __init__(self) -> None:
        self._begin()

    def unparsed(self, source: str) -> int:
        """How many characters rendering `source` would parse."""
        source = _normalised(source)
        known = source.startswith(self._settled_source)
        return len(source) - (len(self._settled_source) if known else 0)

    def render(self, source: str) -> Styled:
        source = _normalised(source)
        if not source.startswith(self._settled_source):
            self._begin()
        # In stretches, so that the tree of a long text is never in memory all at once.
        end = len(self._settled_source)
        while (end := end + _STRIDE + 2 * (end - len(self._settled_source))) < len(source):
            self._advance(source[:end])
        whole = self._advance(source)
        return whole if whole.text else Styled(source.strip())

    def _begin(self) -> None:
        self._settled_source, self._settled, self._gap = "", Styled(), "\n\n"

    def _advance(self, source: str) -> Styled:
        rest = source[len(self._settled_source) :]
        lines = rest.split("\n")
        tokens = _parser.parse(rest)
        if _too_deep(tokens):
            return self._settled.then(Styled(rest.strip()), self._gap)
        blocks = SyntaxTreeNode(tokens).children
        if cut := _settled_part(blocks, lines):
            self._settled = self._settled.then(Writer(lines).document(cut.blocks), self._gap)
            self._settled_source += "".join(f"{line}\n" for line in lines[: cut.line])
            self._gap, blocks = cut.gap, cut.open_blocks
        return self._settled.then(Writer(lines).document(blocks), self._gap)


class _Cut(NamedTuple):
    blocks: Sequence[SyntaxTreeNode]
    gap: str
    line: int
    open_blocks: list[SyntaxTreeNode]


def _settled_part(blocks: list[SyntaxTreeNode], lines: Sequence[str]) -> _Cut | None:
    """The blocks that more text cannot change.

    The last block, or a list's last item, may yet turn out to continue the one before it.
    """
    items = blocks[-1].children if blocks and blocks[-1].type.endswith("_list") else []
    # With a bar in its first line, what is left of a list could be read as a table.
    if len(items) > 2 and (at := items[-2].map) and "|" not in lines[at[0]]:
        head = copy(blocks[-1])
        head.children, blocks[-1].children = items[:-2], items[-2:]
        return _Cut([*blocks[:-1], head], "\n", at[0], blocks[-1:])
    if len(blocks) > 2 and (at := blocks[-2].map):
        return _Cut(blocks[:-2], "\n\n", at[0], blocks[-2:])
    return None


def _normalised(source: str) -> str:
    return source.replace("\r\n", "\n").replace("\r", "\n").replace(NO_COMMAND, "/")


def _too_deep(tokens: Sequence[Token]) -> bool:
    """Whether the text reaches the parser's nesting limit, past which it is dropped."""
    return any(
        token.level >= _MAX_NESTING - 1 or _too_deep(token.children or ()) for token in tokens
    )
