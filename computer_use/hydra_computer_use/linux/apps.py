"""Starting installed apps by their desktop entries. A name is never taken as a command line."""

import configparser
import re
import shlex
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hydra_computer_use.desktop import DesktopError
from hydra_computer_use.screen import same_name


class Entry(NamedTuple):
    name: str
    other_names: tuple[str, ...]
    words: list[str]

    def is_called(self, name: str) -> bool:
        return any(each and same_name(each, name) for each in (self.name, *self.other_names))

    def command(self, document: str | None = None) -> list[str]:
        slots = [each for each in self.words if each.lower() in ("%f", "%u")]
        if document and not slots:
            raise DesktopError(f"{self.name} does not open files or addresses.")
        return [
            document if document and word in slots else word.replace("%%", "%")
            for word in self.words
            if (document and word in slots) or not re.fullmatch(r"%\w", word)
        ]


def installed(environment: Mapping[str, str]) -> list[Entry]:
    """The apps that a menu would show. The user's own entry hides the system's."""
    own = environment.get("XDG_DATA_HOME") or f"{environment.get('HOME', '')}/.local/share"
    shared = environment.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share"
    files: dict[str, Path] = {}
    for folder in (own, *filter(None, shared.split(":"))):
        for file in sorted(Path(folder, "applications").glob("*.desktop")):
            files.setdefault(file.name, file)
    return [entry for file in files.values() if (entry := _entry(file))]


def launch(command: list[str], environment: Mapping[str, str]) -> None:
    """Start an app. It is the user's, and outlives the task."""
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
        raise DesktopError(f"{command[0]} could not be started: {error.strerror}.") from None
    threading.Thread(target=process.wait, daemon=True).start()


def _entry(file: Path) -> Entry | None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error, KeyError, ValueError):
        parser.read(file, encoding="utf-8")
        entry = parser["Desktop Entry"]
        if not any(entry.getboolean(key) for key in ("Hidden", "NoDisplay", "Terminal")):
            names = (entry.get(key, "") for key in ("GenericName", "StartupWMClass"))
            stem = file.stem.rpartition(".")[2]
            return Entry(entry["Name"], (stem, *names), shlex.split(entry["Exec"]))
    return None
