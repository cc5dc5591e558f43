"""Calls on a D-Bus, sent in batches and given a deadline. They block, so run them in a thread."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from jeepney import DBusAddress, HeaderFields, MessageFlag, MessageType, new_method_call
from jeepney.io.blocking import open_dbus_connection

from hydra_computer_use.desktop import Unavailable

Node = tuple[str, str]
"""An accessible object: a bus name and a path."""

_BATCH = 500
_SCREEN_SAVERS = ("freedesktop", "gnome", "mate", "cinnamon", "xfce")


class Call(NamedTuple):
    service: str
    path: str
    method: str
    """The method's name, with its interface."""
    signature: str = ""
    arguments: tuple[object, ...] = ()


class Bus:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def call(self, *calls: Call, seconds: float = 2, may_start: bool = False) -> list[Any]:
        """Each call's result, out of its variant; None where it failed or came too late."""
        if len(calls) > _BATCH:
            parts = (calls[start : start + _BATCH] for start in range(0, len(calls), _BATCH))
            end = time.monotonic() + seconds
            return [r for part in parts for r in self.call(*part, seconds=end - time.monotonic())]
        results: dict[int, Any] = {}
        for call in calls:
            interface, _, member = call.method.rpartition(".")
            address = DBusAddress(call.path, call.service, interface)
            message = new_method_call(address, member, call.signature or None, call.arguments)
            if not may_start:
                message.header.flags |= MessageFlag.no_auto_start
            serial = next(self._connection.outgoing_serial)
            self._connection.send(message, serial)
            results[serial] = None
        waiting, deadline = set(results), time.monotonic() + seconds
        with suppress(TimeoutError):
            while waiting and (left := deadline - time.monotonic()) > 0:
                reply = self._connection.receive(timeout=left)
                if (serial := reply.header.fields.get(HeaderFields.reply_serial)) in waiting:
                    waiting.remove(serial)
                    if reply.header.message_type is MessageType.method_return and reply.body:
                        results[serial] = _result(reply)
        return list(results.values())


def _result(reply: Any) -> Any:
    if reply.header.fields.get(HeaderFields.signature) == "v":
        return reply.body[0][1]
    return reply.body[0] if len(reply.body) == 1 else reply.body


def method(node: Node, name: str, signature: str = "", *arguments: object) -> Call:
    return Call(*node, f"org.a11y.atspi.{name}", signature, arguments)


def attribute(node: Node, interface: str, name: str) -> Call:
    arguments = (f"org.a11y.atspi.{interface}", name)
    return Call(*node, "org.freedesktop.DBus.Properties.Get", "ss", arguments)


@contextmanager
def connected(address: str) -> Iterator[Bus]:
    try:
        connection = open_dbus_connection(address, auth_timeout=3)
    except (OSError, ValueError, RuntimeError) as error:
        raise Unavailable(
            f"The desktop's D-Bus cannot be reached ({error}). Check DBUS_SESSION_BUS_ADDRESS."
        ) from None
    try:
        with connection:
            yield Bus(connection)
    except OSError:
        raise Unavailable("The desktop's D-Bus went away. Is its session still open?") from None


def accessibility_address(session: str) -> str:
    """Turn accessibility on, as a screen reader does, and return the address of its bus."""
    with connected(session) as bus:
        call = Call("org.a11y.Bus", "/org/a11y/bus", "org.a11y.Bus.GetAddress")
        [address] = bus.call(call, seconds=10, may_start=True)
        # Chromium, Firefox and Qt offer a tree only if this was on when they started.
        switch = ("org.a11y.Status", "IsEnabled", ("b", True))
        bus.call(Call(*call[:2], "org.freedesktop.DBus.Properties.Set", "ssv", switch))
    if not address:
        raise Unavailable("There is no accessibility bus. Install the package at-spi2-core.")
    return str(address)


def screen_saver_is_on(session: str) -> bool:
    services = (f"org.{maker}.ScreenSaver" for maker in _SCREEN_SAVERS)
    calls = (Call(each, "/" + each.replace(".", "/"), f"{each}.GetActive") for each in services)
    with connected(session) as bus:
        return any(bus.call(*calls))
