"""Finding, loading and saving files through a sandbox, with failures put for a model."""

import asyncio
import difflib
import errno
import os
import stat
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from io import FileIO
from itertools import islice
from pathlib import Path
from typing import TypeVar

from hydra_channels.frozen import frozen
from hydra_gateway.tools.agents.toolbox import ToolFailed
from hydra_gateway.tools.sandbox.sandbox import Sandbox
from hydra_gateway.tools.workspace.agent_config import steers_tools

T = TypeVar("T")
MOST_EDITED_BYTES = 8 * 2**20
MOST_ENTRIES = 100_000
_ASK = "To ask the user for it, run a command with the bash tool's `unconfined` argument."
_OFF_THE_DISK = (
    "{0} is not on the disk. A worktree keeps agents' settings only in git: read it with "
    "`git show :{0}`. To change it, write the whole file."
)
_CHANGED = "{} changed meanwhile. Read it, and try again."


@frozen
class Change:
    """None is a file that does not exist."""

    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None = None
    """For a file that has to be made."""


@frozen
class SandboxFiles:
    sandbox: Sandbox

    def absolute(self, path: str) -> Path:
        """Models are told of $TMPDIR, and then use it where no shell expands it."""
        first, _, rest = path.partition("/")
        if first in ("$TMPDIR", "${TMPDIR}"):
            path = f"{self.sandbox.temporary}/{rest}"
        return Path(os.path.normpath(self.sandbox.policy.directory / path))

    async def real(self, path: Path) -> Path:
        """With its links resolved. It need not exist."""
        try:
            with suppress(FileNotFoundError):
                async with self.sandbox.open(path) as opened:
                    return opened.path
            with suppress(FileNotFoundError):  # Only a link that leads nowhere fails otherwise.
                async with self.sandbox.open(path, os.O_NOFOLLOW):
                    pass
        except OSError as error:
            raise await self._explained(path, error) from None
        return await self.real(path.parent) / path.name

    @asynccontextmanager
    async def open(self, real: Path, flags: int = os.O_RDONLY) -> AsyncIterator[int]:
        """Fails if a link has been put in the way since the path was resolved."""
        try:
            async with self.sandbox.open(real, flags | os.O_NOFOLLOW) as opened:
                if opened.path != real:
                    raise ToolFailed(_CHANGED.format(real))
                yield opened.descriptor
        except OSError as error:
            raise await self._explained(real, error) from None

    async def load(self, real: Path, flags: int = os.O_RDWR) -> Change:
        """A change that as yet changes nothing. The flags find out early what is read-only."""
        with suppress(_Missing):
            async with self.open(real, flags) as descriptor:
                status = os.fstat(descriptor)
                data = await in_thread(descriptor, lambda file: file.read(MOST_EDITED_BYTES + 1))
            if len(data) > MOST_EDITED_BYTES:
                raise ToolFailed(f"{real} is too large for this tool. Use the bash tool.")
            return Change(real, data, data, status.st_mode & 0o777)
        return Change(real, None, None)

    async def save(self, changes: Sequence[Change]) -> None:
        """All of them, or none."""
        done: list[Change] = []
        try:
            for change in sorted(changes, key=lambda change: change.after is None):
                await self._save(change)
                done.append(change)
        except ToolFailed as error:
            left = []
            for change in reversed(done):
                try:
                    await self._save(replace(change, before=change.after, after=change.before))
                except ToolFailed:
                    left.append(f" The change to {change.path} could not be undone.")
            raise ToolFailed(f"{error}{''.join(left) or ' No file was changed.'}") from None

    async def missing(self, path: Path) -> ToolFailed:
        if not self._is_own(path):
            return _Missing(f"{path} does not exist, or is outside the sandbox. {_ASK}")
        policy = self.sandbox.policy
        if policy.git_directory and path.is_relative_to(top := policy.directory):
            inside = str(path.relative_to(top))
            if steers_tools(Path(inside)) and ".git" not in Path(inside).parts:
                return _Missing(_OFF_THE_DISK.format(inside))
        names: list[str] = []
        with suppress(OSError):
            async with self.sandbox.open(path.parent, os.O_DIRECTORY) as folder:
                names = await entries(folder.descriptor)
        close = await asyncio.to_thread(difflib.get_close_matches, path.name, names[:5000])
        hint = "".join(f"\n{path.parent / name}" for name in close)
        return _Missing(f"{path} does not exist.{hint and ' Did you mean:'}{hint}")

    async def _save(self, change: Change) -> None:
        path, before, after = change.path, change.before, change.after
        if after is None:
            if (await self.load(await self.real(path), os.O_RDONLY)).before != before:
                raise ToolFailed(_CHANGED.format(path))
            return await self._remove(path)
        flags = os.O_RDWR | (os.O_CREAT | os.O_EXCL if before is None else 0)
        async with self.open(path, flags) as descriptor:
            try:
                if before is None and change.mode is not None:
                    os.fchmod(descriptor, change.mode)
                await in_thread(descriptor, lambda file: _rewrite(file, path, before or b"", after))
            except OSError:
                if before is None:
                    await self._remove(path)
                raise

    async def _remove(self, path: Path) -> None:
        done = await self.sandbox.call(("rm", "-f", "--", str(path)))
        if done.status:
            raise ToolFailed(f"{done.complaint}. It may be outside the sandbox. {_ASK}")

    async def _explained(self, path: Path, error: OSError) -> ToolFailed:
        if error.errno == errno.ENOENT:
            return await self.missing(path)
        if error.errno == errno.EEXIST:
            return ToolFailed(_CHANGED.format(path))
        if error.errno == errno.ELOOP:
            return ToolFailed(f"{path} is a link to nothing, or to outside the sandbox. {_ASK}")
        refused = error.errno in (errno.EACCES, 0) and not self._is_own(path)
        if refused or error.errno in (errno.EROFS, errno.EPERM):
            return ToolFailed(f"{path} is outside the sandbox, or read-only in it. {_ASK}")
        return ToolFailed(f"{path}: {error.strerror or 'The sandbox did not answer in time'}.")

    def _is_own(self, path: Path) -> bool:
        policy = self.sandbox.policy
        own = (policy.directory, self.sandbox.temporary, *policy.writable, *policy.readable)
        named = (each for each in (path, *path.parents) if each in (*own, *policy.hidden))
        return next(named, None) in own


