"""The command line. Each command imports what it needs, so that `--help` stays quick."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from hydra_gateway.cli import backups, init, logs, requests, service
from hydra_gateway.cli.doctor import doctor
from hydra_gateway.cli.interpreter import tune_interpreter
from hydra_gateway.cli.options import EnvFile, QuickGroup, settings_for, standard_input

app = typer.Typer(
    cls=QuickGroup, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


@app.callback(invoke_without_command=True)
def main(
    context: typer.Context,
    env_file: EnvFile = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Reach a coding agent from a chat app.

    With no command: `run` if a bot token is set, and otherwise `chat`.
    """
    context.obj = env_file
    tune_interpreter()
    sys.stdin = sys.stdin or Path(os.devnull).open()  # noqa: SIM115  A script may have closed it.
    if version:
        from importlib.metadata import version as installed

        print(f"hydra-bot {installed('hydra-gateway')}")
        raise typer.Exit
    if not context.invoked_subcommand:
        (run if _is_for_daemon(env_file) else chat)(context)


def _is_for_daemon(env_file: Path | None) -> bool:
    from hydra_gateway.base.settings import SettingsError, load_settings

    try:
        return load_settings(os.environ, env_file).wants_a_platform
    except SettingsError:
        return True  # `run` reports it, with the status that keeps a supervisor from retrying.


@app.command()
def run(context: typer.Context, env_file: EnvFile = None) -> None:
    """Run the daemon in the foreground."""
    from hydra_gateway.cli.serve import serve_platforms

    serve_platforms(env_file or context.obj)


@app.command()
def chat(context: typer.Context, env_file: EnvFile = None) -> None:
    """Talk to Hydra here, as its owner. Piped lines are answered one by one."""
    from hydra_gateway.cli.chat import talk

    talk(settings_for(context, env_file), standard_input())


for command in (requests.status, logs.logs, requests.send, backups.backup, backups.restore):
    app.command()(command)
app.command()(init.init)
app.add_typer(service.app, name="service")


@app.command()
def route() -> None:
    """Print the route and the reason for each line of standard input."""
    from hydra_gateway.core import routing

    for line in standard_input():
        verdict = routing.route(line.strip())
        print(verdict.route, verdict.reason, sep="\t", flush=True)


app.command()(doctor)


@app.command(hidden=True)
def needs(context: typer.Context, env_file: EnvFile = None) -> None:
    """For the start script: extras, folders for a missing OpenCode and Copilot, and advice."""
    import shutil
    import sys

    from hydra_gateway.base.platforms import extras_needed
    from hydra_gateway.features.chat.copilot.programs import find, needs_sdk
    from hydra_gateway.tools.agents.presets import find_program, presets

    settings = settings_for(context, env_file)
    proxies = (os.environ.get(name, "") for name in os.environ if name.lower().endswith("_proxy"))
    extras = extras_needed(settings)
    extras += ["socks"] if any(proxy.startswith("socks") for proxy in proxies) else []
    extras += ["voice"] if settings.voice_model and not settings.voice_url else []
    extras += ["copilot"] if needs_sdk(settings) else []
    extras += ["otel"] if settings.otel_url else []
    print(",".join(extras))
    missing = settings.agent == ("opencode",) and not find_program(presets(settings)[0], settings)
    print(settings.home / "agent" if missing else "")
    print(settings.home / "agent" if "copilot" in extras and not find("copilot", settings) else "")
    search_path = settings.variables.get("PATH", os.defpath)
    if settings.sandbox and sys.platform == "linux" and not shutil.which("bwrap", path=search_path):
        from hydra_gateway.tools.sandbox.probe import backend_for

        cure = backend_for(search_path).cure("")
        print(f"With no sandbox, each of the agent's commands asks first. {cure}")
