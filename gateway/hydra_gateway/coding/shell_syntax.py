"""Splitting a shell line into its commands, for lines simple enough to be sure about."""

import re
import shlex

# Left out on purpose: redirects, substitutions, variables, escapes, grouping and background jobs.
_WORD = r"""(?:[\w@%+=:,./*?~^-]|'[^']*'|"[^"$`\\!]*")+"""
_TOKEN = re.compile(rf"[ \t]*(?:(?P<word>{_WORD})|(?P<separator>&&|\|\||[;|\n]))")


def simple_commands(line: str) -> list[str] | None:
    """Each command with its spacing and quoting made regular; None if the line is not simple."""
    commands: list[list[str]] = [[]]
    line, at = line.strip(" \t\n"), 0
    while at < len(line):
        if not (token := _TOKEN.match(line, at)):
            return None
        at = token.end()
        if word := token["word"]:
            commands[-1].append(_regular(word))
        else:
            commands.append([])
    return [" ".join(words) for words in commands if words] or None


def _regular(word: str) -> str:
    # Quoting decides whether a pattern expands and whether a=b assigns, so there it is kept.
    if re.search(r"[*?~=]", word):
        return word
    return shlex.quote("".join(shlex.split(word)))
