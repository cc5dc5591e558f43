"""`hydra-bot init`."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from hydra_gateway.cli.options import EnvFile, fail
from hydra_gateway.cli.start_script import START_SCRIPT

if TYPE_CHECKING:
    from hydra_gateway.base.settings import Settings


def _text(help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(help=help, show_default=False)
    return option


def init(
    context: typer.Context,
    env_file: EnvFile = None,
    platform: Annotated[str | None, _text("telegram, discord or slack.")] = None,
    token: Annotated[str | None, _text("The bot token; - reads a line of input.")] = None,
    app_token: Annotated[str | None, _text("Slack's app token; - reads a line.")] = None,
    owner: Annotated[str | None, _text("Your user id, instead of sending a code.")] = None,
    claim: Annotated[
        bool, typer.Option("--claim", help="Show a code even if the bot has an owner.")
    ] = False,
    claim_seconds: Annotated[int, typer.Option(min=1, help="How long the code is good.")] = 600,
    agent: Annotated[str | None, _text("An agent's name, or an ACP command line.")] = None,
    workdir: Annotated[str | None, _text("A repository, or a folder of them.")] = None,
    github_token: Annotated[str | None, _text("gh takes gh's; - reads a line.")] = None,
    chat: Annotated[str | None, _text("agent, openai, copilot or claude.")] = None,
    chat_url: Annotated[str | None, _text("An OpenAI-compatible server.")] = None,
    chat_model: Annotated[str | None, _text("That server's model.")] = None,
    chat_key: Annotated[str | None, _text("Its key, or Claude's; - reads a line.")] = None,
    service: Annotated[bool | None, _text("Whether to install the login service.")] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Ask nothing, as when there is no terminal.")
    ] = False,
) -> None:
    """Set Hydra up: a bot, its owner, an agent and your projects."""
    from hydra_gateway.app.init.dialogue import Answers, Dialogue, SetupError
    from hydra_gateway.app.init.pending_settings import PendingSettings
    from hydra_gateway.app.init.wizard import set_up
    from hydra_gateway.base.settings import SettingsError

    env_file = env_file or context.obj
    answers = Answers(
        platform=platform,
        tokens=(token, app_token),
        owner=owner,
        claim=claim,
        claim_seconds=claim_seconds,
        agent=agent,
        workdir=workdir,
        github_token=github_token,
        chat=chat,
        chat_url=chat_url,
        chat_model=chat_model,
        chat_key=chat_key,
    )
    dialogue = Dialogue(attended=sys.stdin.isatty() and not yes)
    try:
        set_up(
            pending := PendingSettings(os.environ, env_file), answers, dialogue, _install_library
        )
        if service is None:
            question = "\nKeep Hydra running, from each login and after a crash?"
            service = dialogue.attended and dialogue.confirm(question, default=True)
    except (SetupError, SettingsError) as error:
        fail(str(error))
    except (KeyboardInterrupt, EOFError):
        fail("\nStopped. Run init again to go on.")

    from hydra_gateway.app.login_service.installer import is_in_use
    from hydra_gateway.cli.service import install

    script = os.environ.get(START_SCRIPT)
    if service and script:
        with_file = ("--env-file", str(env_file)) if env_file else ()
        os.execvp("bash", ("bash", script, "service", "install", *with_file))
    elif service:
        install(context, env_file)
    elif is_in_use(pending.settings.home):
        print(
            "Hydra is running with its old settings. Send it /restart, "
            "or if it is a chat in a terminal, leave that and start it again."
        )
    else:
        print(f"Start Hydra with: {script or 'hydra-bot run'}")


def _install_library(settings: "Settings") -> None:
    import importlib
    import subprocess

    from hydra_gateway.base.platforms import extras_needed

    if (script := os.environ.get(START_SCRIPT)) and (extras := extras_needed(settings)):
        # If this fails, the check that follows names the library that is missing.
        subprocess.run(("bash", script, "--install", ",".join(extras)), stdin=subprocess.DEVNULL)
        importlib.invalidate_caches()
