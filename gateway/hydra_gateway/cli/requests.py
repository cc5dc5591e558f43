"""`hydra-bot status` and `send`: one request each to the running daemon."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hydra_gateway.base.last_run import why_not_running
from hydra_gateway.base.socket_client import ONLY_CHAT, DaemonError, NotRunning, ask_daemon
from hydra_gateway.base.terminal_codes import without_colours
from hydra_gateway.cli.options import EnvFile, fail, settings_for, standard_input
from hydra_gateway.cli.start_script import as_typed_here

_LARGEST_FILE = 10 * 2**20
_MOST_READ = 2**20  # The daemon holds the limit on text; this only stops an endless pipe.


def status(context: typer.Context, env_file: EnvFile = None) -> None:
    """Show how the daemon is doing, or why it is not running."""
    home = settings_for(context, env_file).home
    try:
        answer = ask_daemon(home, "status", seconds=10)
    except NotRunning as error:
        print(error, as_typed_here(why_not_running(home)), sep="\n")
        raise typer.Exit(1) from None
    except DaemonError as error:
        fail(f"{error} See hydra-bot logs.")
    print(f"Hydra is running with {home}, as process {answer['pid']}.", *answer["lines"], sep="\n")
    if not answer["channels"]:
        fail(ONLY_CHAT)


def send(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(help="Default: standard input.")] = None,
    to: Annotated[
        str, typer.Option(help="A channel, or a conversation's id. Default: every owner.")
    ] = "",
    file: Annotated[Path | None, typer.Option(help="Attach this file.")] = None,
    silent: Annotated[bool, typer.Option("--silent", help="Do not notify.")] = False,
    env_file: EnvFile = None,
) -> None:
    """Post a notice to a conversation, through the running daemon."""
    home, text = settings_for(context, env_file).home, " ".join(words or ())
    if text == "-" or not (words or file or sys.stdin.isatty()):
        text = standard_input().read(_MOST_READ)
    text = without_colours(text)
    arguments = {"text": text, "to": to, "silent": silent, **(_attached(file) if file else {})}
    try:
        ask_daemon(home, "send", arguments)
    except NotRunning as error:
        fail(f"{error} Nothing was sent.")
    except DaemonError as error:
        fail(str(error))


def _attached(file: Path) -> dict[str, str]:
    import base64

    try:
        with file.open("rb") as opened:
            data = opened.read(_LARGEST_FILE + 1)
    except OSError as error:
        fail(f"Cannot read {file}: {error.strerror}.")
    if not 0 < len(data) <= _LARGEST_FILE:
        fail(f"{file} is empty or over {_LARGEST_FILE // 2**20} MB, so it cannot be sent.")
    name = file.name.encode(errors="replace").decode()
    return {"file_name": name, "file_data": base64.b64encode(data).decode()}
