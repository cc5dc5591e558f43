"""What the Slack stand-in makes of a message's content: refusals, pings, and the text shown."""

import re

from markdown_it import MarkdownIt

from tests.rig.markup import utf16_len

# Slack does not publish its Markdown rules. With HTML on, a tag left unescaped is lost.
_parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# The worst case is assumed: that these notify wherever they stand, even in code.
_PING = re.compile(
    r"<(@[UW]\w+|!(?:here|channel|everyone|group|subteam\^\w+))(?:\|[^>]*)?>"
    r"|(?<!\w)(@(?:here|channel|everyone))\b"
)


class SlackError(Exception):
    def __init__(self, code, status=200, retry_after=None, **fields):
        self.code, self.status, self.retry_after, self.fields = code, status, retry_after, fields


def check(text, blocks):
    if not text and not blocks:
        raise SlackError("no_text")
    if len(text.encode()) > 4000:
        raise SlackError("msg_too_long")
    if len(blocks) > 50 or not all(map(_is_valid, blocks)):
        raise SlackError("invalid_blocks")
    if sum(utf16_len(block["text"]) for block in blocks if block["type"] == "markdown") > 12_000:
        raise SlackError("msg_blocks_too_long")


def _is_valid(block):
    match block:
        case {"type": "markdown", "text": str(text)}:
            return bool(text)
        case {"type": "section", "text": {"type": "plain_text", "text": str(text)}}:
            return 0 < utf16_len(text) <= 3000
        case {"type": "actions", "elements": list(buttons)}:
            return 0 < len({b["action_id"] for b in buttons}) == len(buttons) <= 25 and all(
                0 < utf16_len(b["text"]["text"]) <= 75 and 0 < len(b["value"]) <= 2000
                for b in buttons
            )
    return False


def pings(text, blocks):
    sources = [text, *(block["text"] for block in blocks if block["type"] == "markdown")]
    return [found[1] or found[2] for source in sources for found in _PING.finditer(source)]


def buttons(message):
    rows = (block for block in message.get("blocks", ()) if block["type"] == "actions")
    return [button for row in rows for button in row["elements"]]


def visible(message):
    """The text as a reader sees it: joiners do not show, and all spaces look alike."""
    pieces = [
        _rendered(block["text"]) if block["type"] == "markdown" else block["text"]["text"]
        for block in message.get("blocks", ())
        if block["type"] != "actions"
    ]
    return "".join(pieces).replace("\u2060", "").replace("\u00a0", " ")


def tokens(markdown):
    return [leaf for token in _parser.parse(markdown) for leaf in token.children or [token]]


def _rendered(markdown):
    paragraphs = []
    for token in _parser.parse(markdown):
        if token.type == "inline":
            paragraphs.append("".join(map(_inline, token.children)))
        elif token.type in ("fence", "code_block"):
            paragraphs.append(token.content.removesuffix("\n"))
    return "\n\n".join(paragraphs)


def _inline(token):
    if token.type in ("softbreak", "hardbreak"):
        return "\n"
    return token.content if token.type in ("text", "code_inline") else ""
