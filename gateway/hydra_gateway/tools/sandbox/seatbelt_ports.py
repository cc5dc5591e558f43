"""Which loopback ports a sandbox on macOS may connect to, where loopback is the machine's own.

Seatbelt has no ranges, cannot tell whose a listener is, and takes seconds to compile a rule for
every port. Some versions also ignore a refusal of one port under a rule that allows them all.
"""

import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

# Refused even before anything listens: ssh, file and screen sharing, Docker, debuggers, databases.
_SERVICES = {22, 445, 2375, 2376, 3306, 5037, 5432, 5900, 6379, 9222, 9229, 11434, 27017}
_DEVELOPMENT = {
    *range(3000, 3100), *range(4000, 4400), *range(5000, 5200), *range(8000, 8100),
    *range(9000, 9100), 1234, 1313, 6006, 8787, 8888, 24678,
}  # fmt: skip
_LISTENER = re.compile(r"^tcp\S*\s+\d+\s+\d+\s+\S+\.(\d+)\s+\S+\s+LISTEN", re.MULTILINE)
_SECONDS = 10
# A socket that listens cannot connect, so nothing is sent. The sandbox is asked before that shows.
_TRIAL = """
import errno, socket, sys
for family, host in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
    with socket.create_server((host, 0), family=family) as own:
        refused = lambda port: own.connect_ex((host, int(port))) == errno.EPERM
        if refused(own.getsockname()[1]) or not all(map(refused, sys.argv[1:])):
            sys.exit(1)
"""


def port_rules(granted: set[int], busy: set[int], prefix: Callable[[str], list[str]]) -> str:
    """All ports but the busy ones if that proves to hold, else the usual free ones. Blocks.

    `prefix` gives the command line that runs a program under some rules.
    """
    refused = (busy | _SERVICES) - granted
    # Each protocol is named, since a refusal has no effect under an allowance for "ip".
    broad = "\n".join(
        f"({action} network-outbound {_remotes(ports, 'tcp4', 'tcp6')})"
        for action, ports in (("allow", ["*"]), ("deny", sorted(refused)))
    )
    trial = [str(Path(sys.executable).resolve()), "-IS", "-c", _TRIAL, *map(str, refused)]
    if _output([*prefix(broad), *trial]) is not None:
        return broad
    return f"(allow network-outbound {_remotes(sorted(granted | _DEVELOPMENT - refused), 'ip')})"


def listening_ports(netstat: str = "/usr/sbin/netstat") -> set[int]:
    """Without root, psutil sees only the user's own. netstat sees all, where macOS lets it."""
    import psutil

    ports = set(map(int, _LISTENER.findall(_output([netstat, "-an", "-p", "tcp"]) or "")))
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError, RuntimeError):
            sockets = process.net_connections("tcp")
            ports.update(each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN)
    return ports


def _remotes(ports: Iterable[object], *protocols: str) -> str:
    return " ".join(f'(remote {each} "localhost:{port}")' for port in ports for each in protocols)


def _output(command: list[str]) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            command, cwd="/", env={}, stderr=subprocess.DEVNULL, timeout=_SECONDS, errors="replace"
        )
    return None
