"""Shell commands that an owner lets a task or a run use without asking."""

import re
import shlex
from collections.abc import Iterable

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.text import undo_smart_punctuation

# Left out on purpose: redirects, substitutions, variables, escapes, grouping and background jobs.
_WORD = r"""(?:[\w@%+=:,./*?~^-]|'[^']*'|"[^"$`\\!]*")+"""
# These change only what is shown of a command's output, so they are passed over.
_HARMLESS = (
    r"(?:(?<=[ \t])[12]|&)?>[ \t]*/dev/null(?![^\s;&|])|(?<=[ \t])2>&1(?![^\s;&|])"
    r"|\|[ \t]*(?:tail|head)(?:[ \t]+-[nc]?[ \t]*\+?\d+)?(?=[ \t]*(?:$|[;|\n]|&&))"
)
_TOKEN = re.compile(rf"[ \t]*(?:{_HARMLESS}|(?P<word>{_WORD})|(?P<separator>&&|\|\||[;|\n]))")
MOST_GRANTED = 4000
"""Characters, over all the commands of one task or run."""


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
        elif token["separator"]:
            commands.append([])
    return [" ".join(words) for words in commands if words] or None


def _regular(word: str) -> str:
    # Quoting decides whether a pattern expands and whether a=b assigns, so there it is kept.
    if re.search(r"[*?~=]", word):
        return word
    return shlex.quote("".join(shlex.split(word)))


def commands_to_grant(typed: str) -> list[str]:
    """Parse typed commands, spelled as the agent's will be when the two are compared."""
    if not (commands := simple_commands(undo_smart_punctuation(typed))):
        raise TurnError(
            "Only plain commands can be granted, with no redirect, variable or substitution. "
            "Put those in a script, and grant that."
        )
    return commands


def is_covered(command: str, grants: Iterable[str]) -> bool:
    """By a grant of exactly it, or by one such as `npm run *`, which ends in any arguments."""
    return any(
        command == grant or (grant.endswith(" *") and f"{command} ".startswith(grant[:-1]))
        for grant in grants
    )


def exceeds_grant_limit(granted: Iterable[str]) -> bool:
    return sum(map(len, granted)) > MOST_GRANTED
