"""Outgoing messages, as Telegram's text, entities and keyboards."""

import re
import sys
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, pairwise

from telegram import BotCommand, InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity

from hydra_channels.escapes import shorten
from hydra_channels.protocol import Button, MenuEntry, group_parts
from hydra_channels.styled import Span, Style, Styled, utf16_length

_ENTITY_TYPES = {
    Style.BOLD: MessageEntity.BOLD,
    Style.ITALIC: MessageEntity.ITALIC,
    Style.STRIKE: MessageEntity.STRIKETHROUGH,
    Style.CODE: MessageEntity.CODE,
    Style.BLOCK: MessageEntity.PRE,
    Style.LINK: MessageEntity.TEXT_LINK,
    Style.QUOTE: MessageEntity.BLOCKQUOTE,
}
MOST_ENTITIES = 100
_MOST_COMMANDS, _LONGEST_SUMMARY = 100, 256
_USERNAME = re.compile(r"(?<![\w@/])@[a-zA-Z]\w{3,31}")
_FILE_NAME = re.compile(
    r"(?<![\w@/.:=-])[\w-]++(?:\.[\w-]+)*\.(?:py|md|sh|rs|pl|pm|cc|ml|mk|so|tf|zip|mov|java)"
    r"(?![\w/-]|\.\w)",
    re.ASCII,
)
_VERBATIM = (Style.CODE, Style.BLOCK, Style.LINK)
_TAB = "    "
_SUBSTITUTES = str.maketrans({"\t": _TAB, "\u2028": "\n", "\u2029": "\n"})
_RINGED = re.compile(".\u030a")
_ROW_CHARACTERS = 28  # More than this in one row, and a phone cuts the labels short.


def destination(conversation: str) -> tuple[str, int | None]:
    """The chat, and the topic if there is one."""
    chat, topic = group_parts(conversation) or (conversation, None)
    return chat, int(topic) if topic else None


def menu(entries: Sequence[MenuEntry]) -> list[BotCommand]:
    """The command menu, cut to fit.

    Telegram refuses the whole menu for one entry too many, or too long.
    """
    return [
        BotCommand(
            each.name.replace("-", "_"), shorten(each.summary, _LONGEST_SUMMARY) or each.name
        )
        for each in entries[:_MOST_COMMANDS]
    ]


def measure(body: Styled) -> int:
    """The length as sent. It is too much if Telegram would make too many entities of the spans."""
    if 3 * len(body.spans) > MOST_ENTITIES and _entities_at_most(body.spans) > MOST_ENTITIES:
        return sys.maxsize
    return utf16_length(body.text) + (len(_TAB) - 1) * body.text.count("\t")


def _entities_at_most(spans: Sequence[Span]) -> int:
    """Telegram cuts bold, italic and struck text at the edges of any code or link within it."""
    count, around = 0, list[Span]()
    for span in spans:
        around = [each for each in around if each.end > span.start]
        if span.style in _VERBATIM:
            count += len(around) * (2 if span.style is Style.LINK else 1)
        elif span.style is not Style.QUOTE:
            around.append(span)
    return count + len(spans)


def prepared(body: Styled, *, in_group: bool) -> Styled:
    """The text, changed so that what Telegram does to every message spoils none of it."""
    body = _with_substitutes(body)
    spans: list[Span] = []
    link_end = 0
    for span in body.spans:  # Code, or a picture's own link, would displace the link around it.
        if span.style not in _VERBATIM or span.start >= link_end:
            spans.append(span)
            link_end = span.end if span.style is Style.LINK else link_end
    # Outside code and links, an @name notifies a group's member, and main.py becomes a link.
    inert = [span for span in spans if span.style in _VERBATIM]
    patterns = (_USERNAME, _FILE_NAME) if in_group else (_FILE_NAME,)
    for found in (found for pattern in patterns for found in pattern.finditer(body.text)):
        if len(spans) < MOST_ENTITIES and not _overlaps(found.span(), inert):
            inert.append(Span(*found.span(), Style.CODE))
            more = sorted([*spans, inert[-1]], key=lambda span: (span.start, -span.end))
            spans = more if _entities_at_most(more) <= MOST_ENTITIES else spans
    return Styled(body.text, tuple(spans))


def _overlaps(edges: tuple[int, int], spans: Sequence[Span]) -> bool:
    return any(span.start < edges[1] and edges[0] < span.end for span in spans)


def _with_substitutes(body: Styled) -> Styled:
    """Telegram makes one space of a tab, and drops line separators and a ring over a letter."""

    def changed(text: str) -> str:
        text = _RINGED.sub(lambda found: unicodedata.normalize("NFC", found[0]), text)
        return text.translate(_SUBSTITUTES)

    if changed(body.text) == body.text:
        return body
    edges = sorted({0, *(edge for span in body.spans for edge in span[:2]), len(body.text)})
    pieces = [changed(body.text[start:end]) for start, end in pairwise(edges)]
    moved = dict(zip(edges, accumulate(map(len, pieces), initial=0), strict=True))
    spans = (Span(moved[span.start], moved[span.end], *span[2:]) for span in body.spans)
    return Styled("".join(pieces), tuple(spans))


def entities(body: Styled) -> Sequence[MessageEntity]:
    in_code_points = [
        MessageEntity(
            _ENTITY_TYPES[span.style],
            span.start,
            span.end - span.start,
            url=span.detail if span.style is Style.LINK else None,
            language=span.detail or None if span.style is Style.BLOCK else None,
        )
        for span in body.spans
    ]
    if body.text.isascii():
        return in_code_points
    return MessageEntity.adjust_message_entities_to_utf_16(body.text, in_code_points)


def plain(body: Styled, limit: int) -> str:
    """The text with each link's address spelled out after it, as far as there is room."""
    text = body.text
    for span in reversed(body.spans):
        address = f" ({span.detail})"
        if span.style is Style.LINK and utf16_length(text + address) <= limit:
            text = text[: span.end] + address + text[span.end :]
    return text


def keyboard(buttons: Sequence[Button]) -> InlineKeyboardMarkup | None:
    rows: list[list[InlineKeyboardButton]] = []
    for button in buttons:
        if not rows or sum(len(key.text) for key in rows[-1]) + len(button.label) > _ROW_CHARACTERS:
            rows.append([])
        rows[-1].append(InlineKeyboardButton(button.label, callback_data=button.command))
    return InlineKeyboardMarkup(rows) if rows else None
