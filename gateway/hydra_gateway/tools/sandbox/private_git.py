"""A sandbox's own git directory, kept in step with the session's branch.

It borrows the user's objects, read-only, and has copies of their refs. So git works as usual there
and can harm nothing. It is written and read only from inside, as commands may put anything in it.
"""

import asyncio
import json
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from itertools import starmap
from pathlib import Path

from hydra_gateway.tools.sandbox.sandbox import Sandbox
from hydra_gateway.tools.workspace import lfs
from hydra_gateway.tools.workspace.git import LFS_FILTER, GitError, text_of
from hydra_gateway.tools.workspace.worktree import Worktree

_SETTINGS = (
    r"^(user\.(name|email)|init\.defaultbranch|extensions\.objectformat|remote\..*\.(url|fetch)"
    r"|submodule\..*\.(url|active)"
    r"|core\.(autocrlf|eol|ignorecase|filemode|precomposeunicode|symlinks|excludesfile))$"
)
_FOR_EVERY_REPOSITORY = ("user.", "init.")
_IDENTITY = {"user.name": "Hydra", "user.email": "hydra@localhost"}
_COPIED = ("shallow", "info/exclude", "info/attributes")
_UNFINISHED = (
    "MERGE_HEAD", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "sequencer",
    "rebase-merge", "rebase-apply", "index.lock",
)  # fmt: skip
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def object_folders(worktree: Worktree) -> list[Path]:
    """The user's: with those that theirs borrows from, their submodules' and LFS's. Blocks."""
    listed = worktree.checkout()("count-objects", "-v").splitlines()
    borrowed = (line.partition(": ")[2] for line in listed if line.startswith("alternate: "))
    found = [_common(worktree) / "objects", *map(Path, borrowed)]
    with worktree.git() as git:
        found += filter(None, (each.borrowed for each in worktree.submodules(git).known()))
    found += filter(Path.exists, [lfs.store_in(_common(worktree))])
    return [each.resolve() for each in found]


