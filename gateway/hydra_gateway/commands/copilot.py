"""Commands for an owner's Copilot subscription."""

from datetime import datetime

from hydra_channels.escapes import code, escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.local_time import LocalTime
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.commands.declaration import Request, command
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.chat.copilot.credentials import LOG_IN, Credentials
from hydra_gateway.features.chat.copilot.login import DeviceCode, Login, LoginError, Source
from hydra_gateway.features.chat.copilot.provider import Copilot, lacking, offer
from hydra_gateway.features.chat.copilot.sign_in import SignIn
from hydra_gateway.features.chat.provider import ChatError
from hydra_gateway.tools.agents.relay import explained

_NOT_LOGGED_IN = f"Copilot is not logged in. {LOG_IN}"


@command("copilot-login", summary="Log in to GitHub Copilot", role=Role.OWNER, private=True)
async def copilot_login(
    request: Request,
    progress: Progress,
    sign_in_flow: SignIn,
    copilot: Copilot,
    settings: Settings,
    redactor: Redactor,
) -> Reply | str:
    """It shows a code to enter on GitHub. Copilot then answers owners' chat."""
    request.words()
    if sign_in_flow.waiting:
        return "A login is already waiting for its code. Enter that, or press Stop under it."

    def show(source: Source, device: DeviceCode) -> None:
        progress.tell(
            f"Open <{device.link}> and enter this code:\n\n{code(device.code)}\n\n"
            f"GitHub will ask you to authorize {source}."
        )
        progress.status("Waiting for you to enter the code on GitHub.")

    try:
        login = await sign_in_flow.log_in(show, progress.status)
    except LoginError as error:
        raise TurnError(f"{explained(error, redactor)}\nTo try again: /copilot-login") from None
    done = "Logged in to Copilot" + (f" as {code(login.account)}." if login.account else ".")
    if settings.chat_providers and "copilot" not in settings.chat_providers:
        done += " To chat through it, add `copilot` to `HYDRA_CHAT_PROVIDERS`."
    progress.status("Logged in. Checking your plan.")
    return _with(done, await _plan(copilot, redactor))


@command("copilot-status", summary="Show Copilot's account, expiry and model", role=Role.OWNER)
async def copilot_status(
    copilot: Copilot,
    credentials: Credentials,
    settings: Settings,
    local_time: LocalTime,
    timing: Timing,
    redactor: Redactor,
) -> Reply | str:
    """It also checks that your plan has the model."""
    if problem := settings.problem_with(Part.COPILOT):
        return escape(problem)
    if not credentials.current:
        return f"{_NOT_LOGGED_IN}\nModel: {code(copilot.name)}"
    plan = await _plan(copilot, redactor)  # First, since it may renew the token.
    if not (login := await credentials.with_account()):
        return _NOT_LOGGED_IN
    account = code(login.account) if login.account else "unknown"
    lines = f"Account: {account}, through {escape(login.source)}"
    return _with(f"{lines}\nExpiry: {_expiry(login, local_time, timing)}", plan)


@command("copilot-model", "[<name>]", summary="List or switch Copilot's models", role=Role.OWNER)
async def copilot_model(request: Request, copilot: Copilot, redactor: Redactor) -> Reply | str:
    """The choice stands until HYDRA_COPILOT_MODEL is changed."""
    name = "".join(request.words(most=1))
    try:
        models = await copilot.models()
    except ChatError as error:
        return _trouble(error, redactor)
    if chosen := next((each for each in models if each.lower() == name.lower()), None):
        copilot.choose(chosen)
        return f"Copilot uses {code(chosen)} from the next message."
    return offer(lacking(name) if name else f"Copilot is set to use {code(copilot.name)}.", models)


@command("copilot-logout", summary="Forget the Copilot login", role=Role.OWNER)
async def copilot_logout(sign_in_flow: SignIn, credentials: Credentials, settings: Settings) -> str:
    """It deletes the stored token. To revoke the token too, use GitHub's settings."""
    login = credentials.stored
    await sign_in_flow.log_out()
    text = "There is no Copilot login to forget."
    if login:
        text = f"Logged out. To revoke the token too, open <{login.site}/settings/applications>."
    if settings.copilot_token:
        text += " `COPILOT_GITHUB_TOKEN` is still set, and works until you remove it."
    elif settings.use_copilot:
        text += " `HYDRA_USE_COPILOT` is on, so owners' chat needs a new login."
    return text


async def _plan(copilot: Copilot, redactor: Redactor) -> Reply:
    line = f"Model: {code(copilot.name)}"
    try:
        models = await copilot.models()
    except ChatError as error:
        return Reply(f"{line}\n{_trouble(error, redactor)}")
    return Reply(line) if copilot.name in models else offer(lacking(copilot.name), models)


def _with(text: str, plan: Reply) -> Reply:
    return Reply(f"{text}\n{plan.text}", plan.buttons)


def _trouble(error: ChatError, redactor: Redactor) -> str:
    return f"{explained(error, redactor)} {escape(error.advice)}".strip()


def _expiry(login: Login, local_time: LocalTime, timing: Timing) -> str:
    if not login.expires_at:
        return "not known" if login.source is Source.SETTING else "none given"
    when = f"{datetime.fromtimestamp(login.expires_at, local_time.zone):%Y-%m-%d %H:%M %Z}"
    if login.expires_at <= timing.now():
        return f"{when}, which has passed"
    return when + ", renewed automatically" * bool(login.refresh_token)
