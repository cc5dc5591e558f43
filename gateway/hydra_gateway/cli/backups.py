"""`hydra-bot backup` and `restore`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from hydra_gateway.base.socket_client import DaemonError, ask_daemon
from hydra_gateway.cli.options import EnvFile, fail, settings_for

_SECONDS_TO_RESTART = 60


def backup(
    context: typer.Context,
    path: Annotated[
        str | None, typer.Argument(help="A new file, or a folder. Default: $HYDRA_HOME/backups.")
    ] = None,
    env_file: EnvFile = None,
) -> None:
    """Copy the database, also while Hydra runs."""
    from hydra_gateway.base.store import backup as copies

    home = settings_for(context, env_file).home
    default = copies.timestamped_path(home, "hydra")
    target = Path(path).absolute() if path else default
    if not (home / copies.DATABASE).exists():
        fail(f"There is no database in {home} yet.")
    try:
        if path and (path.endswith("/") or target.is_dir()):
            target /= default.name
        if target.exists():
            fail(f"{target} exists already. Name a new file.")
        copies.copy(home / copies.DATABASE, target)
        copies.check(target)
    except OSError as error:
        fail(f"Cannot write {target}: {error.strerror}.")
    except copies.StoreError as error:
        fail(str(error))
    print(target)


def restore(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A file that backup wrote.")],
    env_file: EnvFile = None,
) -> None:
    """Go back to a backup. A running daemon restarts with it."""
    from hydra_gateway.base.home_lock import HomeInUse, holding_home
    from hydra_gateway.base.store import backup as copies

    home = settings_for(context, env_file).home
    try:
        if not file.is_file():
            fail(f"{file} is not a file. Backups are in {home / 'backups'}, unless you moved them.")
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        copies.stage(file, home)
        keeps_access = copies.keeps_access(home)
        try:
            with holding_home(home):
                copies.put_in_place(home)
        except HomeInUse:
            _have_daemon_take(copies.staged(home), home)
        finally:
            copies.staged(home).unlink(missing_ok=True)  # Or some later start would take it.
    except OSError as error:
        fail(f"Nothing was restored. Cannot use {error.filename or home}: {error.strerror}.")
    except (copies.StoreError, DaemonError) as error:
        fail(f"Nothing was restored. {error}")
    print(f"Restored {file}. The database that it replaced, if any, is in {home / 'backups'}.")
    if not keeps_access:
        print("Access is as it was in the backup, so anyone revoked since must be revoked again.")


def _have_daemon_take(staged: Path, home: Path) -> None:
    ask_daemon(home, "restart")
    deadline = time.monotonic() + _SECONDS_TO_RESTART
    while staged.exists():
        if time.monotonic() > deadline:
            raise DaemonError("Hydra did not come back. See hydra-bot status.")
        time.sleep(0.05)
