"""Slack's refusals, as the protocol's errors."""

from collections.abc import Iterable

from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from hydra_channels.protocol import (
    BadCredentials,
    ChannelError,
    MessageGone,
    Refused,
    SlowDown,
    Unavailable,
)

BAD_BOT_TOKEN = (
    "Slack does not accept SLACK_BOT_TOKEN. Copy the Bot User OAuth Token from the app's "
    "OAuth & Permissions page again."
)
BAD_APP_TOKEN = (
    "Slack does not accept SLACK_APP_TOKEN. Under the app's Basic Information, make an app-level "
    "token with the scope connections:write."
)
_CREDENTIALS = {
    "account_inactive",
    "invalid_auth",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}
_TRANSIENT = {
    "accesslimited",  # Not from this network, which a laptop will leave again.
    "fatal_error",
    "internal_error",
    "org_login_required",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
}
_TOO_FAST = {"ratelimited", "rate_limited"}
_GONE = {"message_not_found", "thread_not_found", "cant_update_message", "edit_window_closed"}
_BLOCKS = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}
NOT_INVITED = "Hydra cannot answer in a Slack channel that it is not in. /invite it there."
_SETUP_FIXES = {
    "messages_tab_disabled": "Turn on the Messages Tab on the Slack app's App Home page.",
}


class Misconfigured(Refused):
    """The Slack app is set up wrongly. The text names what an owner has to change."""


class NotInChannel(Refused):
    """The bot is no member of the channel. A private one then seems not to exist."""


class BlocksRefused(Refused):
    """Slack refused a message's blocks. The same words may pass in a plainer form."""


def scope_advice(scopes: Iterable[str]) -> str:
    return (
        f"The Slack app lacks {', '.join(sorted(scopes))}. Add that to the bot token scopes under "
        "OAuth & Permissions, and reinstall the app."
    )


def translate(error: SlackApiError) -> ChannelError:
    response = error.response
    if not isinstance(response, AsyncSlackResponse):
        return Unavailable("Slack's answer could not be read")
    body = response.data if isinstance(response.data, dict) else {}
    code = str(body.get("error", ""))
    if response.status_code == 429 or code in _TOO_FAST:
        wait = str(response.headers.get("Retry-After", ""))
        return SlowDown(int(wait) if wait.isdecimal() else 30)
    if not code or code in _TRANSIENT or response.status_code >= 500:
        return Unavailable(f"Slack answered {code or f'HTTP {response.status_code}'}")
    if response.api_url.endswith("apps.connections.open"):
        if code in _CREDENTIALS or code == "missing_scope":
            return BadCredentials(BAD_APP_TOKEN)
    elif code in _CREDENTIALS:
        return BadCredentials(BAD_BOT_TOKEN)
    if code == "missing_scope":
        return Misconfigured(scope_advice(str(body.get("needed", "a scope")).split(",")))
    if code in ("not_in_channel", "channel_not_found"):
        return NotInChannel(f"Slack answered {code}")
    if code in _SETUP_FIXES:
        return Misconfigured(_SETUP_FIXES[code])
    kind = MessageGone if code in _GONE else BlocksRefused if code in _BLOCKS else Refused
    return kind(f"Slack answered {code}")
