"""Outgoing messages, as Slack's blocks. Nothing made here can notify anyone."""

import re
from collections.abc import Sequence
from itertools import pairwise
from urllib.parse import quote

from hydra_channels import markup
from hydra_channels.escapes import longer_fence, shorten
from hydra_channels.protocol import Button, Outgoing
from hydra_channels.slack.api import Json
from hydra_channels.styled import Span, Style, Styled, utf16_length

_SECTION_CHARACTERS = 1500  # Of 3,000, in case each counts as two.
_SUMMARY_CHARACTERS = 200
_LABEL_CHARACTERS = 37  # Of 75, likewise.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Marks anywhere; what would start a list or a rule; and the ! that would make a link an image.
_MARKUP = re.compile(r"[\\`*_\[\]#|~]|^ ?[-+=]|^ ?\d+[.)](?!\S)|!\Z", re.MULTILINE)
_INDENT = re.compile(r"(?<=\n)[ \t]+|\A(?:[ \t]{2,}|\t)")
_ADDRESS = re.compile(r"https?://[^\s<>\"`]*[^\s<>\"`.,;:!?'*)\]]")
_PING = re.compile(
    r"<(?=@[A-Z0-9]|!(?i:here|channel|everyone|group|subteam))|@(?=(?i:here|channel|everyone)\b)"
)


def measure(body: Styled) -> int:
    return utf16_length(markdown(body))


def markdown(body: Styled) -> str:
    return _without_pings(markup.write(_with_links(body), _DIALECT))


def content(message: Outgoing, *, plain: bool = False) -> Json:
    """The arguments that chat.postMessage and chat.update share."""
    body = message.body
    blocks: list[Json] = []
    if body.text.strip():
        blocks = _sections(body) if plain else [{"type": "markdown", "text": markdown(body)}]
    if message.buttons:
        blocks.append(_actions(message.buttons))
    return {
        "blocks": blocks,
        # Shown only in notifications.
        "text": _without_pings(shorten(body.text, _SUMMARY_CHARACTERS).translate(_ENTITIES)) or "…",
        "parse": "none",
        # A preview fetches an address that a model wrote.
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _without_pings(text: str) -> str:
    """Break up what is shaped like a mention with an invisible joiner: code cannot be escaped."""
    return _PING.sub("\\g<0>\u2060", text)


def _escape(text: str) -> str:
    # Markdown drops an indent, or reads it as code.
    text = _INDENT.sub(lambda found: "\u00a0" * len(found[0].expandtabs(4)), text)
    return _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text).translate(_ENTITIES)


def _code(text: str) -> str:
    ticks, pad = longer_fence(text, 1), " " if "`" in text or text != text.strip() else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _block(text: str, language: str) -> str:
    fence = longer_fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


_DIALECT = markup.Dialect(_escape, _code, _block, filler="\u2060")


def _with_links(body: Styled) -> Styled:
    """Make bare addresses into links, since escaping one would change where it leads."""
    spans = list(body.spans)
    if "://" in body.text:
        closed = [span for span in spans if span.style in (Style.CODE, Style.BLOCK, Style.LINK)]
        edges = {0, len(body.text), *(edge for span in spans for edge in span[:2])}
        for start, end in pairwise(sorted(edges)):
            for found in _ADDRESS.finditer(body.text, start, end):
                if not any(span.start <= start < span.end for span in closed):
                    spans.append(Span(*found.span(), Style.LINK, found[0]))
        spans.sort(key=lambda span: span.start)
    return Styled(body.text, tuple(map(_with_safe_address, spans)))


def _with_safe_address(span: Span) -> Span:
    if span.style is not Style.LINK:
        return span
    return span._replace(detail=quote(span.detail, safe="%/:?#@!$&'*+,;=", errors="replace"))


def _sections(body: Styled) -> list[Json]:
    text = body.text
    for span in sorted(body.spans, key=lambda span: -span.end):
        if span.style is Style.LINK:
            text = f"{text[: span.end]} ({span.detail}){text[span.end :]}"
    text, pieces = _without_pings(text), []
    while text:
        end = _SECTION_CHARACTERS
        if len(text) > end:
            end = text.rfind("\n", end // 2, end) + 1 or end
        pieces.append(text[:end])
        text = text[end:]
    return [{"type": "section", "text": _plain(piece)} for piece in pieces if piece.strip()]


def _actions(buttons: Sequence[Button]) -> Json:
    elements = [
        {
            "type": "button",
            "action_id": f"hydra-{index}",
            "text": _plain(_without_pings(shorten(button.label, _LABEL_CHARACTERS))),
            "value": button.command,
        }
        for index, button in enumerate(buttons)
    ]
    return {"type": "actions", "elements": elements}


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}
