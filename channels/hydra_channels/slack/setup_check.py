"""Asking Slack how the app is set up. It opens no socket, which would take a share of events."""

import re
from contextlib import suppress

from hydra_channels.protocol import Refused, SetupReport
from hydra_channels.slack.api import Api
from hydra_channels.slack.errors import scope_advice

_APP_IN_TOKEN = re.compile(r"xapp-\d+-(A[A-Z0-9]+)-")
_TWO_APPS = (
    "SLACK_APP_TOKEN and SLACK_BOT_TOKEN belong to different Slack apps, so no message will "
    "arrive. Copy both from the same app."
)


async def check(api: Api, app_token: str) -> SetupReport:
    me = await api.identify()
    await api.socket_address(app_token)
    faults = [scope_advice(me.missing_scopes)] if me.missing_scopes else []
    app = ""
    with suppress(Refused):  # It needs users:read.
        async with api.calling() as client:
            app = (await client.bots_info(bot=me.bot))["bot"].get("app_id", "")
    if app and (named := _APP_IN_TOKEN.match(app_token)) and named[1] != app:
        faults.append(_TWO_APPS)
    link = f"https://slack.com/app_redirect?app={app}&team={me.team}" if app else ""
    return SetupReport(me.name, link, tuple(faults))
