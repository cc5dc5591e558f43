"""Registering slash commands."""

import hashlib
import logging
from typing import Any

from discord.http import Route

from hydra_channels.discord.rest import Rest
from hydra_channels.escapes import shorten
from hydra_channels.protocol import ChannelError, Listener, MenuEntry

log = logging.getLogger(__name__)

_MOST_COMMANDS = 100
_TEXT_OPTION = {"type": 3, "name": "text", "description": "What follows the command"}
_SERVERS_AND_DIRECT_MESSAGES = [0, 1]


async def register(rest: Rest, application: int, listener: Listener) -> None:
    """Register the commands if the menu has changed, or Discord no longer has them.

    Registering is rate limited, and outdates open clients.
    """
    commands = [_command(entry) for entry in listener.menu[:_MOST_COMMANDS]]
    digest = hashlib.blake2b(repr((application, commands)).encode(), digest_size=8).hexdigest()
    if not commands:  # Registering none would remove those that are there.
        return
    route = Route("PUT", "/applications/{application}/commands", application=application)
    try:
        async with rest.calling() as http:
            if listener.recall("menu") == digest:
                registered = await http.get_global_commands(application)
                if {each["name"] for each in registered} == {each["name"] for each in commands}:
                    return
            await http.request(route, json=commands)
    except ChannelError as error:
        log.warning("Slash commands were not registered (%s); typed ones still work", error)
    else:
        listener.remember("menu", digest)


def _command(entry: MenuEntry) -> dict[str, Any]:
    return {
        "name": entry.name,
        "description": shorten(entry.summary, 100) or entry.name,
        "options": [_TEXT_OPTION],
        "contexts": _SERVERS_AND_DIRECT_MESSAGES,
    }
