"""Pausing a coding turn that has gone on for long, since with no taps nothing else stops it."""

from collections.abc import Awaitable, Callable, Collection

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.text import counted, duration, money
from hydra_gateway.base.timing import MINUTE
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.budgets.balances import Balance, Balances
from hydra_gateway.features.budgets.meter import UsageMeter

_KIND = "turn limit"
_OPTIONS = (Option("more", "Go on"), Option(NO, "Stop"))


@frozen
class TurnLimits:
    settings: Settings
    balances: Balances
    meter: UsageMeter

    def watch(self, progress: Progress) -> Callable[[], Awaitable[None]]:
        """Returns what to await before each step. A turn that goes on gets as much again."""
        pauses = [each for each in progress.answers() if each.kind == _KIND]
        if pauses and pauses[-1].answer == NO:
            raise TurnError("Stopped. The edits so far are kept; /diff shows them.")
        settings, steps, cost_before = self.settings, 0, progress.usage.cost or 0
        # An owner who has said to go on has seen that a budget is used up.
        passed = {each.details["budget"] for each in pauses}

        dollar_limits = (settings.turn_dollars, progress.turn.details.most_dollars)

        async def before_step() -> None:
            nonlocal steps
            steps, spent = steps + 1, (progress.usage.cost or 0) - cost_before
            full = self._full_budget(progress, passed) if spent else None
            if full:
                reason = f"has used up the budget {self.balances.name(full.scope)}: {full} today"
            elif any(0 < most <= spent for most in dollar_limits):
                reason = f"has spent {money(progress.usage.cost or 0)}"
            elif 0 < settings.turn_steps < steps:
                reason = f"has taken {counted(steps - 1, 'step')}"
            elif 0 < settings.turn_minutes * MINUTE <= progress.seconds:
                reason = f"has run for {duration(progress.seconds)}"
            else:
                return
            text = f"This turn {reason}, and is paused. Its work so far is kept."
            details = {"budget": full and full.key}
            question = Question(_KIND, escape(text), _OPTIONS, str(len(pauses)), details)
            await progress.ask(question)

        return before_step

    def _full_budget(self, progress: Progress, passed: Collection[str]) -> Balance | None:
        balances = self.balances.for_turn(progress.turn, self.meter.unrecorded)
        full = (each for each in balances if each.measure == "dollars" and each.is_full)
        return next((each for each in full if each.key not in passed), None)
