"""Finding what a preview's pictures are taken with: Playwright, and a Chromium."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.settings import Settings
from hydra_gateway.features.coding.sandbox.policy import user_home

_DOWNLOADS = (".cache/ms-playwright", "Library/Caches/ms-playwright")
_PROGRAMS = ("chromium", "google-chrome", "google-chrome-stable", "chromium-browser")
_MAC_APPS = ("Google Chrome", "Chromium")
_NO_PLAYWRIGHT = (
    "Pictures need Playwright. An owner's /preview installs it if scripts/start.sh started Hydra. "
    "Otherwise run `pip install 'hydra-gateway[preview]'` in Hydra's environment."
)
GET_A_BROWSER = (
    "Run `python -m playwright install chromium-headless-shell` with Hydra's Python, or on Debian "
    "`sudo apt install chromium`. A Snap cannot run in the sandbox, nor may Chrome itself on a Mac."
)


class Browser(NamedTuple):
    program: Path
    installation: Path
    packages: Path
    """The folder that Playwright is installed in."""


def has_playwright() -> bool:
    return find_spec("playwright") is not None


def find_browser(settings: Settings) -> Browser:
    """Raises TurnError, which says how to get what is missing. Blocks."""
    if not (spec := find_spec("playwright")) or not spec.origin:
        raise TurnError(_NO_PLAYWRIGHT)
    given, home = settings.variables, user_home(settings)
    chosen = given.get("PLAYWRIGHT_BROWSERS_PATH")
    shells = [  # First, since only the headless shell is known to start under Seatbelt.
        program
        for folder in ([Path(chosen)] if chosen else [home / name for name in _DOWNLOADS])
        for program in sorted(folder.glob("chromium_headless_shell-*/*/*headless?shell"))[::-1]
    ]
    on_path = (shutil.which(name, path=given.get("PATH", os.defpath)) for name in _PROGRAMS)
    apps = (f"/Applications/{name}.app/Contents/MacOS/{name}" for name in _MAC_APPS)
    installed = (Path(each) for each in (*on_path, *apps) if each)
    for program in map(Path.resolve, (*shells, *installed)):
        if os.access(program, os.X_OK) and not _is_a_snap(program):
            return Browser(program, program.parent, Path(spec.origin).resolve().parents[1])
    raise TurnError(f"Pictures need Chrome or Chromium, and I found neither. {GET_A_BROWSER}")


def _is_a_snap(program: Path) -> bool:
    """Ubuntu's `chromium-browser` is a script that starts one."""
    with program.open("rb") as file:
        return program.name == "snap" or b"/snap/bin/chromium" in file.read(4096)
