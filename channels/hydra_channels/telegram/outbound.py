"""Outgoing messages, as Telegram's text, entities and keyboards."""

import re
from collections.abc import Sequence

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


def without_pings(body: Styled) -> Styled:
    """The text with each @name styled as code.

    Telegram notifies a group's member whose @name appears anywhere but in code or a link.
    """
    inert = [span for span in body.spans if span.style in (Style.CODE, Style.BLOCK, Style.LINK)]
    names = [
        Span(*found.span(), Style.CODE)
        for found in _USERNAME.finditer(body.text)
        if not any(span.start < found.end() and found.start() < span.end for span in inert)
    ]
    spans = [*body.spans, *names[: max(0, MOST_ENTITIES - len(body.spans))]]
    return Styled(body.text, tuple(sorted(spans, key=lambda span: (span.start, -span.end))))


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
