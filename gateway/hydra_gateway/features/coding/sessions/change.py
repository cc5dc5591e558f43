"""A session's change: the one thing that its cards and /diff show, and /merge and /pr ship."""

from hydra_channels.frozen import frozen
from hydra_gateway.features.coding.sessions.records import SessionRecord
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.state_files import read_state, write_state
from hydra_gateway.tools.workspace.worktree import Snapshot, Worktree

_CARDS_REMEMBERED = 100


@frozen
class SessionChange:
    base: str
    """The commit that it starts from."""
    now: Snapshot
    files: list[diffs.FileChange]

    @property
    def key(self) -> str:
        return f"{self.base} {self.now.tree}"

    @property
    def totals(self) -> str:
        return diffs.totals(self.files)

    @property
    def summary(self) -> str:
        return f"{self.totals}\n{diffs.listing(self.files)}".strip()


def base_of(session: SessionRecord, worktree: Worktree, now: Snapshot) -> str:
    """Where the session's own change starts, leaving out what it has merged in. Blocks."""
    git, base = worktree.checkout(), session.base
    assert base
    if session.base_branch and now.commits != [base]:
        for refs in ("refs/heads", "refs/remotes/origin"):
            common = git.maybe("merge-base", f"{refs}/{session.base_branch}", *now.commits)
            if common and common != base and git.contains(common, base):
                base = common
    return base


class ShownChanges:
    """The changes that a session's cards have described, oldest first."""

    def __init__(self, worktree: Worktree) -> None:
        self._file = worktree.state / "shown"

    def __bool__(self) -> bool:
        return bool(read_state(self._file, []))

    def add(self, change: SessionChange) -> None:
        earlier = [each for each in read_state(self._file, []) if each != change.key]
        write_state(self._file, [*earlier[-_CARDS_REMEMBERED:], change.key])

    def is_last(self, change: SessionChange) -> bool:
        return change.key in read_state(self._file, [])[-1:]

    def on_card(self, number: int) -> tuple[str, str] | None:
        """The base and the tree of the change whose buttons carry this number."""
        pairs = (each.split() for each in read_state(self._file, [])[::-1])
        return next(((base, tree) for base, tree in pairs if tree_number(tree) == number), None)


def tree_number(tree: str) -> int:
    """Stands for a tree in a button, where there is little room."""
    return int(tree[:12], 16)
