"""A program: the first process inside a sandbox, which does there what Hydra asks.

It needs only the standard library. Its input is a socket, and it ends when that closes. Each
request arrives as a socket of its own, with any streams for a command, and is one line of JSON.
Commands can tamper with this process, so Hydra trusts it no more than them.
"""

import json
import os
import selectors
import signal
import socket
import stat
from contextlib import suppress
from typing import Any

_EXTRA_FILE_FLAGS = os.O_NONBLOCK | os.O_NOCTTY  # Opening a named pipe must not wait.


class Supervisor:
    def __init__(self) -> None:
        self._control = socket.socket(fileno=os.dup(0))
        self._selector = selectors.DefaultSelector()
        self._running: dict[int, tuple[socket.socket, bool]] = {}
        self._groups: set[int] = set()

    def serve(self) -> None:
        wake, waker = socket.socketpair()
        waker.setblocking(False)
        signal.set_wakeup_fd(waker.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        for each in (self._control, wake):
            self._selector.register(each, selectors.EVENT_READ)
        while True:
            key = self._selector.select()[0][0]
            if key.fileobj is wake:
                wake.recv(4096)
                self._reap()
            elif key.data:  # Hydra has hung up on a command.
                _kill(key.data)
                self._finish(key.data, None)
            elif descriptors := socket.recv_fds(self._control, 1, 4)[1]:
                self._handle(*descriptors)
            else:
                break
        for group in self._groups:  # Where no namespace ends them with this process.
            _kill(group)

    def _handle(self, descriptor: int, *streams: int) -> None:
        for each in (descriptor, *streams):
            os.set_inheritable(each, False)
        caller = socket.socket(fileno=descriptor)
        caller.setblocking(True)
        try:
            with caller.makefile("rb") as lines:
                request = json.loads(lines.readline())
            if request["do"] == "run":
                return self._run(caller, streams, request)
            result, opened = _open(request) if request["do"] == "open" else _listen(request)
            _reply(caller, result, opened)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or str(error)
            _reply(caller, {"errno": getattr(error, "errno", None) or 0, "reason": reason})
        finally:
            for stream in streams:
                os.close(stream)

    def _run(self, caller: socket.socket, streams: tuple[int, ...], request: Any) -> None:
        os.chdir(request["folder"])
        pid = os.posix_spawnp(
            request["command"][0],
            request["command"],
            {**os.environ, "PWD": request["folder"]},
            file_actions=[(os.POSIX_SPAWN_DUP2, given, at) for at, given in enumerate(streams)],
            setpgroup=0,  # Builds of Python for an old glibc, such as conda's, lack `setsid` here.
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
        self._groups.add(pid)
        self._running[pid] = (caller, request["leave_jobs"])
        self._selector.register(caller, selectors.EVENT_READ, pid)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] in self._running:
                    self._finish(ended[0], os.waitstatus_to_exitcode(ended[1]))
        self._groups = {group for group in self._groups if _kill(group, 0)}

    def _finish(self, pid: int, status: int | None) -> None:
        caller, leave_jobs = self._running.pop(pid)
        self._selector.unregister(caller)
        if not leave_jobs:
            _kill(pid)
        _reply(caller, {"status": status})


def _open(request: Any) -> tuple[dict[str, object], int]:
    path = request["path"]
    if request["flags"] & os.O_CREAT:
        os.makedirs(os.path.dirname(path), exist_ok=True)  # noqa: PTH103, PTH120
    opened = os.open(path, request["flags"] | _EXTRA_FILE_FLAGS, 0o666)
    if stat.S_IFMT(os.fstat(opened).st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
        os.close(opened)
        raise ValueError("Not a regular file")
    return {"path": os.path.realpath(path)}, opened


def _listen(request: Any) -> tuple[dict[str, object], int]:
    return {}, socket.create_server(("127.0.0.1", request["port"])).detach()


def _reply(caller: socket.socket, result: dict[str, object], *descriptors: int) -> None:
    with caller, suppress(OSError):
        socket.send_fds(caller, [json.dumps(result).encode()], descriptors)
    for each in descriptors:
        os.close(each)


def _kill(group: int, number: int = signal.SIGKILL) -> bool:
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    Supervisor().serve()
