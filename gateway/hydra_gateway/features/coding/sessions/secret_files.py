"""A project's `.env` files: what they hold, and keeping them from untrusted code."""

import io
import os
from contextlib import suppress
from pathlib import Path

from dotenv.parser import parse_stream

from hydra_channels.escapes import code
from hydra_gateway.base.settings.loader import secrets_in
from hydra_gateway.tools.workspace.env_files import SECRET_FILE
from hydra_gateway.tools.workspace.merges import named
from hydra_gateway.tools.workspace.worktree import Worktree

_LARGEST = 100_000


def holds_secrets(path: Path) -> bool:
    return bool(SECRET_FILE.search(path.name))


def project_secrets(directory: Path) -> list[str]:
    """The secret values in those at the top of a folder, or one level down. Blocks."""
    found: list[str] = []
    for file in filter(holds_secrets, (*directory.glob(".env*"), *directory.glob("*/.env*"))):
        with suppress(OSError):
            # A command may have made it a link or a pipe.
            descriptor = os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            with open(descriptor, "rb", buffering=0) as source:  # noqa: PTH123
                text = (source.read(_LARGEST) or b"").decode(errors="replace")
            bindings = parse_stream(io.StringIO(text))
            found += secrets_in({b.key: b.value for b in bindings if b.key and b.value})
    return found


def withdraw_secret_files(worktree: Worktree) -> list[str]:
    """Move the untracked ones out of a worktree, once. Returns what to say of that. Blocks."""
    if (done := worktree.state / "secrets-withdrawn").exists():  # Later ones are its own.
        return []
    with worktree.git() as git:
        untracked = git.paths("ls-files", "-z", "--others", "--", ":(glob,icase)**/*.env*")
        names = [name for name in untracked if holds_secrets(Path(name))]
        aside = code(str(worktree.set_aside(names)))
    done.touch()
    return [
        "This session's code is now untrusted and may not have secrets, so I moved "
        f"{named(names)} to {aside}."
    ] * bool(names)
