"""Finding the pull request or the issue that a message names."""

import re

from hydra_channels.frozen import frozen

_ADDRESS = re.compile(r"https?://[^\s/]+/(?:[\w.-]+/)*?([\w.-]+/[\w.-]+)/pulls?/(\d{1,9})\b")
_NUMBER = re.compile(
    r"(?<!Merge )\b(?:PR ?#|(?<!\ba )PR |(?<!\ba )pull request #?)(\d{1,9})\b", re.IGNORECASE
)
_ISSUE = re.compile(
    r"https?://[^\s/]+/(?:[\w.-]+/)*?(?P<repository>[\w.-]+/[\w.-]+)/issues/(?P<linked>\d{1,9})\b"
    # "Fix #333 in the CSS" is a colour, and "issue 3 of your list" is no forge's.
    r"|(?:\bissue ?#|\bissue (?=\d+(?:[.!?]?\s*$| in \S+\s*$))"
    r"|\b(?:fix|solve|resolve|implement|close) #(?!\d{6}\b|0))(?P<number>\d{1,9})\b",
    re.IGNORECASE,
)
_ASKS_FOR_IT = re.compile(
    r"\W*(?:(?:please|pls|now|next|can|could|you|in [\w.-]++)\W+)*"
    r"(?:(?:fix|solve|resolve|implement|close|do|take|start|tackle|work on|look (?:at|into))\W+)?"
    r"(?:(?:the|this|github|gitea|issue)\W+)*",
    re.IGNORECASE,
)
_CODE_BLOCK = re.compile(r"```.*?(?:```|$)", re.DOTALL)


@frozen
class Mention:
    number: int
    repository: str | None = None


def mention_in(text: str) -> Mention | None:
    text = _CODE_BLOCK.sub("", text)
    if found := _ADDRESS.search(text):
        return Mention(int(found[2]), found[1])
    found = _NUMBER.search(text)
    return Mention(int(found[1])) if found else None


def issue_in(text: str) -> tuple[Mention, bool] | None:
    """The issue that it names, and whether that is the task itself, as in "fix issue #42"."""
    text = _CODE_BLOCK.sub("", text)
    if not (found := _ISSUE.search(text)):
        return None
    mention = Mention(int(found["linked"] or found["number"]), found["repository"])
    return mention, found.start() < 80 and bool(_ASKS_FOR_IT.fullmatch(text[: found.start()]))
