"""Making the commits that leave a worktree, so that they hold its change and nothing more."""

import re
from collections.abc import Sequence

from hydra_channels.frozen import frozen
from hydra_gateway.tools.workspace import lfs, trees
from hydra_gateway.tools.workspace.git import Git, GitError
from hydra_gateway.tools.workspace.trees import HYDRA_IDENTITY, SUBMODULE
from hydra_gateway.tools.workspace.worktree import Snapshot

_AUTHOR = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")


class NotSigned(GitError):
    pass


@frozen
class Committer:
    """Commits in the user's name. Signing runs a program that the configuration names."""

    git: Git
    signs: bool = False

    def commit(self, tree: str, parents: Sequence[str], message: str, **author: str) -> str:
        identity = {} if self.git.maybe("var", "GIT_COMMITTER_IDENT") else HYDRA_IDENTITY
        options = [word for each in parents for word in ("-p", each)] + ["-S"] * self.signs
        message = message.replace("\0", "").rstrip("\n") + "\n"
        try:
            return self.git("commit-tree", tree, *options, stdin=message, **identity | author)
        except GitError as error:
            raise (NotSigned("commit", error.complaint) if self.signs else error) from None

    def signed(self, commits: Sequence[str]) -> dict[str, str]:
        """Make these commits again, oldest first, where a signature is due. By their old ids."""
        new: dict[str, str] = {}
        for commit in commits if self.signs else ():
            header, _, message = self.git("cat-file", "commit", commit).partition("\n\n")
            parents = re.findall(r"^parent (\w+)$", header, re.MULTILINE)
            if "\ngpgsig" not in header or new.keys() & parents:
                author = self.git("log", "-1", "--date=raw", "--format=%an%n%ae%n%ad", commit)
                new[commit] = self.commit(
                    f"{commit}^{{tree}}",
                    [new.get(each, each) for each in parents],
                    message,
                    **dict(zip(_AUTHOR, author.split("\n"), strict=True)),
                )
        return new


@frozen
class Outgoing:
    """A tree on its way out, and the history that it will have."""

    tree: str
    parents: Sequence[str]
    kept: Sequence[str] = ()
    """The session's own commits that go along, oldest first."""
    replaced: Sequence[str] = ()
    """Those that become one commit instead."""

    @staticmethod
    def of(git: Git, now: Snapshot, starts: Sequence[str], *, squash: bool = False) -> "Outgoing":
        """`starts` are the commits that it must follow, which the other side has or may have."""
        own = git("rev-list", "--reverse", "--topo-order", *now.commits, "--not", *starts).split()
        follows = not git("rev-list", "-1", *starts, "--not", *now.commits)
        if follows and not squash and not _holds_more(git, own, starts, now.tree):
            return Outgoing(now.tree, now.commits, kept=own)
        return Outgoing(now.tree, git("merge-base", "--independent", *starts).split(), replaced=own)

    def is_committed(self, git: Git) -> bool:
        return len(self.parents) == 1 and git.tree_of(self.parents[0]) == self.tree

    def own_message(self, git: Git) -> str | None:
        """That of the session's last commit, if that commit is what goes out."""
        last = self.kept[-1:] or (self.replaced if len(self.replaced) == 1 else ())
        if last and git.tree_of(last[0]) == self.tree:
            return git("log", "-1", "--format=%B", last[0])
        return None

    def commit(self, committer: Committer, message: str) -> str:
        signed = committer.signed(self.kept)
        parents = [signed.get(each, each) for each in self.parents]
        if self.is_committed(committer.git):
            return parents[0]
        return committer.commit(self.tree, parents, message)


def _holds_more(git: Git, commits: Sequence[str], starts: Sequence[str], tree: str) -> bool:
    """Whether these commits touch a file that the change does not, such as a key since deleted."""
    if not commits:
        return False
    shown = {
        path: each.new for at in starts for path, each in trees.differences(git, at, tree).items()
    }
    asked = "".join(f"{each}\n" for each in commits)
    each_commit = ("diff-tree", "--stdin", "-r", "-z", "--root", "--no-commit-id", "--no-renames")
    if not shown.keys() >= set(git.paths(*each_commit, "-c", "--name-only", stdin=asked)) - {""}:
        return True
    if not all(lfs.objects_in(git, *commits, "--not", *starts).values()):
        return True
    # A submodule's earlier commit may exist only in this worktree.
    touched = trees.raw_differences(git.paths(*each_commit, stdin=asked))
    return any(each.new.mode == SUBMODULE and each.new != shown[path] for path, each in touched)
