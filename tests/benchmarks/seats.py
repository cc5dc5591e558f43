"""An owner at a phone or at the terminal, who does something and times what comes of it.

Both see text in which a button is `[Label]`. On a phone, a file is its name.
"""

import asyncio
import re
import time

from tests.benchmarks.harness import next_call

_PATIENCE = 60
_WRITE_PACE, _BURST = 1.1, 3


class Seat:
    takes_files = True

    def __init__(self, project, name):
        self.project, self.stage, self.name = project, project.stage, name
        self._rested_at = 0

    async def says(self, text, expecting, uploads=()):
        return await self.timed(lambda: self.send(text, uploads), expecting)

    async def taps(self, label, expecting):
        return await self.timed(lambda: self.press(label), expecting)

    async def timed(self, act, expecting):
        """The seconds until something new and finished matches the pattern."""
        began = time.monotonic()
        self.mark_read()
        if asyncio.iscoroutine(acting := act()):
            await acting
        try:
            async with asyncio.timeout(_PATIENCE):
                return await self.sees(expecting) - began
        except TimeoutError:
            raise AssertionError(f"{self.name}: no {expecting!r} in {self.news()}") from None

    async def rest(self):
        """Wait until what was sent here before counts against no flood limit."""
        await asyncio.sleep(self._rested_at - time.monotonic())


class Phone(Seat):
    def __init__(self, project, name):
        super().__init__(project, name)
        self._person, self._read = project.stage.owner.on(name), {}
        platform = self._person.platform
        self._calls = getattr(platform, "server", platform).calls

    def send(self, text, uploads=()):
        person = self._person
        person.platform.say(person.number, person.where, text, uploads=uploads)

    def press(self, label):
        person = self._person
        card, data = next(
            (message, data)
            for message in reversed(self._read.values())
            for each, data in message.buttons.items()
            if each.startswith(label)
        )
        person.platform.press(person.number, person.where, card, data)

    def mark_read(self):
        self._read = {message.id: message for message in self._person.messages}
        self._began = len(self._calls)

    def news(self):
        return [
            " ".join((each.text, *each.files, *(f"[{label}]" for label in each.buttons)))
            for each in self._person.messages
            if self._is_news(each)
        ]

    def _is_news(self, message):
        """Not a card that has only been marked as answered."""
        before = self._read.get(message.id)
        return (not before or "Stop" in before.buttons) and "Stop" not in message.buttons

    async def sees(self, pattern):
        while True:
            await next_call(self._calls)
            now = time.monotonic()
            if any(re.search(pattern, each) for each in self.news()):
                return now

    def tire(self):
        self._rested_at = time.monotonic() + _WRITE_PACE * _BURST


class Desk(Seat):
    takes_files = False

    def __init__(self, project, terminal):
        super().__init__(project, "terminal")
        self._terminal, self._read = terminal, 0

    def send(self, text, uploads=()):
        self._terminal.send(text)

    def press(self, label):
        lines = (line for _, line in reversed(self._terminal.lines))
        self.send(next(line for line in lines if line.startswith(f"[{label}")).split("] ")[1])

    def mark_read(self):
        self._read = len(self._terminal.lines)

    def news(self):
        return [line for _, line in self._terminal.lines[self._read :]]

    async def sees(self, pattern):
        return (await self._terminal.line(re.compile(pattern).search, self._read))[0]

    def tire(self):
        """The terminal has no flood limit."""
