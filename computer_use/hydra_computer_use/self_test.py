"""Proving a back end harmlessly: it reads, moves the pointer and back, and presses Shift."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from hydra_computer_use import pictures
from hydra_computer_use.desktop import Desktop, DesktopError, Unavailable, require_unlocked
from hydra_computer_use.screen import Point


class Finding(NamedTuple):
    check: str
    passed: bool
    detail: str

    def __str__(self) -> str:
        return f"{'ok' if self.passed else 'FAILED'}: {self.check}: {self.detail}"


async def self_test(desktop: Desktop) -> list[Finding]:
    findings = []
    for name, check in _CHECKS.items():
        try:
            findings.append(Finding(name, True, await check(desktop)))
        except (DesktopError, Unavailable) as error:
            findings.append(Finding(name, False, str(error)))
            if check is _lock:
                break
    return findings


async def _lock(desktop: Desktop) -> str:
    await require_unlocked(desktop)
    return "unlocked"


async def _apps(desktop: Desktop) -> str:
    return f"{len(await desktop.apps())} running, {await desktop.front_app() or 'none'} in front"


async def _tree(desktop: Desktop) -> str:
    tree = await desktop.read()
    if not tree.elements:
        raise DesktopError("The front window has no elements. Try with another app in front.")
    return f"{len(tree.elements)} elements in {tree.app}"


async def _screenshot(desktop: Desktop) -> str:
    taken = [await pictures.take(desktop, display) for display in await desktop.displays()]
    return "; ".join(
        f"{each.display.width}x{each.display.height} points, sent as {each.width}x{each.height}"
        for each in taken
    )


async def _pointer(desktop: Desktop) -> str:
    start, middle = await desktop.pointer(), (await desktop.displays())[0].centre
    goal = middle if middle != start else Point(middle.x + 1, middle.y)
    await desktop.move(goal)
    reached = await desktop.pointer()
    await desktop.move(start)
    if reached != goal:
        raise DesktopError(f"It was sent to {tuple(goal)} and is at {tuple(reached)}.")
    return "moved, and moved back"


async def _keyboard(desktop: Desktop) -> str:
    if not await desktop.shift_arrives():
        raise DesktopError("Shift was pressed, and the system did not see it.")
    return "Shift pressed and released"


_CHECKS: dict[str, Callable[[Desktop], Awaitable[str]]] = {
    "Screen": _lock,
    "Apps": _apps,
    "Accessibility tree": _tree,
    "Screenshot": _screenshot,
    "Pointer": _pointer,
    "Keyboard": _keyboard,
}
