"""The pointer and the keyboard, through xdotool."""

import sys
from contextlib import suppress
from itertools import groupby

from hydra_computer_use.desktop import Click, DesktopError, Direction, Unavailable
from hydra_computer_use.keys import Chord
from hydra_computer_use.linux import spare_keys
from hydra_computer_use.programs import Programs
from hydra_computer_use.screen import Point

_KEYSYMS = {
    "cmd": "super", "return": "Return", "tab": "Tab", "escape": "Escape", "delete": "Delete",
    "backspace": "BackSpace", "pageup": "Prior", "pagedown": "Next",
    "ctrl": "ctrl", "alt": "alt", "shift": "shift", "space": "space",
}  # fmt: skip
_CLICKS = {"click": ("1",), "double_click": ("--repeat", 2, "--delay", 60, 1), "right_click": (3,)}
_WHEEL = {"up": 4, "down": 5, "left": 6, "right": 7}
_BURST = 16  # Short enough to be left to finish when the task is stopped.


class Xdotool:
    def __init__(self, programs: Programs) -> None:
        self._programs = programs

    async def xdotool(self, *arguments: object, given: str = "", may_fail: bool = False) -> str:
        ran = await self._programs.run("xdotool", *map(str, arguments), given=given, grace=2)
        if "open display" in ran.errors:
            raise Unavailable(
                f"The display {self._programs.environment['DISPLAY']} cannot be opened. "
                "Check DISPLAY and XAUTHORITY."
            )
        if ran.status and not may_fail:
            raise DesktopError(f"xdotool failed: {ran.errors[:200]}")
        return ran.output

    async def _query(self, *arguments: object) -> str:
        """As much as it printed. Finding no window, or one without a process id, is no error."""
        return await self.xdotool(*arguments, may_fail=True)

    async def pointer(self) -> Point:
        x, y, *_ = (await self.xdotool("getmouselocation")).split()
        return Point(int(x[2:]), int(y[2:]))

    async def move(self, to: Point) -> None:
        await self.xdotool(*_move(to))

    async def click(self, at: Point, kind: Click) -> None:
        await self.xdotool(*_move(at), "click", "--delay", 0, *_CLICKS[kind])

    async def click_to_toggle(self, at: Point) -> None:
        release = ("keyup", "ctrl")
        await self._holding(release, *_move(at), "keydown", "ctrl", "click", 1, *release)

    async def drag(self, start: Point, end: Point) -> None:
        path = [word for stop in start.path_to(end) for word in (*_move(stop), "sleep", 0.1)]
        await self._holding(("mouseup", 1), *_move(start), "mousedown", 1, *path, "mouseup", 1)

    async def scroll(self, at: Point, direction: Direction, notches: int) -> None:
        wheel = ("--repeat", notches, "--delay", 10, _WHEEL[direction])
        await self.xdotool(*_move(at), "click", *wheel)

    async def type(self, text: str) -> None:
        for is_ascii, characters in groupby(text, str.isascii):
            run = "".join(characters)
            for start in range(0, len(run), _BURST):
                burst = run[start : start + _BURST]
                if is_ascii:
                    # It would type a line feed as the Linefeed key, which apps ignore.
                    await self.xdotool("type", "--file", "-", given=burst.replace("\n", "\r"))
                else:
                    await self._type_on_spare_keys(burst)

    async def press(self, chord: Chord) -> None:
        keys = "+".join(map(_keysym, (*chord.modifiers, chord.key)))
        await self._holding(("keyup", keys), "key", keys)

    async def _type_on_spare_keys(self, text: str) -> None:
        script = ("-IS", spare_keys.__file__, self._programs.find("xdotool"))
        ran = await self._programs.run(sys.executable, *script, given=text, grace=2)
        if ran.status:
            raise DesktopError(f"It could not be typed: {ran.errors[-200:]}")

    async def _holding(self, release: tuple[object, ...], *arguments: object) -> None:
        try:
            await self.xdotool(*arguments)
        except BaseException:
            with suppress(DesktopError, Unavailable):
                await self.xdotool(*release)
            raise


def _move(to: Point) -> tuple[object, ...]:
    return ("mousemove", max(0, to.x), max(0, to.y))


def _keysym(key: str) -> str:
    return f"U{ord(key):04X}" if len(key) == 1 else _KEYSYMS.get(key, key.capitalize())
