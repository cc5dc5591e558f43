"""What cards have listed as worth a look, and what an owner has said is not a problem."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.analysis.reports import Finding, Flag, mark_of

Flagged = TypeVar("Flagged", bound=Finding | Flag)
Lines = Mapping[int, str]
"""Flags as Markdown, by their marks."""
_MOST_CARDS, _MOST_DISMISSED = 50, 1000


@frozen
class Flags:
    facts: Facts

    def standing(self, project: str, found: Iterable[Flagged]) -> list[Flagged]:
        dismissed = self.dismissed(project)
        return [each for each in found if each.mark not in dismissed]

    def offer(self, place: Workplace, lines: Lines) -> tuple[Button, Button]:
        """Buttons for exactly these flags, which is all that whoever taps them has seen."""
        card, fact = mark_of(*map(str, lines)), f"flags shown in {place.session.project}"
        cards = dict(self.facts.get(fact) or ()) | {card: [*lines.items()]}
        self.facts.set(fact, [*cards.items()][-_MOST_CARDS:])
        return (
            Button("Fix it", f"/flags fix {place.session.id} {card}"),
            Button("Not a problem", f"/flags dismiss {place.session.id} {card}"),
        )

    def on_card(self, project: str, card: int) -> Lines:
        """Those that have not been dismissed since."""
        if not (shown := dict(self.facts.get(f"flags shown in {project}") or ()).get(card)):
            raise TurnError("That card is too old. Send /guard to scan the change again.")
        dismissed = self.dismissed(project)
        return {mark: line for mark, line in shown if mark not in dismissed}

    def dismissed(self, project: str) -> Lines:
        return dict(self.facts.get(f"flags dismissed in {project}") or ())

    def set_dismissed(self, project: str, lines: Lines) -> None:
        self.facts.set(f"flags dismissed in {project}", [*lines.items()][-_MOST_DISMISSED:])
