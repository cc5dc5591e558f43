"""What every subcommand shares: its settings, its input, and how it fails."""

import io
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from hydra_gateway.cli.start_script import as_typed_here

if TYPE_CHECKING:
    from hydra_gateway.base.settings import Settings


EnvFile = Annotated[
    Path | None,
    typer.Option("--env-file", help="Read settings from this file, before $HYDRA_HOME/.env."),
]


class QuickGroup(TyperGroup):
    """Takes --env-file as it is given.

    To check any option but a flag, even one that is absent, Typer imports pydantic. That would be
    half of the time that `status` takes, and the daemon would keep the memory.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for command in (self, *self.commands.values()):
            for option in (each for each in command.params if each.name == "env_file"):
                vars(option)["process_value"] = _as_path
            if help_option := command.get_help_option(typer.Context(command)):
                help_option.default = False  # Without one it does not count as a flag.


def _as_path(context: object, value: object) -> Path | None:
    return Path(value) if isinstance(value, str) else None


def settings_for(context: typer.Context, env_file: Path | None) -> "Settings":
    from hydra_gateway.base.settings import SettingsError, load_settings

    try:
        return load_settings(os.environ, env_file or context.obj)
    except SettingsError as error:
        fail(str(error))


def standard_input() -> io.TextIOWrapper:
    # A stream of its own: the interpreter cannot exit while a thread is reading sys.stdin.
    return open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)


def fail(message: str) -> NoReturn:
    print(as_typed_here(message), file=sys.stderr)
    raise typer.Exit(1)
