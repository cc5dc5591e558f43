"""Proving a back end harmlessly: it reads, moves the pointer and back, and presses Shift."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from hydra_computer_use import pictures
from hydra_computer_use.desktop import Desktop, DesktopError, Unavailable, require_unlocked
from hydra_computer_use.screen import Point


class Finding(NamedTuple):
    passed: bool
    detail: str

    def __str__(self) -> str:
        return f"{'ok' if self.passed else 'FAILED'}: {self.detail}"


async def self_test(desktop: Desktop) -> list[Finding]:
    findings = []
    for task, check in _CHECKS.items():
        try:
            findings.append(Finding(True, await check(desktop)))
        except (DesktopError, Unavailable) as error:
            findings.append(Finding(False, f"Hydra could not {task}. {error}"))
            if check is _lock:
                break
    return findings


async def _lock(desktop: Desktop) -> str:
    await require_unlocked(desktop)
    return "The screen is unlocked."


async def _apps(desktop: Desktop) -> str:
    count, front = len(await desktop.apps()), await desktop.front_app()
    return f"Hydra sees {count} running app{'s' * (count != 1)}, and {front or 'none'} is in front."


async def _tree(desktop: Desktop) -> str:
    tree = await desktop.read()
    if not tree.elements:
        raise DesktopError("It shows no controls or text. Try with another app in front.")
    return f"Hydra can read the controls and the text of {tree.app}."


async def _screenshot(desktop: Desktop) -> str:
    taken = [await pictures.take(desktop, display) for display in await desktop.displays()]
    return " ".join(
        f"Hydra can take a picture of a {each.display.width}x{each.display.height} display, and "
        f"sends it as {each.width}x{each.height}."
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
    return "Hydra moved the pointer, and moved it back."


async def _keyboard(desktop: Desktop) -> str:
    if not await desktop.shift_arrives():
        raise DesktopError("Shift was pressed, and the system did not see it.")
    return "Hydra pressed Shift, and the system saw it."


_CHECKS: dict[str, Callable[[Desktop], Awaitable[str]]] = {
    "use the screen": _lock,
    "list the running apps": _apps,
    "read the front window": _tree,
    "take a screenshot": _screenshot,
    "move the pointer": _pointer,
    "press a key": _keyboard,
}
