"""The macOS back end."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import Quartz

from hydra_computer_use.desktop import DesktopError, NoSuchApp, Unavailable
from hydra_computer_use.macos import controls, permissions
from hydra_computer_use.macos.input import Input
from hydra_computer_use.macos.tree import Reader
from hydra_computer_use.programs import Programs
from hydra_computer_use.screen import Element, Rect, Span, Tree, Window
from hydra_computer_use.tree_walk import IN_VIEW, Reach

T = TypeVar("T")

_ASLEEP = "The display is asleep and did not wake. Wake the Mac, or open its lid."
_APP_FOLDERS = ("/Applications", "/System/Applications")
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
        self.home = Path(variables.get("HOME") or Path.home())

    async def is_locked(self) -> bool:
        if not permissions.is_locked() and _is_asleep():
            # As a touch of the mouse would. It may wake to the lock screen.
            await self._programs.run("caffeinate", "-u", "-t", "1")
            if _is_asleep():
                raise Unavailable(_ASLEEP)
        return permissions.is_locked()

    async def apps(self) -> list[str]:
        return sorted((await self._osascript("-e", _APPS)).splitlines())

    async def installed_apps(self) -> list[str]:
        folders = (*map(Path, _APP_FOLDERS), self.home / "Applications")
        return await asyncio.to_thread(_bundles, folders)

    async def windows(self) -> list[Window]:
        return await self._in_thread(lambda: Reader().windows())

    async def raise_window(self, window: Window) -> None:
        await self._in_thread(lambda: controls.raise_window(window))
        for _ in range(20):
            if (await self.read()).app == window.app:
                return
            await asyncio.sleep(0.1)
        raise DesktopError(f"{window.app} did not come to the front.")

    async def front_app(self) -> str:
        return await self._osascript("-e", _FRONT)

    async def open_app(self, name: str) -> None:
        if not _is_name(name) or (await self._programs.run("open", "-a", name)).status:
            raise NoSuchApp(f"No app called {name} is installed.")

    async def open_document(self, address: str, app: str | None) -> None:
        if app and not _is_name(app):
            raise NoSuchApp(f"No app called {app} is installed.")
        ran = await self._programs.run("open", *(("-a", app) if app else ()), address)
        if ran.status:
            raise DesktopError(f"It could not be opened: {ran.errors[:200]}")

    async def quit_app(self, name: str) -> None:
        await self._osascript("-e", _QUIT, "--", name)

    async def read(self, reach: Reach = IN_VIEW) -> Tree:
        return await self._in_thread(lambda: Reader().tree(reach))

    async def reveal(self, element: Element) -> None:
        await self._in_thread(lambda: controls.reveal(element))

    async def focus(self, element: Element) -> bool:
        return await self._in_thread(lambda: controls.focus(element))

    async def activate(self, element: Element) -> bool:
        return await self._in_thread(lambda: controls.press(element.handle))

    async def set_value(self, element: Element, value: str) -> bool:
        return await self._in_thread(lambda: controls.set_value(element, value))

    async def select(self, element: Element, span: Span) -> None:
        await self._in_thread(lambda: controls.select(element, span))

    async def displays(self) -> list[Rect]:
        error, displays, count = Quartz.CGGetActiveDisplayList(16, None, None)
        if error or not count:
            raise Unavailable(_ASLEEP)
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
        await self._in_thread(lambda: controls.choose_menu(Reader().app, path))

    async def run_applescript(self, source: str) -> str:
        return await self._osascript("-", given=source, seconds=60)

    async def _in_thread(self, use_accessibility: Callable[[], T]) -> T:
        self._permissions.require_accessibility()
        return await asyncio.to_thread(use_accessibility)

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


def _is_asleep() -> bool:
    return bool(Quartz.CGDisplayIsAsleep(Quartz.CGMainDisplayID()))


def _is_name(app: str) -> bool:
    """`open -a` also takes a path, which could be any program that was ever downloaded."""
    return "/" not in app and not app.startswith(("-", "."))


def _bundles(folders: Sequence[Path]) -> list[str]:
    found = (app for each in folders for apps in ("*.app", "*/*.app") for app in each.glob(apps))
    return sorted({"Finder", *(each.stem for each in found)})
