"""Running git without running anything that a repository's hooks or configuration name."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO

from hydra_channels.escapes import block
from hydra_gateway.base.errors import TurnError

_SECONDS = 600
_SAFE = {
    "core.hooksPath": "/dev/null",
    "core.fsmonitor": "false",
    "core.alternateRefsCommand": "true",
    "core.ignoreStat": "false",
    "core.splitIndex": "false",
    "core.quotePath": "false",
    "core.safecrlf": "false",
    "core.bigFileThreshold": "32m",  # Larger files are streamed, and not compared line by line.
    "commit.gpgSign": "false",
    "log.showSignature": "false",
    "submodule.recurse": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
# Drivers are named by whoever defines them, so each one that is found gets these instead.
_HARMLESS_DRIVERS = {
    "filter": {"clean": "", "smudge": "", "process": "", "required": "false"},
    "merge": {"driver": "git merge-file %A %O %B"},
    "hook": {"enabled": "false"},
}
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_ALLOW_PROTOCOL": "none",
}
LFS_FILTER = Path(__file__).with_name("lfs_filter.py")
LFS_STORE = "HYDRA_LFS_STORE"
"""The variable that has Hydra's own filter stand in for a configured Git LFS."""


class GitError(TurnError):
    def __init__(self, command: str, complaint: str) -> None:
        complaint = readable(complaint)
        super().__init__(f"`git {command}` failed:\n{block(complaint.strip()[-1500:] or '?')}")
        self.complaint = complaint


