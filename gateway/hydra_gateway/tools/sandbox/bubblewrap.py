"""The Linux back end: new namespaces, in which only what the policy names is mounted."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from hydra_gateway.tools.sandbox.layers import mounting, stored_at
from hydra_gateway.tools.sandbox.pause import paused_by_ptrace
from hydra_gateway.tools.sandbox.policy import ORIGINAL, Launch, Policy, SandboxError

if TYPE_CHECKING:
    import psutil

_SYSTEM = (
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys",
    "/nix/store", "/run/current-system", "/snap", "/home/linuxbrew",
    "/var/cache/fontconfig", "/var/lib/ca-certificates", "/var/lib/dpkg",
)  # fmt: skip
# The real root may write to these with no capability at all.
_KERNEL_SETTINGS = ("sys", "sysrq-trigger", "irq", "bus", "fs", "mtrr", "acpi", "scsi", "driver")
_TMP = Path("/tmp")
# Root keeps its capabilities unless they are dropped. As process 1 the supervisor cannot be killed.
_ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--as-pid-1", "--new-session")
_INSTALL = "Install bubblewrap: sudo apt install bubblewrap (or with dnf, pacman or zypper)."
_APPARMOR = (
    "Ubuntu lets bubblewrap run only under its AppArmor profile: sudo apt install "
    "apparmor-profiles && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict "
    "/etc/apparmor.d/ && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)
_CONTAINER = (
    "A container refuses user namespaces by default. Start it with --security-opt "
    "seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined."
)
_NAMESPACES = "Allow user namespaces: sudo sysctl user.max_user_namespaces=15000"


class Bubblewrap:
    name = "bubblewrap"
    shares_loopback = False

    def __init__(self, search_path: str) -> None:
        self._search_path = search_path

    def launch(self, policy: Policy, scratch: Path, proxy_port: int) -> Launch:
        if not (program := shutil.which("bwrap", path=self._search_path)):
            raise SandboxError("bubblewrap is not installed.")
        system = [path for path in map(Path, _SYSTEM) if path.exists()]
        writable = [policy.directory, scratch / "home", *policy.writable]
        writable += filter(None, [policy.git_directory])
        readable = [*policy.readable, *(path for path in system if not path.is_symlink())]
        shown = [_TMP, *readable, *writable]
        unwanted = (*policy.hidden, *_private_system_files(), *_sockets_within(readable))
        stored = {p: stored_at(p, policy.layers) for p in unwanted if _within(p, shown)}
        hidden = [path for path in stored if stored[path].exists() and path not in shown]
        hidden_folders = [path for path in hidden if stored[path].is_dir()]

        mounts: dict[Path, tuple[object, ...]] = {}
        mounts |= {path: ("--symlink", path.resolve()) for path in system if path.is_symlink()}
        mounts |= dict.fromkeys(hidden, ("--ro-bind", os.devnull))
        mounts |= dict.fromkeys(hidden_folders, ("--tmpfs",))
        mounts |= {path: ("--ro-bind-try", path) for path in readable}
        mounts |= {path: ("--bind", path) for path in writable}
        mounts |= dict.fromkeys((_TMP, Path("/var/tmp")), ("--bind", scratch / "tmp"))
        mounts |= {Path("/proc", n): ("--ro-bind-try", f"/proc/{n}") for n in _KERNEL_SETTINGS}
        if policy.stand_in:
            mounts[policy.directory] = ("--bind", policy.stand_in)
            mounts[policy.directory / ORIGINAL] = ("--ro-bind", policy.directory)
        if policy.git_directory:
            (pointer := scratch / "git-pointer").write_text(f"gitdir: {policy.git_directory}\n")
            mounts[policy.directory / ".git"] = ("--ro-bind", pointer)

        arguments: list[object] = [program, *_ISOLATION, "--proc", "/proc", "--dev", "/dev"]
        for path in sorted(mounts, key=lambda path: len(path.parts)):
            arguments += (*mounts[path], path)
        for path in (*hidden_folders, Path("/")):
            arguments += ("--remount-ro", path)
        return Launch([*mounting(policy.layers), *map(str, arguments), "--"], _TMP)

    def paused(
        self, processes: Callable[[], list["psutil.Process"]]
    ) -> AbstractContextManager[None]:
        return paused_by_ptrace(processes)

    def cure(self, complaint: str) -> str:
        if not shutil.which("bwrap", path=self._search_path):
            return _INSTALL
        if any(Path(marker).exists() for marker in ("/.dockerenv", "/run/.containerenv")):
            return _CONTAINER
        with suppress(OSError):
            if Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").read_text() == "1\n":
                return _APPARMOR
        return _NAMESPACES


def _within(path: Path, folders: list[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


@cache
def _private_system_files() -> tuple[Path, ...]:
    """What in /etc is not for everyone. Root, or a group of the user's, could read it inside."""

    def walk(folder: str) -> Iterator[Path]:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                mode = entry.stat(follow_symlinks=False).st_mode
                if not mode & stat.S_IROTH:
                    yield Path(entry.path)
                elif stat.S_ISDIR(mode):
                    yield from walk(entry.path)

    return tuple(walk("/etc"))


def _sockets_within(folders: list[Path]) -> set[Path]:
    """A read-only mount does not stop a connection to a socket."""
    rows = Path("/proc/net/unix").read_text(errors="surrogateescape").splitlines()
    names = {row.split(maxsplit=7)[-1] for row in rows}
    bound = (Path(name).resolve() for name in names if name.startswith("/"))
    return {path for path in bound if _within(path, folders)}
