"""The findings as text to paste into a bug report."""

import os
import platform
import re
import sqlite3
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path


def report(lines: Iterable[str]) -> str:
    """A Markdown block, with the system's versions and without the user's home folder."""
    mac = platform.mac_ver()[0]
    system = f"macOS {mac}" if mac else f"{platform.system()} {platform.release()}"
    heading = (
        f"Hydra {version('hydra-gateway')} on {system}, {platform.machine()}",
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, "
        f"psutil {version('psutil')}",
        "",
    )
    text = "\n".join((*heading, *lines))
    for home in {str(Path.home()), os.path.realpath(Path.home())} - {"/"}:
        text = re.sub(rf"(?<![\w/]){re.escape(home)}(?![\w-])", "~", text)
    return f"````text\n{text}\n````"
