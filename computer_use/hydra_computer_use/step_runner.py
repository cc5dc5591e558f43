"""Carrying out one action: finding its target, asking if need be, and seeing what came of it."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from hydra_computer_use import actions, pictures, safety
from hydra_computer_use.actions import Action, InputAction, Target
from hydra_computer_use.desktop import Desktop, DesktopError, Unavailable, require_unlocked
from hydra_computer_use.host import Approval, Host
from hydra_computer_use.listing import quoted
from hydra_computer_use.pictures import Picture
from hydra_computer_use.safety import Concern
from hydra_computer_use.screen import (
    CONTAINERS,
    HOLDS_A_VALUE,
    SWITCHES,
    TAKES_TEXT,
    Element,
    Point,
    Role,
    Tree,
    same_name,
)
from hydra_computer_use.steps import CHANGED, Planner, Step
from hydra_computer_use.tree_walk import NEARBY, WHOLE

NO_TRACE = "The last step changed nothing that I can read."
_HAS_DIGITS = (Role.BUTTON, Role.LINK, Role.TAB, *SWITCHES)  # As keypads and pagers do.
_POLL = 0.08
_SETTLING = 1.2
_APPEARING = 4.0
_LAUNCHING = 12.0
_QUIET = 0.4
"""How long a window must stand still before it is taken to have finished."""


class Refused(Exception):
    """The person said no."""


class Shown(NamedTuple):
    """What the model was looking at when it chose."""

    tree: Tree
    picture: Picture | None = None


class Request(NamedTuple):
    action: InputAction
    note: str
    risky: bool
    shown: Shown
    expected: Tree
    """The window that the action is meant for: as shown, or as the step before left it."""
    following: Action | None


class StepResult(NamedTuple):
    what: str
    result: str
    tree: Tree
    doubt: str = ""
    """Why the step cannot be taken to have worked."""
    goes_on: bool = False
    """Whether the following action may be done without the model seeing this."""


class StepRunner:
    def __init__(self, desktop: Desktop, host: Host) -> None:
        self._desktop, self._host = desktop, host
        self._granted: set[str] = set()

    async def run(self, request: Request, announce: Callable[[str], None]) -> StepResult:
        what = type(request.action).__name__
        try:
            now, step = await self._plan(request)
            what = step.what
            if concern := await self._concern(request, now, step):
                approval = await self._host.approve(concern)
                if approval is Approval.REFUSED:
                    raise Refused(f"You said no, so I stopped before this step: {what}.")
                now, step = await self._plan(request)
                if await self._concern(request, now, step) != concern:
                    raise DesktopError(CHANGED)
                if approval is Approval.FOR_THE_TASK and concern.scope:
                    self._granted.add(concern.scope)
            self._host.begin()
            announce(what)
            return await self._do(request, step, now)
        except DesktopError as error:
            tree, doubt = await self._desktop.read(), f"The last step failed. {error}"
            return StepResult(f"{what} (failed)", str(error), tree, doubt)

    async def _plan(self, request: Request) -> tuple[Tree, Step]:
        """Plan over a fresh reading, since models and people take their time."""
        await require_unlocked(self._desktop)
        action, shown, targets = request.action, request.shown, _targets(request.action)
        wanted = {t: await self._element(t, request) for t in targets if not isinstance(t, Point)}
        now = in_view = await self._desktop.read()
        for each in wanted.values():
            now = in_view = await self._bring_into_view(each, in_view)
        if now.cut_short and _may_submit(action, now, wanted.values()):
            now = await self._desktop.read(WHOLE)  # Its button or its choices may be out of view.
        found = {t: again for t, each in wanted.items() if (again := now.again(each))}
        if len(found) < len(wanted) or not all(each.in_view for each in found.values()):
            raise DesktopError(CHANGED)
        if disabled := next((each for each in found.values() if each.disabled), None):
            raise DesktopError(f"The {disabled} is disabled.")
        if _is_on_screen(action) and not found and _kind(request.expected) != _kind(now):
            raise DesktopError(CHANGED)
        has_moved = (shown.tree.bounds, shown.tree.window) != (now.bounds, now.window)
        if shown.picture and has_moved and len(wanted) < len(targets):
            raise DesktopError(CHANGED)
        elements: dict[Target, Element] = dict(found.items())
        return in_view, Planner(self._desktop, now, elements, shown.picture).plan(
            action, request.note
        )

    async def _element(self, target: int | str, request: Request) -> Element:
        if isinstance(target, str) and not target.isdecimal():
            return await self._named(target, request.action)
        elements, number = request.shown.tree.elements, int(target)
        if any(e.name == target and e.role in _HAS_DIGITS for e in elements):
            raise DesktopError(
                f'"{target}" is both a name and a number here. Give a number without quotes.'
            )
        if not 0 < number <= len(elements):
            raise DesktopError(f"There is no element {target}.")
        return _rebuilt(elements[number - 1], request.shown.tree, request.expected)

    async def _bring_into_view(self, element: Element, tree: Tree) -> Tree:
        for attempt in range(12):
            if (again := tree.again(element)) and again.in_view:
                return tree
            if not attempt:
                await self._desktop.reveal(element)
            await asyncio.sleep(_POLL)
            tree = await self._desktop.read()
        raise DesktopError(CHANGED if element.in_view else f"Scroll to the {element} first.")

    async def _named(self, name: str, action: InputAction) -> Element:
        deadline = time.monotonic() + _APPEARING
        while True:
            tree = await self._desktop.read(NEARBY)
            if tree.cut_short and not any(same_name(each.name, name) for each in tree.elements):
                tree = await self._desktop.read(WHOLE)
            found = [each for each in tree.elements if same_name(each.name, name)]
            if isinstance(action, actions.Type | actions.Set):
                roles = (*HOLDS_A_VALUE, *SWITCHES, Role.PASSWORD, Role.TERMINAL)
                options = [
                    e for e in found if isinstance(action, actions.Set) and tree.is_option(e)
                ]
                captioned = [
                    each
                    for text, each in pairwise(tree.elements)
                    if text.role is Role.TEXT and text in found and each.role in HOLDS_A_VALUE
                ]
                found = [each for each in found if each.role in roles] or options or captioned
            found = [e for e in found if e.role not in (Role.TEXT, *CONTAINERS)] or found
            if len(found) == 1:
                return found[0]
            if found or time.monotonic() > deadline:
                count = f"{len(found)} elements are" if found else "Nothing here is"
                raise DesktopError(f"{count} called {quoted(name)}.")
            await asyncio.sleep(_POLL)

    async def _concern(self, request: Request, now: Tree, step: Step) -> Concern | None:
        said = "The model says that this is risky." if request.risky else None
        if not (why := step.why_ask or said):
            return None
        if not _is_on_screen(request.action):
            return Concern(step.what, why, step.exactly)
        scope = "" if said else safety.scope_of(why, now.app)
        if scope in self._granted:
            return None
        where = f" in {now.app or 'an unknown app'}" + (f", “{now.window}”" if now.window else "")
        uses_selection = not scope and isinstance(request.action, actions.Keys | actions.Menu)
        showing = safety.context(await self._desktop.read(WHOLE), uses_selection=uses_selection)
        return Concern(step.what + where, why, step.exactly, showing, scope)

    async def _do(self, request: Request, step: Step, before: Tree) -> StepResult:
        action, following = request.action, request.following
        pixels = await self._glance(before) if _may_leave_no_trace(action, before) else None
        verified = await step.do()
        is_there = isinstance(action, actions.Open) and same_name(action.app, before.app)
        patience = _LAUNCHING if isinstance(action, actions.Switch) else _SETTLING
        # The next step waits for its own target, if it has one that was shown.
        is_aimed = bool(_targets(following)) and not _has_point(following)
        quiet = 0 if is_aimed else _QUIET
        tree = await self._settled(before, 0 if verified or is_there else patience, quiet)
        typed = f" Text: {quoted(step.exactly, 200)}." if step.exactly else ""
        if verified:
            result = verified.result
        elif is_there or tree != before:
            result = "The window changed."
        elif pixels and (after := await self._glance(before)) and pictures.differ(pixels, after):
            result = "The picture changed."
        else:
            goes_on = is_aimed or _copies(action) or isinstance(following, actions.Look)
            return StepResult(step.what, "Nothing changed." + typed, tree, NO_TRACE, goes_on)
        is_surprise = _kind(tree) != _kind(before) and not _is_ready_for(request, tree)
        goes_on = not (is_surprise or (verified and verified.needs_review))
        return StepResult(step.what, result + typed, tree, "", goes_on)

    async def _glance(self, tree: Tree) -> Picture | None:
        """A screenshot that is only compared here, and costs no vision call."""
        with suppress(DesktopError, Unavailable):
            return await pictures.take(
                self._desktop, await pictures.window_area(self._desktop, tree)
            )
        return None

    async def _settled(self, before: Tree, patience: float, quiet: float) -> Tree:
        """The tree once it has changed and then stood still, or as it is when time runs out."""
        start = still_since = time.monotonic()
        latest = before
        while True:
            await asyncio.sleep(_POLL)
            previous, latest, now = latest, await self._desktop.read(), time.monotonic()
            if latest != previous:
                still_since = now
            has_changed = latest != before or now - start > patience
            is_still = latest == previous and now - still_since >= quiet
            # An app that has just started may not have its tree ready.
            is_filling = patience == _LAUNCHING and not latest.elements and now - still_since < 2
            if has_changed and is_still and not (latest.is_loading or is_filling):
                return latest
            if now - start > (
                _LAUNCHING if latest.is_loading else max(patience, _SETTLING) + quiet
            ):
                return latest


def _rebuilt(field: Element, shown: Tree, now: Tree) -> Element:
    """The field, or its successor: choosing a country makes a page build an address anew."""
    is_named_field = field.in_page and field.name and field.role in HOLDS_A_VALUE
    if not is_named_field or shown.window != now.window or now.again(field):
        return field
    before, after = (
        [e for e in tree.elements if (e.role, e.name) == (field.role, field.name)]
        for tree in (shown, now)
    )
    return after[0] if len(before) == len(after) == 1 else field


def _targets(action: Action | None) -> list[Target]:
    match action:
        case actions.Drag(on, to):
            return [*dict.fromkeys((on, to))]
        case actions.Click() | actions.Scroll() | actions.Type() | actions.Set():
            return [] if action.on is None else [action.on]
    return []


def _has_point(action: Action | None) -> bool:
    return any(isinstance(each, Point) for each in _targets(action))


def _kind(tree: Tree) -> tuple[str, bool]:
    in_dialog = tree.focus and tree.enclosing(tree.focus, Role.DIALOG)
    return tree.app, tree.is_dialog or bool(in_dialog)


def _is_on_screen(action: InputAction) -> bool:
    return not isinstance(action, actions.Switch | actions.AppleScript)


def _may_submit(action: InputAction, tree: Tree, targets: Iterable[Element]) -> bool:
    """Whether the action may submit something in a web page."""
    element = next(map(tree.again, targets), tree.focus)
    if not element or not element.in_page:
        return False
    match action:
        case actions.Type(text) | actions.Set(_, text):
            return "\n" in text
        case actions.Keys(chord) if chord.key == "return":
            return True
    return element.role is Role.BUTTON and bool(tree.enclosing(element, Role.FORM))


def _copies(action: InputAction) -> bool:
    return isinstance(action, actions.Keys) and str(action.chord) in ("ctrl+c", "cmd+c")


def _may_leave_no_trace(action: InputAction, tree: Tree) -> bool:
    """Whether the step may change pixels and no element.

    Not so for a click on a control, which the pointer alone lights up.
    """
    if isinstance(action, actions.Keys | actions.Menu | actions.Scroll) or _has_point(action):
        return True
    is_typing = isinstance(action, actions.Type)
    return is_typing and not (tree.focus and tree.focus.role in TAKES_TEXT)


def _is_ready_for(request: Request, tree: Tree) -> bool:
    """Whether the following action still makes sense, now that another window is in front.

    Bare keys must not answer a dialog that the model has not seen.
    """
    following = request.following
    if isinstance(request.action, actions.Switch) and not tree.is_dialog:
        return True
    if isinstance(following, actions.Type) and following.on is None:
        is_same_app = tree.app == request.expected.app
        return is_same_app and bool(tree.focus and tree.focus.role in TAKES_TEXT)
    return not isinstance(following, actions.Keys)
