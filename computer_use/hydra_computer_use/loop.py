"""One task, by the cheapest means that works: no model, then the tree, then a picture."""

import asyncio
import time
from dataclasses import replace

from hydra_computer_use import actions, pictures, prompt
from hydra_computer_use.actions import Choice, InputAction, Unreadable
from hydra_computer_use.desktop import Desktop, DesktopError, Unavailable
from hydra_computer_use.direct import answer_directly, wants_screenshot
from hydra_computer_use.host import Host, OutOfVision, Result, TaskResult
from hydra_computer_use.pictures import Picture
from hydra_computer_use.screen import Rect, Tree
from hydra_computer_use.steps import CHANGED, Planner, require_unlocked

MOST_STEPS = 30
MOST_LOOKS = 10
_MOST_REPEATS = 3
_SETTLING = 1.0
_LAUNCHING = 8.0
_NO_TRACE = "The last step changed nothing that I can read."


class _Stop(Exception):
    """The task has failed."""


class Loop:
    """Carries out one task, once. `background` is what the model should know beside the task."""

    def __init__(self, desktop: Desktop, host: Host, task: str, background: str = "") -> None:
        self._desktop, self._host, self._task, self._background = desktop, host, task, background
        self._history: list[str] = []
        self._vision_calls = 0
        self._tree = Tree()
        self._doubt = ""
        """Why the latest step cannot be taken to have worked."""
        self._without_effect: list[InputAction] = []

    async def run(self, *, with_picture: bool = True) -> TaskResult:
        """Do the task.

        A failure of the desktop or of the model's replies is returned, not raised.
        """
        try:
            await require_unlocked(self._desktop)
            if wants_screenshot(self._task):
                return await self._screenshot(with_picture)
            outcome = await answer_directly(self._task, self._desktop, self._host)
            outcome = outcome or await self._work()
        except (_Stop, OutOfVision, DesktopError, Unavailable) as error:
            outcome = TaskResult(Result.FAILED, str(error))
        outcome = replace(outcome, vision_calls=self._vision_calls)
        try:
            return replace(outcome, pictures=(await self._picture(),)) if with_picture else outcome
        except (DesktopError, Unavailable) as error:
            return replace(outcome, no_picture="" if str(error) in outcome.message else str(error))

    async def _screenshot(self, allowed: bool) -> TaskResult:
        if not allowed:
            raise _Stop("A screenshot may not be shown here.")
        displays = await self._desktop.displays()
        taken = [await pictures.take(self._desktop, each) for each in displays]
        return TaskResult(Result.DONE, "Here is the screen.", pictures=tuple(taken))

    async def _work(self) -> TaskResult:
        self._tree = await self._desktop.read()
        picture, correction = None, ""
        while len(self._history) < MOST_STEPS:
            try:
                choice = actions.parse(await self._ask(picture, correction))
            except Unreadable as error:
                if correction:
                    raise _Stop(f"The model's reply could not be read, twice: {error}.") from None
                picture, correction = None, f"Your last reply was not understood: {error}."
                continue
            shown, picture, correction = picture, None, ""
            match choice.action:
                case actions.Done(message) if self._doubt:
                    return TaskResult(
                        Result.UNCONFIRMED, f"{self._doubt} The model says: {message}"
                    )
                case actions.Done(message):
                    return TaskResult(Result.DONE, message)
                case actions.Fail(message):
                    raise _Stop(message)
                case actions.Look(display):
                    picture = await self._look(display, choice)
                case actions.Wait(seconds):
                    await self._wait(seconds, choice)
                case action:
                    await self._act(action, choice, shown)
        raise _Stop(f"The task was not finished in {MOST_STEPS} steps.")

    async def _ask(self, picture: Picture | None, correction: str) -> str:
        remarks = [self._background, correction]
        if picture:
            remarks.append(f"The picture is {picture.width}x{picture.height}.")
        elif not self._host.can_look:
            remarks.append('No screenshots are left today, so do without "look".')
        question = prompt.question(self._task, self._history, self._tree, [*filter(None, remarks)])
        jpeg = picture.jpeg if picture else None
        reply = await self._host.ask(prompt.rules(self._desktop), question, jpeg)
        self._vision_calls += bool(picture)
        return reply

    async def _look(self, display: int | None, choice: Choice) -> Picture | None:
        if self._vision_calls >= MOST_LOOKS:
            raise _Stop(f"The task was not finished with {MOST_LOOKS} screenshots.")
        count = len(await self._desktop.displays())
        if display and display > count:
            self._record(f"Look at display {display}", choice, f"There are only {count}.")
            return None
        self._tree = await self._desktop.read()
        picture = await self._picture(display)
        self._record("Look at the screen", choice, f"Displays: {count}." if count > 1 else "")
        if self._doubt == _NO_TRACE:  # The model now sees for itself.
            self._doubt, self._without_effect = "", []
        return picture

    async def _picture(self, number: int | None = None) -> Picture:
        await require_unlocked(self._desktop)
        displays = await self._desktop.displays()
        middle = (self._tree.bounds or displays[0]).centre
        front: Rect = next((each for each in displays if each.holds(middle)), displays[0])
        return await pictures.take(self._desktop, displays[number - 1] if number else front)

    async def _wait(self, seconds: int, choice: Choice) -> None:
        self._record(f"Wait {seconds} s", choice, "")
        await asyncio.sleep(seconds)
        await require_unlocked(self._desktop)
        before, self._tree = self._tree, await self._desktop.read()
        if self._tree != before and self._doubt == _NO_TRACE:
            self._doubt = ""

    async def _act(self, action: InputAction, choice: Choice, picture: Picture | None) -> None:
        what = type(action).__name__
        try:
            planner = await self._planner(picture)
            step, concern = planner.plan(action, choice)
            what = step.what
            if concern:
                if not await self._host.allows(concern):
                    raise _Stop(f"You said no to: {what}.")
                planner = await self._planner(picture)
                step, concern_now = planner.plan(action, choice)
                if concern_now != concern:
                    raise DesktopError(CHANGED)
            self._host.begin()
            self._host.report(len(self._history) + 1, what)
            output = await step.do()
            if output is None:
                patience = _LAUNCHING if isinstance(action, actions.Open) else _SETTLING
                is_there = action == actions.Open(planner.now.app)
                self._tree = await self._settled(planner.now, 0 if is_there else patience)
                self._doubt = "" if is_there or self._tree != planner.now else _NO_TRACE
                result = "No element changed." if self._doubt else "The window changed."
            else:
                self._tree, self._doubt = await self._desktop.read(), ""
                result = f"It returned {prompt.quoted(output, 2000)}."
            typed = f" Text: {prompt.quoted(step.exactly, 200)}." if step.exactly else ""
            self._record(what, choice, result + typed)
        except DesktopError as error:
            self._tree, self._doubt = await self._desktop.read(), f"The last step failed: {error}"
            self._record(f"{what} (failed)", choice, str(error))
        self._without_effect = [*self._without_effect, action] if self._doubt else []
        if self._without_effect.count(action) >= _MOST_REPEATS:
            raise _Stop(f"The same step got nowhere {_MOST_REPEATS} times. {self._doubt}")

    async def _planner(self, picture: Picture | None) -> Planner:
        """A planner over a fresh reading of the screen.

        Models and people take their time, so every step is checked against one.
        """
        await require_unlocked(self._desktop)
        return Planner(self._desktop, self._tree, picture, await self._desktop.read())

    async def _settled(self, before: Tree, patience: float) -> Tree:
        """The tree once it has changed and then stood still, or as it is when time runs out."""
        deadline, latest = time.monotonic() + patience, before
        while True:
            await asyncio.sleep(0.08)
            previous, latest = latest, await self._desktop.read()
            if before != latest == previous or time.monotonic() > deadline:
                return latest

    def _record(self, what: str, choice: Choice, result: str) -> None:
        note = f"Your note: {prompt.quoted(choice.note)}" if choice.note else ""
        self._history.append(" ".join(f"{what}. {result} {note}".split()))
        self._host.report(len(self._history), what)
