"""What an owner is asked before a desktop task starts."""

from hydra_channels.escapes import block
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import place_of
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import MINUTE, Timing
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.endings import RESUME
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import clipped

STEP = "desktop step"
_START = "desktop start"
_SHOW = "show"
_LATE = 2 * MINUTE
_LEFT_ALONE = "I have left the desktop alone."


class DesktopConsent:
    def __init__(self, timing: Timing) -> None:
        self._now, self._started_at = timing.now, timing.now()

    async def to_start(self, progress: Progress) -> bool:
        """Ask, if there is any reason to, with one tap.

        Returns whether screenshots may be posted.
        """
        turn = progress.turn
        answers = [each for each in progress.answers() if each.kind in (_START, STEP, RESUME)]
        if refused := next((each for each in answers if each.answer == NO), None):
            raise TurnError("You said no, so I stopped." if refused.kind == STEP else _LEFT_ALONE)
        starts = [each for each in answers if each.kind == _START]
        in_group = bool(place_of(turn.address))
        waited = self._now() - turn.sent_at
        # A tap has no date. One on a card from before this start may have waited just as long.
        is_late = waited > _LATE and all(each.asked_at < self._started_at for each in answers)
        is_clear = turn.details.commanded and (turn.task_id or not in_group)
        if is_late or not (starts or is_clear):
            question = self._question(turn.text, waited if is_late else 0, in_group)
            starts.append(await progress.confirm(question, _LEFT_ALONE))
        return not in_group or bool(starts and starts[-1].answer == _SHOW)

    def _question(self, task: str, waited: float, in_group: bool) -> Question:
        text = f"This was sent {duration(waited)} ago. Still do it" if waited else "Do this"
        text += f" on the desktop?\n{block(clipped(task, 1500))}"
        options = [Option("go", "Go ahead")]
        if in_group:
            text += "\nEveryone here will read the steps and the answer, which quote your screen."
            options.append(Option(_SHOW, "With screenshots"))
        return Question(_START, text, (*options, Option(NO, "Cancel")), str(self._started_at))
