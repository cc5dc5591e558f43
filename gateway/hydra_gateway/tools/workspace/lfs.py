"""Git LFS objects: where a repository keeps them, and which of them some commits need."""

from pathlib import Path

from hydra_gateway.tools.workspace.git import LFS_STORE, Git
from hydra_gateway.tools.workspace.lfs_filter import LONGEST_POINTER, POINTER, object_file


def store_in(common_directory: Path) -> Path:
    return common_directory / "lfs" / "objects"


def with_lfs(git: Git) -> Git:
    """For work on a checkout's files."""
    if not git.has_plain_lfs:
        return git
    return git.with_config({}, **{LFS_STORE: str(store_in(git.common_directory()))})


def objects_in(git: Git, *revisions: str) -> dict[str, bool]:
    """Those that the commits point to, each with whether the repository has it."""
    if not git.has_plain_lfs:
        return {}
    small = ("--filter=object:type=blob", f"--filter=blob:limit={LONGEST_POINTER}")
    blobs = git("rev-list", "--objects", "--no-object-names", *small, *revisions)
    contents = git.attempt("cat-file", "--buffer", "--batch", stdin=f"{blobs}\n").stdout
    store, found = store_in(git.common_directory()), POINTER.findall(contents)
    return {oid: object_file(store, oid).exists() for oid in map(bytes.decode, found)}
