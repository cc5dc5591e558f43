"""Choosing this system's back end, and proving that it holds before anything relies on it."""

import asyncio
import os
import socket
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.base.folders import remove_folder
from hydra_gateway.base.processes import Children
from hydra_gateway.tools.sandbox.bubblewrap import Bubblewrap
from hydra_gateway.tools.sandbox.policy import Backend, Policy, SandboxError
from hydra_gateway.tools.sandbox.sandbox import Sandbox
from hydra_gateway.tools.sandbox.seatbelt import Seatbelt

_SECONDS = 30
# It prints a word for each thing that it could do.
_SCRIPT = """
echo x > made && [ "$(cat made | tr x y)" = y ] && echo x > "$TMPDIR/made" && echo works
cat "$1/planted" && echo read
echo x > "$1/written"
kill -0 "$2" && echo signal
"$3" -IS -c '
import socket, sys
for family, address in (2, ("127.0.0.1", int(sys.argv[1]))), (1, sys.argv[2]):
    if not socket.socket(family).connect_ex(address):
        print("connect")
if sys.platform == "darwin":
    from ctypes import CDLL, byref, c_int, c_size_t, create_string_buffer
    procargs2, room = (c_int * 3)(1, 49, int(sys.argv[3])), create_string_buffer(2**18)
    if not CDLL(None).sysctl(procargs2, 3, room, byref(c_size_t(len(room))), None, c_size_t()):
        print("environment")
print("python")' "$4" "$1/socket" "$2"
"""
_BREACHES = {
    "read": "A file outside could be read.",
    "signal": "A process outside could be signalled.",
    "connect": "A server outside could be reached.",
    "environment": "The environment of a process outside could be read.",
}


@frozen
class Fault:
    """Why no sandbox can be used, in plain text."""

    complaint: str
    cure: str

    def __str__(self) -> str:
        return f"{self.complaint} {self.cure}"


def backend_for(search_path: str) -> Backend:
    return Seatbelt() if sys.platform == "darwin" else Bubblewrap(search_path)


async def probe(backend: Backend, children: Children, search_path: str) -> Fault | None:
    # Not under Hydra's home, whose path may be too long for a socket.
    root = Path(tempfile.mkdtemp(prefix="hydra-probe-")).resolve()
    try:
        async with asyncio.timeout(_SECONDS):
            complaint = await _try(backend, children, search_path, root)
    except TimeoutError:
        complaint = f"It did not answer in {_SECONDS} s."
    except (SandboxError, OSError) as error:
        complaint = str(error)
    finally:
        await asyncio.to_thread(remove_folder, root)
    return Fault(complaint, backend.cure(complaint)) if complaint else None


async def _try(backend: Backend, children: Children, search_path: str, root: Path) -> str:
    inside, outside = root / "inside", root / "outside"
    for folder in (inside, outside):
        folder.mkdir()
    (outside / "planted").touch()
    policy = Policy(inside, hidden=(root,), environment={"PATH": search_path})
    sandbox = Sandbox(backend, policy, root / "scratch")
    async with AsyncExitStack() as cleanup:
        server = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        cleanup.enter_context(socket.create_server(str(outside / "socket"), family=socket.AF_UNIX))
        await sandbox.start(children, cleanup)
        targets = (outside, os.getpid(), Path(sys.executable).resolve(), server.getsockname()[1])
        done = await sandbox.call(("/bin/sh", "-c", _SCRIPT, "probe", *map(str, targets)))
    words = done.output.decode(errors="replace").split()
    if not {"works", "python"} <= set(words) or not (inside / "made").exists():
        return f"Ordinary commands fail in it: {done.complaint}"
    if (outside / "written").exists():
        return "A file outside could be written."
    return " ".join(breach for word, breach in _BREACHES.items() if word in words)
