"""Putting text and values into controls, and checking that they arrived."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from hydra_computer_use import actions, forms, safety
from hydra_computer_use.desktop import Desktop, DesktopError, require_unlocked
from hydra_computer_use.keys import LINE_BREAK, Chord, chord
from hydra_computer_use.listing import quoted
from hydra_computer_use.screen import TAKES_TEXT, Element, Point, Role, Span, Tree, same_name

_BURST = 64  # Characters typed between two checks of where they are going.
_INDENTED = re.compile(r"^[ \t]", re.MULTILINE)
_KEYS = {"all": "ctrl+a", "start": "ctrl+home", "end": "ctrl+end"}
_MAC_KEYS = {"all": "cmd+a", "start": "cmd+up", "end": "cmd+down"}


class Verified(NamedTuple):
    """The result of a step that has checked its own effect."""

    result: str
    needs_review: bool = False
    """Whether the model should see the result before anything else is done."""


def span_of(words: str, field: Element) -> Span:
    if (count := field.value.count(words)) != 1:
        raise DesktopError(
            f"The {field} holds those words {count} times. Give words that it holds once."
        )
    return Span(start := field.value.index(words), start + len(words))


class FieldInput:
    def __init__(self, desktop: Desktop, app: str) -> None:
        self._desktop, self._app = desktop, app

    async def type(
        self, action: actions.Type, into: Element | None, at: Point | None
    ) -> Verified | None:
        """`at` is where to click for the keyboard, if `into` does not have it."""
        desktop, text = self._desktop, action.text
        field = into if into and into.role in TAKES_TEXT else None
        if at:
            await self._take_keyboard(field, at)
        tree = await self._require_focus(field)
        with_shift = forms.breaks_lines_with_shift(tree, tree.focus)
        # A field that is given the keyboard may select all its text, which typing would wipe out.
        place = action.place or ("end" if at and field and field.value else None)
        if field and action.instead_of:
            await self._select(field, span_of(action.instead_of, field))
        elif place:
            await desktop.press(chord((_MAC_KEYS if desktop.system == "macOS" else _KEYS)[place]))
        if not text:
            await desktop.press(Chord((), "backspace"))
        may_indent = bool(field and _INDENTED.search(f"{field.value}\n{text}"))
        for start in range(0, len(text), _BURST):
            if start:
                await self._require_focus(field)
            for number, line in enumerate(text[start : start + _BURST].split("\n")):
                if number:
                    await desktop.press(LINE_BREAK if with_shift else Chord((), "return"))
                if number and may_indent:
                    await self._unindent()
                if line:
                    await desktop.type(line)
        if field:
            return await self._check(field, text, is_whole=place == "all")
        target = tree.focus or into  # A busy app may leave its focus out of a reading.
        return await self._corrections(text) if target and target.role is Role.TEXT else None

    async def set(self, element: Element, value: str) -> Verified | None:
        at = None if element.focused else element.bounds.centre
        if element.role in TAKES_TEXT and at:
            await self._take_keyboard(element, at)
            await self._require_focus(element)
        if await self._desktop.set_value(element, value):
            try:
                return await self._check(element, value, is_whole=True)
            except DesktopError:  # Firefox ignores a press on the option of a closed drop-down.
                if not (element.role is Role.CHOICE and element.in_page):
                    raise
        if element.role is Role.CHOICE and (element.options or element.in_page):
            await self._pick(element, value)
            return await self._check(element, value, is_whole=True)
        if element.role not in TAKES_TEXT:
            raise DesktopError(f"The {element} cannot be set. Click it, or use keys.")
        typed = await self.type(actions.Type(value, place="all"), element, None)
        if typed and element.in_page and element.shows_more and await self._suggests(value):
            # In many such fields, text counts for nothing until its suggestion is chosen.
            return Verified(f"{typed.result} Click a suggestion to choose it.", needs_review=True)
        return typed

    async def toggle(
        self, switch: Element, click: Callable[[], Awaitable[None]]
    ) -> Verified | None:
        """Click a switch or a list's item. One that refuses still takes the keyboard."""

        def is_as_before(tree: Tree) -> bool:
            after = tree.again(switch)
            return bool(after and after.is_on == switch.is_on)

        await click()
        tree = await self._until(lambda tree: _tells_of(tree, switch) and not is_as_before(tree))
        if is_as_before(tree):
            raise DesktopError(f"The {switch} is still {'on' if switch.is_on else 'off'}.")
        return Verified("It is.") if tree.again(switch) else None

    async def _pick(self, choice: Element, name: str) -> None:
        """Open a drop-down and click an option, since Qt and pages' scripts offer no other way."""
        before = await self._desktop.read()

        def option(tree: Tree) -> Element | None:
            new = (e for e in tree.elements if not ((old := before.again(e)) and old.in_view))
            options = (e for e in new if e.in_view and e.role in (Role.ITEM, Role.MENU_ITEM))
            return next((each for each in options if same_name(each.name, name)), None)

        await self._desktop.click(choice.bounds.centre, "click")
        if not (found := option(await self._until(lambda tree: bool(option(tree))))):
            raise DesktopError(f"The {choice} is open, but shows no such option.")
        await self._desktop.click(found.bounds.centre, "click")

    async def _suggests(self, text: str) -> bool:
        def has_match(tree: Tree) -> bool:
            options = (e for e in tree.elements if e.role is Role.ITEM and e.in_page and e.in_view)
            return any(text.casefold() in each.name.casefold() for each in options)

        return has_match(await self._until(has_match))

    async def _unindent(self) -> None:
        """Take back what an editor puts at the start of a new line. The text has its own."""

        def line_so_far(tree: Tree) -> str:
            caret = tree.focus.selection if tree.focus else None
            return tree.focus.value[: caret.end].rpartition("\n")[2] if tree.focus and caret else ""

        tree = await self._until(lambda tree: not line_so_far(tree).strip())
        if (indent := line_so_far(tree)).isspace() and tree.focus and tree.focus.selection:
            end = tree.focus.selection.end
            await self._select(tree.focus, Span(end - len(indent), end))
            await self._desktop.press(Chord((), "backspace"))

    async def _take_keyboard(self, field: Element | None, at: Point) -> None:
        if not (field and await self._desktop.focus(field)):
            await self._desktop.click(at, "click")

    async def _select(self, field: Element, span: Span) -> None:
        def is_selected(tree: Tree) -> bool:
            return bool(tree.focus and tree.focus.selection == span)

        await self._desktop.select(field, span)
        if not is_selected(await self._until(is_selected)):
            raise DesktopError("Those words could not be selected. Use the app's own search.")

    async def _check(self, before: Element, text: str, *, is_whole: bool) -> Verified | None:
        """Fields format and compute, so only one that stays as it was has failed."""

        def holds_it(tree: Tree) -> bool:
            if not (after := tree.again(before)):
                return True
            if before.role is Role.TEXT_AREA and "\n" in text:
                # An editor may close brackets and quotes, or continue a list.
                return text == after.value if is_whole else after != before and text in after.value
            if is_whole:
                is_padded = text.isdecimal() and after.value == text.zfill(len(after.value))
                return is_padded or _bare(text) == _bare(after.value)
            return after != before and _bare(text) in _bare(after.value)

        tree = await self._until(lambda tree: _tells_of(tree, before) and holds_it(tree))
        if not (after := tree.again(before)):
            return None
        if after.value == before.value and not (is_whole and holds_it(tree)):
            raise DesktopError(f"The {before} did not take it. It holds {quoted(after.value)}.")
        is_part = not is_whole and text in after.value
        is_exact = after.value == text or (is_part and before.role is Role.TEXT_AREA)
        result = "Entered." if is_exact else f"It now holds {quoted(after.value)}."
        # A Save dialog selects a name without its extension, so a whole name ends up with two.
        is_doubled = not is_exact and "." in text and f"{text}." in after.value
        return Verified(result, needs_review=is_doubled or not holds_it(tree))

    async def _corrections(self, text: str) -> Verified | None:
        """A word processor's paragraph is no field, and it changes words as they are typed."""
        tree = await self._until(lambda tree: bool(tree.focus and text in tree.focus.name))
        if not tree.focus:
            return Verified("I could not read it back.", needs_review=True)
        if tree.focus.role is not Role.TEXT or text in tree.focus.name:
            return None
        return Verified(f"It now holds {quoted(tree.focus.name)}.", needs_review=True)

    async def _require_focus(self, field: Element | None) -> Tree:
        def has_it(tree: Tree) -> bool:
            focus = tree.focus
            is_there = not field or bool(focus and focus.handle == field.handle)
            return tree.app == self._app and is_there

        await require_unlocked(self._desktop)
        if not has_it(tree := await self._until(has_it)):
            raise DesktopError("The keyboard focus moved elsewhere, so I stopped typing.")
        safety.refuse_password(tree.focus)
        return tree

    async def _until(self, holds: Callable[[Tree], bool]) -> Tree:
        for _ in range(12):
            if holds(tree := await self._desktop.read()):
                break
            await asyncio.sleep(0.1)
        return tree


def _tells_of(tree: Tree, element: Element) -> bool:
    """Whether a reading shows the element or where the keyboard went. A busy app's may not."""
    return bool(tree.again(element) or tree.focus)


def _bare(text: str) -> str:
    """The text without what formatting adds or changes. A number keeps its sign and its point."""
    text = re.sub(r"(?<=\d),(?=\d)(?!\d{3}\b)", ".", text)  # A decimal comma.
    return re.sub(r"(?!\A-\d|[.]\d)\W", "", text).casefold()
