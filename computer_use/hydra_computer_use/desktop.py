"""What every back end provides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

from hydra_computer_use.keys import Chord
from hydra_computer_use.screen import Point, Rect, Tree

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

    async def is_locked(self) -> bool: ...

    async def apps(self) -> list[str]: ...

    async def front_app(self) -> str: ...

    async def open_app(self, name: str) -> None:
        """Start it, or bring it to the front."""

    async def quit_app(self, name: str) -> None:
        """Ask it to quit, as a person would. It may put up a question instead."""

    async def read(self) -> Tree:
        """Read the front window's tree, within limits of nodes and time."""

    async def displays(self) -> list[Rect]:
        """The bounds of each display, the main one first."""

    async def capture(self, display: Rect, file: Path) -> None:
        """Write a PNG of any pixel density. Raises Unavailable rather than show only wallpaper."""

    async def pointer(self) -> Point: ...

    async def move(self, to: Point) -> None: ...

    async def click(self, at: Point, kind: Click) -> None: ...

    async def drag(self, start: Point, end: Point) -> None: ...

    async def scroll(self, at: Point, direction: Direction, notches: int) -> None: ...

    async def type(self, text: str) -> None:
        """Type the text. Every character arrives, or it raises."""

    async def press(self, chord: Chord) -> None: ...

    async def choose_menu(self, path: Sequence[str]) -> None: ...

    async def run_applescript(self, source: str) -> str: ...
