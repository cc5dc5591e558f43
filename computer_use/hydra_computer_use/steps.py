"""Turning a model's choice into a step on the screen as it is now, which may have moved on."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, assert_never

from hydra_computer_use import actions, safety
from hydra_computer_use.actions import Choice, InputAction, Target
from hydra_computer_use.desktop import Desktop, DesktopError, Unavailable
from hydra_computer_use.keys import Chord
from hydra_computer_use.pictures import Picture
from hydra_computer_use.safety import Concern
from hydra_computer_use.screen import LONGEST_VALUE, TAKES_TEXT, Element, Point, Tree

CHANGED = "The screen changed before this could be done, so it was not."
_BURST = 64  # Characters typed between two checks of where they are going.


class Locked(Unavailable):
    pass


async def require_unlocked(desktop: Desktop) -> None:
    if await desktop.is_locked():
        raise Locked("The screen is locked. Unlock it, and ask again.")


class Step(NamedTuple):
    what: str
    do: Callable[[], Awaitable[str | None]]
    """Carries out the step, and returns any output."""
    why_ask: str | None = None
    exactly: str = ""


@dataclass(frozen=True)
class Planner:
    desktop: Desktop
    shown: Tree
    picture: Picture | None
    now: Tree

    def plan(self, action: InputAction, choice: Choice) -> tuple[Step, Concern | None]:
        """The step for an action, with any reason to ask first.

        Raises DesktopError for one that is refused or no longer possible.
        """
        now, on_screen = self.now, not isinstance(action, actions.Open | actions.AppleScript)
        if on_screen and (self.shown.app, self.shown.is_dialog) != (now.app, now.is_dialog):
            raise DesktopError(CHANGED)
        step = self._step(action, choice.note)
        why = step.why_ask or ("The model says that this is risky." if choice.risky else None)
        if not why:
            return step, None
        if not on_screen:
            return step, Concern(step.what, why, step.exactly)
        where = f" in {now.app or 'an unknown app'}" + (f", “{now.window}”" if now.window else "")
        return step, Concern(step.what + where, why, step.exactly, safety.context(now))

    def _step(self, action: InputAction, note: str) -> Step:
        desktop, now = self.desktop, self.now
        match action:
            case actions.Click(kind, on):
                at, name = self._place(on, note)
                why = None if kind == "right_click" else safety.about_click(now, at, note)
                verb = kind.replace("_", "-").capitalize()
                return Step(f"{verb} {name}", partial(desktop.click, at, kind), why)
            case actions.Drag(on, to):
                (start, source), (end, goal) = self._place(on, note), self._place(to, "")
                why = safety.about_click(now, start, note) or safety.about_click(now, end, note)
                return Step(f"Drag {source} to {goal}", partial(desktop.drag, start, end), why)
            case actions.Scroll(on, direction, notches):
                at, name = self._place(on, "")
                scroll = partial(desktop.scroll, at, direction, notches)
                return Step(f"Scroll {direction} in {name}", scroll)
            case actions.Type():
                return self._typing(action)
            case actions.Keys(chord):
                why = safety.about_keys(now, chord)
                return Step(f"Press {chord}", partial(desktop.press, chord), why)
            case actions.Open(app):
                return Step(f"Open {app}", partial(desktop.open_app, app), safety.about_words(app))
            case actions.Menu(path):
                why = safety.about_menu(now, path)
                return Step(f"Choose {' > '.join(path)}", partial(desktop.choose_menu, path), why)
            case actions.AppleScript(source):
                if not desktop.runs_applescript:
                    raise DesktopError("AppleScript runs only on macOS.")
                run = partial(desktop.run_applescript, source)
                return Step("Run AppleScript", run, "It can do anything that you can.", source)
            case _:
                assert_never(action)

    def _place(self, target: Target, note: str) -> tuple[Point, str]:
        if isinstance(target, int):
            element = self._element(target)
            return element.bounds.centre, str(element)
        if not self.picture:
            raise DesktopError('A point needs a picture. Use an element\'s number, or "look".')
        if (self.shown.bounds, self.shown.window) != (self.now.bounds, self.now.window):
            raise DesktopError(CHANGED)
        at = self.picture.on_screen(target)
        there = next((str(each) for each in self.now.under(at) if each.name), note)
        return at, f"({at.x}, {at.y})" + (f", {there}" if there else "")

    def _element(self, number: int) -> Element:
        if number > len(self.shown.elements):
            raise DesktopError(f"There is no element {number}.")
        if not (element := self.now.again(self.shown.elements[number - 1])):
            raise DesktopError(CHANGED)
        if element.disabled:
            raise DesktopError(f"The {element} is disabled.")
        return element

    def _typing(self, action: actions.Type) -> Step:
        at, into, why = None, self.now.focus, None
        if action.on is not None:
            at, _ = self._place(action.on, "")
            why = safety.about_click(self.now, at, "a text field")
            under = next(iter(self.now.under(at)), None)
            into = self._element(action.on) if isinstance(action.on, int) else under
        why = safety.about_typing(self.now, into, action.text) or why
        verb = "Replace the text of" if action.replace else "Type into"
        do = partial(self._type, action, None if into and into.focused else at, into)
        return Step(f"{verb} {into or 'the window'}", do, why, action.text)

    async def _type(self, action: actions.Type, at: Point | None, into: Element | None) -> None:
        desktop, text = self.desktop, action.text
        field = into if into and into.role in TAKES_TEXT else None
        if at:
            await desktop.click(at, "click")
        for start in range(0, len(text), _BURST):
            await self._require_focus(field)
            if action.replace and not start:
                await desktop.press(Chord(("cmd" if desktop.system == "macOS" else "ctrl",), "a"))
            await desktop.type(text[start : start + _BURST])
        for _ in range(10):
            after = (await desktop.read()).again(field) if field else None
            if not after or text.strip() in after.value or len(after.value) >= LONGEST_VALUE:
                return
            await asyncio.sleep(0.1)
        raise DesktopError(f"The {field} does not hold the text as it was typed.")

    async def _require_focus(self, field: Element | None) -> None:
        await require_unlocked(self.desktop)
        for _ in range(10):
            tree = await self.desktop.read()
            focus = tree.focus
            if tree.app == self.now.app and (not field or (focus and focus.handle == field.handle)):
                return safety.refuse_password(focus)
            await asyncio.sleep(0.1)
        raise DesktopError("Something else has the keyboard, so the typing stopped.")
