"""Starting installed apps by their desktop entries. A name is never taken as a command line."""

import configparser
import re
import shlex
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from hydra_computer_use.desktop import DesktopError, NoSuchApp
from hydra_computer_use.screen import same_name


def launch(name: str, environment: Mapping[str, str]) -> None:
    """Start an app. It is the user's, and outlives the task."""
    command = next(_commands(name, environment), None)
    if not command:
        raise NoSuchApp(f"No app called {name} is installed.")
    nowhere = subprocess.DEVNULL
    try:
        process = subprocess.Popen(
            command,
            env=environment,
            cwd=environment.get("HOME"),
            stdin=nowhere,
            stdout=nowhere,
            stderr=nowhere,
            start_new_session=True,
        )
    except OSError as error:
        raise DesktopError(f"{name} could not be started: {error.strerror}.") from None
    threading.Thread(target=process.wait, daemon=True).start()


def _commands(name: str, environment: Mapping[str, str]) -> Iterator[list[str]]:
    own = environment.get("XDG_DATA_HOME") or f"{environment.get('HOME', '')}/.local/share"
    shared = environment.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share"
    for folder in (own, *filter(None, shared.split(":"))):
        for file in sorted(Path(folder, "applications").glob("*.desktop")):
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            with suppress(configparser.Error, KeyError, ValueError):
                parser.read(file, encoding="utf-8")
                entry = parser["Desktop Entry"]
                names = (entry["Name"], entry.get("GenericName", ""), file.stem.rpartition(".")[2])
                hidden = any(entry.getboolean(key) for key in ("Hidden", "NoDisplay", "Terminal"))
                if not hidden and any(each and same_name(each, name) for each in names):
                    words = shlex.split(entry["Exec"])
                    yield [w.replace("%%", "%") for w in words if not re.fullmatch(r"%\w", w)]
