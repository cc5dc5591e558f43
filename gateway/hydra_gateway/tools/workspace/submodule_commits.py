"""Turning edits in a worktree's submodules into real commits, in the user's own copies."""

from collections.abc import Iterator
from dataclasses import replace

from hydra_channels.escapes import code
from hydra_gateway.base.errors import TurnError
from hydra_gateway.tools.workspace import trees
from hydra_gateway.tools.workspace.commits import Committer
from hydra_gateway.tools.workspace.git import Git, readable
from hydra_gateway.tools.workspace.submodules import edited_from, files_of, users_copy
from hydra_gateway.tools.workspace.trees import SUBMODULE, Entry
from hydra_gateway.tools.workspace.worktree import Worktree


def moved_links(git: Git, old: str, new: str) -> dict[str, trees.Difference]:
    changed = trees.differences(git, old, new).items()
    return {path: each for path, each in changed if each.new.mode == SUBMODULE}


def has_edits(git: Git, old: str, new: str) -> bool:
    return any(edited_from(git, each.new.id) for each in moved_links(git, old, new).values())


def commit_edits(
    worktree: Worktree, old: str, tree: str, committer: Committer, message: str, prefix: str = ""
) -> str:
    """The tree with real commits for its stand-ins. Each is on a branch named as the session's."""
    git, entries = worktree.checkout(), {}
    for path, (_, link) in moved_links(git, old, tree).items():
        if not (parent := edited_from(git, link.id)):
            continue
        name = code(readable(prefix + path))
        users = users_copy(worktree.repository, prefix + path, worktree.environment)
        if not users or not users.commit_of(parent) or not (before := files_of(git, parent)):
            raise TurnError(
                f"Nothing was merged: the work changes files in the submodule {name}, and your "
                "checkout lacks the commit that they belong on. /diff has them as a patch."
            )
        files = git.tree_of(link.id)
        files = commit_edits(worktree, before, files, committer, message, f"{prefix}{path}/")
        if filtered := users.filtered(list(trees.differences(git, before, files))):
            raise TurnError(
                f"Nothing was merged: {code(readable(filtered[0]))} in the submodule {name} must "
                "pass through a git filter, such as LFS. Commit that one with git itself."
            )
        git.send_objects(files, users)
        # By the project's git, whose identity and signing settings have been looked at.
        objects = str(users.common_directory() / "objects")
        there = replace(committer, git=committer.git.with_config({}, GIT_OBJECT_DIRECTORY=objects))
        entries[path] = Entry(SUBMODULE, there.commit(files, [parent], message))
        users("update-ref", f"refs/heads/{worktree.branch}", entries[path].id)
    return trees.with_entries(git, tree, entries)


def is_only_here(worktree: Worktree, users: Git, commit: str) -> bool:
    """Whether Hydra made this commit in the user's copy, and they have not pushed it."""
    is_ours = users.contains(f"refs/heads/{worktree.branch}", commit)
    return is_ours and bool(users("rev-list", "-1", commit, "--not", "--remotes"))


def unpublished(worktree: Worktree, old: str, new: str) -> Iterator[str]:
    """The submodules whose new commits no remote has, so that nobody could check them out."""
    git = worktree.checkout()
    for path, (_, link) in moved_links(git, old, new).items():
        users = users_copy(worktree.repository, path, worktree.environment)
        if edited_from(git, link.id) or (users and is_only_here(worktree, users, link.id)):
            yield path
