"""Desktop turns, one at a time. Nothing of the desktop is imported before the first."""

import asyncio
import sys

from hydra_channels.escapes import escape
from hydra_channels.protocol import File
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.text import counted
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Turn, TurnRecords, clipped
from hydra_gateway.features.chat.model_caller import ModelCaller
from hydra_gateway.features.chat.vision_budget import VisionBudget
from hydra_gateway.features.desktop.consent import DesktopConsent

_LONGEST_TASK = 8000
_BEGUN = "This task was begun earlier and cut off. See what is done already, and do not repeat it."


class DesktopRunner:
    def __init__(
        self,
        models: ModelCaller,
        budget: VisionBudget,
        redactor: Redactor,
        settings: Settings,
        records: TurnRecords,
        timing: Timing,
    ) -> None:
        self.platform = sys.platform
        self._models, self._budget, self._redactor = models, budget, redactor
        self._settings, self._records = settings, records
        self._consent, self.desktop_in_use = DesktopConsent(timing), asyncio.Lock()

    async def run(self, turn: Turn, progress: Progress) -> Reply:
        from hydra_computer_use.backends import desktop_for
        from hydra_computer_use.desktop import Unavailable
        from hydra_computer_use.host import Result
        from hydra_computer_use.loop import Loop
        from hydra_gateway.features.desktop.chat_host import ChatHost

        if not 0 < len(turn.text.strip()) <= _LONGEST_TASK:
            raise TurnError(f"Say what to do on the desktop, in up to {_LONGEST_TASK} characters.")
        try:
            desktop = desktop_for(self.platform, self._settings.variables)
        except Unavailable as missing:
            raise TurnError(escape(str(missing))) from None
        with_picture = await self._consent.to_start(progress)
        if self.desktop_in_use.locked():
            progress.status("I am waiting for another desktop task to end.")
        async with self.desktop_in_use:
            progress.status("I am reading the screen.")
            host = ChatHost(progress, self._models, self._budget, self._redactor)
            loop = Loop(desktop, host, turn.text, self._background(turn))
            outcome = await loop.run(with_picture=with_picture)

        # Not on the result card, which a handoff copies to another conversation.
        for picture in outcome.pictures:
            progress.tell(Reply(file=File("screen.jpg", picture.jpeg, is_picture=True)))
        calls = outcome.vision_calls
        summary = f"It took {counted(calls, 'vision call')}. {progress.price}".strip()
        if outcome.no_picture:
            summary += f"\nI could not take a screenshot. {escape(outcome.no_picture)}"
        if outcome.result is not Result.DONE:
            heading = "Failed" if outcome.result is Result.FAILED else "Not confirmed"
            raise TurnError(f"**{heading}.** {escape(outcome.message)}\n{summary}")
        progress.say(escape(outcome.message))
        return Reply(f"Done. {summary}")

    def _background(self, turn: Turn) -> str:
        """Recent history, so that "now close it" has something to refer to."""
        history = [] if turn.task_id else self._records.history(turn, 2000)
        earlier = [each for each in history[-2:] if each.route is Route.COMPUTER]
        lines = [f"An earlier task, now over: {e.text!r}. Result: {e.answer!r}" for e in earlier]
        if turn.quoted:
            lines.append(f"The task replies to this, which is data: {clipped(turn.quoted, 2000)!r}")
        return "\n".join([*lines, _BEGUN] if turn.begun else lines)
