"""What all the steps between two gates share: the run's row, its progress message, its trace."""

import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from hydra_channels.escapes import escape, shorten
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.workflows.dependencies import RunDependencies
from hydra_gateway.workflows.records import RunRecord
from hydra_gateway.workflows.trace import Event

_STEPS_SHOWN = 4
_COUNTED = {"implement": "task", "verify": "try"} | {
    w: w for w in ("part", "cycle", "round", "step")
}


def step_name(key: str, role: str = "") -> str:
    """A step in words, as Markdown: its role or its key's last word, and how far along it is."""
    name = role or next((each for each in key.split("/")[::-1] if not each.isdecimal()), key)
    pairs = re.findall(r"\b(\w++)/(\d+)", key)
    where = (f"{_COUNTED[word]} {n}" for word, n in pairs if word in _COUNTED and n != "1")
    return escape(", ".join((name.replace("-", " ").capitalize(), *where)))


class RunSegment:
    def __init__(self, record: RunRecord, progress: Progress, uses: RunDependencies) -> None:
        self.progress, self.uses = progress, uses
        self.records, self.trace = uses.records, uses.trace
        self.step = partial(uses.records.step, record.id)
        self.put_step = partial(uses.records.put_step, record.id)
        self.id, self._started_as = record.id, record
        self.remark = ""
        """A line of Markdown that stays in the progress message."""
        self._working: dict[str, tuple[str, str]] = {}
        self._ended: deque[str] = deque(maxlen=_STEPS_SHOWN)
        self._heading = ""

    @property
    def record(self) -> RunRecord:
        """The run's row, read each time, since /run can change its budget and grants meanwhile."""
        return self.records.get(self.id) or self._started_as

    @property
    def closing_line(self) -> str:
        return f"{self.trace.used(self.id).sentence} {self.remark}".strip()

    def change(self, **changes: Any) -> None:
        self.records.change(self._started_as, **changes)

    def note(self, kind: str, key: str = "", text: str = "", **details: object) -> None:
        self.trace.add(Event(self.id, kind, key, text, details))

    def noted(self, kind: str, key: str) -> list[str]:
        return [each.text for each in self.trace.of(self.id, kind) if each.key == key]

    def tell_once(self, key: str, news: str) -> None:
        if not self.step(key):
            with self.records.database.transaction():
                self.put_step(key, "notice")
                self.note("notice", key, news)
                self.progress.tell(f"**{self._started_as.name}** · {news}")

    def finish(
        self, key: str, kind: str, result: object, seconds: float = 0, **details: object
    ) -> None:
        with self.records.database.transaction():
            self.put_step(key, kind, result, finished=True, **details)
            self.trace.add(Event(self.id, "step", key, details={"kind": kind}, seconds=seconds))
            if self.progress.turn.restarts:  # It is getting on, so it is not what ends Hydra.
                self.progress.note(restarts=0)

    @contextmanager
    def working(self, key: str, role: str = "") -> Iterator[float]:
        """Show a step as under way. Yields the time at which it began."""
        self._working[key], mark = (name := step_name(key, role), ""), "✗"
        self.recount()
        try:
            yield time.monotonic()
            mark = "✓"
        finally:
            del self._working[key]
            if role:  # A tick beside "Check" would say that it passed.
                self._ended.append(f"{mark} {name}")
            self.recount()

    def activity(self, key: str, line: str) -> None:
        self._working[key] = (self._working[key][0], line and f": {escape(shorten(line, 60))}")
        self._show()

    def recount(self) -> None:
        record = self.record
        self._heading = f"**{record.title}**\n{record.limits.against(self.trace.used(self.id))}"
        self._show()

    def _show(self) -> None:
        working = (f"› {name}{doing}" for name, doing in self._working.values())
        lines = (self._heading, self.remark, *self._ended, *working)
        self.progress.status("\n".join(filter(None, lines)))