class _Missing(ToolFailed):
    pass


async def in_thread(descriptor: int, work: Callable[[FileIO], T]) -> T:
    """The thread has a descriptor of its own, as it may outlive a caller that is cancelled."""
    if is_folder(descriptor):
        raise IsADirectoryError(errno.EISDIR, "Is a directory")
    file = FileIO(os.dup(descriptor))

    def run() -> T:
        with file:
            return work(file)

    return await asyncio.to_thread(run)


def is_folder(descriptor: int) -> bool:
    return stat.S_ISDIR(os.fstat(descriptor).st_mode)


async def entries(descriptor: int) -> list[str]:
    """A folder's name ends in a slash. Links are not followed: here they would lead out."""
    listing = os.scandir(descriptor)

    def names() -> list[str]:
        with listing:
            found = islice(listing, MOST_ENTRIES)
            return sorted(each.name + "/" * each.is_dir(follow_symlinks=False) for each in found)

    return await asyncio.to_thread(names)


def _rewrite(file: FileIO, path: Path, before: bytes, after: bytes) -> None:
    """In place, which keeps the owner and mode. It grows first, so a full disk spoils nothing."""

    def put(data: bytes, start: int) -> None:
        while start < len(data):
            start += os.pwrite(file.fileno(), data[start:], start)

    if file.read(len(before) + 1) != before:
        raise ToolFailed(_CHANGED.format(path))
    try:
        put(after, len(before))
        put(after[: len(before)], 0)
        os.ftruncate(file.fileno(), len(after))
    except OSError:
        os.ftruncate(file.fileno(), len(before))
        put(before, 0)
        raise
