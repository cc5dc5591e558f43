"""Counts, money and durations as replies show them, and commands as phones type them."""

import hashlib
import re

from hydra_gateway.base.timing import DAY, HOUR, MINUTE


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def money(dollars: float) -> str:
    return "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * MINUTE:
        return f"{seconds / MINUTE:.0f} min"
    return f"{seconds / HOUR:.0f} h" if seconds < 2 * DAY else f"{seconds / DAY:.0f} days"


def undo_smart_punctuation(line: str) -> str:
    """Undo what a phone does to a command: curly quotes, and a long dash for two short ones."""
    straight = line.strip().translate(str.maketrans("“”„‘’\xa0", '"""\'\' '))
    return re.sub(r"(?<=\s)[—–](?=\w)", "--", straight)
