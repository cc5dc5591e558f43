"""One part of /loop: cycles of observe, orient, decide and act, until its verification passes."""

import asyncio
import itertools
from dataclasses import dataclass, field, replace

from hydra_gateway.core.decisions import REVISE, Option
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.workflows.engine.artifacts import Artifact
from hydra_gateway.workflows.engine.documents import brief, bullets, document
from hydra_gateway.workflows.engine.patterns import owners_notes
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.verdict_step import Judged, judge
from hydra_gateway.workflows.loop.answers import CycleResult, Intent, Move, Part, Stake
from hydra_gateway.workflows.loop.decider import needs_you
from hydra_gateway.workflows.loop.plans import agree_part

MOST_CYCLES = 10
"""In one part, before the person is asked whether to go on."""
_IN_FULL = 6
_STOP = Option("stop", "Stop here")
_OPTIONS_TO_GO_ON = (Option("more", "Keep going"), Option(REVISE, "Give a hint"), _STOP)


class Reframed(Exception):
    """The goal itself is in doubt. The text says why."""


class Stopped(Exception):
    """An owner has ended it short of its goal. The text says what stood in the way."""


@dataclass
class Journal:
    cycles: list[tuple[str, str]] = field(default_factory=list)
    """Each cycle's heading, and the rest of it."""

    def add(self, part: Part, move: Move, evidence: str) -> None:
        heading = f"Cycle {len(self.cycles) + 1}, {part.name}: {move.intent}"
        body = f"Observed: {move.observe}\n\nOriented: {move.orient}\n\nAction: {move.action}"
        self.cycles.append((heading, f"{body}\n\nEvidence: {evidence}"))

    def text(self, *, for_prompt: bool = False) -> str:
        """The journal as text. For a prompt, older cycles are cut short."""
        older = len(self.cycles) - _IN_FULL if for_prompt else 0
        return "\n\n".join(
            f"### {heading}\n\n{clipped(body, 500 if at < older else 20_000)}"
            for at, (heading, body) in enumerate(self.cycles)
        )

    def artifact(self, summary: str = "") -> Artifact:
        return Artifact(summary, "cycles", f"# Cycles\n\n{self.text()}\n")


@dataclass
class PartCycles:
    whole: Run
    """The owner's notes to any part of it hold here too."""
    run: Run
    part: Part
    agreed: str
    wanted: str
    """What closes this part."""
    journal: Journal

    async def close(self) -> Judged:
        run = self.run
        route = await agree_part(run, "plan", self.part, self._known(""))
        for number in itertools.count(1):
            cycle, known = run.part(f"cycle/{number}"), self._known(document("Its plan", route))
            move = await cycle.ask("decide", "loop-navigator", known, Move)
            if objection := await self._objection(cycle, move):
                self.journal.add(self.part, move, f"Not done. The user said: {objection}")
            elif move.intent is Intent.VALIDATE:
                judged = await judge(cycle, "act", f"{self.wanted}\n\n{owners_notes(self.whole)}")
                self.journal.add(self.part, move, judged.evidence)
                if judged.passed and judged.check.passed:
                    break
            elif move.intent in (Intent.PROBE, Intent.IMPLEMENT):
                await self._act(cycle, move, known)
            else:
                self.journal.add(self.part, move, move.observe)
                if move.intent is Intent.REFRAME:
                    raise Reframed(f"{move.orient} {move.action}")
                if move.intent is Intent.STOP:
                    await self._ask_to_go_on(cycle, "stop", f"It sees no way on. {move.orient}")
                else:
                    known = self._known(document("The plan that is given up", route))
                    route = await agree_part(cycle, "plan", self.part, known)
            if number % MOST_CYCLES == 0:
                reason = f"“{self.part.name}” is not closed after {number} cycles. {move.orient}"
                await self._ask_to_go_on(cycle, "ceiling", reason)
        return judged

    async def _objection(self, cycle: Run, move: Move) -> str:
        """Asked before the act, and never of the proxies."""
        if not move.stakes or move.intent not in (Intent.PROBE, Intent.IMPLEMENT):
            return ""
        summary = f"{needs_you(move.stakes)}\nIt wants to: {brief(move.action, 500)}"
        return (await cycle.gate("stakes", Artifact(summary, "move", document("Move", move)))).note

    async def _act(self, cycle: Run, move: Move, known: str) -> None:
        role = "loop-prober" if move.intent is Intent.PROBE else "loop-implementer"
        outcome = await cycle.ask(
            "act", role, f"{known}\n\n## Do this\n\n{move.action}", CycleResult
        )
        evidence = f"{outcome.summary} {outcome.evidence}"
        step = cycle.step("act")
        if step and "after" in step.details and Stake.DESTRUCTION not in move.stakes:
            commits = (await cycle.workspace.git(), step.details["before"], step.details["after"])
            gone = await cycle.do(
                "deleted", lambda: asyncio.to_thread(diffs.deleted, *commits), list[str]
            )
            if gone:  # Seen by code, whatever the models declared.
                summary = needs_you([Stake.DESTRUCTION]) + bullets("It has deleted", gone, 8)
                shown = Artifact(summary, "deleted", "".join(f"- {name}\n" for name in gone))
                if note := (await cycle.gate("deletions", shown)).note:
                    evidence += f"\nIt deleted {', '.join(gone)}, and the user said: {note}"
        self.journal.add(self.part, move, evidence)

    async def _ask_to_go_on(self, cycle: Run, key: str, reason: str) -> None:
        shown = replace(self.journal.artifact(), summary=brief(reason, 500))
        if (await cycle.gate(key, shown, _OPTIONS_TO_GO_ON)).choice == _STOP.key:
            raise Stopped(reason)

    def _known(self, route: str) -> str:
        cycles = self.journal.text(for_prompt=True) or "None yet."
        return (
            f"{self.agreed}\n{document('The part in hand', self.part)}\n{route}\n"
            f"{owners_notes(self.whole)}\n\n## Cycles so far\n\n{cycles}"
        )
