"""The Linux back end."""

import asyncio
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import psutil

from hydra_computer_use.desktop import DesktopError, NoSuchApp, Unavailable
from hydra_computer_use.keys import Chord
from hydra_computer_use.linux import bus, controls
from hydra_computer_use.linux.apps import Entry, installed, launch
from hydra_computer_use.linux.input import Xdotool
from hydra_computer_use.linux.nodes import Nodes
from hydra_computer_use.linux.tree import Frame, Reader
from hydra_computer_use.programs import Programs
from hydra_computer_use.screen import Element, Rect, Role, Span, Tree, Window, same_name
from hydra_computer_use.tree_walk import IN_VIEW, Reach

T = TypeVar("T")

_LOCKERS = frozenset(("i3lock", "slock", "xsecurelock", "xlock", "xtrlock", "physlock"))
_ROOT_WINDOW = ("--maxdepth", 0, "--name", "", "getwindowgeometry")
# In a process of its own, because X reads XAUTHORITY from the environment and can hang.
_GRAB = (
    "import sys; from PIL import ImageGrab;"
    "box = tuple(map(int, sys.argv[3:]));"
    "ImageGrab.grab(box, xdisplay=sys.argv[1]).save(sys.argv[2], compress_level=1)"
)
_ANY_KEY_IS_DOWN = (
    "from ctypes import *; x = CDLL('libX11.so.6'); x.XOpenDisplay.restype = c_void_p;"
    "keys = create_string_buffer(32); x.XQueryKeymap(c_void_p(x.XOpenDisplay(None)), keys);"
    "print(any(keys.raw))"
)
# xdotool counts a title bar twice.
_CORNER = (
    "import sys; from ctypes import *; x = CDLL('libX11.so.6'); x.XOpenDisplay.restype = c_void_p;"
    "x.XDefaultRootWindow.restype = c_ulong; display = c_void_p(x.XOpenDisplay(None));"
    "windows = map(c_ulong, (int(sys.argv[1]), x.XDefaultRootWindow(display)));"
    "left, top = c_int(), c_int();"
    "x.XTranslateCoordinates(display, *windows, 0, 0, byref(left), byref(top), byref(c_ulong()));"
    "print(left.value, top.value)"
)
_ACTIVE_WINDOW = re.compile(
    r"WINDOW=(\d+)\nX=(-?\d+)\nY=(-?\d+)\nWIDTH=(\d+)\nHEIGHT=(\d+)\nSCREEN=\d+\n?(.*?)(?:\n(\d+))?",
    re.DOTALL,
)
_MOST_WINDOWS = 40
_ADVICE = {"xdotool": "Install the package xdotool.", "xdg-open": "Install the package xdg-utils."}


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
        super().__init__(Programs(variables, _ADVICE))
        self._programs.find("xdotool")
        runtime = variables.get("XDG_RUNTIME_DIR")
        usual = f"unix:path={runtime}/bus" if runtime else ""
        self._session = variables.get("DBUS_SESSION_BUS_ADDRESS", usual)
        if not self._session:
            raise Unavailable("DBUS_SESSION_BUS_ADDRESS is not set. Copy it from your desktop.")
        self._accessibility = ""
        self._corners: dict[tuple[str, Rect], Rect] = {}
        self.home = Path(variables.get("HOME") or Path.home())

    async def is_locked(self) -> bool:
        return await asyncio.to_thread(lambda: bus.screen_saver_is_on(self._session) or _locker())

    async def apps(self) -> list[str]:
        return sorted({each.app for each in await self.windows()})

    async def installed_apps(self) -> list[str]:
        return sorted({each.name for each in await self._entries()})

    async def windows(self) -> list[Window]:
        """The window manager's windows, so that minimised ones and those with no tree count."""
        names = {each.pid: each.app for each in await self._frames()}
        found = []
        for workspace in range(int(await self._query("get_num_desktops") or 0)):
            search = ("search", "--all", "--desktop", workspace, "--name", "")
            for number in (await self._query(*search)).split()[:_MOST_WINDOWS]:
                title = await self._query("getwindowname", number)
                pid = int(await self._query("getwindowpid", number) or 0)
                found.append(Window(names.get(pid) or _process_name(pid) or title, title, number))
        return found

    async def raise_window(self, window: Window) -> None:
        await self.xdotool("windowactivate", window.handle)
        for _ in range(20):
            # A dialog comes forward in the place of the window that it belongs to.
            if await self._query("getactivewindow") == window.handle or (
                (tree := await self.read()).is_dialog and tree.app == window.app
            ):
                return
            await asyncio.sleep(0.1)
        raise DesktopError(f"{window.app} did not come to the front.")

    async def front_app(self) -> str:
        return (await self.read()).app

    async def open_app(self, name: str) -> None:
        try:
            await self.raise_window(await self._window_of(name))
        except NoSuchApp:
            launch((await self._entry(name)).command(), self._programs.environment)

    async def open_document(self, address: str, app: str | None) -> None:
        await self._with_nodes(lambda _: None)  # Accessibility must be on before a browser starts.
        if app:
            command = (await self._entry(app)).command(address)
        else:
            command = [self._programs.find("xdg-open"), address]
        launch(command, self._programs.environment)

    async def quit_app(self, name: str) -> None:
        await self.raise_window(await self._window_of(name))
        await self.press(Chord(("alt",), "f4"))

    async def read(self, reach: Reach = IN_VIEW) -> Tree:
        # X knows which window has the keyboard. Chromium's tree does not always say.
        asked = ("getactivewindow", "getwindowgeometry", "--shell", "getwindowname", "getwindowpid")
        active = _ACTIVE_WINDOW.fullmatch(await self._query(*asked))
        title, pid = (active[6], int(active[7] or 0)) if active else ("", 0)
        bounds = Rect(*map(int, active.groups()[1:5])) if active else None
        bare, frames = Tree(_process_name(pid) or title, title, bounds), await self._frames()
        if not (front := _front(frames, bare, pid)):
            return bare
        window = front.bounds
        if front.is_gtk4 and active and bounds:
            window = await self._exact(active[1], bounds)
        return await self._with_nodes(
            lambda nodes: Reader(nodes).tree(front, frames, reach, window)
        )

    async def reveal(self, element: Element) -> None:
        await self._with_nodes(lambda nodes: controls.reveal(nodes, element))

    async def focus(self, element: Element) -> bool:
        return await self._focus(controls.node_of(element))

    async def activate(self, element: Element) -> bool:
        return await self._with_nodes(lambda nodes: controls.activate(nodes, element))

    async def select(self, element: Element, span: Span) -> None:
        await self._with_nodes(lambda nodes: controls.select(nodes, element, span))

    async def set_value(self, element: Element, value: str) -> bool:
        if element.role is not Role.DATE:
            return await self._with_nodes(lambda nodes: controls.set_value(nodes, element, value))
        parts = await self._with_nodes(lambda nodes: nodes.date_parts(controls.node_of(element)))
        for part, digits in zip(parts, value.split("-"), strict=False):
            if not await self._focus(part):
                return False
            await self.type(digits)
        return bool(parts)

    async def displays(self) -> list[Rect]:
        """One display, since X joins all monitors into one picture."""
        width, height = (await self.xdotool("search", *_ROOT_WINDOW)).split()[-1].split("x")
        return [Rect(0, 0, int(width), int(height))]

    async def capture(self, display: Rect, file: Path) -> None:
        name = self._programs.environment["DISPLAY"]
        x, y, width, height = display
        box = map(str, (x, y, x + width, y + height))
        ran = await self._programs.run(sys.executable, "-P", "-c", _GRAB, name, str(file), *box)
        if ran.status:
            raise Unavailable(
                f"The screen cannot be captured: {''.join(ran.errors.splitlines()[-1:])}"
            )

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

    async def shift_arrives(self) -> bool:
        try:
            await self.xdotool("keydown", "shift")
            ran = await self._programs.run(sys.executable, "-P", "-c", _ANY_KEY_IS_DOWN)
        finally:
            await self.xdotool("keyup", "shift")
        return ran.output == "True"

    async def run_applescript(self, source: str) -> str:
        raise DesktopError("AppleScript runs only on macOS.")

    async def _frames(self) -> list[Frame]:
        return await self._with_nodes(lambda nodes: Reader(nodes).frames())

    async def _exact(self, window: str, rough: Rect) -> Rect:
        if (window, rough) not in self._corners:
            ran = await self._programs.run(sys.executable, "-IS", "-c", _CORNER, window)
            x, y = rough[:2] if ran.status else map(int, ran.output.split())
            self._corners[window, rough] = rough._replace(x=x, y=y)
        return self._corners[window, rough]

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

    async def _focus(self, node: bus.Node) -> bool:
        """Give a node the keyboard, and wait until it has it: a browser answers before that."""
        if await self._with_nodes(lambda nodes: controls.focus(nodes, node)):
            for _ in range(20):
                if await self._with_nodes(lambda nodes: nodes.has_focus(node)):
                    return True
                await asyncio.sleep(0.05)
        return False

    async def _entries(self) -> list[Entry]:
        return await asyncio.to_thread(installed, self._programs.environment)

    async def _entry(self, name: str) -> Entry:
        if not (entry := next((e for e in await self._entries() if e.is_called(name)), None)):
            raise NoSuchApp(f"No app called {name} is installed.")
        return entry

    async def _window_of(self, name: str) -> Window:
        """The app's top window. It may run under another name than the one that it is listed by."""
        entries = [each for each in await self._entries() if each.is_called(name)]
        for window in reversed(await self.windows()):
            if same_name(window.app, name) or any(each.is_called(window.app) for each in entries):
                return window
        raise NoSuchApp(f"{name} is not running.")

    async def _with_nodes(self, use: Callable[[Nodes], T]) -> T:
        def run() -> T:
            self._accessibility = self._accessibility or bus.accessibility_address(self._session)
            with bus.connected(self._accessibility) as connection:
                return use(Nodes(connection))

        return await asyncio.to_thread(run)


def _front(frames: Sequence[Frame], bare: Tree, pid: int) -> Frame | None:
    """`bare` is what X knows of the window. Its title is right where Chromium's own goes stale."""

    def signs(frame: Frame) -> tuple[bool, ...]:
        is_same_size = bool(bare.bounds and bare.bounds[2:] == frame.bounds[2:])
        return frame.modal, frame.active, frame.title == title, is_same_size

    title = bare.window
    if not any(each.pid == pid for each in frames):  # A sandboxed app has other process ids.
        pid = next((f.pid for f in frames if f.title == title and (title or f.active)), -1)
    # With no sign, it is another window of the app. Chromium's file dialog has no tree.
    own = (each for each in reversed(frames) if each.pid == pid and any(signs(each)))
    front = max(own, key=lambda each: (not each.is_popup, *signs(each)), default=None)
    return front._replace(title=title or front.title) if front else None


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
