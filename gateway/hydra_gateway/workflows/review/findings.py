"""A review as it is stored: what was looked at, and what came of it."""

from enum import StrEnum

from hydra_channels.frozen import frozen
from hydra_gateway.workflows.review.order import Kind, Order


class NothingToReview(Exception):
    """It ends the run, and is no failure. Its text is Markdown."""


class Severity(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Effort(StrEnum):
    SMALL = "small"
    MEDIUM = "medium"
    LARGE = "large"


class Judgement(StrEnum):
    APPROVE = "approve"
    FIX_FIRST = "fix first"
    RETHINK = "rethink"


class Status(StrEnum):
    FIXED = "fixed"
    REMAINING = "remaining"
    UNSURE = "unsure"


@frozen
class Subject:
    kind: Kind
    label: str
    """Markdown."""
    order: Order
    words: str = ""
    """The question, or the user's remark on the subject."""
    quoted: str = ""
    project: str | None = None
    tree: str = ""
    """The files, unmasked. Empty for a question with no project."""
    head: str = ""
    base: str = ""
    """Where the change starts. Empty for paths and questions."""
    session_id: int | None = None
    """Whose worktree the files were in."""
    branch: str | None = None
    pull: int | None = None
    paths: tuple[str, ...] = ()
    description: str = ""
    trusted: bool = True
    earlier: int | None = None
    """The review that this one repeats."""
    material_of: int | None = None
    """The turn that has the attachments of the first review in its line."""


@frozen
class Finding:
    """One finding of a review. Its words are a model's, and plain text."""

    title: str
    problem: str
    fix: str
    severity: Severity
    effort: Effort
    path: str
    line: int
    raised_by: tuple[str, ...] = ()
    across_vendors: bool = False
    miscited: str = ""
    """What is wrong with its citation."""
    earlier: int | None = None
    remark: str = ""
    evidence: str = ""
    """The command that is said to reproduce it, and its output, as Hydra recorded them."""
    number: int = 0

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


@frozen
class Tension:
    text: str
    sides: tuple[tuple[str, ...], tuple[str, ...]]
    between_vendors: bool


@frozen
class Revisited:
    number: int
    title: str
    status: Status
    evidence: str


@frozen
class ReviewResult:
    subject: Subject
    mode: str
    verdict: Judgement
    summary: str
    findings: tuple[Finding, ...]
    tensions: tuple[Tension, ...]
    dismissed: tuple[tuple[str, str], ...]
    """Titles, each with the chair's reason."""
    revisited: tuple[Revisited, ...]
    advisors: tuple[str, ...]
    """Those who answered."""
    models: dict[str, str]
    absent: dict[str, str]
    """Each with the reason, in Markdown."""
    masked: int
    """How many secrets were hidden in the project's files."""
    could_run: bool = False
