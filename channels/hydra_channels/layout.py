"""Parsed Markdown, laid out as styled text for a narrow screen."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from markdown_it.common.normalize_url import normalizeLinkText
from markdown_it.tree import SyntaxTreeNode

from hydra_channels.styled import Span, Style, Styled
from hydra_channels.unicode_scripts import columns, has_unspaced

_PHONE_COLUMNS = 48
_MOST_GROWTH = 10
_EMPHASIS = {"strong": Style.BOLD, "em": Style.ITALIC, "s": Style.STRIKE}
_WEB_ADDRESS = re.compile(r"https?://[\w-]+(\.[\w-]+)+", re.IGNORECASE)
_LANGUAGE = re.compile(r"[\w+#.-]{0,20}")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_LINE_BREAK = re.compile(r"<br ?/?>")
_ENDS_A_PHRASE = re.compile(r"[。，：！？”」』》:!?]$")  # As no factor of a product does.
_JOINS_A_WORD = re.compile(r"[A-Za-z0-9/]")
# A backslash before anything else is part of a path or a pattern.
_ESCAPABLE = frozenset("\\`*_[]<>#|~")


def _padded(text: str, width: int) -> str:
    return text + " " * (width - columns(text))


def _is_stacked(item: SyntaxTreeNode) -> bool:
    """Whether a list item shares its line with another item's marker."""
    outer = item.parent.parent if item.parent else None
    inner = item.children[0] if item.children else None
    return any(
        other and other.type == kind and other.map and item.map and other.map[0] == item.map[0]
        for other, kind in ((outer, "list_item"), (inner, "bullet_list"))
    )


def _is_within_a_word(emphasis: SyntaxTreeNode, left: str, right: str) -> bool:
    """Whether the marks belong to a formula or a path: 2*3*4, 长*宽*高, src/*.py."""
    inner = "".join(each.content for each in emphasis.walk() if each.token)
    if emphasis.markup == "*" and _ENDS_A_PHRASE.search(inner) and has_unspaced(inner):
        return False
    if emphasis.markup == "*" and left.isalnum() and right.isalnum():
        return True
    if not _JOINS_A_WORD.search(left + right):
        return False
    if emphasis.markup == "*":
        return True
    if has_unspaced(left + inner + right):
        return False
    return bool(_JOINS_A_WORD.match(left)) or not inner.endswith(":")


