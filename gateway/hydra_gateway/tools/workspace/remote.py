"""Fetching and pushing, from a bare repository of Hydra's own that shares the project's objects.

The project's configuration is never read here, so nothing in it can redirect or watch a transfer.
"""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from hydra_gateway.tools.workspace import lfs
from hydra_gateway.tools.workspace.git import Git, GitError, text_of


class Diverged(Exception):
    """The remote branch has commits that this one lacks."""


class Remote:
    def __init__(
        self, repository: Path, url: str, environment: Mapping[str, str], config: Mapping[str, str]
    ) -> None:
        """`config` travels in the environment, so it may hold a credential."""
        self._repository, self._url = repository, url
        self._environment, self._config = environment, config

    def fetch(self, ref: str) -> str:
        with self._bare_repository() as git:
            git("fetch", "--quiet", "--no-tags", "--", self._url, f"{ref}:refs/fetched")
            return git("rev-parse", "refs/fetched")

    def tip(self, branch: str) -> str | None:
        """Fetch a branch. None if the remote has no such branch."""
        try:
            return self.fetch(f"refs/heads/{branch}")
        except GitError as error:
            if "couldn't find remote ref" in error.complaint:
                return None
            raise

    def default_branch(self) -> str | None:
        with self._bare_repository() as git:
            listed = git("ls-remote", "--symref", "--", self._url, "HEAD")
        found = re.match(r"ref: refs/heads/(\S+)\tHEAD", listed)
        return found[1] if found else None

    def push(self, commit: str, branch: str, known: Sequence[str] = ()) -> str:
        """Push a commit to a branch, never with force, and return what the remote said.

        The remote has the commits in `known`.
        """
        project = Git(self._repository, self._environment)
        needed = lfs.objects_in(project, commit, "--not", *known)
        with self._bare_repository() as git:
            if large := [oid for oid, is_here in needed.items() if is_here]:
                store = lfs.store_in(project.common_directory()).parent
                config = {"remote.origin.url": self._url, "lfs.storage": str(store)}
                for at in range(0, len(large), 500):
                    upload = ("lfs", "push", "--object-id", "origin", *large[at : at + 500])
                    git.with_config(config)(*upload)
            done = git.attempt(
                "push", "--porcelain", "--", self._url, f"{commit}:refs/heads/{branch}"
            )
        if b"[rejected]" in done.stdout:
            raise Diverged
        if done.returncode:
            raise GitError("push", text_of(done.stderr + done.stdout))
        return text_of(done.stderr)

    @contextmanager
    def _bare_repository(self) -> Iterator[Git]:
        project = Git(self._repository, self._environment)
        common = project.common_directory()
        with tempfile.TemporaryDirectory(prefix="hydra-git-") as folder:
            Git(Path(folder), self._environment)("init", "--quiet", "--bare", "--template=")
            if (common / "shallow").exists():
                shutil.copy(common / "shallow", folder)
            # Without a ref to start from, a fetch would download the whole history again.
            (Path(folder) / "refs" / "heads" / "known").write_text(
                project("rev-parse", "HEAD") + "\n"
            )
            shared = {
                "GIT_DIR": folder,
                "GIT_OBJECT_DIRECTORY": str(common / "objects"),
                "GIT_ALLOW_PROTOCOL": "https:http:ssh:file",
            }
            # A relative address is relative to the project.
            yield Git(self._repository, {**self._environment, **shared}, self._config)
