"""The macOS back end: a Seatbelt profile that refuses whatever the policy does not name."""

import os
import secrets
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hydra_gateway.base.processes import seatbelt_name
from hydra_gateway.tools.sandbox.pause import paused_by_signals
from hydra_gateway.tools.sandbox.policy import Launch, Policy, SandboxError
from hydra_gateway.tools.sandbox.seatbelt_ports import listening_ports, port_rules

if TYPE_CHECKING:
    import psutil

_SYSTEM = (
    "/usr", "/bin", "/sbin", "/opt", "/nix/store", "/Applications", "/private/etc",
    "/System/Library", "/System/Cryptexes", "/System/iOSSupport", "/System/Volumes/Preboot",
    "/Library/Apple", "/Library/Developer", "/Library/Fonts", "/Library/Frameworks",
    "/Library/Java", "/Library/Perl", "/Library/Python", "/Library/Ruby", "/Library/TeX",
    "/Library/Preferences/Logging", "/Library/Preferences/.GlobalPreferences.plist",
    "/Library/Preferences/com.apple.dt.Xcode.plist",
    "/private/var/db/timezone", "/private/var/db/xcode_select_link", "/private/var/select",
)  # fmt: skip
_HOMEBREW_DATABASES = ("/opt/homebrew/var", "/usr/local/var")
_USER_FOLDERS = (65537, 65538)  # _CS_DARWIN_USER_TEMP_DIR and _CS_DARWIN_USER_CACHE_DIR

_READ, _WRITE = "file-read*", "file-write* file-link file-clone network-bind network-inbound"
_CONNECT = "network-outbound"  # With a path, the network operations are about Unix sockets.
_HIDDEN = (f"deny {_READ} {_WRITE} {_CONNECT}",)
_READABLE = (f"allow {_READ}", f"deny {_WRITE} {_CONNECT}")
_WRITABLE = (f"allow {_READ} {_WRITE} {_CONNECT}",)

# The disk ignores case, and takes more than two letters for an "s".
_OPENCODE = "[oO][pP][eE][nN][cC][oO][dD][eE]"
_AGENT_SETTINGS = (f"[.]{_OPENCODE}", f"{_OPENCODE}[.][jJ][^/.]+[oO][nN][cC]?")
_GIT = "[.][gG][iI][tT]"

_NESTED = "Hydra itself runs in a sandbox, and macOS allows none inside another. Start it outside."
_REPORT = (
    "Run hydra-bot doctor --report, and put that in a bug report with what this prints: "
    "log show --last 5m --predicate 'sender == \"Sandbox\"'"
)


class Seatbelt:
    name = "Seatbelt"
    shares_loopback = True

    def __init__(
        self,
        program: str = "/usr/bin/sandbox-exec",
        listening: Callable[[], set[int]] = listening_ports,
    ) -> None:
        self._program, self._listening = program, listening

    def launch(self, policy: Policy, scratch: Path, proxy_port: int) -> Launch:
        if not os.access(self._program, os.X_OK):
            raise SandboxError(f"{self._program} is missing.")
        mark, scratch = secrets.token_hex(16), scratch.resolve()
        temporary, suffix = scratch / "tmp", f"hydra-{mark[:8]}"
        user_folders = _make_user_folders(suffix)
        environment = {
            # Apple's tools ask the system for their folders, and ignore HOME and TMPDIR.
            "DIRHELPER_USER_DIR_SUFFIX": suffix,
            "CFFIXED_USER_HOME": str(scratch / "home"),
            "xcrun_db": str(temporary / "xcrun_db"),
            "TMPPREFIX": str(temporary / "zsh"),
            **_install_git_shim(policy, scratch / "bin"),
        }
        profile = _Profile(self._program, scratch / "profile.sb")
        profile.add(f'(allow mach-lookup (global-name "{seatbelt_name(mark)}"))')
        profile.add_paths(policy, scratch, user_folders)
        ports = port_rules({proxy_port, *policy.local_ports}, self._listening(), profile.prefix)
        return Launch(profile.prefix(ports), temporary, environment, mark, user_folders)

    def paused(
        self, processes: Callable[[], list["psutil.Process"]]
    ) -> AbstractContextManager[None]:
        return paused_by_signals(processes)

    def cure(self, complaint: str) -> str:
        return _NESTED if "sandbox_apply" in complaint else _REPORT


