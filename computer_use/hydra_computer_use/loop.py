"""One task, by the cheapest means that works: no model, then the tree, then a picture."""

import asyncio
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from hydra_computer_use import actions, listing, pictures, prompt
from hydra_computer_use.actions import Action, Choice, InputAction, Unreadable
from hydra_computer_use.desktop import Desktop, DesktopError, Unavailable, require_unlocked
from hydra_computer_use.direct import answer_directly, wants_screenshot
from hydra_computer_use.host import Host, OutOfVision, Result, TaskResult
from hydra_computer_use.listing import quoted
from hydra_computer_use.pictures import Picture
from hydra_computer_use.screen import Tree
from hydra_computer_use.step_runner import NO_TRACE, Refused, Request, Shown, StepRunner
from hydra_computer_use.tree_walk import NEARBY, WHOLE

MOST_REPLIES = 30
MOST_STEPS = 150
MOST_LOOKS = 10
_MOST_REPEATS = 3
_Query = actions.Look | actions.Find | actions.Read


class _Stop(Exception):
    """The task has failed."""


class Loop:
    """Carries out one task, once. `background` is what the model should know beside the task."""

    def __init__(self, desktop: Desktop, host: Host, task: str, background: str = "") -> None:
        self._desktop, self._host, self._task, self._background = desktop, host, task, background
        self._history: list[str] = []
        self._vision_calls = 0
        self._steps = StepRunner(desktop, host)
        self._tree = Tree()
        """The window as it was last read."""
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
        except (_Stop, Refused, OutOfVision, DesktopError, Unavailable) as error:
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
        rules = prompt.rules(self._desktop, await self._desktop.installed_apps())
        (shown, listed), correction = await self._observe(None, Tree()), ""
        for _ in range(MOST_REPLIES):
            try:
                choices = actions.parse(await self._ask(rules, shown, listed, correction))
            except Unreadable as error:
                if correction:
                    raise _Stop(
                        f"The model twice gave a reply that I could not use ({error})."
                    ) from None
                shown, correction = (
                    Shown(shown.tree),
                    f"Your last reply was not understood: {error}.",
                )
                continue
            match choices[0].action:
                case actions.Done(message) if self._doubt:
                    return TaskResult(
                        Result.UNCONFIRMED, f"{self._doubt} The model says: {message}"
                    )
                case actions.Done(message):
                    return TaskResult(Result.DONE, message)
                case actions.Fail(message):
                    raise _Stop(message)
            query = await self._carry_out(choices, shown)
            (shown, listed), correction = await self._observe(query, shown.tree), ""
        raise _Stop(f"I stopped, because {MOST_REPLIES} model calls did not finish the task.")

    async def _ask(self, rules: str, shown: Shown, listed: str, correction: str) -> str:
        remarks, picture = [self._background, correction], shown.picture
        if picture:
            remarks.append(f"The picture is {picture.width}x{picture.height}.")
        elif not self._host.can_look:
            remarks.append('No screenshots are left today, so do without "look".')
        screen = prompt.screen(shown.tree, await self._desktop.windows(), listed)
        question = prompt.question(self._task, self._history, screen, remarks)
        reply = await self._host.ask(rules, question, picture.jpeg if picture else None)
        self._vision_calls += bool(picture)
        return reply

    async def _carry_out(self, choices: list[Choice], shown: Shown) -> _Query | None:
        """Do a reply's actions for as long as all goes well. Returns what it asks to see."""
        later = (each.action for each in choices[1:])
        for choice, following in zip_longest(choices, later):
            if len(self._history) >= MOST_STEPS:
                raise _Stop(f"I stopped, because {MOST_STEPS} steps did not finish the task.")
            match action := choice.action:
                case actions.Done() | actions.Fail():  # It must see the result before it judges.
                    break
                case actions.Look() | actions.Find() | actions.Read():
                    self._record(_described(action), choice, "")
                    return action
                case actions.Wait(seconds):
                    await self._wait(seconds, choice)
                case _:
                    if not await self._act(action, choice, shown, following) and following:
                        self._history[-1] += " The rest of your list was not done."
                        break
        return None

    async def _observe(self, query: _Query | None, earlier: Tree) -> tuple[Shown, str]:
        """What to show the model next, and its listing."""
        await require_unlocked(self._desktop)
        is_whole = isinstance(query, actions.Find | actions.Read)
        self._tree = tree = await self._desktop.read(WHOLE if is_whole else NEARBY)
        match query:
            case actions.Find(text):
                return Shown(tree), listing.matches(tree, text)
            case actions.Read(page, None):
                return Shown(tree), listing.page(tree, page)
            case actions.Read(page, int(on)):
                element = (
                    tree.again(earlier.elements[on - 1]) if earlier.elements[on - 1 :] else None
                )
                text = listing.text_page(element, page) if element else f"There is no element {on}."
                return Shown(tree), f"{listing.overview(tree)}\n{text}"
            case actions.Look(display):
                return Shown(tree, await self._look(display)), listing.overview(tree)
        return Shown(tree), listing.overview(tree)

    async def _look(self, display: int | None) -> Picture | None:
        if self._vision_calls >= MOST_LOOKS:
            raise _Stop(f"I stopped, because {MOST_LOOKS} screenshots did not finish the task.")
        count = len(await self._desktop.displays())
        if count > 1 or display:
            self._history[-1] += f" Displays: {count}."
        if display and display > count:
            return None
        if self._doubt == NO_TRACE:  # The model now sees for itself.
            self._doubt, self._without_effect = "", []
        return await self._picture(display)

    async def _picture(self, number: int | None = None) -> Picture:
        await require_unlocked(self._desktop)
        if number:
            return await pictures.take(self._desktop, (await self._desktop.displays())[number - 1])
        return await pictures.take(
            self._desktop, await pictures.display_of(self._desktop, self._tree)
        )

    async def _wait(self, seconds: int, choice: Choice) -> None:
        self._record(f"Wait {seconds} s", choice, "")
        before = await self._desktop.read()
        await asyncio.sleep(seconds)
        await require_unlocked(self._desktop)
        if await self._desktop.read() != before and self._doubt == NO_TRACE:
            self._doubt = ""

    async def _act(
        self, action: InputAction, choice: Choice, shown: Shown, following: Action | None
    ) -> bool:
        request = Request(action, choice.note, choice.risky, shown, self._tree, following)
        step = await self._steps.run(request, partial(self._host.report, len(self._history) + 1))
        self._tree, self._doubt = step.tree, step.doubt
        self._record(step.what, choice, step.result)
        self._without_effect = [*self._without_effect, action] if self._doubt else []
        if self._without_effect.count(action) >= _MOST_REPEATS:
            raise _Stop(
                f"I tried the same step {_MOST_REPEATS} times with no result. {self._doubt}"
            )
        return step.goes_on

    def _record(self, what: str, choice: Choice, result: str) -> None:
        note = f"Your note: {quoted(choice.note)}" if choice.note else ""
        line = " ".join(filter(None, (f"{what}.", result, note)))
        self._history.append(" ".join(line.splitlines()))
        self._host.report(len(self._history), what)


def _described(query: _Query) -> str:
    if isinstance(query, actions.Find):
        return f"Find {quoted(query.text)}"
    return f"Read page {query.page}" if isinstance(query, actions.Read) else "Look at the screen"
