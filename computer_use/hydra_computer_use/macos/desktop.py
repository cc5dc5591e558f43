"""The macOS back end."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

import Quartz

from hydra_computer_use.desktop import DesktopError, NoSuchApp, Unavailable
from hydra_computer_use.macos import permissions
from hydra_computer_use.macos.input import Input
from hydra_computer_use.macos.tree import Reader
from hydra_computer_use.programs import Programs
from hydra_computer_use.screen import Rect, Tree

# launchd's PATH has no Homebrew.
_USUAL_FOLDERS = ":/usr/bin:/usr/sbin:/opt/homebrew/bin:/usr/local/bin"
# Fixed scripts. Text reaches them only as arguments.
_APPS = """tell application "System Events"
set found to name of every application process whose background only is false
end tell
set AppleScript's text item delimiters to linefeed
return found as text"""
_FRONT = """tell application "System Events"
return name of first application process whose frontmost is true
end tell"""
_QUIT = """on run argv
tell application "System Events"
set wanted to bundle identifier of application process (item 1 of argv)
end tell
ignoring application responses
tell application id wanted to quit
end ignoring
end run"""


class MacDesktop(Input):
    system = "macOS"
    runs_applescript = True

    def __init__(self, variables: Mapping[str, str]) -> None:
        path = (variables.get("PATH", "") + _USUAL_FOLDERS).lstrip(":")
        advice = {"cliclick": "Install it with: brew install cliclick"}
        programs = Programs({**variables, "PATH": path}, advice)
        super().__init__(programs, permissions.Permissions(variables))

    async def is_locked(self) -> bool:
        return permissions.is_locked()

    async def apps(self) -> list[str]:
        return sorted((await self._osascript("-e", _APPS)).splitlines())

    async def front_app(self) -> str:
        return await self._osascript("-e", _FRONT)

    async def open_app(self, name: str) -> None:
        # `open -a` also takes a path, which could be any program that was ever downloaded.
        is_name = "/" not in name and not name.startswith(("-", "."))
        if not is_name or (await self._programs.run("open", "-a", name)).status:
            raise NoSuchApp(f"No app called {name} is installed.")

    async def quit_app(self, name: str) -> None:
        await self._osascript("-e", _QUIT, "--", name)

    async def read(self) -> Tree:
        self._permissions.require_accessibility()
        return await asyncio.to_thread(lambda: Reader().tree())

    async def displays(self) -> list[Rect]:
        error, displays, count = Quartz.CGGetActiveDisplayList(16, None, None)
        if error or not count:
            raise Unavailable("No display is awake. Wake the Mac, or open its lid.")
        boxes = map(Quartz.CGDisplayBounds, displays[:count])
        return [
            Rect(*map(round, (box.origin.x, box.origin.y, box.size.width, box.size.height)))
            for box in boxes
        ]

    async def capture(self, display: Rect, file: Path) -> None:
        self._permissions.require_screen_recording()
        area = "-R" + ",".join(map(str, display))
        ran = await self._programs.run("screencapture", "-x", "-t", "png", area, str(file))
        if "could not create image" in ran.errors:
            raise self._permissions.missing("Screen Recording")
        if ran.status:
            raise DesktopError(f"screencapture failed: {ran.errors[:200]}")

    async def choose_menu(self, path: Sequence[str]) -> None:
        self._permissions.require_accessibility()
        await asyncio.to_thread(lambda: Reader().choose_menu(path))

    async def run_applescript(self, source: str) -> str:
        return await self._osascript("-", given=source, seconds=60)

    async def _osascript(self, *arguments: str, given: str = "", seconds: float = 20) -> str:
        try:
            ran = await self._programs.run("osascript", *arguments, given=given, seconds=seconds)
        except DesktopError as error:
            raise DesktopError(f"{error} macOS may be asking for consent on screen.") from None
        if not ran.status:
            return ran.output
        if "(-1743)" in ran.errors:
            raise self._permissions.missing("Automation")
        # By its words, because the usual number, -1719, also means a bad index.
        if "assistive access" in ran.errors or "(1002)" in ran.errors:
            raise self._permissions.missing("Accessibility")
        raise DesktopError(f"osascript failed: {ran.errors[:300]}")
