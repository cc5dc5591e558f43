"""What a project's setup wrote in a worktree. It stays on the disk, and is in no snapshot.

A file counts as the session's own again once it is changed further, or committed.
"""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from hydra_gateway.tools.workspace import trees
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.state_files import read_state, write_state


class SetupOutput:
    def __init__(self, state: Path, name: str = "setup") -> None:
        self._file = state / name

    @property
    def has_begun(self) -> bool:
        return self._file.exists()

    def begin(self, tree: str) -> None:
        write_state(self._file, (tree, tree))

    def finish(self, tree: str) -> None:
        write_state(self._file, (self._trees()[0], tree))

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def files(self, git: Git) -> dict[str, trees.Difference]:
        return trees.differences(git, *self._trees())

    def left_out(self, git: Git, tree: str, commits: Iterable[str]) -> str:
        """The tree on the disk, without what is still as the setup left it."""
        untouched = self._untouched(git, self._trees()[1], tree, commits)
        return trees.with_entries(git, tree, {path: each.old for path, each in untouched.items()})

    def put_back(self, git: Git, tree: str, commits: Iterable[str]) -> str:
        """The reverse of `left_out`."""
        untouched = self._untouched(git, self._trees()[0], tree, commits)
        return trees.with_entries(git, tree, {path: each.new for path, each in untouched.items()})

    def _untouched(
        self, git: Git, since: str, tree: str, commits: Iterable[str]
    ) -> dict[str, trees.Difference]:
        if not (files := self.files(git)):
            return {}
        touched = set(trees.differences(git, since, tree))
        for commit in commits:
            touched |= files.keys() - trees.differences(git, self._trees()[1], commit).keys()
        folders = {str(folder) for path in touched for folder in PurePosixPath(path).parents}
        return {
            path: each
            for path, each in files.items()
            if path not in folders
            and touched.isdisjoint((path, *map(str, PurePosixPath(path).parents)))
        }

    def _trees(self) -> list[str]:
        """Before the setup, and after it."""
        return list(read_state(self._file, ("", "")))
