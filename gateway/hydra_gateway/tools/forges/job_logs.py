"""Cutting a CI job's log down to the part that says why it failed."""

import re
from itertools import pairwise

from hydra_gateway.base.terminal_codes import without_colours

_TIME = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?")
_STEP = re.compile(r"(?:##\[group\]|::group::|⭐ +)Run ")
_STEP_FAILED = re.compile(
    r"##\[error\](?:Process completed with exit code|The operation was canceled)|\s*❌ +Failure"
)
_ERROR = re.compile(r"##\[error\]|::error\b")
_MARKER = re.compile(r"^(?:##\[(?:end)?group\]|::(?:end)?group::)")
_TROUBLE = re.compile(
    r"\b(?:[Ee]rror(?:\[\w+\])?:|ERROR\b|FAIL(?:ED|URE)?\b|\w+(?:Error|Exception)\b"
    r"|panic(?:ked at|:)|error TS\d|Traceback)|^\s*(?:not ok\b|[✕✖●]|E {3})|##\[error\]"
)
_LONGEST_LINE, _END, _EARLIER = 400, 6000, 4000


def excerpt(log: str) -> str:
    """The end of what failed, after those of its earlier lines that report trouble."""
    lines = [
        without_colours(_TIME.sub("", line).rstrip("\r").rpartition("\r")[2])[:_LONGEST_LINE]
        for line in log.split("\n")
    ]
    step = [bare for line in _failed_steps(lines) if (bare := _MARKER.sub("", line).rstrip())]
    start, size = len(step), 0
    while start and (size := size + len(step[start - 1]) + 1) <= _END:
        start -= 1
    chosen, size = set(range(start, len(step))) | {0}, 0
    for number in (each for each in range(start) if _TROUBLE.search(step[each])):
        around = set(range(max(0, number - 2), min(start, number + 7))) - chosen
        if (size := size + sum(len(step[each]) + 1 for each in around)) > _EARLIER:
            break
        chosen |= around
    return "\n".join(
        "[…]\n" * (number > 0 and number - 1 not in chosen) + line
        for number, line in enumerate(step)
        if number in chosen
    )


def _failed_steps(lines: list[str]) -> list[str]:
    """Without the steps that passed, and the clean-up. A job can go on after a failure."""
    ends = [number for number, line in enumerate(lines) if _STEP_FAILED.match(line)]
    ends = ends or [number for number, line in enumerate(lines) if _ERROR.search(line)][-1:]
    if not ends:
        return lines
    starts = [number for number, line in enumerate(lines) if _STEP.match(line)]
    kept: list[str] = []
    for after, end in pairwise([-1, *ends]):
        start = max((each for each in starts if after < each < end), default=after + 1)
        kept += lines[start : end + 1]
    return kept
