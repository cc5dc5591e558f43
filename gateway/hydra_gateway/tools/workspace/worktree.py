"""One session's worktree: creating it, taking snapshots, and restoring them."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, NamedTuple
from weakref import WeakValueDictionary

from hydra_channels.escapes import block
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.folders import remove_folder
from hydra_gateway.tools.workspace import lfs
from hydra_gateway.tools.workspace.agent_config import AGENT_CONFIG
from hydra_gateway.tools.workspace.folders import Folder, signature
from hydra_gateway.tools.workspace.git import LFS_STORE, Git, GitError
from hydra_gateway.tools.workspace.setup_output import SetupOutput
from hydra_gateway.tools.workspace.state_files import read_state, write_state
from hydra_gateway.tools.workspace.submodules import Submodules
from hydra_gateway.tools.workspace.trees import HYDRA_IDENTITY

REBASE_FOLDERS = ("rebase-merge", "rebase-apply")
_CONFIG_PATTERNS = tuple(f":(icase){name}" for name in AGENT_CONFIG)
_locks: WeakValueDictionary[Path, threading.RLock] = WeakValueDictionary()
_records_locks: WeakValueDictionary[Path, threading.RLock] = WeakValueDictionary()


class Snapshot(NamedTuple):
    """A worktree's state: everything that is not ignored, committed or not."""

    head: str
    tree: str
    merging: str | None = None

    @property
    def commits(self) -> list[str]:
        """The parents that a commit of it would have."""
        return [self.head, *filter(None, [self.merging])]


