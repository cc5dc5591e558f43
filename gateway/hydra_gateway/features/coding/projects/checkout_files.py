"""Files that are in the user's checkout and in no commit: ignored ones, and uncommitted work.

Everything here blocks, and only reads the checkout.
"""

import filecmp
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

from hydra_channels.escapes import code
from hydra_gateway.tools.workspace.agent_config import steers_tools
from hydra_gateway.tools.workspace.env_files import SECRET_FILE
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.merges import named
from hydra_gateway.tools.workspace.state_files import read_state, write_state
from hydra_gateway.tools.workspace.worktree import Worktree

INCLUDE_FILE = ".worktreeinclude"
_ENV_FILES = (".env", ".env.local", ".env.development", ".env.development.local", ".env.test")
PACKAGE_FOLDERS = ("node_modules", ".venv", "venv")
_MOST_BYTES = 500 * 2**20


def env_files(checkout: Git, project: Path) -> list[str]:
    """The ignored `.env` files for development, in a project's folder or one level down."""
    top = checkout.folder
    found = (file for name in _ENV_FILES for file in (project / name, *project.glob(f"*/{name}")))
    names = sorted(str(file.relative_to(top)) for file in found if file.is_file())
    return checkout.ignored(names) if names else []


def included_files(checkout: Git) -> list[str] | None:
    """The ignored files that `.worktreeinclude` names. None if there is no such file."""
    if not (patterns := checkout.folder / INCLUDE_FILE).is_file():
        return None
    # `.env` must not also match one that some package ships.
    skipped = {name for name in PACKAGE_FOLDERS if name.encode() not in patterns.read_bytes()}
    names = checkout.paths("ls-files", "-z", "--others", "--ignored", f"--exclude-from={patterns}")
    return checkout.ignored(name for name in names if skipped.isdisjoint(PurePath(name).parts))


def copy_ignored(worktree: Worktree, names: Sequence[str]) -> list[str]:
    """Copy files that the worktree lacks. Returns those that it cannot be given.

    One that the worktree's own rules do not ignore would become part of the session's change.
    """
    if not names:
        return []
    top, record, room = worktree.directory.resolve(), worktree.state / "copied", _MOST_BYTES
    with worktree.git() as git:
        wanted = [name for name in names if not (top / name).exists()]
        is_real = [name for name in wanted if (top / name).resolve() == top / name]
        fit = [name for name in git.ignored(is_real) if not steers_tools(Path(name))]
        write_state(record, sorted({*read_state(record, []), *fit}))
        for name in fit:
            source = worktree.repository / name
            try:
                if source.is_file() and (size := source.stat().st_size) <= room:
                    room -= size
                    (top / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(source, top / name)
            except OSError:
                (top / name).unlink(missing_ok=True)
    return [name for name in wanted if not (top / name).exists() and not steers_tools(Path(name))]


def withdraw_copies(worktree: Worktree) -> str:
    """Take the copied files out again, keeping any that were changed. Returns what to say."""
    if not (names := read_state(record := worktree.state / "copied", [])):
        return ""
    top, changed = worktree.directory.resolve(), []
    with worktree.git() as git:
        is_there = (n for n in names if (top / n).resolve() == top / n and (top / n).is_file())
        for name in (names := git.ignored(is_there)):
            source = worktree.repository / name
            if source.is_file() and filecmp.cmp(source, top / name, shallow=False):
                (top / name).unlink()
            else:
                changed.append(name)
        aside = worktree.set_aside(changed)
    record.unlink()
    kept = f" What had been changed is in {code(str(aside))}." if changed else ""
    return (
        f"This session's code is now untrusted and may not have secrets, so I took {named(names)} "
        f"away.{kept}" * bool(names)
    )


def uncommitted_files(checkout: Git) -> list[str]:
    """Changed, deleted and new files, except `.env` files and nested repositories."""
    options = ("--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=all")
    names = (each[3:] for each in checkout.paths("status", *options, GIT_OPTIONAL_LOCKS="0"))
    wanted = (name for name in names if not name.endswith("/") and not SECRET_FILE.search(name))
    return [name for name in dict.fromkeys(wanted) if not steers_tools(Path(name))]


def left_out_of(worktree: Worktree) -> list[str]:
    """The uncommitted files that the worktree does not have as they are."""

    def is_alike(ours: Path, theirs: Path) -> bool:
        if ours.is_file() and theirs.is_file():
            return filecmp.cmp(ours, theirs, shallow=False)
        return not (ours.exists() or theirs.exists())

    names = uncommitted_files(worktree.checkout())
    return [n for n in names if not is_alike(worktree.directory / n, worktree.repository / n)]


def tree_with(checkout: Git, head: str, names: Iterable[str]) -> str:
    """A commit's tree, with these files as they are in the checkout."""
    with tempfile.TemporaryDirectory(prefix="hydra-tree-") as folder:
        index, listed = f"{folder}/index", "".join(f"{name}\0" for name in names)
        checkout("read-tree", head, GIT_INDEX_FILE=index)
        options = ("--add", "--remove", "--replace", "-z", "--stdin")
        checkout("update-index", *options, stdin=listed, GIT_INDEX_FILE=index)
        return checkout("write-tree", GIT_INDEX_FILE=index)
