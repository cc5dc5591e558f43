"""Checks of the accounts: the owners, each platform's bot, the forges and Copilot."""

from collections.abc import Collection
from dataclasses import replace

from hydra_channels.markdown import render
from hydra_channels.protocol import BadCredentials, Channel, ChannelError
from hydra_gateway.app.doctor.findings import BAD_SETTING, Check, Finding, fault, note, off, ok
from hydra_gateway.base.identity import channel_of
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.features.chat.copilot.credentials import LOG_IN
from hydra_gateway.features.chat.copilot.login import Login, Source, read_login, site_of
from hydra_gateway.features.chat.copilot.programs import NO_SDK, find, has_sdk, preset_named
from hydra_gateway.tools.forges.api import ForgeApi, Server, gitea_server, github_server
from hydra_gateway.tools.forges.protocol import ForgeError
from hydra_gateway.tools.forges.tokens import NO_REPO, scope_gaps

_CLASSIC = (
    "COPILOT_GITHUB_TOKEN is a classic token, which Copilot does not take. Make a fine-grained "
    'one with the permission "Copilot Requests".'
)


async def check_owners(settings: Settings, channels: Collection[str]) -> Check:
    owned = {channel_of(owner) for owner in settings.owners} & set(channels)
    for name in channels:
        if name in owned:
            yield ok(f"HYDRA_OWNER_IDS names an owner on {name}.")
        else:  # An owner on one platform can let people in on another.
            yield (note if owned else fault)(
                f"Nobody owns the bot on {name}. Message it: it tells you the id to add to "
                "HYDRA_OWNER_IDS."
            )


async def check_channel(name: str, channel: Channel) -> Check:
    try:
        report = await channel.check()
    except BadCredentials as refusal:
        yield fault(str(refusal))
        return
    except ChannelError as error:
        address = f"{name.upper()}_API_URL"
        yield fault(
            f"{name.title()} gave no usable answer: {error}. Check the network, and {address} if "
            "it is set."
        )
        return
    finally:
        await channel.close()
    yield ok(f"The bot is {report.name}. {report.link}")
    for message in report.faults:
        yield fault(message)
    for message in report.notes:
        yield note(message)


async def check_github(settings: Settings, redactor: Redactor, timing: Timing) -> Check:
    if settings.problem_with(Part.GITHUB):
        yield BAD_SETTING
    elif not settings.github_token:
        yield off("Set GITHUB_TOKEN to open pull requests.")
    else:
        refused = "GitHub does not accept GITHUB_TOKEN. It may have expired: make a new one."
        found, scopes = await _try_token(github_server(settings), refused, redactor, timing)
        yield found
        for gap in scope_gaps(scopes):
            yield (fault if gap == NO_REPO and "public_repo" not in (scopes or ()) else note)(gap)


async def check_gitea(settings: Settings, redactor: Redactor, timing: Timing) -> Check:
    if settings.problem_with(Part.GITEA):
        yield BAD_SETTING
    elif not settings.gitea_token:
        yield note("Set GITEA_TOKEN to open pull requests there.")
    else:
        refused = "Gitea does not accept GITEA_TOKEN. Make one under Settings, Applications."
        yield (await _try_token(gitea_server(settings), refused, redactor, timing))[0]


async def check_copilot(settings: Settings, redactor: Redactor, timing: Timing) -> Check:
    login = read_login(settings)
    if not login and settings.copilot_token:
        login = Login(Source.SETTING, site_of(settings), settings.copilot_token)
    if settings.problem_with(Part.COPILOT) or (login and settings.problem_with(Part.GITHUB)):
        yield BAD_SETTING
        return
    if not login:
        wanted = settings.use_copilot or "copilot" in settings.chat_providers
        yield (fault if wanted else off)(f"Copilot is not logged in. {LOG_IN}")
        return
    redactor.add(login.token)
    yield await _try_login(login, settings, redactor, timing)
    if login.source is not Source.OPENCODE and not has_sdk():
        yield fault(NO_SDK)
    preset = preset_named("opencode" if login.source is Source.OPENCODE else "copilot", settings)
    if not find(preset.name, settings):  # The SDK can download a runtime of its own.
        yield (fault if login.source is Source.OPENCODE else note)(
            f"Copilot runs through {preset.label}, which is not installed. {preset.how_to_get}"
        )


async def _try_login(
    login: Login, settings: Settings, redactor: Redactor, timing: Timing
) -> Finding:
    if login.token.startswith("ghp_"):
        return fault(_CLASSIC)
    if login.refresh_token and login.expires_at and login.expires_at <= timing.now():
        # A refresh token works once, so renewing here would log a running Hydra out.
        return note("The login is due for renewal, which Hydra does at its next use.")
    refused = f"GitHub no longer accepts the token from {login.source}. {LOG_IN}"
    as_copilot = replace(settings, github_token=login.token)
    return (await _try_token(github_server(as_copilot), refused, redactor, timing))[0]


async def _try_token(
    server: Server, refused: str, redactor: Redactor, timing: Timing
) -> tuple[Finding, set[str] | None]:
    api = ForgeApi(server, redactor, timing)
    try:
        account, scopes = await api.account()
    except ForgeError as error:
        if error.status == 401:
            return fault(refused), None
        if error.status == 403 and not error.wait:  # An app's token belongs to no account.
            return note(f"{server.name} knows the token, but will not say whose it is."), None
        advice = "" if error.wait else f"Check the network, and {server.address_advice}."
        return fault(f"{render(str(error)).text} {advice}"), None
    finally:
        await api.close()
    return ok(f"Hydra is logged in as {account}."), scopes
