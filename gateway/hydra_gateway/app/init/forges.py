"""Setting up the tokens for pull requests, for the forges that the projects are on."""

import asyncio
import os
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress

from hydra_channels.markdown import render
from hydra_gateway.app.init.dialogue import Answers, Dialogue, SetupError
from hydra_gateway.app.init.pending_settings import PendingSettings
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.processes import child_environment
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.tools.forges.api import ForgeApi, Server, gitea_server, github_server
from hydra_gateway.tools.forges.hosts import RemoteAddress
from hydra_gateway.tools.forges.protocol import ForgeError
from hydra_gateway.tools.forges.tokens import scope_gaps
from hydra_gateway.tools.workspace.git import Git

_FOR_GH = ("XDG_CONFIG_HOME", "GH_CONFIG_DIR", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")
_NOT_GITEA = ("github", "gitlab", "bitbucket", "azure", "visualstudio", "sr.ht")
_MOST_PROJECTS = 100


def choose_tokens(pending: PendingSettings, answers: Answers, dialogue: Dialogue) -> None:
    settings = pending.settings
    site = RemoteAddress.parse(github_server(settings).site)
    assert site
    if answers.github_token:
        given = answers.github_token
        token = _token_of_gh(settings, site) if given == "gh" else dialogue.given_secret(given)
        if not token:
            raise SetupError("No token was found. To use the one from gh, first run: gh auth login")
        _accept(pending, {"GITHUB_TOKEN": token}, github_server, dialogue)
    if dialogue.attended:
        origins = _origins(settings)
        if not pending.settings.github_token:
            _ask_for_github(pending, dialogue, site, any(each.is_on(site) for each in origins))
        if not pending.settings.gitea_token:
            _ask_for_gitea(pending, dialogue, [each for each in origins if not each.is_on(site)])
    if not (pending.settings.github_token or pending.settings.gitea_token):
        dialogue.say("With no token, Hydra pushes a branch and leaves the pull request to you.")


def _ask_for_github(
    pending: PendingSettings, dialogue: Dialogue, site: RemoteAddress, is_used: bool
) -> None:
    question = "Open pull requests with the token that gh has? The agent never sees it."
    if (token := _token_of_gh(pending.settings, site)) and dialogue.confirm(question, default=True):
        try:
            return _accept(pending, {"GITHUB_TOKEN": token}, github_server, dialogue)
        except SetupError as mistake:
            dialogue.reject(str(mistake))
    if is_used:
        page = f"{github_server(pending.settings).site}/settings/tokens/new?scopes=repo,workflow"
        dialogue.say(f"For pull requests, make a token at {page}")
        _ask_for_token(pending, dialogue, {}, "GITHUB_TOKEN", github_server)
    return None


def _ask_for_gitea(
    pending: PendingSettings, dialogue: Dialogue, origins: list[RemoteAddress]
) -> None:
    unknown = (each for each in origins if not any(word in each.host for word in _NOT_GITEA))
    for host, origin in {each.host: each for each in unknown if each.repository}.items():
        if dialogue.confirm(f"Is {host} a Gitea or a Forgejo?", default=host == "codeberg.org"):
            home = origin.home_page.removesuffix(f"/{origin.repository}")
            url = dialogue.ask("Its address", pending.settings.gitea_url or home)
            dialogue.say(
                f"Make a token at {url}/user/settings/applications that can write repository "
                "and issue, and read user."
            )
            _ask_for_token(pending, dialogue, {"GITEA_URL": url}, "GITEA_TOKEN", gitea_server)
            return


def _ask_for_token(
    pending: PendingSettings,
    dialogue: Dialogue,
    values: dict[str, str],
    name: str,
    server_of: Callable[[Settings], Server],
) -> None:
    while token := dialogue.ask_secret("The token, or Enter for none"):
        try:
            return _accept(pending, values | {name: token}, server_of, dialogue)
        except SetupError as mistake:
            dialogue.reject(str(mistake))
    return None


def _accept(
    pending: PendingSettings,
    values: dict[str, str],
    server_of: Callable[[Settings], Server],
    dialogue: Dialogue,
) -> None:
    """Choose these settings, unless the forge turns the token down."""
    settings = pending.trying(values)
    server, redactor = server_of(settings), Redactor()
    redactor.add(server.token)

    async def account() -> tuple[str, set[str] | None]:
        api = ForgeApi(server, redactor, Timing())
        try:
            return await api.account()
        finally:
            await api.close()

    try:
        login, scopes = asyncio.run(account())
    except ForgeError as error:
        if error.status == 401:
            raise SetupError(f"{server.name} does not accept that token.") from None
        dialogue.say(f"! The token could not be tried. {render(str(error)).text}")
    else:
        dialogue.say(f"Pull requests on {server.name} are opened as {login}.")
        for gap in scope_gaps(scopes):
            dialogue.say(f"! {gap}")
    pending.choose(values)


def _token_of_gh(settings: Settings, site: RemoteAddress) -> str:
    given = settings.variables
    if program := shutil.which("gh", path=given.get("PATH", os.defpath)):
        with suppress(OSError, subprocess.SubprocessError):
            return subprocess.run(
                [program, "auth", "token", "--hostname", site.host],
                env=child_environment(settings) | {n: given[n] for n in _FOR_GH if n in given},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=30,  # A keychain may ask first.
                check=True,
            ).stdout.strip()
    return ""


def _origins(settings: Settings) -> list[RemoteAddress]:
    if not (top := settings.workdir):
        return []
    environment, found = child_environment(settings), []
    for marker in (list(top.glob(".git")) or sorted(top.glob("*/.git")))[:_MOST_PROJECTS]:
        with suppress(TurnError, OSError):
            url = Git(marker.parent, environment).maybe("remote", "get-url", "origin")
            if address := RemoteAddress.parse(url or ""):
                found.append(address.resolved(environment))
    return found
