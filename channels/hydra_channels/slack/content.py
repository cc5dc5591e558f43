"""What a Slack message holds: its text, its blocks, its attachments and its files."""

import re
from collections.abc import Iterator
from typing import Any

from hydra_channels import source_text
from hydra_channels.protocol import Attachment
from hydra_channels.slack.api import Json
from hydra_channels.source_text import lines, linked, paragraphs

_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}
# One pass over both, so that nothing is decoded twice.
_ENCODED = re.compile(r"&(?:amp|lt|gt);|<([@#!][^<>|]+|[a-zA-Z][\w+.-]*:[^<>|]+)(?:\|([^<>]*))?>")
# The fields in which blocks of any type keep what they show, in the order in which they show it.
_SHOWN = (
    "title", "rich_text_title", "subtitle", "label", "text", "body", "description", "fields",
    "elements", "child_blocks", "rows", "items", "block", "element", "tasks", "details", "output",
    "sources", "hero_image", "accessory", "actions", "caption", "status", "initial_options",
    "initial_option",
)  # fmt: skip
_NAMED_BY = {"user_id": "@", "usergroup_id": "@", "range": "@", "channel_id": "#", "file_id": ""}
_KEPT_ELSEWHERE = ("call", "file")  # Blocks that hold only an id.
_MARKS = {"code": "`", "strike": "~~"}


def decode(text: str) -> str:
    """Slack's text, turned back into what the person typed."""
    return _ENCODED.sub(_decoded, text)


def _decoded(found: re.Match[str]) -> str:
    if not found[1]:
        return _ENTITIES[found[0]]
    target, label = decode(found[1]), decode(found[2] or "")
    if target[0] in "@#":
        return target[0] + (label or target[1:])
    if target[0] == "!":
        return label or f"@{target[1:]}"
    # Slack links whatever looks like an address, even setup.py, and even in code.
    if label in (target, target.partition(":")[2].removeprefix("//")) or target.startswith("tel:"):
        return label or target
    return f"{label} ({target})" if label else target


def beside_the_text(message: Json) -> str:
    """What the author put in the message that its `text` leaves out, such as a pasted table."""
    blocks = message.get("blocks") or ()
    if message.get("text") and not message.get("bot_id"):  # A client repeats the rich text in it.
        blocks = [block for block in blocks if block.get("type") != "rich_text"]
    own = (each for each in _attachments(message) if not (_is_shared(each) or _is_preview(each)))
    links = (
        linked(file.get("title") or file.get("name") or "", address)
        for file in message.get("files") or ()
        if (address := _address_elsewhere(file)) and address not in decode(message.get("text", ""))
    )
    return paragraphs([*map(_shown, blocks), *map(_attachment, own), *links])


def shared(message: Json) -> str:
    """The messages that it forwards or links to, each under its author's name."""
    texts = []
    for each in filter(_is_shared, _attachments(message)):
        wrapped = (part.get("message", {}) for part in each.get("message_blocks", ()))
        inner = next(wrapped, {}) | each
        text, author = words(inner), each.get("author_name")
        if not (text or each.get("files")):
            text = linked(decode(each.get("fallback", "")), each.get("from_url"))
        texts.append(f"{author}: {text}" if author and text else text)
    return paragraphs(texts)


def words(message: Json) -> str:
    """All that a message says. A bot's `text` is often only a summary of its blocks."""
    text, rest = decode(message.get("text") or ""), beside_the_text(message)
    return rest if text in rest else paragraphs([text, rest])


def files(message: Json) -> tuple[Attachment, ...]:
    sources = (message, *filter(_is_shared, _attachments(message)))
    listed = (file for each in sources for file in each.get("files") or ())
    uploads = (_file(file) for file in listed if not _address_elsewhere(file))
    return (*uploads, *_stored_pictures([message.get("blocks"), message.get("attachments")]))


def _attachments(message: Json) -> list[Json]:
    return message.get("attachments") or []


def _is_shared(attachment: Json) -> bool:
    return bool(attachment.get("is_share") or attachment.get("is_msg_unfurl"))


def _is_preview(attachment: Json) -> bool:
    """Whether it shows a web page whose address is in the text."""
    return any(attachment.get(key) for key in ("from_url", "original_url", "is_app_unfurl"))


