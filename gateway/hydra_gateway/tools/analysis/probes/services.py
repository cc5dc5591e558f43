"""Whether something listens where the project expects a service on this machine.

A probe opens a connection to loopback and closes it again, sending nothing.
"""

import re
import socket
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from hydra_gateway.tools.analysis.reports import Probe, Subject
from hydra_gateway.tools.analysis.sources import Files

_MOST, _SECONDS = 30, 0.5
_LOOPBACK = {"localhost": ("127.0.0.1", "::1"), "127.0.0.1": ("127.0.0.1",), "::1": ("::1",)}
_USUAL_PORTS = {
    "postgres": 5432, "postgresql": 5432, "mysql": 3306, "redis": 6379, "mongodb": 27017,
    "amqp": 5672, "http": 80, "https": 443,
}  # fmt: skip
_COMPOSE = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_PUBLISHED = re.compile(
    r"""(?:^\s*-|[\[,])\s*["']?(?:(?:127\.0\.0\.1|0\.0\.0\.0):)?(\d{2,5}):\d+"""
)
_Values = Mapping[str, Mapping[str, str]]


def services(files: Files, examples: _Values, actual: _Values) -> Iterator[Probe]:
    named: dict[str, tuple[str, str, int]] = {}
    for path, values in {**examples, **actual}.items():
        for name, host, port in _addresses(values):
            # Even the port is part of a value, and only an example's values are public.
            named[name] = (
                f"port {port} in {path}" if path in examples else f"in {path}",
                host,
                port,
            )
    for path in _COMPOSE:
        for service, port in _published(files.text(path)):
            named[f"{service}:{port}"] = (f"in {path}", "localhost", port)
    for count, (name, (wanted, host, port)) in enumerate(named.items()):
        if host not in _LOOPBACK or count >= _MOST:
            why = "too many services" if host in _LOOPBACK else "not on this machine's loopback"
            yield Probe(Subject.SERVICE, name, wanted, f"not probed: {why}", None)
        else:
            is_up = any(_listens(address, port) for address in _LOOPBACK[host])
            yield Probe(
                Subject.SERVICE, name, wanted, "listening" if is_up else "not listening", is_up
            )


def _addresses(values: Mapping[str, str]) -> Iterator[tuple[str, str, int]]:
    for name, value in values.items():
        address = value.partition(" ")[0].strip("\"'").removeprefix("jdbc:")
        if (
            name.endswith("HOST")
            and (port := values.get(f"{name[:-4]}PORT"))
            and ":" not in address
        ):
            address = f"{address}:{port}"
        if "://" in address or re.fullmatch(r"(?:[a-z.]+|[\d.]{7,}):\d+", address):
            try:
                parts = urlsplit(address if "://" in address else f"//{address}")
                number = parts.port or _USUAL_PORTS.get(parts.scheme.partition("+")[0])
            except ValueError:
                continue
            if parts.hostname and number:
                yield name, parts.hostname, number


def _published(compose: str) -> Iterator[tuple[str, int]]:
    service, key, depth = "", "", 0
    for line in compose.split("\n"):
        if found := re.match(r"( +)([\w.-]+):", line):
            depth, key = depth or len(found[1]), found[2]
            service = key if len(found[1]) == depth else service
        if key == "ports" and not line.lstrip().startswith("#"):
            yield from ((service, int(n)) for n in _PUBLISHED.findall(line) if int(n) < 2**16)


def _listens(address: str, port: int) -> bool:
    try:
        socket.create_connection((address, port), _SECONDS).close()
    except OSError:
        return False
    return True
