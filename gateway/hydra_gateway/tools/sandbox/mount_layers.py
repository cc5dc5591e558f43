"""A program: it mounts overlays in namespaces of its own, and then becomes a command.

It needs only the standard library. Its first argument is JSON: for each overlay its folder, its
shared files, its changes, and its work folder, or null for a read-only one. bubblewrap can mount
them itself only from version 0.11.
"""

import ctypes
import json
import os
import signal
import sys

_NEW_USER_AND_MOUNTS = 0x10000000 | 0x00020000
_NO_SETUID_OR_DEVICES = 2 | 4
_LIBRARY = ctypes.CDLL(None, use_errno=True)


def _check(status: int, what: str) -> None:
    if status:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what)


def _enter_namespaces() -> None:
    user, group = os.geteuid(), os.getegid()
    _check(_LIBRARY.unshare(_NEW_USER_AND_MOUNTS), "a user namespace")
    own = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in own.items():
        with open(f"/proc/self/{name}", "w") as file:  # noqa: PTH123
            file.write(text)


def _pinned(folder: str) -> str:
    """A name for it that no swapped link can redirect, and that has no comma or colon."""
    name = f"/proc/self/fd/{os.open(folder, os.O_RDONLY | os.O_DIRECTORY)}"
    if os.path.realpath(name) != folder:
        raise OSError(0, "A link leads to it", folder)
    return name


def _mount(folder: str, shared: str, changes: str, work: str | None) -> None:
    lower, upper = _pinned(shared), _pinned(changes)
    # Without `volatile`, ending a sandbox would wait for the whole disk to be synced.
    layers = (
        f"lowerdir={lower},upperdir={upper},workdir={_pinned(work)},volatile"
        if work
        else f"lowerdir={upper}:{lower}"
    )
    where, options = _pinned(folder).encode(), f"{layers},userxattr,index=off".encode()
    flags = ctypes.c_ulong(_NO_SETUID_OR_DEVICES)
    _check(_LIBRARY.mount(b"overlay", where, b"overlay", flags, options), folder)
    # The kernel makes these unreadable, which would stop a backup or an `rm -r` of Hydra's home.
    for parent, names, files in os.walk(work) if work else ():
        for name in (*names, *files):
            os.chmod(f"{parent}/{name}", 0o700)  # noqa: PTH101


if __name__ == "__main__":
    try:
        _enter_namespaces()
        for each in json.loads(sys.argv[1]):
            _mount(*each)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
            signal.signal(number, signal.SIG_DFL)
        os.execvp(sys.argv[2], sys.argv[2:])
    except OSError as error:
        sys.exit(f"Shared packages could not be mounted. {error.strerror}: {error.filename}")
