"""Turning a model's choice into a step on the screen as it is now, which may have moved on."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import NamedTuple, assert_never

from hydra_computer_use import actions, file_managers, safety
from hydra_computer_use.actions import InputAction, Target
from hydra_computer_use.desktop import Click, Desktop, DesktopError
from hydra_computer_use.field_input import FieldInput, Verified, span_of
from hydra_computer_use.keys import Chord
from hydra_computer_use.listing import quoted
from hydra_computer_use.pictures import Picture
from hydra_computer_use.screen import (
    SWITCHES,
    TAKES_TEXT,
    Element,
    Point,
    Role,
    Tree,
    number_text,
    same_name,
)

CHANGED = "The screen changed first, so this step was not done."
WEB_ADDRESS = re.compile(r"https?://[^\s/]\S*", re.IGNORECASE)
_PRESSABLE = (Role.BUTTON, Role.LINK, *SWITCHES)


class Step(NamedTuple):
    what: str
    do: Callable[[], Awaitable[Verified | None]]
    why_ask: str | None = None
    exactly: str = ""


@dataclass(frozen=True)
class Planner:
    desktop: Desktop
    now: Tree
    targets: Mapping[Target, Element]
    """The elements of `now` that the action's numbers and names stand for."""
    picture: Picture | None

    def plan(self, action: InputAction, note: str) -> Step:
        """Raises DesktopError for an action that is refused or not possible."""
        desktop, now = self.desktop, self.now
        match action:
            case actions.Click(kind, on):
                at, name = self._place(on, note)
                why = None if kind == "right_click" else self._about_click(on, at, note)
                if kind == "double_click":
                    why = safety.gravest(safety.about_double_click(now, at), why)
                verb = kind.replace("_", "-").capitalize()
                return Step(f"{verb} {name}", partial(self._click, on, at, kind), why)
            case actions.Drag(on, to):
                (start, source), (end, goal) = self._place(on, note), self._place(to, "")
                reasons = (self._about_click(on, start, note), self._about_click(to, end, note))
                drag = partial(desktop.drag, start, end)
                why = safety.gravest(safety.about_drag(now, start, end), *reasons)
                return Step(f"Drag {source} to {goal}", drag, why)
            case actions.Scroll(on, direction, notches):
                at, name = self._place(on, "")
                scroll = partial(desktop.scroll, at, direction, notches)
                return Step(f"Scroll {direction} in {name}", scroll)
            case actions.Type():
                return self._typing(action)
            case actions.Set(on, value):
                return self._setting(on, value)
            case actions.Keys(chord):
                why = safety.about_keys(now, chord)
                return Step(f"Press {chord}", partial(desktop.press, chord), why)
            case actions.Open(app):
                return Step(f"Open {app}", partial(desktop.open_app, app), safety.about_words(app))
            case actions.OpenDocument(address, app):
                return self._opening(address, app)
            case actions.Focus(title):
                return Step(f"Switch to “{title}”", partial(self._switch, title))
            case actions.Menu(path):
                why = safety.about_menu(now, path)
                return Step(f"Choose {' > '.join(path)}", partial(desktop.choose_menu, path), why)
            case actions.AppleScript(source):
                if not desktop.runs_applescript:
                    raise DesktopError("AppleScript runs only on macOS.")
                run = partial(self._run_script, source)
                return Step(
                    "Run AppleScript", run, "A script can do anything that you can.", source
                )
            case _:
                assert_never(action)

    def _place(self, target: Target, note: str) -> tuple[Point, str]:
        if not isinstance(target, Point):
            return self.targets[target].bounds.centre, str(self.targets[target])
        if not self.picture:
            raise DesktopError('A point needs a picture. Use an element\'s number, or "look".')
        at = self.picture.on_screen(target)
        named = (each for each in self.now.under(at) if each.name and each.role is not Role.PAGE)
        there = str(next(named, note))
        return at, f"({at.x}, {at.y})" + (f", {there}" if there else "")

    def _about_click(self, target: Target, at: Point, note: str) -> str | None:
        element = self.targets.get(target)
        pressing = safety.about_pressing(self.now, element) if element else None
        return safety.gravest(pressing, safety.about_click(self.now, at, note))

    async def _click(self, target: Target, at: Point, kind: Click) -> None:
        """Press through accessibility where that can be done: a banner cannot get in its way."""
        element = self.targets.get(target) if kind == "click" else None
        if kind == "click" and file_managers.click_may_open(self.now, at):
            await self._select_file(at)
        elif not (element and element.role in _PRESSABLE and await self.desktop.activate(element)):
            await self.desktop.click(at, kind)

    async def _select_file(self, at: Point) -> None:
        """A right-click selects a file as a click does, and never opens it."""
        if file_managers.is_selected_with_others(self.now, at):
            raise DesktopError("That file is selected with others. Set those to false instead.")
        await self.desktop.click(at, "right_click")
        for _ in range(10):
            await asyncio.sleep(0.1)
            if any(each.role is Role.MENU_ITEM for each in (await self.desktop.read()).elements):
                break
        await self.desktop.press(Chord((), "escape"))

    async def _click_option(self, option: Element) -> None:
        await self.desktop.reveal(option)  # Only its edge may be in view.
        await asyncio.sleep(0.2)
        if not (again := (await self.desktop.read()).again(option)) or not again.in_view:
            raise DesktopError(CHANGED)
        await self.desktop.click_to_toggle(again.bounds.centre)

    def _typing(self, action: actions.Type) -> Step:
        at, into, clicking = None, self.now.focus, None
        if action.on is not None:
            at, _ = self._place(action.on, "")
            clicking = self._about_click(action.on, at, "a text field")
            into = self.targets.get(action.on) or next(iter(self.now.under(at)), None)
        at = None if into and into.focused else at
        field = into if into and into.role in TAKES_TEXT else None
        what, lost = f"Type into {into or 'the window'}", 0
        if action.instead_of:
            if not field:
                raise DesktopError("Words can be replaced only in a text field that can be read.")
            span_of(action.instead_of, field)
            what = f"Replace “{action.instead_of[:80]}” in {field}"
        elif action.place == "all":
            what, lost = (
                f"Replace the text of {into or 'the window'}",
                len(field.value if field else ""),
            )
        elif not (action.place or at):
            lost = safety.selected_count(field)
        typing = safety.about_typing(self.now, into, action.text)
        why = safety.gravest(typing, safety.about_overwriting(lost), clicking)
        do = partial(FieldInput(self.desktop, self.now.app).type, action, into, at)
        return Step(what, do, why, action.text)

    def _setting(self, on: int | str, value: str) -> Step:
        element = self.targets[on]
        safety.refuse_password(element)
        if element.role in SWITCHES or self.now.is_option(element):
            if value.lower() not in ("true", "false"):
                raise DesktopError(f"The {element} takes true or false.")
            what = f"Turn {'on' if value.lower() == 'true' else 'off'} {element}"
            if element.is_on == (value.lower() == "true"):
                return Step(what, _already)
            if element.role is Role.RADIO and element.checked:
                raise DesktopError(f"The {element} goes off only when another is turned on.")
            click = partial(self._click, on, element.bounds.centre, "click")
            if element.role not in SWITCHES:
                click = partial(self._click_option, element)
            toggle = partial(FieldInput(self.desktop, self.now.app).toggle, element, click)
            return Step(what, toggle, safety.about_pressing(self.now, element))
        if element.role in TAKES_TEXT:
            typing = safety.about_typing(self.now, element, value)
            why = safety.gravest(typing, safety.about_overwriting(len(element.value)))
        else:
            value = _valid(element, value)
            why = safety.about_setting(self.now, element, value)
        do = partial(FieldInput(self.desktop, self.now.app).set, element, value)
        return Step(f"Set {element}", do, why, value)

    def _opening(self, address: str, app: str | None) -> Step:
        if WEB_ADDRESS.fullmatch(address):
            why = safety.about_opener(app)
        elif address.startswith(("/", "~/")):
            path = Path(self.desktop.home, address.removeprefix("~/"))
            try:
                address = str(path := path.resolve(strict=True))
                why = safety.about_file(path, app)
            except (OSError, RuntimeError):
                raise DesktopError(f"There is no file {address}.") from None
        else:
            raise DesktopError("An address starts with http://, https://, / or ~/.")
        what = f"Open {address}" + (f" in {app}" if app else "")
        return Step(what, partial(self.desktop.open_document, address, app), why)

    async def _switch(self, title: str) -> Verified:
        windows, words = await self.desktop.windows(), title.casefold().rstrip("…")
        found = [each for each in windows if each.title.casefold() == words]
        found = found or [each for each in windows if words in each.title.casefold()]
        found = found or [each for each in windows if same_name(each.app, title)]
        if len({(each.app, each.title) for each in found}) != 1:
            raise DesktopError(f"{len(found)} windows have that in their title.")
        await self.desktop.raise_window(found[0])
        return Verified("It is in front.")

    async def _run_script(self, source: str) -> Verified:
        return Verified(f"It returned {quoted(await self.desktop.run_applescript(source), 2000)}.")


async def _already() -> Verified:
    return Verified("It already was.")


def _valid(element: Element, value: str) -> str:
    """The value as the control spells it."""
    try:
        if element.role is Role.DATE:
            return date.fromisoformat(value).isoformat()
        if element.role is Role.SLIDER:
            return number_text(float(value))
    except ValueError:
        kind = "a date as YYYY-MM-DD" if element.role is Role.DATE else "a number"
        raise DesktopError(f"The {element} takes {kind}.") from None
    if element.role is not Role.CHOICE:
        raise DesktopError(f"The {element} holds no value.")
    if not element.options or value in element.options:
        return value
    if not (option := next((each for each in element.options if same_name(each, value)), None)):
        offered = quoted(", ".join(element.options), 3000)
        raise DesktopError(f"The {element} has no such option. It offers {offered}.")
    return option
