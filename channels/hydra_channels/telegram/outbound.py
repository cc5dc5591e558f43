"""Outgoing messages, as Telegram's text, entities and keyboards."""

from collections.abc import Sequence

from telegram import InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity

from hydra_channels.protocol import Button
from hydra_channels.styled import Style, Styled, utf16_length

_ENTITY_TYPES = {
    Style.BOLD: MessageEntity.BOLD,
    Style.ITALIC: MessageEntity.ITALIC,
    Style.STRIKE: MessageEntity.STRIKETHROUGH,
    Style.CODE: MessageEntity.CODE,
    Style.BLOCK: MessageEntity.PRE,
    Style.LINK: MessageEntity.TEXT_LINK,
    Style.QUOTE: MessageEntity.BLOCKQUOTE,
}
_ROW_CHARACTERS = 28  # More than this in one row, and a phone cuts the labels short.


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