class Git:
    """Runs git in one folder.

    Make one for each piece of work: it looks at the configuration only once.
    """

    def __init__(
        self,
        folder: Path,
        environment: Mapping[str, str],
        config: Mapping[str, str] | None = None,
    ) -> None:
        self.folder = folder
        self._environment, self._config = _ENVIRONMENT | dict(environment), config or {}

    def __call__(self, *arguments: str, stdin: str | IO[bytes] = "", **environment: str) -> str:
        done = self.attempt(*arguments, stdin=stdin, **environment)
        if done.returncode:
            raise GitError(arguments[0], text_of(done.stderr or done.stdout))
        return text_of(done.stdout).removesuffix("\n")

    def with_config(self, config: Mapping[str, str], **environment: str) -> "Git":
        return self.at(self.folder, config, **environment)

    def at(self, folder: Path, config: Mapping[str, str], **environment: str) -> "Git":
        """The same repository's git, started in another folder."""
        git = Git(folder, self._environment | environment, {**self._config, **config})
        return git.configured_like(self)

    def maybe(self, *arguments: str) -> str | None:
        """Git's output, or None if it fails: for questions that it answers with its exit status."""
        done = self.attempt(*arguments)
        return None if done.returncode else text_of(done.stdout).removesuffix("\n")

    def paths(self, *arguments: str, stdin: str = "", **environment: str) -> list[str]:
        """The paths printed by a command that was given -z."""
        return self(*arguments, stdin=stdin, **environment).split("\0")[:-1]

    def commit_of(self, name: str) -> str | None:
        return self.maybe("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def has_object(self, name: str) -> bool:
        """In a worktree, a loose one is found without starting git."""
        own = self._environment.get("GIT_DIR")
        is_loose = own and Path(own, "../../objects", name[:2], name[2:]).exists()
        return bool(is_loose) or self.maybe("cat-file", "-e", name) is not None

    def users_setting(self, *arguments: str) -> str | None:
        """A setting as the user has it, without what Hydra overrides."""
        done = self._run(("config", "--get", *arguments), "", {})
        return None if done.returncode else text_of(done.stdout).removesuffix("\n")

    def tree_of(self, commit: str) -> str:
        return self("rev-parse", f"{commit}^{{tree}}")

    def common_directory(self) -> Path:
        """The git directory that all of a repository's worktrees share."""
        return Path(self("rev-parse", "--path-format=absolute", "--git-common-dir"))

    def branch(self) -> str | None:
        """The branch that is checked out, if any is."""
        return self.maybe("symbolic-ref", "--short", "--quiet", "HEAD")

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.maybe("merge-base", "--is-ancestor", ancestor, commit) is not None

    def ignored(self, paths: Iterable[str], *options: str) -> list[str]:
        asked = "\0".join(f"./{path}" for path in paths)  # A leading colon would be read as magic.
        found = self.attempt("check-ignore", "-z", "--stdin", *options, stdin=asked).stdout
        return [name.removeprefix("./") for name in text_of(found).split("\0")[:-1]]

    def attempt(
        self, *arguments: str, stdin: str | IO[bytes] = "", **environment: str
    ) -> subprocess.CompletedProcess[bytes]:
        return self._run(arguments, stdin, self._overrides | environment)

    def start(self, *arguments: str, stderr: IO[bytes]) -> subprocess.Popen[bytes]:
        """A command to talk to through pipes, which the caller has to end."""
        pipe = subprocess.PIPE
        return self._start(arguments, self._overrides, pipe, pipe, stderr)

    def configured_like(self, other: "Git") -> "Git":
        """Itself, which need not look at the configuration of the repository again."""
        self._configured = other._configured
        return self

    @cached_property
    def drivers(self) -> set[str]:
        """The drivers that are configured, such as `filter.lfs`."""
        return {name.rpartition(".")[0] for name in self._configured if name[:4] != "lfs."}

    @property
    def has_plain_lfs(self) -> bool:
        """Whether Git LFS is configured, with no extension and its objects in the usual place."""
        return "filter.lfs" in self.drivers and not any(n[:4] == "lfs." for n in self._configured)

    def filtered(self, files: list[str]) -> list[str]:
        """Those that need a filter which is configured, and which this git does not run."""
        skipped = {name for name in self.drivers if name.startswith("filter.")}
        if self.has_plain_lfs and self._environment.get(LFS_STORE):
            skipped.remove("filter.lfs")
        if not files or not skipped:
            return []
        answers = self.paths("check-attr", "-z", "--stdin", "filter", stdin="\0".join(files))
        pairs = zip(answers[::3], answers[2::3], strict=True)
        return [file for file, name in pairs if f"filter.{name}" in skipped]

    def send_objects(self, tree: str, receiver: "Git") -> None:
        """Copy a tree and all that is in it. The receiver hashes each object for itself."""
        if receiver.maybe(*(whole := ("rev-list", "--quiet", "--objects", tree))) is None:
            with tempfile.TemporaryFile() as pack:
                packing = ("pack-objects", "--revs", "--stdout", "-q")
                self._run(packing, f"{tree}\n", self._overrides, pack)
                pack.seek(0)
                receiver("index-pack", "--stdin", stdin=pack)
            receiver(*whole)

    @cached_property
    def _configured(self) -> list[str]:
        keys = rf"^({'|'.join(_HARMLESS_DRIVERS)})\..*\.|^lfs\.(storage|extension)"
        search = ("config", "-z", "--name-only", "--get-regexp", keys)
        return text_of(self._run(search, "", {}).stdout).split("\0")[:-1]

    @cached_property
    def _overrides(self) -> dict[str, str]:
        config = _SAFE | dict(self._config)
        for driver in self.drivers:
            harmless = _HARMLESS_DRIVERS[driver.partition(".")[0]]
            config |= {f"{driver}.{key}": value for key, value in harmless.items()}
        if self.has_plain_lfs and self._environment.get(LFS_STORE):
            process = shlex.join((sys.executable, "-I", "-S", str(LFS_FILTER)))
            config |= {"filter.lfs.process": process, "filter.lfs.required": "true"}
        overrides = {"GIT_CONFIG_COUNT": str(len(config))}
        for index, (key, value) in enumerate(config.items()):
            overrides |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return overrides

    def _start(
        self,
        arguments: tuple[str, ...],
        environment: Mapping[str, str],
        stdin: IO[bytes] | int,
        stdout: IO[bytes] | int,
        stderr: IO[bytes] | int,
    ) -> subprocess.Popen[bytes]:
        try:
            return _Process(
                ("git", *arguments),
                cwd=self.folder,
                env=self._environment | dict(environment),
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,  # With no terminal, ssh cannot stop to ask for anything.
            )
        except OSError as error:
            raise GitError(arguments[0], f"{error.strerror}: {error.filename}") from None

    def _run(
        self,
        arguments: tuple[str, ...],
        stdin: str | IO[bytes],
        environment: Mapping[str, str],
        stdout: IO[bytes] | int = subprocess.PIPE,
    ) -> subprocess.CompletedProcess[bytes]:
        given = stdin.encode(errors="surrogateescape") if isinstance(stdin, str) else None
        source = subprocess.PIPE if isinstance(stdin, str) else stdin
        process = self._start(arguments, environment, source, stdout, subprocess.PIPE)
        with process:
            try:
                output, complaint = process.communicate(given, _SECONDS)
            except BaseException as error:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)  # With what it started, such as ssh.
                if isinstance(error, subprocess.TimeoutExpired):
                    late = f"It took more than {_SECONDS // 60} minutes."
                    raise GitError(arguments[0], late) from None
                raise
        return subprocess.CompletedProcess(process.args, process.returncode, output, complaint)


class _Process(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        """Git's output ends only as it exits. Given a timeout, this would poll, and add 1 ms."""
        return super().wait()


def text_of(output: bytes) -> str:
    return output.decode(errors="surrogateescape")


def readable(name: str) -> str:
    """A name from git as text that can be stored and sent, whatever bytes it has."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