class PrivateGit:
    def __init__(self, sandbox: Sandbox, worktree: Worktree) -> None:
        self._sandbox, self._worktree = sandbox, worktree
        self._folder = worktree.sandbox_git_directory
        self._record = worktree.state / "git-position"
        self._position = json.loads(self._record.read_text()) if self._record.exists() else None
        """The worktree's, when the two last agreed."""
        self._lock = asyncio.Lock()

    async def refresh(self) -> None:
        """Give it the user's present settings and refs."""
        async with self._lock:
            await self._refresh()

    async def bring_in_changes(self) -> None:
        """Before a command: follow whatever Hydra or the user has done to the branch."""
        async with self._lock:
            await self._follow()

    async def bring_out_commits(self) -> str | None:
        """After a command: put what it committed on the branch. Returns why that failed."""
        async with self._lock:
            git = ("git", f"--git-dir={self._folder}")
            head = text_of((await self._sandbox.call((*git, "rev-parse", "HEAD"))).output).strip()
            if not _COMMIT.fullmatch(head):
                if head != "HEAD":  # Which a branch with no commit yet gives.
                    self._position = None
                    await self._refresh()
                    await self._follow()
                return None
            if not self._position or head == self._position[0] or await self._follow():
                return None
            with (
                tempfile.TemporaryFile(dir=self._worktree.state) as pack,
                tempfile.TemporaryFile(dir=self._worktree.state) as wanted,
                Path(os.devnull).open("wb") as nothing,
            ):
                os.pwrite(wanted.fileno(), f"{head}\n^{self._position[0]}\n".encode(), 0)
                packing = (*git, "pack-objects", "--revs", "--local", "--stdout", "-q")
                await self._sandbox.run(
                    packing, [each.fileno() for each in (wanted, pack, nothing)]
                )
                pack.seek(0)
                try:
                    await asyncio.to_thread(self._worktree.take_commits, pack, head)
                except GitError as error:
                    return error.complaint.strip()[-500:]
            self._note(self._worktree.position())
            return None

    async def _refresh(self) -> None:
        files, refs = await asyncio.to_thread(self._users_state)
        packed = await self._sandbox.call(("cat", str(self._folder / "packed-refs")))
        rows = (line.split(" ") for line in text_of(packed.output).splitlines())
        own = {row[1]: row[0] for row in rows if len(row) == 2}  # `git gc` may have put them there.
        lines = "".join(f"{commit} {name}\n" for name, commit in (own | refs).items())
        files[self._folder / "packed-refs"] = lines.encode(errors="surrogateescape")
        await asyncio.gather(*starmap(self._sandbox.write, files.items()))

    async def _follow(self) -> bool:
        """Returns whether the branch had moved."""
        worktree, write = self._worktree, self._sandbox.write
        if (now := worktree.position()) == self._position:
            return False
        index = await asyncio.to_thread((worktree.git_directory / "index").read_bytes)
        await write(self._folder / "index", index)
        if moved := not self._position or now[:2] != self._position[:2]:
            ref = f"refs/heads/{worktree.branch}"
            await write(self._folder / ref, f"{now[0]}\n".encode())
            await write(self._folder / "HEAD", f"ref: {ref}\n".encode())
            await self._sandbox.call(("rm", "-rf", *(str(self._folder / n) for n in _UNFINISHED)))
            if now[1]:
                await write(self._folder / "MERGE_HEAD", now[1].encode())
                await write(self._folder / "MERGE_MSG", f"Merge into {worktree.branch}\n".encode())
        self._note(now)
        return moved

    def _note(self, position: list[str]) -> None:
        self._position = position
        (unfinished := self._record.with_suffix(".new")).write_text(json.dumps(position))
        unfinished.replace(self._record)

    def _users_state(self) -> tuple[dict[Path, bytes], dict[str, str]]:
        git, common = self._worktree.checkout(), _common(self._worktree)
        found = text_of(git.attempt("config", "-z", "--get-regexp", _SETTINGS).stdout)
        settings = _IDENTITY | dict(each.partition("\n")[::2] for each in found.split("\0")[:-1])
        copied = {name: common / name for name in _COPIED if (common / name).is_file()}
        files = {self._folder / name: file.read_bytes() for name, file in copied.items()}
        made = (p for p, e in self._worktree.setup_output.files(git).items() if not e.old.exists)
        patterns = "".join("\n/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path) for path in made)
        exclude = self._folder / "info/exclude"  # Or `git add -A` would take in the setup's files.
        files[exclude] = files.get(exclude, b"") + os.fsencode(patterns)
        if settings.pop("core.excludesfile", None):
            with suppress(OSError):
                theirs = Path(git("config", "--type=path", "core.excludesFile")).read_bytes()
                files[self._folder / "info/user-exclude"] = theirs
                settings["core.excludesfile"] = str(self._folder / "info/user-exclude")
        settings["core.repositoryformatversion"] = str(int("extensions.objectformat" in settings))
        settings["gc.auto"] = "0"
        if git.has_plain_lfs:
            files[script := self._folder / LFS_FILTER.name] = LFS_FILTER.read_bytes()
            stores = map(lfs.store_in, (self._folder, common.resolve()))
            command = (Path(sys.executable).resolve(), "-I", "-S", script, *stores)
            settings["filter.lfs.process"] = shlex.join(map(str, command))
        general = {k: v for k, v in settings.items() if k.startswith(_FOR_EVERY_REPOSITORY)}
        files[self._sandbox.scratch / "home" / ".gitconfig"] = _as_config(general)
        files[self._folder / "config"] = _as_config(settings)
        files[self._folder / "objects/info/alternates"] = bytes((common / "objects").resolve())
        shape = "--format=%(refname) %(objectname)"
        listed = git("for-each-ref", shape, "refs/heads", "refs/remotes", "refs/tags").splitlines()
        theirs_alone = (line for line in listed if not re.match("refs/heads/hydra[/-]", line))
        return files, dict(line.partition(" ")[::2] for line in theirs_alone)


def _common(worktree: Worktree) -> Path:
    return worktree.git_directory.parents[1]


def _as_config(settings: Mapping[str, str]) -> bytes:
    """In git's syntax, without the login that a remote's address may hold."""

    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    lines = []
    for key, value in settings.items():
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        header = f"{section} {quoted(subsection)}" if subsection else section
        lines.append(f"[{header}]\n\t{name} = {quoted(re.sub(r'://[^/]*@', '://', value))}\n")
    return "".join(lines).encode(errors="surrogateescape")
