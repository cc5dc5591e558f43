"""Copies of a tree that an agent may read, and that are thrown away afterwards."""

import asyncio
import shutil
import tempfile
from pathlib import Path

from hydra_gateway.base.folders import remove_folder
from hydra_gateway.tools.workspace.agent_config import AGENT_CONFIG
from hydra_gateway.tools.workspace.git import LFS_STORE, Git


def new_copy_folder(home: Path) -> Path:
    """A new folder for a copy. Whatever a crash leaves in it is removed at the next start."""
    copies = home / "run" / "copies"
    copies.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(dir=copies))


def discard_copy(folder: Path) -> None:
    """In the background: thousands of files take seconds to delete, which nobody need wait for."""
    asyncio.get_running_loop().run_in_executor(None, remove_folder, folder)


def export_tree(git: Git | None, tree: str, folder: Path, *, to_run: bool = False) -> None:
    """Replace the folder's contents: with no agent configuration, and links as plain files.

    A copy `to_run` has real links and LFS files, so only a sandbox may read it.
    """
    for entry in folder.iterdir():
        shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
    if not git:
        return
    index = folder.with_suffix(".index")
    own = {"GIT_INDEX_FILE": str(index)}
    plain = {"core.sparseCheckout": "false", "core.symlinks": str(to_run)}
    git = git.with_config(plain, **({} if to_run else {LFS_STORE: ""}))
    try:
        git("read-tree", tree, **own)
        config = git.paths("ls-files", "-z", "--", *(f":(icase){n}" for n in AGENT_CONFIG), **own)
        git("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(config), **own)
        git("checkout-index", "--all", f"--prefix={folder}/", **own)
    finally:
        index.unlink(missing_ok=True)
