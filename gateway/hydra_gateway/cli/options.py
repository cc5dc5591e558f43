"""What every subcommand shares: its settings, its input, and how it fails."""

import io
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

if TYPE_CHECKING:
    from hydra_gateway.settings import Settings

EnvFile = Annotated[
    Path | None,
    typer.Option("--env-file", help="Read settings from this file, before $HYDRA_HOME/.env."),
]


def settings_for(context: typer.Context, env_file: Path | None) -> "Settings":
    from hydra_gateway.settings import SettingsError, load_settings

    try:
        return load_settings(os.environ, env_file or context.obj)
    except SettingsError as error:
        fail(str(error))


def standard_input() -> io.TextIOWrapper:
    # A stream of its own: the interpreter cannot exit while a thread is reading sys.stdin.
    return open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)


def fail(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    raise typer.Exit(1)
