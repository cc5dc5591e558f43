"""The Linux back end."""

import asyncio
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import psutil

from hydra_computer_use.desktop import DesktopError, NoSuchApp, Unavailable
from hydra_computer_use.keys import Chord
from hydra_computer_use.linux import bus
from hydra_computer_use.linux.apps import launch
from hydra_computer_use.linux.input import Xdotool
from hydra_computer_use.linux.tree import Reader, Window, titles
from hydra_computer_use.programs import Programs
from hydra_computer_use.screen import Element, Rect, Role, Tree, same_name

T = TypeVar("T")

_LOCKERS = frozenset(("i3lock", "slock", "xsecurelock", "xlock", "xtrlock", "physlock"))
_ROOT_WINDOW = ("--maxdepth", 0, "--name", "", "getwindowgeometry")
# In a process of its own, because X reads XAUTHORITY from the environment and can hang.
_GRAB = (
    "import sys; from PIL import ImageGrab;"
    "ImageGrab.grab(xdisplay=sys.argv[1]).save(sys.argv[2], compress_level=1)"
)


class LinuxDesktop(Xdotool):
    system = "Linux"
    runs_applescript = False

    def __init__(self, variables: Mapping[str, str]) -> None:
        if variables.get("XDG_SESSION_TYPE") == "wayland":
            raise Unavailable("This is a Wayland session. Log in with X11 (Xorg) instead.")
        if not variables.get("DISPLAY"):
            raise Unavailable(
                "There is no desktop here: DISPLAY is not set. Start Hydra in a desktop session, "
                "or set DISPLAY and DBUS_SESSION_BUS_ADDRESS in its settings."
            )
        super().__init__(Programs(variables, {"xdotool": "Install the package xdotool."}))
        self._programs.find("xdotool")
        runtime = variables.get("XDG_RUNTIME_DIR")
        usual = f"unix:path={runtime}/bus" if runtime else ""
        self._session = variables.get("DBUS_SESSION_BUS_ADDRESS", usual)
        if not self._session:
            raise Unavailable("DBUS_SESSION_BUS_ADDRESS is not set. Copy it from your desktop.")
        self._accessibility = ""

    async def is_locked(self) -> bool:
        return await asyncio.to_thread(lambda: bus.screen_saver_is_on(self._session) or _locker())

    async def apps(self) -> list[str]:
        return sorted({each.app for each in await self._with_reader(Reader.windows)})

    async def front_app(self) -> str:
        return (await self.read()).app

    async def open_app(self, name: str) -> None:
        try:
            await self._raise(name)
        except NoSuchApp:
            await asyncio.to_thread(launch, name, self._programs.environment)

    async def quit_app(self, name: str) -> None:
        await self._raise(name)
        for _ in range(10):
            if same_name(await self.front_app(), name):
                return await self.press(Chord(("alt",), "f4"))
            await asyncio.sleep(0.1)
        raise DesktopError(f"{name} did not come to the front, so I did not close it.")

    async def read(self) -> Tree:
        if tree := await self._with_reader(lambda reader: _front_tree(reader, None)):
            return tree
        # No app claims the keyboard: the one that has it may offer no tree.
        title, pid = "", 0
        with suppress(DesktopError, ValueError):
            title = await self.xdotool("getactivewindow", "getwindowname")
            pid = int(await self.xdotool("getactivewindow", "getwindowpid"))
        if tree := await self._with_reader(lambda reader: _front_tree(reader, pid)):
            return tree
        behind = titles(await self._with_reader(Reader.windows))
        return Tree(_process_name(pid) or title, title, behind=behind)

    async def displays(self) -> list[Rect]:
        """One display, since X joins all monitors into one picture."""
        width, height = (await self.xdotool("search", *_ROOT_WINDOW)).split()[-1].split("x")
        return [Rect(0, 0, int(width), int(height))]

    async def capture(self, display: Rect, file: Path) -> None:
        name = self._programs.environment["DISPLAY"]
        ran = await self._programs.run(sys.executable, "-P", "-c", _GRAB, name, str(file))
        if ran.status:
            raise Unavailable(f"The screen cannot be captured: {ran.errors.splitlines()[-1:]}")

    async def choose_menu(self, path: Sequence[str]) -> None:
        """Choose a menu item with the pointer.

        One that is activated over the bus blocks the bus if it opens a dialog.
        """
        seen: list[object] = []
        for depth, name in enumerate(path):
            try:
                item, seen = await self._menu_item(name, seen)
            except DesktopError:
                for _ in range(depth):
                    await self.press(Chord((), "escape"))
                raise
            await self.click(item.bounds.centre, "click")

    async def run_applescript(self, source: str) -> str:
        raise DesktopError("AppleScript runs only on macOS.")

    async def _menu_item(self, name: str, seen: list[object]) -> tuple[Element, list[object]]:
        for _ in range(15):
            elements = (await self.read()).elements
            items = [each for each in elements if each.role in (Role.MENU, Role.MENU_ITEM)]
            new = [each for each in items if each.handle not in seen and not each.disabled]
            if found := next((each for each in new if same_name(each.name, name)), None):
                return found, [each.handle for each in items]
            await asyncio.sleep(0.06)
        offered = ", ".join(each.name for each in new) or "nothing"
        raise DesktopError(f"The menu has no {name}. It offers: {offered}.")

    async def _raise(self, name: str) -> None:
        windows = await self._with_reader(Reader.windows)
        if not (window := next((w for w in windows if same_name(w.app, name)), None)):
            raise NoSuchApp(f"{name} is not running.")
        await self.xdotool("search", "--onlyvisible", "--pid", window.pid, "windowactivate")

    async def _with_reader(self, use: Callable[[Reader], T]) -> T:
        def run() -> T:
            self._accessibility = self._accessibility or bus.accessibility_address(self._session)
            with bus.connected(self._accessibility) as connection:
                return use(Reader(connection))

        return await asyncio.to_thread(run)


def _front_tree(reader: Reader, pid: int | None) -> Tree | None:
    windows = reader.windows()
    if pid is None:
        pid = next((each.pid for each in windows if each.active), None)
    own: list[Window] = [each for each in reversed(windows) if each.pid == pid]
    front = max(own, key=lambda each: (not each.is_popup, each.modal, each.active), default=None)
    return reader.tree(front, windows) if front else None


def _process_name(pid: int) -> str:
    with suppress(psutil.Error):
        return psutil.Process(pid).name() if pid else ""
    return ""


def _locker() -> bool:
    """Whether a small screen locker is running.

    Those have no D-Bus service, and run for as long as the screen is locked.
    """
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() in _LOCKERS and process.uids().real == os.getuid():
                return True
    return False