class Writer:
    def __init__(self, source_lines: Sequence[str]) -> None:
        self._source_lines = source_lines
        self._pieces: list[str] = []
        self._size = 0
        self._spans: list[Span] = []
        self._gap = ""

    def document(self, blocks: Sequence[SyntaxTreeNode]) -> Styled:
        self._blocks(blocks, "", "\n\n")
        return self._finish()

    def _finish(self) -> Styled:
        spans = tuple(span for span in self._spans if span.end > span.start)
        return Styled("".join(self._pieces), spans)

    def _write(self, text: str) -> None:
        # A gap is held back until text follows, so that empty blocks leave no trace.
        if text:
            self._pieces += (self._gap, text)
            self._size += len(self._gap) + len(text)
            self._gap = ""

    @contextmanager
    def _styled(self, style: Style, detail: str = "") -> Iterator[None]:
        start, slot = self._size + len(self._gap), len(self._spans)
        self._spans.append(Span(start, start, style))
        yield
        self._spans[slot] = Span(start, self._size, style, detail)

    def _blocks(self, nodes: Sequence[SyntaxTreeNode], indent: str, gap: str) -> None:
        for index, node in enumerate(nodes):
            if index and self._size:
                self._gap = gap if node.type in ("fence", "code_block") else gap + indent
            self._block(node, indent)

    def _block(self, node: SyntaxTreeNode, indent: str) -> None:
        match node.type:
            case "paragraph":
                self._inline(node.children[0].children)
            case "heading":
                with self._styled(Style.BOLD):
                    self._inline(node.children[0].children)
            case "fence" | "code_block":
                self._code_block(node.content, node.info.strip())
            case "blockquote":
                with self._styled(Style.QUOTE):
                    self._blocks(node.children, indent, "\n\n")
            case "bullet_list" | "ordered_list":
                self._list(node, indent)
            case "table":
                self._table(node)
            case "hr":
                self._write("———")

    def _code_block(self, content: str, info: str = "") -> None:
        if not _LANGUAGE.fullmatch(info) or not content.strip():
            content, info = f"{info}\n{content}", ""
        with self._styled(Style.BLOCK, info):
            self._write(content.strip("\n").rstrip())

    def _list(self, node: SyntaxTreeNode, indent: str) -> None:
        for index, item in enumerate(node.children):
            if index:
                self._gap = "\n" + indent
            # In a pasted diff, + and - mean opposite things.
            # So do the stars of a cron line, which parse as lists within lists.
            bullet = item.markup if item.markup == "+" or _is_stacked(item) else "•"
            self._write(f"{item.info}{item.markup}" if item.info else bullet)
            self._gap = " "
            self._blocks(item.children, indent + "   ", "\n")

    def _table(self, node: SyntaxTreeNode) -> None:
        rows = [
            [cell.children[0].children for cell in row.children]
            for section in node.children
            for row in section.children
        ]
        lines = self._source_lines[slice(*node.map)] if node.map else []
        if any(len(_CELL_BORDER.split(line.strip().strip("|"))) > len(rows[0]) for line in lines):
            self._code_block("\n".join(lines))  # The parser dropped the surplus cells.
            return
        for piece in node.walk():  # It is the only way to break a line in a cell.
            if piece.token and piece.type == "text":
                piece.token.content = _LINE_BREAK.sub("\n", piece.content)
        cells = [[Writer(())._cell(cell) for cell in row] for row in rows]
        widths = [max(columns(cell.text) for cell in column) for column in zip(*cells, strict=True)]
        linked = any(s.style is Style.LINK for row in cells for cell in row for s in cell.spans)
        has_lines = any("\n" in cell.text for row in cells for cell in row)
        is_wide = linked or has_lines or sum(widths) + 2 * len(widths) > _PHONE_COLUMNS
        # Records repeat the headings for each row.
        if is_wide and len(lines[0]) * len(rows) > _MOST_GROWTH * sum(map(len, lines)):
            self._code_block("\n".join(lines))
        elif is_wide and len(rows) > 1:
            self._records(rows)
        elif linked or has_lines:
            self._code_block("\n".join(lines))
        else:
            grid = [[cell.text for cell in row] for row in cells]
            grid.insert(1, ["-" * width for width in widths])
            self._code_block(
                "\n".join("  ".join(map(_padded, row, widths)).rstrip() for row in grid)
            )

    def _cell(self, nodes: Sequence[SyntaxTreeNode]) -> Styled:
        self._inline(nodes)
        return self._finish()

    def _records(self, rows: Sequence[Sequence[Sequence[SyntaxTreeNode]]]) -> None:
        """A wide table, as a paragraph for each row: a grid would wrap on a phone."""
        for row_index, row in enumerate(rows[1:]):
            for index, (heading, cell) in enumerate(zip(rows[0], row, strict=True)):
                if index or row_index:
                    self._gap = "\n" if index else "\n\n"
                with self._styled(Style.BOLD):
                    self._inline(heading)
                    self._write(":")
                self._gap = " "
                self._inline(cell)

    def _inline(self, nodes: Sequence[SyntaxTreeNode]) -> None:
        for at, node in enumerate(nodes):
            match node.type:
                case "softbreak" | "hardbreak":
                    self._write("\n")
                case "code_inline":
                    with self._styled(Style.CODE):
                        self._write(node.content)
                case "strong" | "em" | "s":
                    self._emphasis(node, nodes[max(0, at - 1) : at], nodes[at + 1 : at + 2])
                case "link" | "image":
                    self._link(node)
                case "text_special" if node.content not in _ESCAPABLE:
                    self._write(node.markup)
                case _:
                    self._write(node.content)

    def _emphasis(
        self,
        node: SyntaxTreeNode,
        before: Sequence[SyntaxTreeNode],
        after: Sequence[SyntaxTreeNode],
    ) -> None:
        """Write bold, italic or struck text.

        The node's neighbours are passed in, since it finds its own by searching all of them.
        """
        left = "".join(each.content[-1:] for each in before if each.type == "text")
        right = "".join(each.content[:1] for each in after if each.type == "text")
        # Models write bold with stars; two underscores are a name, such as __init__.py.
        if node.markup == "__" or _is_within_a_word(node, left, right):
            self._write(node.markup)
            self._inline(node.children)
            self._write(node.markup)
        else:
            with self._styled(_EMPHASIS[node.type]):
                self._inline(node.children)

    def _link(self, node: SyntaxTreeNode) -> None:
        address = str(node.attrs.get("href") or node.attrs.get("src") or "")
        if node.markup == "autolink":
            self._inline(node.children)
        elif _WEB_ADDRESS.match(address) and len(address) <= 500:
            with self._styled(Style.LINK, address):
                self._inline(node.children)
                self._write("" if node.children else address)
        else:  # Nothing to open, and perhaps no link at all: handlers[0](event).
            self._write("![" if node.type == "image" else "[")
            self._inline(node.children)
            self._write(f"]({normalizeLinkText(address)})")
        if title := node.attrs.get("title"):
            self._write(f" ({title})")
