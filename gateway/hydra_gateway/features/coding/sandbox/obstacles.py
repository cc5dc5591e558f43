"""Reading from a command's output what the sandbox may have kept from it."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hydra_channels.escapes import code
from hydra_gateway.base.settings import Settings
from hydra_gateway.features.coding.sandbox.confined_shell import ConfinedResult
from hydra_gateway.features.coding.sandbox.policy import user_home
from hydra_gateway.features.coding.sessions.rules import (
    HOST,
    LOCAL_PORT,
    PRIVATE_HOST,
    READABLE,
    WRITABLE,
)
from hydra_gateway.tools.sandbox.sandbox import Sandbox

_REFUSAL = re.compile(
    r"read-only file system|EROFS|operation not permitted|EPERM|permission denied|EACCES"
    r"|connection refused|ECONNREFUSED|couldn't connect|failed to connect|could not resolve host"
    r"|network is unreachable|ENETUNREACH|name resolution|EAI_AGAIN|docker daemon|docker\.sock"
    r"|no new privileges|could not read username",
    re.IGNORECASE,
)
_ABSENCE = re.compile(r"no such file|ENOENT|not found|does not exist|can't open", re.IGNORECASE)
_WRITING = re.compile(r"read-only file system|EROFS", re.IGNORECASE)
_PATH = re.compile(r"(?<![\w/:.])/[\w.@+-][\w.@+/-]{0,300}")
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1)\W{1,4}(?:port )?(\d{2,5})\b")
_MOST = 3


class Obstacle(NamedTuple):
    """With the kind and subject of the rule that would remove it."""

    kind: str
    subject: str

    @property
    def words(self) -> str:
        verb = {READABLE: "read", WRITABLE: "write", LOCAL_PORT: "reach local port"}
        return f"{verb.get(self.kind, 'reach')} {code(self.subject)}"


def looks_refused(output: str) -> bool:
    return bool(_REFUSAL.search(output))


async def obstacles_in(
    result: ConfinedResult, sandbox: Sandbox, settings: Settings
) -> list[Obstacle]:
    """Only what is really there outside and not inside. It connects to nothing."""
    found = [Obstacle(PRIVATE_HOST if each.private else HOST, str(each)) for each in result.refused]
    output = result.shell.output
    ports = set(map(int, _LOCAL_PORT.findall(output))) - set(sandbox.policy.local_ports)
    if ports and looks_refused(output):
        listening = await asyncio.to_thread(listening_ports)
        found += (Obstacle(LOCAL_PORT, str(port)) for port in sorted(ports & listening))
    lines = (line for line in output.splitlines() if _ABSENCE.search(line) or looks_refused(line))
    named = {path.rstrip("."): line for line in lines for path in _PATH.findall(line)}
    for name, line in list(named.items())[:20]:
        with suppress(OSError):
            outside = Path(name.replace(str(sandbox.scratch / "home"), str(user_home(settings)), 1))
            if _WRITING.search(line):
                found.append(Obstacle(WRITABLE, str(_nearest_existing(outside).resolve())))
            elif outside.exists() and (await sandbox.call(("test", "-e", name))).status:
                found.append(Obstacle(READABLE, str(outside.resolve())))
    opened = {READABLE: sandbox.policy.readable, WRITABLE: sandbox.policy.writable}

    def is_mendable(obstacle: Obstacle) -> bool:
        path, already = Path(obstacle.subject), opened.get(obstacle.kind)
        return already is None or not (path in already or refusal_to_open(path, settings))

    return list(filter(is_mendable, dict.fromkeys(found)))[:_MOST]


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())


def listening_ports() -> set[int]:
    import psutil

    try:
        return {c.laddr.port for c in psutil.net_connections("tcp") if c.laddr and not c.raddr}
    except psutil.Error:  # macOS tells only root.
        return set()


def refusal_to_open(path: Path, settings: Settings) -> str | None:
    """Why no rule may name this path, which is a real one."""
    hydra = settings.home.resolve()
    if path.is_relative_to(hydra) or any(
        each.is_relative_to(path) for each in (hydra, user_home(settings))
    ):
        return "That would open your whole home, or Hydra's own files. Name a narrower path."
    if any(path.is_relative_to(each) for each in ("/proc", "/sys", "/dev")):
        return "The sandbox has its own /proc and /dev, and cannot be given the machine's."
    return None
