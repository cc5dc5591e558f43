"""Where a sandbox asks to connect: one spelling for each host, and whether it is private."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from hydra_channels.frozen import frozen

Address = IPv4Address | IPv6Address
Resolver = Callable[[str], Awaitable[Sequence[str]]]
"""Gives a name's addresses, or raises OSError."""

LOOPBACK = ("127.0.0.1", "::1")
_AUTHORITY = re.compile(r"(\[[0-9a-fA-F:.]+\]|[^:\[\]]+)(?::([0-9]{1,5}))?")
_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_ENDS_IN_A_NUMBER = re.compile(r"(.*\.)?([0-9]+|0x[0-9a-f]*)")
_NAT64, _UNICAST = ip_network("64:ff9b::/96"), ip_network("2000::/3")
# Older releases of Python call most of this range global.
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
# A lookup cannot be cancelled, so slow ones must not fill the threads that the rest of Hydra uses.
_LOOKUPS = ThreadPoolExecutor(8, "lookup")


@frozen
class Destination:
    host: str
    """A lower-case ASCII name, or an address in its usual spelling with no brackets."""
    port: int
    private: bool
    """It is, or resolves to, an address that is not global, or one of this machine's own."""

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return self.host if self.port in (80, 443) else self.authority


def parse_destination(authority: str, default_port: int, own: Collection[Address]) -> Destination:
    """`host[:port]`, judged with no lookup. Raises ValueError."""
    match = _AUTHORITY.fullmatch(authority)
    if not match or not 0 < (port := int(match[2] or default_port)) < 2**16:
        raise ValueError(authority)
    if match[1].startswith("["):
        host = str(_address(str(IPv6Address(match[1][1:-1]))))
    else:
        host = match[1].encode("idna").decode().lower().removesuffix(".")
        if len(host) > 253 or not _NAME.fullmatch(host):
            raise ValueError(authority)
        if _ENDS_IN_A_NUMBER.fullmatch(host):
            try:
                host = socket.inet_ntoa(socket.inet_aton(host))
            except OSError:
                raise ValueError(authority) from None
    return Destination(host, port, any(is_private(each, own) for each in _known_addresses(host)))


def is_private(text: str, own: Collection[Address]) -> bool:
    address = _address(text)
    if address in own:
        return True
    if isinstance(address, IPv6Address):
        carried = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour
        if carried:
            return is_private(str(carried), own)
        return address not in _UNICAST or not address.is_global
    return not address.is_global or address.is_multicast or address in _PROTOCOL_ASSIGNMENTS


async def permitted_addresses(
    destination: Destination,
    permit: Callable[[Destination], Awaitable[None]],
    resolve: Resolver,
    own: Collection[Address],
) -> Sequence[str]:
    """The addresses that `permit` has passed, and none if the name does not resolve."""
    await permit(destination)  # First, because a lookup carries the name out.
    if known := _known_addresses(destination.host):
        return known
    try:
        found = await resolve(destination.host)
    except OSError:
        return ()
    if any(is_private(each, own) for each in found):
        await permit(replace(destination, private=True))
    return found


def users_proxy(destination: Destination, scheme: str, variables: Mapping[str, str]) -> str | None:
    """The URL of the user's own proxy, if their variables send this destination through one."""

    def setting(name: str) -> str:
        return (variables.get(name) or variables.get(name.upper()) or "").strip()

    known = [_address(each) for each in _known_addresses(destination.host)]
    if any(each.is_loopback or each.is_unspecified for each in known):
        return None
    for entry in setting("no_proxy").lower().replace(",", " ").split():
        if entry == "*":
            return None
        with suppress(ValueError):
            if any(each in ip_network(entry, strict=False) for each in known):
                return None
        with suppress(ValueError):
            direct = parse_destination(entry.lstrip("*."), destination.port, ())
            if f".{destination.authority}".endswith(f".{direct.authority}"):
                return None
    url = setting(f"{scheme}_proxy") or setting("all_proxy")
    return (url if "://" in url else f"http://{url}") if url else None


async def look_up(name: str) -> list[str]:
    found = await asyncio.get_running_loop().run_in_executor(
        _LOOKUPS, socket.getaddrinfo, name, None, socket.AF_UNSPEC, socket.SOCK_STREAM
    )
    # IPv4 first: where it is missing it fails at once, while broken IPv6 tends to hang.
    return list(dict.fromkeys(str(each[4][0]) for each in sorted(found, key=lambda each: each[0])))


def own_addresses() -> set[Address]:
    """Those of this machine's interfaces. Blocks."""
    import psutil

    entries = (entry for each in psutil.net_if_addrs().values() for entry in each)
    return {_address(e.address) for e in entries if e.family in (socket.AF_INET, socket.AF_INET6)}


def _address(text: str) -> Address:
    address = ip_address(text.partition("%")[0])
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _known_addresses(host: str) -> Sequence[str]:
    """Those that take no lookup."""
    if f".{host}".endswith(".localhost"):
        return LOOPBACK
    try:
        return (str(ip_address(host)),)
    except ValueError:
        return ()
