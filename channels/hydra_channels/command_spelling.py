"""Commands named in a message, spelled so that they can be sent on its channel."""

import re
from collections.abc import Container

from hydra_channels.escapes import COMMAND
from hydra_channels.protocol import Limits

_TOKEN = re.compile(
    r"^ *(?P<fence>`{3,}|~{3,})[^`\n]*\n.*?(?:^ *(?P=fence)|\Z)"
    r"|\b(?:GET|POST|PUT|PATCH|DELETE) (?:/|`[^`\n]+`)"
    rf"|(?P<ticks>(?<![`\\])`++)(?P<code>[^\n]{{1,500}}?)(?P=ticks)|{COMMAND.pattern}",
    re.MULTILINE | re.DOTALL,
)
_A_WEB_PAGE = re.compile(r"`? (?:endpoint|route|page|path|URL|folder|directory)\b")


def spell_commands(markdown: str, names: Container[str], limits: Limits) -> str:
    """Respell each `/name` in prose, or at the start of inline code.

    Code blocks stay as they are, and so does text that went through `escape` or `verbatim`.
    """
    keeps_hyphens = limits.command_hyphen == "-" or "-" not in markdown
    if (limits.command_prefix == "/" and keeps_hyphens) or "/" not in markdown:
        return markdown

    def respelled(token: re.Match[str]) -> str:
        found = COMMAND.match(token["code"]) if token["code"] else token
        if not found or found["name"] not in names or _A_WEB_PAGE.match(markdown, token.end()):
            return token[0]
        spelled = limits.command_prefix + found["name"].replace("-", limits.command_hyphen)
        return token[0].replace(found[0], spelled, 1)

    return _TOKEN.sub(respelled, markdown)
