"""What Hydra needs of a forge. Every text that comes from one was written by other people."""

from typing import Protocol

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError


class ForgeError(TurnError):
    def __init__(self, message: str, status: int = 0, wait: float = 0) -> None:
        """`wait` is the seconds until a rate limit ends; 0 if none was hit."""
        super().__init__(message)
        self.status, self.wait = status, wait


@frozen
class Comment:
    key: str
    """Unique within its issue or pull request."""
    author: str
    text: str
    url: str = ""
    path: str = ""
    line: int = 0
    hunk: str = ""
    """The lines of the diff that it is about."""
    thread: int = 0
    """What the forge needs to put a reply under it."""
    by_bot: bool = False
    resolved: bool = False
    pictures: tuple[str, ...] = ()
    """On an issue, those of its `pictures` that this one brought."""


@frozen
class Issue:
    number: int
    url: str
    title: str
    text: str
    author: str
    open: bool
    is_pull: bool
    """Both share one series of numbers."""
    labels: tuple[str, ...] = ()
    comments: tuple[Comment, ...] = ()
    pictures: tuple[str, ...] = ()
    """Addresses for `Forge.picture`, from its text and comments. They may expire in minutes."""


@frozen
class Pull:
    number: int
    url: str
    title: str
    description: str
    open: bool
    head_commit: str
    head_branch: str
    fork_url: str | None
    """None if its branch is in the repository itself; empty if its fork has been deleted."""
    base_branch: str
    merged: bool = False
    draft: bool = False
    conflicts: bool = False
    """False also while the forge has not worked it out."""


@frozen
class Verdict:
    """The newest approval, or request for changes, of a reviewer whose word counts."""

    author: str
    approves: bool
    commit: str


@frozen
class Discussion:
    comments: tuple[Comment, ...]
    verdicts: tuple[Verdict, ...]


@frozen
class Check:
    name: str
    finished: bool
    failed: bool
    summary: str = ""
    url: str = ""
    source: str = ""
    """Where its forge finds more about it."""


@frozen
class CiState:
    commit: str
    checks: tuple[Check, ...]

    @property
    def finished(self) -> bool:
        """False also if nothing has reported."""
        return bool(self.checks) and all(each.finished for each in self.checks)

    @property
    def failed(self) -> tuple[Check, ...]:
        return tuple(each for each in self.checks if each.failed)


@frozen
class Failure:
    check: Check
    annotations: tuple[str, ...] = ()
    log: str = ""
    """Cut to what matters."""


class Forge(Protocol):
    """One repository on a forge. Each call raises ForgeError, in words for the user."""

    @property
    def name(self) -> str:
        """Such as GitHub."""

    @property
    def repository(self) -> str:
        """As `owner/name`."""

    @property
    def missing_token(self) -> str:
        """The setting that has to be given before anything can be written, or empty."""

    async def login(self) -> str:
        """Whose the token is, or empty if the forge will not say."""

    async def default_branch(self) -> str: ...

    async def issue(self, number: int) -> Issue:
        """An issue with its comments and pictures."""

    async def issues(self, label: str) -> list[Issue]:
        """The open issues with a label, newest first, without comments or pictures."""

    async def picture(self, address: str) -> bytes:
        """Download one of an issue's `pictures`. What it holds is not checked."""

    async def ci(self, commit: str) -> CiState: ...

    async def branch_ci(self, branch: str) -> CiState:
        """CI of the newest commit of a branch."""

    async def failure(self, commit: str, check: Check) -> Failure:
        """Why a check failed, as far as the token may read that."""

    async def pull(self, number: int) -> Pull: ...

    async def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        """Open a pull request, or find the one that an earlier try opened."""

    async def mark_ready(self, number: int) -> None:
        """Make a draft ready for review."""

    async def discussion(self, number: int) -> Discussion: ...

    async def reply(self, number: int, to: Comment, text: str) -> None: ...

    async def merge_method(self, base: str) -> str:
        """A method that the repository allows for that branch, such as `squash`."""

    async def merge(self, number: int, commit: str, method: str) -> None:
        """Merge a pull request, unless its head is no longer that commit."""
