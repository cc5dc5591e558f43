"""Calls on a D-Bus, sent in batches and given a deadline. They block, so run them in a thread."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from jeepney import DBusAddress, HeaderFields, MessageFlag, MessageType, new_method_call
from jeepney.io.blocking import open_dbus_connection

from hydra_computer_use.desktop import Unavailable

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
        """Each call's first result; None where it failed or came too late."""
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
                        results[serial] = reply.body[0]
        return list(results.values())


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
    with connected(session) as bus:
        call = Call("org.a11y.Bus", "/org/a11y/bus", "org.a11y.Bus.GetAddress")
        [address] = bus.call(call, seconds=10, may_start=True)
    if not address:
        raise Unavailable("There is no accessibility bus. Install the package at-spi2-core.")
    return str(address)


def screen_saver_is_on(session: str) -> bool:
    services = (f"org.{maker}.ScreenSaver" for maker in _SCREEN_SAVERS)
    calls = (Call(each, "/" + each.replace(".", "/"), f"{each}.GetActive") for each in services)
    with connected(session) as bus:
        return any(bus.call(*calls))
