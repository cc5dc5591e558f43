"""People who ask for one thing after another, answer its questions, and wait for its end."""

import asyncio
import re
import time
from dataclasses import dataclass, field

from tests.soak.script import granted_command

TRADES = {
    "talker": ("chat", "chat", "chat", "task"),
    "coder": ("code", "sessions"),
    "builder": ("draft", "build"),
    "group": ("chat",),
}
# Anything else that ends a job shows up as a lost message, and has to be read by someone.
NOTICE = re.compile(
    "Try again later|answer above is incomplete|kept restarting|too late to run it unasked"
    "|Something went wrong inside|failed to handle that|git [a-z-]+`? failed|could not start"
    "|disk was full|did not start|stopped unexpectedly",
    re.IGNORECASE,
)
DONE = re.compile(r"(^|\. )Done\b")  # After the name of its session, if that is shown.
CODING = ("code", "sessions")
_UNDER_WAY = re.compile("Working…|I keep trying")
_TAP_AGAIN = 4  # A tap is lost if Discord or Slack has no connection to send it over.


@dataclass
class Job:
    kind: str
    markers: list[str]
    place: tuple
    start: int
    """Where its messages begin among those of its place."""
    end: int | None = None
    answered: int = 0
    notices: list[str] = field(default_factory=list)
    allowed: dict[str, str] = field(default_factory=dict)
    """By marker, the button of the one approval that it gets. Any later request is denied."""

    @property
    def is_over(self):
        return self.answered + len(self.notices) >= len(self.markers)

    def read(self, messages):
        plain = (each.text for each in messages if not is_live(each))
        self.notices = [text for text in plain if NOTICE.search(text) and "→" not in text]
        if self.kind == "sessions":  # Each names its session, so a repeat is a duplicate.
            self.notices = list(dict.fromkeys(self.notices))
        self.count_answers(messages)

    def count_answers(self, messages):
        finished = [each.text for each in messages if "Stop" not in each.buttons]
        self.answered = sum(any(f"END{m}" in text for text in finished) for m in self.markers)
        if self.kind == "sessions":  # Each is named after its marker.
            ends = [text for text in finished if DONE.search(text)]
            self.answered = sum(any(f"ask{m}" in text for text in ends) for m in self.markers)
        if self.kind == "code":  # A refusal ends OpenCode's turn with no last word from the model.
            has_ended = self.answered or any("→ Deny" in text for text in finished)
            self.answered = int(has_ended and any(map(DONE.search, finished)))


def is_live(message):
    """Whether it shows work under way, or an open question."""
    asks = any(data.startswith(("/stop", "/ok", "/queue")) for data in message.buttons.values())
    return asks or bool(_UNDER_WAY.search(message.text))


class Person:
    def __init__(self, witness, name, number, trade, random):
        self.witness, self.platform = witness, witness.platforms[name]
        self.number, self.trade, self._random = number, trade, random
        in_group = trade == "group"
        self.where = self.platform.new_group() if in_group else self.platform.direct(number)
        self.jobs, self._tapped, self._waited = [], {}, set()

    @property
    def is_waiting(self):
        return bool(self.jobs) and not self.jobs[-1].is_over

    @property
    def ended_namelessly(self):
        """In a notice or a result card, neither of which says what it is for."""
        return bool(self.jobs and (self.jobs[-1].notices or self.jobs[-1].kind in CODING))

    def waits_for_quota(self):
        """True once for each time that they have agreed to."""
        shown = self.witness.shown(self.jobs[-1].place, self.jobs[-1].start)
        cards = {each.id for each in shown if each.text.endswith("→ Wait")} - self._waited
        self._waited |= cards
        return bool(cards)

    async def says(self, text, expecting):
        place, start = self._say(text)
        async with asyncio.timeout(120):
            while not any(expecting in each.text for each in self.witness.shown(place, start)):
                await asyncio.sleep(0.05)

    def ask(self, markers, effects):
        kind = self._random.choice(TRADES[self.trade])
        count = self._random.choice((1, 1, 3)) if (kind, self.trade) == ("chat", "talker") else 1
        count = self._random.choice((2, 3, 3, 10)) if kind == "sessions" else count
        asked = [f"{next(markers):05}" for _ in range(count)]
        for marker in asked:
            manner = self._random.choice(("briefly", "briefly", "briefly", "at length"))
            grant = f"\n/run grant {granted_command(effects)} {marker}"
            text = {
                "chat": f"hello ASK{marker} {manner}",
                "task": f"/schedule in 2 seconds hello ASK{marker}",
                "code": f"/code ASK{marker} code it",
                "sessions": f"/new ASK{marker} code it",
                "draft": f"/draft ASK{marker}{grant}",
                "build": f"/build quick ASK{marker}{grant}",
            }[kind]
            place, start = self._say(text)
        if self.jobs and self.jobs[-1].place == place:
            self.jobs[-1].end = start
        self.jobs.append(Job(kind, asked, place, start))

    def attend(self):
        job = self.jobs[-1]
        job.read(messages := self.witness.shown(job.place, job.start))
        cards = [] if job.is_over else self._cards(messages)
        for card in cards if job.kind == "sessions" else cards[-1:]:
            self._answer(job, card)

    def _cards(self, messages):
        cards = [m for m in messages if any(d.startswith("/ok") for d in m.buttons.values())]
        return cards if self.platform.is_connected() else []

    def _answer(self, job, card):
        data = next(iter(card.buttons.values()))
        if "Allow once" in card.buttons:
            for marker in job.markers:
                if f"approved {marker}" in card.text:
                    job.allowed.setdefault(marker, data)
            data = data if data in job.allowed.values() else card.buttons["Deny"]
        if time.monotonic() > self._tapped.get(data, 0) + _TAP_AGAIN:
            self._tapped[data] = time.monotonic()
            self.platform.press(self.number, job.place[1], card, data)

    def _say(self, text):
        where = self.platform.say(self.number, self.where, text, mention=self.trade == "group")
        place = (self.platform.name, where)
        return place, len(self.witness.sent[place])