class Worktree:
    def __init__(
        self,
        repository: Path,
        directory: Path,
        branch: str,
        environment: Mapping[str, str],
        paused: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """`paused` holds still whatever else runs in the worktree, while git works there."""
        self.repository, self.directory, self.branch = repository, directory, branch
        self.state = directory.parent / ".state" / directory.name
        self.environment, self._paused = environment, paused
        self.setup_output = SetupOutput(self.state)
        self._checkout_output = SetupOutput(self.state, "checkout")
        self._lock = _locks.setdefault(directory, threading.RLock())
        self.records_lock = _records_locks.setdefault(repository, threading.RLock())
        """Git reads every worktree's record to add one or delete a branch, and fails on a record
        that is half made or half removed."""
        self._open: Git | None = None

    @property
    def exists(self) -> bool:
        return (self.state / "created").exists() and self.directory.is_dir()

    @property
    def is_attached(self) -> bool:
        """Whether its repository knows it. A move of either, or a fresh clone, ends that."""
        try:
            noted = (self.git_directory / "gitdir").read_text().strip()
        except OSError:
            return False
        return (self.git_directory / noted).parent.resolve() == self.directory.resolve()

    @property
    def git_directory(self) -> Path:
        """The worktree's git directory, as noted at creation.

        The `.git` file in the worktree is not trusted, since the agent can rewrite it.
        """
        return Path((self.state / "created").read_text())

    @property
    def sandbox_git_directory(self) -> Path:
        """The sandbox's own. Nothing in it may be trusted."""
        return self.state / "git"

    @property
    def without_child_git(self) -> dict[str, str]:
        """Variables that keep git from starting again in a nested repository, as `add` would.

        That git would run the filters that the nested repository's own configuration names.
        """
        folder = self.state / "no-git"
        if not (folder / "git").exists():
            folder.mkdir(exist_ok=True)
            (folder / "git").symlink_to(shutil.which("true") or "/usr/bin/true")
        return {"GIT_EXEC_PATH": str(folder)}

    def checkout(self) -> Git:
        """Git in the user's own checkout."""
        return Git(self.repository, {**self.environment, "GIT_WORK_TREE": str(self.repository)})

    @contextmanager
    def git(self, git_directory: Path | None = None) -> Iterator[Git]:
        """Git in this worktree, under its lock.

        A cancelled turn cannot stop its thread, so the lock is held here.
        """
        with self._lock:
            if self._open:  # Within one piece of work, the configuration is looked at once.
                yield self._open
                return
            home = git_directory or self.git_directory
            places = {"GIT_DIR": str(home), "GIT_WORK_TREE": str(self.directory)}
            places |= {LFS_STORE: str(lfs.store_in(home.parents[1])), **self.without_child_git}
            whole = {"core.sparseCheckout": "false"}
            self._open = Git(self.directory, {**self.environment, **places}, whole)
            try:
                with self._paused():
                    yield self._open
            finally:
                self._open = None

    def create(self, base: str) -> None:
        """Create the worktree. Safe to run again after a crash half way."""
        with self._lock:
            if self.exists:
                return
            home = Git(self.repository, self.environment)
            if self.state.exists():
                self._unlock(self.repository / home("rev-parse", "--git-common-dir"))
            self.state.mkdir(parents=True, exist_ok=True)
            self.forget_objects()
            if list(self.directory.glob("*")) == [self.directory / ".git"]:
                (self.directory / ".git").unlink()  # What it names may be half made.
            if not home.commit_of(f"refs/heads/{self.branch}"):
                home("branch", "--no-track", self.branch, base)
            if not (self.directory / ".git").exists():
                adding = ("worktree", "add", "-ff", "--no-checkout")
                with self.records_lock:
                    home(*adding, str(self.directory), self.branch)
            found = Git(self.directory, self.environment)("rev-parse", "--absolute-git-dir")
            (Path(found) / "index.lock").unlink(missing_ok=True)
            with self.git(Path(found)) as git:
                _check_out(git)
                self.submodules(git, Path(found)).fill("HEAD")
                self._hide_agent_config(git)
            (unfinished := self.state / "creating").write_text(found)
            unfinished.replace(self.state / "created")
            self._note_checkout_output()

    def _note_checkout_output(self) -> None:
        """Leave out the files that git calls changed as soon as they are checked out.

        One that was committed with CRLF before `.gitattributes` called it text is such a file.
        """
        with self.git() as git:
            if git.maybe("diff-files", "--quiet", "--ignore-submodules") is None:
                self.keep(now := self.on_disk(), "checkout")
                self._checkout_output.begin(git.tree_of(now.head))
                self._checkout_output.finish(now.tree)

    def forget_objects(self) -> None:
        """Drop the notes that name git objects or describe the files, before starting afresh."""
        self.setup_output.forget()
        self._checkout_output.forget()
        remove_folder(self.state / "submodules")
        for name in ("captured", "index-copied", "git-position", "shown"):
            (self.state / name).unlink(missing_ok=True)

    def start_index(self) -> None:
        """Make the index that of HEAD, and leave the files as they are."""
        with self.git() as git:
            git("read-tree", "HEAD")
            self._hide_agent_config(git)

    @property
    def shows_agent_config(self) -> bool:
        return bool(self._agent_config())

    def snapshot(self) -> Snapshot:
        with self.git() as git:
            now = self.on_disk()
            tree = self.setup_output.left_out(git, now.tree, now.commits)
            return now._replace(tree=self._checkout_output.left_out(git, tree, now.commits))

    def on_disk(self) -> Snapshot:
        """The present state, with what the setup wrote.

        It uses an index of its own, so that what the agent has staged stays as it is.
        """
        with self.git() as git:
            if self.shows_agent_config:
                self._hide_agent_config(git)
            tree = self.submodules(git).capture(*self._folder(git).capture(self._copy_index))
            merge_head = self.git_directory / "MERGE_HEAD"
            merging = git.commit_of("MERGE_HEAD") if merge_head.exists() else None
            return Snapshot(self._head(git), tree, merging)

    def submodules(self, git: Git, git_directory: Path | None = None) -> Submodules:
        own = (git_directory or self.git_directory, self.sandbox_git_directory)
        return Submodules(
            git,
            self.state / "submodules",
            f"refs/{self.branch}/submodules",
            self.repository,
            self.environment,
            tuple(each.resolve() / "modules" for each in own),
        )

    def folders(self, git: Git) -> dict[str, Folder]:
        """Its own and its submodules', as the last snapshot saw them, by their paths' prefix."""
        inner = {f"{each.path}/": each.folder for each in self.submodules(git).known()}
        return {"": Folder(git, self.state / "index"), **inner}

    def position(self) -> list[str]:
        """Its commit, the one being merged, and a mark of its index. It is quick to read."""
        home = self.git_directory
        merging = (home / "MERGE_HEAD").read_text() if (home / "MERGE_HEAD").exists() else ""
        git = Git(self.directory, {**self.environment, "GIT_DIR": str(home)})
        return [self._head(git), merging, signature(home / "index")]

    def take_commits(self, pack: IO[bytes], head: str) -> None:
        """Move the branch to a commit that was made in the sandbox. The files stay as they are."""
        with self.git() as git:
            git("unpack-objects", "--strict", "-q", stdin=pack)
            git("rev-list", "--quiet", "--objects", f"{head}^{{commit}}", "--not", "HEAD")
            git("update-ref", f"refs/heads/{self.branch}", head)
            git("symbolic-ref", "HEAD", f"refs/heads/{self.branch}")
            git("reset", "--quiet")
            self._hide_agent_config(git)

    def set_aside(self, names: Iterable[str]) -> Path:
        """Move files out of the worktree, into a folder that no clean-up removes."""
        aside = self.state / "aside" / str(time.time_ns())
        for name in names:
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            (self.directory / name).rename(aside / name)
        return aside

    def copy_uncommitted(self) -> None:
        """Make the files like those in the user's checkout, which is only read."""
        git, index = lfs.with_lfs(self.checkout()), str(self.state / "checkout-index")
        git("read-tree", "HEAD", GIT_INDEX_FILE=index)
        git("add", "--all", GIT_INDEX_FILE=index)
        self.restore(Snapshot(git("rev-parse", "HEAD"), git("write-tree", GIT_INDEX_FILE=index)))
        Path(index).unlink()

    def keep(self, snapshot: Snapshot, name: str, git: Git | None = None) -> None:
        """Keep it from git's garbage collection, under a ref of this worktree's."""
        git, ref = git or self.checkout(), f"refs/{self.branch}/{name}"
        parents = (word for each in snapshot.commits for word in ("-p", each))
        commit = git("commit-tree", snapshot.tree, *parents, "-m", ref, **HYDRA_IDENTITY)
        git("update-ref", ref, commit)

    def stop_keeping(self, name: str, git: Git) -> None:
        git("update-ref", "-d", f"refs/{self.branch}/{name}")

    def restore(self, wanted: Snapshot) -> None:
        """Put the worktree back to a snapshot.

        The caller has kept the present state, if it wants it.
        """
        with self.git() as git:
            self._unlock(self.git_directory.parents[1], self.git_directory)
            files = self._checkout_output.put_back(git, wanted.tree, wanted.commits)
            files = self.setup_output.put_back(git, files, wanted.commits)
            if (tree := self.on_disk().tree) != files:
                self.submodules(git).check_out(self._folder(git), tree, files)
            shutil.copy2(self._folder(git).index, self.git_directory / "index.hydra")
            (self.git_directory / "index.hydra").replace(self.git_directory / "index")
            # Never through HEAD: the agent may have checked out one of the user's branches.
            git("update-ref", f"refs/heads/{self.branch}", wanted.head)
            git("symbolic-ref", "HEAD", f"refs/heads/{self.branch}")
            merge_head = self.git_directory / "MERGE_HEAD"
            merge_head.unlink(missing_ok=True)
            if wanted.merging:
                merge_head.write_text(f"{wanted.merging}\n")
            else:  # New files go back to being untracked, so that they can still be ignored.
                spared = (f":(exclude,icase){name}" for name in AGENT_CONFIG)
                git("reset", "--quiet", "--", ".", *spared)
            self._hide_agent_config(git)

    def drop_rebase(self) -> None:
        """Forget a rebase that was left half way. The sandbox's git forgets its own."""
        for name in REBASE_FOLDERS:
            remove_folder(self.git_directory / name)

    def _unlock(self, common: Path, own: Path | None = None) -> None:
        """Remove the locks that a killed git left behind, which are this worktree's alone."""
        for lock in (
            common / f"refs/heads/{self.branch}.lock",
            *(own.glob("*.lock") if own else ()),
        ):
            lock.unlink(missing_ok=True)

    def _head(self, git: Git) -> str:
        """The commit at HEAD, read from two small files where that will do.

        Starting git is most of what a snapshot costs.
        """
        home, ref = self.git_directory, f"refs/heads/{self.branch}"
        loose = home.parents[1] / ref
        is_plain = (home / "HEAD").read_text() == f"ref: {ref}\n" and loose.is_file()
        commit = loose.read_text().strip() if is_plain else ""
        return commit if commit.isalnum() else git("rev-parse", "HEAD")

    def _folder(self, git: Git) -> Folder:
        if read_state(self.state / "index-copied") != signature(self.git_directory / "index"):
            self._copy_index()
        return Folder(git, self.state / "index")

    def _copy_index(self) -> None:
        shutil.copy2(theirs := self.git_directory / "index", self.state / "index")
        with self.git() as git:
            Folder(git, self.state / "index").watch_every_file()
        write_state(self.state / "index-copied", signature(theirs))

    def _agent_config(self) -> list[Path]:
        found = []
        for name in AGENT_CONFIG:
            if os.path.lexists(f"{self.directory}/{name}"):
                path = self.directory / name
                linked = path.parent != self.directory and path.parent.is_symlink()
                found.append(path.parent if linked else path)
        return list(dict.fromkeys(found))

    def _hide_agent_config(self, git: Git) -> None:
        """Take agents' configuration off the disk. It stays in the index, diffs and commits."""
        present = self._agent_config()
        patterns = [f":(icase){path.relative_to(self.directory)}" for path in present]

        def tracked() -> list[str]:
            return git.paths("ls-files", "-z", "--", *_CONFIG_PATTERNS, *patterns)

        def mark(flag: str, names: list[str]) -> None:
            if names:
                git("update-index", flag, "-z", "--stdin", stdin="\0".join(names) + "\0")

        if present:
            mark(
                "--no-skip-worktree", [n for n in tracked() if os.path.lexists(self.directory / n)]
            )
            for pattern in patterns:
                # It fails on what is ignored.
                git.attempt("add", "--ignore-removal", "--", pattern)
        mark("--skip-worktree", tracked())
        self.set_aside(str(path.relative_to(self.directory)) for path in present)


def _check_out(git: Git) -> None:
    try:
        git("read-tree", "--reset", "-u", "HEAD")
    except GitError:
        objects = git("rev-list", "--objects", "--missing=print", "HEAD^{tree}")
        if "\n?" not in objects or not git.maybe("config", "--get-regexp", r"\.promisor$"):
            raise
        # Hydra's git never downloads by a project's configuration, which can name programs.
        download = f"git diff --shortstat {git('mktree')} {git('rev-parse', 'HEAD')}"
        raise TurnError(
            "Your clone is partial, and a worktree needs every file. Run this in it to download "
            f"the rest, which changes nothing in your checkout. Then ask again.\n{block(download)}"
        ) from None
