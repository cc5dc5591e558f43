"""People who set a chat task and a coding task to repeat, and then only answer their cards."""

import re
import time

from tests.soak.people import Job, Person

INTERVAL = 30 * 60


class TaskOwner(Person):
    def __init__(self, witness, name, number):
        super().__init__(witness, name, number, "task owner", None)
        self._job = Job("repeating", [], (name, self.where), 0)

    async def set_tasks(self):
        for prompt in ("hello TICK", "/code TICK code it"):
            await self.says(f"/schedule every {INTERVAL // 60} minutes {prompt}", "Scheduled task")

    def attend(self):
        for card in self._cards(self.witness.shown(self._job.place)):
            self._answer(self._job, card)

    def runs(self):
        """Of each task: a chat answer has its own number, and a coding run its own session."""
        shown = [m for m in self.witness.shown(self._job.place) if "Stop" not in m.buttons]
        answers = set(re.findall(r"TOCK\d+", " ".join(each.text for each in shown)))
        cards = {each.buttons["Review"] for each in shown if "Review" in each.buttons}
        return len(answers), len(cards)


class Slots:
    """How often the tasks have fallen due. Slots that pass in one jump of the clock are one."""

    def __init__(self, clock):
        self._clock, self._began = clock, time.time()
        self._latest = self.count = 0

    def look(self):
        slot = (time.time() + self._clock.skew - self._began) // INTERVAL
        if slot > self._latest:
            self._latest, self.count = slot, self.count + 1
