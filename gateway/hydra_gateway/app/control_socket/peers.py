"""Who is at the other end of the socket, according to the kernel."""

import os
import socket
import struct
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from hydra_gateway.base.processes import Children

if TYPE_CHECKING:
    import psutil

_SOL_LOCAL, _LOCAL_PEERCRED, _LOCAL_PEERPID = 0, 1, 2  # From macOS's <sys/un.h>.
_XUCRED_BYTES = 76


class Peer(NamedTuple):
    pid: int
    uid: int


def peer_of(connection: socket.socket) -> Peer:
    if sys.platform == "linux":
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return Peer(*struct.unpack_from("iI", credentials))
    credentials = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, _XUCRED_BYTES)
    _, uid = struct.unpack_from("II", credentials)
    return Peer(connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID), uid)


def is_started_by_hydra(pid: int, children: Children) -> bool:
    """Also true of a process that has gone, as one would that had handed its connection on.

    One that has shed its environment is known by its parents, and an orphan by its session.
    """
    import psutil

    try:
        peer = psutil.Process(pid)
        kin = [peer, *peer.parents()]
        session = os.getsid(pid)
    except (psutil.Error, OSError):
        return True
    with suppress(psutil.Error):
        leader = psutil.Process(session)
        kin += [leader, *leader.parents()]
    return any(map(_is_own_child, kin)) or children.include_any(kin)


def _is_own_child(process: "psutil.Process") -> bool:
    """As `Children` starts them."""
    import psutil

    with suppress(psutil.Error, OSError):
        return process.ppid() == os.getpid() and os.getsid(process.pid) == process.pid
    return False