def _attachment(attachment: Json) -> str:
    def field(key: str) -> str:
        return decode(str(attachment.get(key) or ""))

    facts = (
        ": ".join(decode(str(each[key])) for key in ("title", "value") if each.get(key))
        for each in attachment.get("fields") or ()
    )
    shown = lines(
        [
            field("pretext"),
            field("author_name"),
            linked(field("title"), attachment.get("title_link")),
            field("text"),
            *facts,
            _shown(attachment.get("blocks")),
            _shown(attachment.get("actions")),
            field("image_url") and f"[A picture: {field('image_url')}]",
            field("footer"),
        ]
    )
    return shown or field("fallback")


def _shown(node: Any) -> str:
    """A block, an element or a list of them as text. A type that is new yields what it can."""
    if isinstance(node, list):
        return lines(map(_shown, node))
    if not isinstance(node, dict):
        return "" if node is None else str(node)
    match node.get("type"):
        case "mrkdwn":
            return decode(node.get("text", ""))
        case "table" | "data_table":
            rows = (map(_shown, row) for row in node.get("rows", ()))
            return lines([_shown(node.get("caption")), source_text.table(rows)])
        case "rich_text_section":
            return _run(node)
        case "rich_text_preformatted":
            return source_text.fenced(_run(node), node.get("language"))
        case "rich_text_quote":
            return source_text.quoted(_run(node))
        case "rich_text_list":
            indent, ordered = "  " * node.get("indent", 0), node.get("style") == "ordered"
            items = enumerate(map(_shown, node.get("elements", ())), node.get("offset", 0) + 1)
            return lines(f"{indent}{f'{at}.' if ordered else '-'} {item}" for at, item in items)
        case "image":
            picture = f"[A picture: {linked(node.get('alt_text', ''), node.get('image_url'))}]"
            return lines([_shown(node.get("title")), picture])
        case kind if kind in _KEPT_ELSEWHERE:
            return f"[A part that cannot be read: {kind}]"
        case "button" if not node.get("url"):
            return ""
        case "data_visualization":
            return lines([_shown(node.get("title")), str(node.get("chart"))])
    text = lines(_shown(node.get(key)) for key in _SHOWN) or _shown(node.get("fallback"))
    if node.get("type") == "raw_number":
        text = text or _shown(node.get("value"))
    return linked(text, node.get("url") or node.get("title_url") or node.get("video_url"))


def _run(section: Json) -> str:
    return "".join(map(_inline, section.get("elements", ())))


def _inline(element: Json) -> str:
    if element.get("type") == "emoji":
        return f":{element.get('name')}:"
    if "timestamp" in element:
        return linked(source_text.moment(element["timestamp"]), element.get("url"))
    names = (f"{mark}{element[key]}" for key, mark in _NAMED_BY.items() if key in element)
    text = element.get("text") or element.get("label") or element.get("value") or next(names, "")
    if not text and element.get("type") != "text" and not element.get("url"):
        return f"[A part that cannot be read: {element.get('type')}]"
    for style, mark in _MARKS.items():
        text = f"{mark}{text}{mark}" if element.get("style", {}).get(style) else text
    return linked(str(text), element.get("url"))


def _stored_pictures(node: Any) -> Iterator[Attachment]:
    """The pictures in blocks that Slack itself keeps. No other address is ever fetched."""
    if isinstance(node, dict) and (address := (node.get("slack_file") or {}).get("url")):
        yield Attachment(address, address.rpartition("/")[2], "image/png")
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _stored_pictures(child)


def _address_elsewhere(file: Json) -> str:
    """Slack lists a pasted link to Google Drive, Dropbox and the like as a file."""
    address = file.get("external_url") or file.get("url_private") or ""
    return address if file.get("is_external") else ""


def _file(file: Json) -> Attachment:
    name = file.get("name") or file.get("title") or "attachment"
    address = file.get("url_private_download") or file.get("url_private")
    if not address or file.get("is_external"):  # Withheld, or kept by another service.
        return Attachment("", name, "")
    media_type = file.get("mimetype") or "application/octet-stream"
    if file.get("subtype") == "slack_audio":  # A voice clip can be labelled as its container.
        media_type = media_type.replace("video/", "audio/")
    return Attachment(address, name, media_type, file.get("size") or 0)
