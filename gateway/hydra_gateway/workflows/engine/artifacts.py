"""What a person is shown at a gate, and what they answer."""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple

from hydra_channels.protocol import File
from hydra_gateway.core.decisions import REVISE, Option

APPROVE = Option("approve", "Approve")
APPROVE_OR_REVISE = (APPROVE, Option(REVISE, "Revise"))


@dataclass(frozen=True)
class Artifact:
    summary: str
    """A few lines of Markdown, enough to decide by on a phone."""
    name: str = ""
    """Of its file, without the ending, such as `spec`."""
    document: str = ""

    @property
    def sha256(self) -> str:
        whole = self.document or self.summary
        return hashlib.sha256(whole.encode(errors="replace")).hexdigest()

    def file(self, run_id: int) -> File | None:
        data = self.document.encode(errors="replace")
        return File(f"run-{run_id}-{self.name}.md", data) if data else None


class Verdict(NamedTuple):
    """Never a cancellation, which ends the run without waking it."""

    choice: str
    note: str

    @property
    def wants_revision(self) -> bool:
        return self.choice == REVISE
