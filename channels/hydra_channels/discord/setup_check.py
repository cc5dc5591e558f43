"""Asking Discord how the bot is set up. It opens no socket, so it spends none of the logins."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import discord
from discord.http import Route

from hydra_channels.discord.errors import Rejected
from hydra_channels.discord.rest import Rest
from hydra_channels.discord.roles import Roles
from hydra_channels.protocol import SetupReport

SPARE_LOGINS = 10
INTENT_OFF = (
    "On Discord, Hydra can read only direct messages and those that mention it. In the Developer "
    'Portal, open Bot, turn on "Message Content Intent", and then restart Hydra.'
)
ENDPOINT_SET = (
    "Buttons and slash commands cannot reach Hydra on Discord. In the Developer Portal, open "
    'General Information and clear "Interactions Endpoint URL".'
)
_CODE_GRANT = (
    "The invite link cannot work. In the Developer Portal, open Bot and turn off "
    '"Requires OAuth2 Code Grant".'
)
_PERMISSIONS = {
    "View Channel": discord.Permissions(view_channel=True),
    "Send Messages": discord.Permissions(send_messages=True),
    "Attach Files": discord.Permissions(attach_files=True),
    "Read Message History": discord.Permissions(read_message_history=True),
    "Create Public Threads": discord.Permissions(create_public_threads=True),
    "Send Messages in Threads": discord.Permissions(send_messages_in_threads=True),
}
_INVITE = (
    "https://discord.com/oauth2/authorize?client_id={}&scope=bot+applications.commands"
    f"&permissions={sum(each.value for each in _PERMISSIONS.values())}"
)


def may_read_content(flags: discord.ApplicationFlags) -> bool:
    return flags.gateway_message_content or flags.gateway_message_content_limited


async def check(rest: Rest, roles: Roles) -> SetupReport:
    async def get(path: str) -> Any:
        async with rest.calling() as http:
            return await http.request(Route("GET", path))

    me, application = await get("/users/@me"), await get("/oauth2/applications/@me")
    link = _INVITE.format(application["id"])
    faults = list(_portal_faults(application))
    login_limit = (await get("/gateway/bot"))["session_start_limit"]
    if login_limit["remaining"] < SPARE_LOGINS:
        faults.append(
            "The bot has used up its Discord logins, so Hydra cannot connect for "
            f"{login_limit['reset_after'] / 60_000:.0f} minutes. Stop whatever else uses "
            "DISCORD_TOKEN."
        )
    servers = await get("/users/@me/guilds")
    if not servers:
        faults.append(f"The bot is in no Discord server, so nobody can message it. Open {link}")
    named = None
    if roles.guild_id:  # The list of servers has only the first 200.
        with suppress(Rejected):
            found = await get(f"/guilds/{roles.guild_id}/roles")
            named = {int(each["id"]): each["name"] for each in found}
    faults += roles.mistakes(named)
    return SetupReport(
        me["username"], link, tuple(faults), tuple(_missing_permissions(servers, link))
    )


def _portal_faults(application: dict[str, Any]) -> Iterator[str]:
    flags = discord.ApplicationFlags()
    flags.value = application.get("flags", 0)
    if not may_read_content(flags):
        yield INTENT_OFF
    if application.get("interactions_endpoint_url"):
        yield ENDPOINT_SET
    if application.get("bot_require_code_grant"):
        yield _CODE_GRANT


def _missing_permissions(servers: list[dict[str, Any]], link: str) -> Iterator[str]:
    """A note for each server where the bot lacks permissions.

    It is no fault, since a single channel may grant what the server does not.
    """
    for server in servers:
        held = discord.Permissions(int(server["permissions"]))
        lacking = [name for name, needed in _PERMISSIONS.items() if not needed <= held]
        if lacking and not held.administrator:
            yield (
                f"In {server['name']}, the bot's role lacks {', '.join(lacking)}. Grant that in "
                f"the channels that Hydra is to use, or open {link} again."
            )
