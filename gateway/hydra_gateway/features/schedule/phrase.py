"""Taking the parts of a time off the front of a message, and leaving the rest as it was typed."""

import re
from datetime import time

from hydra_channels.escapes import code
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.timing import DAY, HOUR, MINUTE

# One character for one, so that a position means the same in the original.
_AS_SYNTAX = str.maketrans(
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ‐‑‒–—−“”„‘’`'\xa0\u202f∗×",
    'abcdefghijklmnopqrstuvwxyz------"""""""  **',
)
DAY_NAMES = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
FULL_DAY = f"(?:{'|'.join(DAY_NAMES)})"
ANY_DAY = f"(?:{FULL_DAY}|sun|mon|tues?|wed|thu(?:rs?)?|fri|sat)"
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
MONTH = f"(?:{'|'.join(MONTH_NAMES)}|sept|{'|'.join(name[:3] for name in MONTH_NAMES)})"
PART_OF_DAY = "morning|afternoon|evening|night"
_HOURS_OF = {
    "morning": range(1, 12),
    "afternoon": range(12, 19),
    "evening": range(16, 24),
    "night": range(18, 24),
}
_UNIT = r"(?:seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d|weeks?|w)"
NUMBER = (
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    "|fifteen|twenty|thirty|forty|fifty|sixty|ninety"
)
_NUMBERS = dict(zip(NUMBER.split("|"), (*range(1, 13), 15, 20, 30, 40, 50, 60, 90), strict=True))
_NUMBERS |= {"a": 1, "an": 1}
_AMOUNT = rf"(\d{{1,9}}(?:\.\d{{1,3}})?\s*|half an? |an? |(?:{NUMBER}) )({_UNIT})(?![a-z])"
_SECONDS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_CLOCK = r"(\d{1,2})(?:[:.](\d\d))?"
_HALF = r"\s*(?:([ap])\.?m\.?|in the (morning|afternoon|evening))"


class Unclear(TurnError):
    """The words are not certainly understood. A model may be able to read them."""


class Impossible(Unclear):
    """The words are understood, and no task can run then."""


class Phrase:
    def __init__(self, text: str) -> None:
        self._text, self._syntax, self._at = text, text.translate(_AS_SYNTAX), 0

    def peek(self, pattern: str) -> re.Match[str] | None:
        """Match the next whole words without taking them.

        A space in the pattern stands for any run of spaces.
        """
        words = pattern.replace(" ", r"\s+")
        whole = rf'[\s,]*(?:{words})(?=[,:."]?(?:\s|$))'
        return re.compile(whole, re.ASCII).match(self._syntax, self._at)

    def take(self, pattern: str) -> re.Match[str] | None:
        if found := self.peek(pattern):
            self._at = found.end()
        return found

    def typed(self, found: re.Match[str], group: int) -> str:
        return self._text[found.start(group) : found.end(group)]

    @property
    def taken(self) -> str:
        return " ".join(self._syntax[: self._at].split())

    @property
    def is_closed(self) -> bool:
        """Whether a colon or a closing quote says that the time ends here."""
        return self._syntax.startswith((":", '"'), self._at)

    @property
    def rest(self) -> str:
        """The text that is left, without any punctuation between the time and the prompt."""
        mark = re.compile(r'[,:."]?\s*(?:-\s+)?').match(self._syntax, self._at)
        assert mark
        return self._text[mark.end() :].strip()

    def duration(self, lead: str) -> int | None:
        """Read a duration, in seconds: `20 minutes`, `an hour and a half`, `1h30m`."""
        more = rf"(?:(?:\s*|,? and |, (?=\d+\s*[a-z]++(?! of\b))){_AMOUNT}){{0,3}}"
        if not (found := self.take(rf"{lead} {_AMOUNT}{more}(?P<half> and a half)?")):
            return None
        total = unit = 0.0
        for amount, name in re.findall(_AMOUNT.replace(" ", r"\s+"), found[0]):
            unit = _SECONDS[name[0]]
            total += unit * _number(amount)
        return round(total + (unit / 2 if found["half"] else 0))

    def clock(self, part_of_day: str | None = None) -> time | None:
        if found := self.take(r"(?:at )?(?:12 )?(noon|midday|midnight)"):
            return time(0 if found[1] == "midnight" else 12)
        found = (
            self.take(rf"(?:at )?{_CLOCK}(?: o\"clock)?{_HALF}")
            or self.take(rf"at {_CLOCK}(?: o\"clock)?()()")
            or self.take(r"(?:at )?(\d{1,2})[:h](\d\d)()()")
        )
        if not found:
            return None
        hour, minute, said = int(found[1]), int(found[2] or 0), code(found[0].strip(", "))
        part = found[4] or part_of_day
        half = found[3] or {"morning": "a", None: None}.get(part, "p")
        if hour > 23 or minute > 59 or (found[3] and not 1 <= hour <= 12):
            raise Impossible(f"{said} is not a time of day.")
        if half and 1 <= hour <= 12:
            hour = hour % 12 + (12 if half == "p" else 0)
        elif 1 <= hour <= 6 and len(found[1]) == 1 and "h" not in found[0]:
            raise either_half(hour, minute)
        # `friday night at 1am` is on Saturday. With `every night` the day makes no difference.
        is_nightly = found[3] and self.taken.startswith(("every night", "each night"))
        if part and hour not in _HOURS_OF[part] and not is_nightly:
            raise Unclear(
                f"The {part} and {said} could mean more than one time. "
                "Name the day on which it falls, and the hour with am or pm."
            )
        return time(hour, minute)


def either_half(hour: int, minute: int) -> Unclear:
    shown = f"{hour}:{minute:02}" if minute else hour
    return Unclear(f"Is that {shown}am or {shown}pm? Say which.")


def _number(amount: str) -> float:
    return float(amount) if amount[0].isdigit() else _NUMBERS.get(amount.split()[0], 0.5)


def day_number(name: str) -> int:
    """A weekday's number as cron counts, from Sunday."""
    return [each[:3] for each in DAY_NAMES].index(name[:3])


def month_number(name: str) -> int:
    return [each[:3] for each in MONTH_NAMES].index(name[:3]) + 1
