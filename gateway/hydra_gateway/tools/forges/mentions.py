"""Finding the pull request that a message names."""

import re
from dataclasses import dataclass

_ADDRESS = re.compile(r"https?://[^\s/]+/(?:[\w.-]+/)*?([\w.-]+/[\w.-]+)/pulls?/(\d{1,9})\b")
_NUMBER = re.compile(
    r"(?<!Merge )\b(?:PR ?#|(?<!\ba )PR |(?<!\ba )pull request #?)(\d{1,9})\b", re.IGNORECASE
)
_CODE_BLOCK = re.compile(r"```.*?(?:```|$)", re.DOTALL)


@dataclass(frozen=True)
class Mention:
    number: int
    repository: str | None = None


def mention_in(text: str) -> Mention | None:
    text = _CODE_BLOCK.sub("", text)
    if found := _ADDRESS.search(text):
        return Mention(int(found[2]), found[1])
    found = _NUMBER.search(text)
    return Mention(int(found[1])) if found else None
