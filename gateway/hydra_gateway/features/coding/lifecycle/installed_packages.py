"""Installed packages in a new worktree: reusing an earlier install, which no session can alter.

Everything here blocks, and is for a worktree of trusted code in which no agent has worked yet.
"""

import os
import secrets
import shutil
import stat
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path, PurePath

from hydra_gateway.base.folders import remove_folder
from hydra_gateway.features.coding.projects.checkout_files import PACKAGE_FOLDERS
from hydra_gateway.features.coding.sandbox.shared_packages import SharedPackages
from hydra_gateway.tools.sandbox import layers
from hydra_gateway.tools.workspace.ignored_files import ignored_in
from hydra_gateway.tools.workspace.state_files import read_state, write_state
from hydra_gateway.tools.workspace.worktree import Worktree

_NAME_THEIR_SOURCE = (".pyc", ".o", ".a", ".node")
"""Binary files that hold the path they were built at only for error messages."""
_lock = threading.Lock()


class KeptInstalls:
    """A project's package folders as its setup left them: the newest, and any still in use."""

    def __init__(self, folder: Path, worktree: Worktree, *, has_sandbox: bool) -> None:
        self._folder, self._worktree, self._has_sandbox = folder, worktree, has_sandbox
        self._packages, self._root = SharedPackages(worktree), worktree.directory.resolve()

    def installed(self) -> list[str]:
        """The worktree's package folders that git ignores whole."""
        paths = (PurePath(name) for name in ignored_in(self._worktree))
        # A virtual environment may be ignored only by a file of its own.
        found = {str(p) for path in paths for p in (path, *path.parents) if _is_outermost(p)}
        with self._worktree.git() as git:
            listing = ("--literal-pathspecs", "ls-files", "-z", "-co", "--exclude-standard", "--")
            seen = git.paths(*listing, *found) if found else []
        ignored = (n for n in found if not any(each.startswith(f"{n}/") for each in seen))
        return sorted(name for name in ignored if not (self._root / name).is_symlink())

    def restore(self, key: str) -> bool:
        with _lock:
            newest = read_state(self._folder / "newest", {})
            if newest.get("key") != key or not (kept := self._folder / newest["name"]).is_dir():
                return False
            self._claim(kept)
        return self._give(kept)

    def keep(self, key: str) -> bool:
        """Take the worktree's as the newest. False if the worktree is then left without them."""
        mentions = {name: list(self._mentions(self._root / name)) for name in self.installed()}
        files = (self._root / name / each for name in mentions for each in mentions[name])
        if not mentions or not all(map(_can_be_rewritten, files)):
            return True
        kept = self._folder / secrets.token_hex(6)
        try:
            with _lock:
                write_state(kept / "record", (os.fsdecode(self._mark), mentions))
                self._claim(kept)
                for number, name in enumerate(mentions):
                    (self._root / name).rename(kept / str(number))
                write_state(self._folder / "newest", {"key": key, "name": kept.name})
        except OSError:
            return all((self._root / name).exists() for name in mentions)
        return self._give(kept)

    def take_back(self) -> None:
        """Undo a `restore`, or a `keep` that failed."""
        self._packages.drop()
        for name in self.installed():
            remove_folder(self._root / name)

    @property
    def _mark(self) -> bytes:
        """The end of the worktree's path, which is the same in a URL."""
        return os.fsencode(f"/{self._root.parent.name}/{self._root.name}")

    def _mentions(self, folder: Path) -> Iterator[str]:
        """What in it holds the worktree's path, as pnpm's and Python's launchers do."""
        search = ("grep", "-rlF", "--null", "-e", self._mark, "--", ".")
        plain = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
        found = subprocess.run(search, cwd=folder, env=plain, capture_output=True).stdout
        yield from os.fsdecode(found).split("\0")[:-1]
        for entry in _entries(folder):
            if entry.is_symlink() and self._mark in bytes(Path(entry).readlink()):
                yield os.path.relpath(entry, folder)

    def _claim(self, kept: Path) -> None:
        self._packages.state.mkdir(exist_ok=True)
        (users := kept / "users").mkdir(exist_ok=True)
        (users / self._root.name).unlink(missing_ok=True)
        (users / self._root.name).symlink_to(os.path.relpath(self._packages.state, users.resolve()))

    def _give(self, kept: Path) -> bool:
        try:
            old, mentions = read_state(kept / "record")
            for number, name in enumerate(mentions):
                layer = self._packages.add(name, kept / str(number))
                for each in mentions[name]:
                    _rewrite(
                        layer.shared / each, layer.changes / each, os.fsencode(old), self._mark
                    )
            if not (self._has_sandbox and layers.are_worth_using(kept)):
                self._packages.make_own()
        except OSError:
            return False
        self._remove_unused()
        return True

    def _remove_unused(self) -> None:
        with _lock:
            newest = read_state(self._folder / "newest")["name"]
            unused = [
                each
                for each in self._folder.iterdir()
                if each.is_dir() and each.name != newest
                if not any(user.exists() for user in each.glob("users/*"))
            ]
        for each in unused:
            remove_folder(each)


def break_hard_links(directory: Path) -> None:
    """uv, pnpm and bun link to the user's own store, which a write in the sandbox would change."""
    for parent, folders, _ in os.walk(directory):
        inside = (e for n in folders if n in PACKAGE_FOLDERS for e in _entries(Path(parent, n)))
        for entry in inside:
            status = entry.stat(follow_symlinks=False)
            if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
                shutil.copy2(entry, own := Path(entry).with_name(".hydra-copy"))
                own.replace(entry)
        folders[:] = [name for name in folders if name not in (".git", *PACKAGE_FOLDERS)]


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    """All that is in it but folders. No link is followed."""
    waiting = [] if folder.is_symlink() else [str(folder)]
    while waiting:
        for entry in list(os.scandir(waiting.pop())):
            if entry.is_dir(follow_symlinks=False):
                waiting.append(entry.path)
            else:
                yield entry


def _is_outermost(path: PurePath) -> bool:
    return path.name in PACKAGE_FOLDERS and set(PACKAGE_FOLDERS).isdisjoint(path.parent.parts)


def _can_be_rewritten(file: Path) -> bool:
    return file.is_symlink() or file.suffix in _NAME_THEIR_SOURCE or b"\0" not in file.read_bytes()


def _rewrite(source: Path, target: Path, old: bytes, new: bytes) -> None:
    if old == new or source.suffix in _NAME_THEIR_SOURCE:
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        target.symlink_to(os.fsdecode(bytes(source.readlink()).replace(old, new)))
    else:
        target.write_bytes(source.read_bytes().replace(old, new))
        shutil.copymode(source, target)