class _Profile:
    """Its text holds no path: each is a parameter, which Seatbelt never parses."""

    def __init__(self, program: str, file: Path) -> None:
        self._program, self._file = program, file
        self._rules = [Path(__file__).with_name("seatbelt.sb").read_text()]
        self._parameters: dict[Path, str] = {}

    def add(self, rule: str) -> None:
        self._rules.append(rule)

    def add_paths(self, policy: Policy, scratch: Path, user_folders: Iterable[Path]) -> None:
        writable = [policy.directory, scratch / "tmp", scratch / "home", *user_folders]
        writable += filter(None, [*policy.writable, policy.git_directory])
        access: dict[Path, tuple[str, ...]] = {
            **dict.fromkeys(map(Path, _SYSTEM), _READABLE),
            **dict.fromkeys((*map(Path, _HOMEBREW_DATABASES), *policy.hidden, scratch), _HIDDEN),
            **dict.fromkeys((*policy.readable, scratch / "bin"), _READABLE),
            **dict.fromkeys(writable, _WRITABLE),
        }
        for path in sorted(access, key=lambda path: len(path.parts)):
            for rule in access[path]:
                self.add(f"({rule} (subpath {self._name(path)}))")
        # A command's streams may be files there, and Node.js ends if it cannot look at them.
        self.add(f"(allow file-read-metadata (subpath {self._name(scratch)}))")

        # A rule goes by the path, so neither its subject nor a folder above it may be moved.
        on_the_way = {each for path in access for each in (path, *path.parents)}
        for path in sorted(on_the_way):
            if any(map(path.is_relative_to, writable)):
                self.add(f"(deny file-write-unlink (literal {self._name(path)}))")
        # A folder is cloned in one call, with no check of what is in it.
        hidden = [path for path in access if access[path] is _HIDDEN]
        for path in sorted({parent for each in hidden for parent in each.parents}):
            self.add(f"(deny file-clone (literal {self._name(path)}))")

        has_pointer = policy.git_directory or (policy.directory / ".git").is_file()
        top = "^" + "/[^/]+" * (len(policy.directory.parts) - 1)
        inside = f"(subpath {self._name(policy.directory)})"
        for name in (*_AGENT_SETTINGS, *([_GIT] if has_pointer else [])):
            self.add(f'(deny {_WRITE} (require-all {inside} (regex #"{top}/{name}(/.*)?$")))')

    def prefix(self, last_rules: str) -> list[str]:
        """Writes the profile, and returns the command line that applies it."""
        self._file.write_text("\n".join([*self._rules, last_rules, ""]))
        definitions = (f"-D{name}={path}" for path, name in self._parameters.items())
        return [self._program, "-f", str(self._file), *definitions, "--"]

    def _name(self, path: Path) -> str:
        name = self._parameters.setdefault(path, f"PATH_{len(self._parameters)}")
        return f'(param "{name}")'


def _make_user_folders(suffix: str) -> tuple[Path, ...]:
    made = []
    for number in _USER_FOLDERS if sys.platform == "darwin" else ():
        with suppress(OSError, ValueError):
            if parent := os.confstr(number):
                (folder := Path(parent, suffix).resolve()).mkdir(mode=0o700)
                made.append(folder)
    return tuple(made)


def _install_git_shim(policy: Policy, folder: Path) -> dict[str, str]:
    """Nothing can be mounted over the worktree's `.git`. Returns the variables that it needs."""
    search_path = policy.environment.get("PATH", os.defpath)
    if not policy.git_directory or not (git := shutil.which("git", path=search_path)):
        return {}
    values = {"git": git, "worktree": policy.directory, "git_directory": policy.git_directory}
    lines = [f"hydra_{name}={shlex.quote(str(value))}" for name, value in values.items()]
    text = "\n".join(["#!/bin/sh", *lines, Path(__file__).with_name("git_shim.sh").read_text()])
    folder.mkdir()
    (folder / "git").write_bytes(os.fsencode(text))
    (folder / "git").chmod(0o700)
    return {"PATH": f"{folder}{os.pathsep}{search_path}"}
