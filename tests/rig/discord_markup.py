"""What Discord's client makes of a message, after the simple-markdown rules that it builds on.

Whatever the client would turn into something else (a spoiler, a mention, an emoji, a list
number) comes out as U+FFFC, so that text which was not escaped shows up as lost.
"""

import re
from dataclasses import dataclass, field

_OTHER = "\ufffc"
_AT_LINE_START = {
    "quote": r" *> [^\n]*(?:\n *> [^\n]*)*",
    "other": r" *(?:>>> |#{1,3} |-# |[-*] |\d+\. )",
}
_ANYWHERE = {
    "block": r"```(?:[A-Za-z0-9_+\-.#]+?\n)?\n*([^\n][\s\S]*?)\n*```",
    "escape": r"\\([^0-9A-Za-z\s])",
    "code": r"(?P<ticks>`+)([\s\S]*?[^`])(?P=ticks)(?!`)",
    "autolink": r"<(https?://[^\s>]+)>",
    "address": r"(https?://[^\s<]+[^<.,:;\"')\]\s])",
    "link": r"\[([^\[\]]+)\]\((https?://[^\s)]+)\)",
    "other": r"\|\|[\s\S]+?\|\||<(?:@[!&]?|#|t:|a?:\w+:)\d+>|:(?:smile|x|100):",
    "strike": r"~~([\s\S]+?)~~(?!_)",
    "bold": r"\*\*((?:\\[\s\S]|[^\\])+?)\*\*(?!\*)",
    "underline": r"__((?:\\[\s\S]|[^\\])+?)__(?!_)",
    "italic": r"\*(?=\S)((?:\*\*|\\[\s\S]|\s+(?:\\[\s\S]|[^\s*\\]|\*\*)|[^\s*\\])+?)\*(?!\*)",
    "slanted": r"\b_((?:__|\\[\s\S]|[^\\_])+?)_\b",
}
_INLINE = [(kind, re.compile(pattern)) for kind, pattern in _ANYWHERE.items()]
_ALL = [(kind, re.compile(pattern)) for kind, pattern in _AT_LINE_START.items()] + _INLINE
_WORDS = re.compile(r"(?:(?!https?:)[^\W_])+|[\s\S]")


@dataclass
class Rendered:
    text: str = ""
    styles: list[tuple[str, str]] = field(default_factory=list)  # Each style, and its text.
    addresses: list[str] = field(default_factory=list)


def render(content: str) -> Rendered:
    result = Rendered()
    result.text = _read(content, result, True).replace("\u200b", "")
    return result


def _read(source: str, result: Rendered, starts_a_line: bool) -> str:
    pieces, at = [], 0
    while at < len(source):
        rules = _ALL if (source[at - 1] == "\n" if at else starts_a_line) else _INLINE
        for kind, rule in rules:
            if found := rule.match(source, at):
                pieces.append(_shown(kind, found, result))
                break
        else:
            found = _WORDS.match(source, at)
            pieces.append(found[0])
        at = found.end()
    return "".join(pieces)


def _shown(kind: str, found: re.Match, result: Rendered) -> str:
    match kind:
        case "other":
            return _OTHER
        case "escape":
            return found[1]
        case "autolink" | "address":
            result.addresses.append(found[1])
            return found[1]
        case "link":
            if "://" in found[1]:
                return found[0]
            result.addresses.append(found[2])
            return found[1]  # Backslashes in a label are shown.
        case "block" | "code":
            text = found.groups()[-1]
        case "quote":
            text = _read(re.sub(r"(?m)^ *> ", "", found[0]), result, True)
        case _:
            text = _read(found[1], result, False)
    result.styles.append((kind, text.replace("\u200b", "")))
    return text
