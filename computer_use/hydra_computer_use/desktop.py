"""What every back end provides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

from hydra_computer_use.keys import Chord
from hydra_computer_use.screen import Element, Point, Rect, Span, Tree, Window
from hydra_computer_use.tree_walk import IN_VIEW, Reach

Click = Literal["click", "double_click", "right_click"]
Direction = Literal["up", "down", "left", "right"]


class DesktopError(Exception):
    """One step did not work, and another might. The text is plain."""


class NoSuchApp(DesktopError):
    pass


class Unavailable(Exception):
    """Nothing will work until a person acts. The text is plain, and says what is missing."""


class Desktop(Protocol):
    """A desktop that can be read and operated.

    Any method may raise DesktopError or Unavailable. A cancelled one leaves no key or button held.
    """

    @property
    def system(self) -> str: ...

    @property
    def runs_applescript(self) -> bool: ...

    @property
    def home(self) -> Path: ...

    async def is_locked(self) -> bool:
        """Raises Unavailable if the display is asleep and does not wake."""

    async def apps(self) -> list[str]: ...

    async def installed_apps(self) -> list[str]: ...

    async def windows(self) -> list[Window]: ...

    async def raise_window(self, window: Window) -> None: ...

    async def open_document(self, address: str, app: str | None) -> None:
        """Open a web address or an absolute path, by default in the app that the user chose."""

    async def front_app(self) -> str: ...

    async def open_app(self, name: str) -> None:
        """Start it, or bring it to the front."""

    async def quit_app(self, name: str) -> None:
        """Ask it to quit, as a person would. It may put up a question instead."""

    async def read(self, reach: Reach = IN_VIEW) -> Tree:
        """Read the front window's tree, within limits of nodes and time."""

    async def reveal(self, element: Element) -> None:
        """Ask for it to be scrolled into view."""

    async def focus(self, element: Element) -> bool:
        """Give it the keyboard.

        This and the next two go through accessibility, and are False where the app offers no way.
        """

    async def activate(self, element: Element) -> bool:
        """Press it."""

    async def set_value(self, element: Element, value: str) -> bool:
        """Set a field's text, a drop-down's option, a slider's number or an ISO date."""

    async def select(self, element: Element, span: Span) -> None:
        """Ask for some of its text to be selected."""

    async def displays(self) -> list[Rect]:
        """The bounds of each display, the main one first."""

    async def capture(self, display: Rect, file: Path) -> None:
        """Write a PNG of any pixel density. Raises Unavailable rather than show only wallpaper."""

    async def pointer(self) -> Point: ...

    async def move(self, to: Point) -> None: ...

    async def click(self, at: Point, kind: Click) -> None: ...

    async def click_to_toggle(self, at: Point) -> None:
        """Click with the key that adds an item to a selection, or takes it out."""

    async def drag(self, start: Point, end: Point) -> None: ...

    async def scroll(self, at: Point, direction: Direction, notches: int) -> None: ...

    async def type(self, text: str) -> None:
        """Type the text. Every character arrives, or it raises."""

    async def press(self, chord: Chord) -> None: ...

    async def shift_arrives(self) -> bool:
        """Press and release Shift, and say whether the system saw it down."""

    async def choose_menu(self, path: Sequence[str]) -> None: ...

    async def run_applescript(self, source: str) -> str: ...


async def require_unlocked(desktop: Desktop) -> None:
    if await desktop.is_locked():
        raise Unavailable("The screen is locked. Unlock it, and ask again.")
