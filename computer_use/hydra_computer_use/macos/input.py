"""The pointer and keys through cliclick; text and scrolling, which it cannot do, through Quartz."""

import asyncio
from contextlib import suppress

import Quartz

from hydra_computer_use.desktop import Click, DesktopError, Direction, Unavailable
from hydra_computer_use.keys import Chord
from hydra_computer_use.macos.permissions import Permissions
from hydra_computer_use.programs import Programs
from hydra_computer_use.screen import Point

_KEYS = {
    "escape": "esc", "backspace": "delete", "delete": "fwd-delete",
    "pageup": "page-up", "pagedown": "page-down",
    "up": "arrow-up", "down": "arrow-down", "left": "arrow-left", "right": "arrow-right",
}  # fmt: skip
_CLICKS = {"click": "c", "double_click": "dc", "right_click": "rc"}
_WHEEL = {"up": (3, 0), "down": (-3, 0), "left": (0, 3), "right": (0, -3)}
_BURST = 10  # An event carries at most 20 UTF-16 units, and an emoji takes two.


class Input:
    def __init__(self, programs: Programs, permissions: Permissions) -> None:
        self._programs, self._permissions = programs, permissions

    async def pointer(self) -> Point:
        x, _, y = (await self._cliclick("p")).rpartition(" ")[2].partition(",")
        try:
            return Point(round(float(x)), round(float(y)))
        except ValueError:
            raise DesktopError("cliclick did not say where the pointer is.") from None

    async def move(self, to: Point) -> None:
        await self._cliclick(_at("m", to))

    async def click(self, at: Point, kind: Click) -> None:
        await self._cliclick(_at(_CLICKS[kind], at))

    async def drag(self, start: Point, end: Point) -> None:
        await self._holding(_at("dd", start), _at("dm", end), _at("du", end), otherwise="du:.")

    async def scroll(self, at: Point, direction: Direction, notches: int) -> None:
        await self.move(at)
        for _ in range(notches):
            unit = Quartz.kCGScrollEventUnitLine
            event = Quartz.CGEventCreateScrollWheelEvent(None, unit, 2, *_WHEEL[direction])
            Quartz.CGEventPost(Quartz.kCGHIDEventTap, event)
            await asyncio.sleep(0.01)

    async def type(self, text: str) -> None:
        self._permissions.require_accessibility()
        for number, line in enumerate(text.split("\n")):
            if number:
                await self.press(Chord((), "return"))
            for start in range(0, len(line), _BURST):
                _post_text(line[start : start + _BURST])
                await asyncio.sleep(0.02)

    async def press(self, chord: Chord) -> None:
        key = f"t:{chord.key}" if len(chord.key) == 1 else f"kp:{_KEYS.get(chord.key, chord.key)}"
        if held := ",".join(chord.modifiers):
            await self._holding(f"kd:{held}", key, f"ku:{held}", otherwise=f"ku:{held}")
        else:
            await self._cliclick(key)

    async def _holding(self, *commands: str, otherwise: str) -> None:
        """Run commands that hold something down, and `otherwise` to release it if they fail.

        cliclick stops at a bad command, with whatever the earlier ones pressed still down.
        """
        try:
            await self._cliclick(*commands)
        except BaseException:
            with suppress(DesktopError, Unavailable):
                await self._cliclick(otherwise)
            raise

    async def _cliclick(self, *commands: str) -> str:
        self._permissions.require_accessibility()
        ran = await self._programs.run("cliclick", *commands, grace=2)
        # It exits 0 after doing nothing, and only warns.
        if "accessibility" in ran.errors.lower():
            raise self._permissions.missing("Accessibility")
        if ran.status or ran.errors:
            raise DesktopError(f"cliclick failed: {ran.errors[:200]}")
        return ran.output


def _at(command: str, point: Point) -> str:
    """A cliclick command at a point.

    Without `=`, a negative number would be a distance from the pointer.
    """
    return f"{command}:={point.x},={point.y}"


def _post_text(text: str) -> None:
    for is_down in (True, False):
        event = Quartz.CGEventCreateKeyboardEvent(None, 0, is_down)
        Quartz.CGEventSetFlags(event, 0)  # Or it inherits the modifiers of the last shortcut.
        Quartz.CGEventKeyboardSetUnicodeString(event, len(text.encode("utf-16-le")) // 2, text)
        Quartz.CGEventPost(Quartz.kCGHIDEventTap, event)
