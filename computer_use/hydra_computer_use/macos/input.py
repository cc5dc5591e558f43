"""The pointer through cliclick; scrolling and the keyboard through Quartz."""

import asyncio
from contextlib import suppress

import Quartz

from hydra_computer_use.desktop import Click, DesktopError, Direction, Unavailable
from hydra_computer_use.keys import Chord
from hydra_computer_use.macos import keyboard
from hydra_computer_use.macos.permissions import Permissions
from hydra_computer_use.programs import Programs
from hydra_computer_use.screen import Point

_CLICKS = {"click": "c", "double_click": "dc", "right_click": "rc"}
_WHEEL = {"up": (3, 0), "down": (-3, 0), "left": (0, 3), "right": (0, -3)}
# It may exit before its last event is delivered, unless another command follows.
_LINGER = "w:100"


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

    async def click_to_toggle(self, at: Point) -> None:
        await self._holding("kd:cmd", _at("c", at), "ku:cmd", otherwise="ku:cmd")

    async def drag(self, start: Point, end: Point) -> None:
        path = [word for stop in start.path_to(end) for word in (_at("dm", stop), "w:50")]
        await self._holding(_at("dd", start), *path, _at("du", end), otherwise="du:.")

    async def scroll(self, at: Point, direction: Direction, notches: int) -> None:
        await self.move(at)
        for _ in range(notches):
            unit = Quartz.kCGScrollEventUnitLine
            event = Quartz.CGEventCreateScrollWheelEvent(None, unit, 2, *_WHEEL[direction])
            Quartz.CGEventPost(Quartz.kCGHIDEventTap, event)
            await asyncio.sleep(0.01)

    async def type(self, text: str) -> None:
        self._permissions.require_accessibility()
        await keyboard.type_text(text)

    async def press(self, chord: Chord) -> None:
        self._permissions.require_accessibility()
        await keyboard.press(chord)

    async def shift_arrives(self) -> bool:
        self._permissions.require_accessibility()
        return await keyboard.shift_arrives()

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
        ran = await self._programs.run("cliclick", *commands, _LINGER, grace=2)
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
