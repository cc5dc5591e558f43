"""A rich message (Bot API 10.1) as text and files. The library leaves it as raw JSON."""

from collections.abc import Callable, Iterator
from typing import Any

from hydra_channels import source_text
from hydra_channels.source_text import lines, linked, paragraphs

Json = dict[str, Any]

MEDIA = ("photo", "document", "video", "animation", "audio", "voice_note")
_MARKS = {"code": "`", "strikethrough": "~~"}
_SCRIPTS = {"subscript": "_", "superscript": "^"}


def media(node: Any) -> Iterator[tuple[str, Any]]:
    """The kind and the description of each file, at any depth."""
    if isinstance(node, dict) and (kind := node.get("type")) in MEDIA and node.get(kind):
        yield kind, node[kind]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from media(child)


class RichMessage:
    def __init__(self, mention: Callable[[str, int | None], str]) -> None:
        """`mention` gives the text for a mention, from its words and the user's id if known."""
        self._mention = mention

    def text(self, parent: Json) -> str:
        return paragraphs(map(self._block, parent.get("blocks", ())))

    def _block(self, block: Json) -> str:
        words, caption = self._inline(block.get("text")), self._inline(block.get("caption"))
        match block.get("type"):
            case "heading":
                body = f"{'#' * min(block.get('size', 1), 6)} {words}"
            case "pre":
                body = source_text.fenced(words, block.get("language"))
            case "mathematical_expression":
                body = f"$${block.get('expression', '')}$$"
            case "blockquote" | "expandable_blockquote" | "pullquote":
                credit = self._inline(block.get("credit"))
                body = source_text.quoted(
                    lines([words, self.text(block), credit and f"— {credit}"])
                )
            case "list":
                body = lines(map(self._item, block.get("items", ())))
            case "table":
                body = source_text.table(map(self._row, block.get("cells", ())))
            case "map":
                body = "Location: {latitude}, {longitude}".format_map(block["location"])
            case "buttons":
                body = lines(map(self._inline, block.get("buttons", ())))
            case "divider":
                body = "---"
            case kind:
                body = paragraphs([self._inline(block.get("summary")), words, self.text(block)])
                if not body and kind not in (*MEDIA, "anchor", "paragraph", "collage", "slideshow"):
                    body = f"[A part that cannot be read: {kind}]"
        return lines([body, caption])

    def _item(self, item: Json) -> str:
        label = item["label"] if any(map(str.isalnum, item.get("label", ""))) else "-"
        box = ("[x] " if item.get("is_checked") else "[ ] ") if item.get("has_checkbox") else ""
        body = lines(map(self._block, item.get("blocks", ())))
        return f"{label} {box}" + body.replace("\n", "\n  ")

    def _row(self, cells: list[Json]) -> Iterator[str]:
        for cell in cells:
            yield self._inline(cell.get("text"))
            yield from [""] * (min(cell.get("colspan") or 1, 20) - 1)

    def _inline(self, node: Any) -> str:
        if isinstance(node, list):
            return "".join(map(self._inline, node))
        if not isinstance(node, dict):
            return str(node or "")
        words, kind = self._inline(node.get("text") or node.get("button")), node.get("type")
        if kind in _MARKS:
            return f"{_MARKS[kind]}{words}{_MARKS[kind]}"
        if kind in _SCRIPTS:
            return f"{_SCRIPTS[kind]}({words})"
        if kind in ("mention", "text_mention"):
            return self._mention(words, node.get("user", {}).get("id"))
        if "expression" in node:
            return f"${node['expression']}$"
        if "unix_time" in node:
            return linked(words, source_text.moment(node["unix_time"]))
        behind = node.get("url") or node.get("email_address") or node.get("phone_number")
        words = words or node.get("alternative_text", "")
        return linked(words, behind or self._inline(node.get("credit")))
