"""Single-use grants, which `shell_guard.sh` demands before it runs a command."""

import hashlib
import shutil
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

    def grant(self, call: str, command: str) -> None:
        self._file(call).write_text(command, encoding="utf-8", errors="replace", newline="")

    def withdraw(self, call: str) -> None:
        self._file(call).unlink(missing_ok=True)

    def _file(self, call: str) -> Path:
        return self._folder / f"grant-{hashlib.sha256(call.encode()).hexdigest()}"
