"""What an agent's shell runs first: `shell_guard.sh`, with its grants, and `note_session.sh`."""

import hashlib
import re
import shutil
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path


class ShellGuard:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.shell = folder / "bash"  # OpenCode goes by the name to tell which syntax to expect.

    def install(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(mode=0o700, parents=True)
        self.shell.write_bytes(files(__package__).joinpath("shell_guard.sh").read_bytes())
        self.shell.chmod(0o700)
        note = files(__package__).joinpath("note_session.sh").read_bytes()
        (self._folder / ".zshenv").write_bytes(note)

    def variables(self, passed: Mapping[str, str]) -> dict[str, str]:
        """Those that have any agent's shell note its session, unless the owner has set one."""
        ours = {"ZDOTDIR": str(self._folder), "BASH_ENV": str(self._folder / ".zshenv")}
        # bash expands that name as it would a word in double quotes.
        ours["BASH_ENV"] = re.sub(r"[$`\\]", r"\\\g<0>", ours["BASH_ENV"])
        # A first-level bash whose input is a socket, as Node.js's pipes are, ignores BASH_ENV.
        return {} if ours.keys() & passed.keys() else ours | {"SHLVL": "1"}

    def grant(self, call: str, command: str) -> None:
        self._file(call).write_text(command, encoding="utf-8", errors="replace", newline="")

    def withdraw(self, call: str) -> None:
        self._file(call).unlink(missing_ok=True)

    def _file(self, call: str) -> Path:
        return self._folder / f"grant-{hashlib.sha256(call.encode()).hexdigest()}"
