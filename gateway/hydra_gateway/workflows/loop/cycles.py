"""One part of /loop: cycles of observe, orient, decide and act, until its verification passes."""

import asyncio
import itertools
from dataclasses import dataclass, field
from enum import StrEnum

from pydantic import BaseModel, Field

from hydra_channels.escapes import block
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.workflows.engine.documents import Artifact, brief, bullets, document
from hydra_gateway.workflows.engine.outputs import Written
from hydra_gateway.workflows.engine.patterns import gives_up, owners_notes
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.verification import (
    Judged,
    Verification,
    judge,
    verify,
    what_was_run,
)
from hydra_gateway.workflows.loop.plans import Part, Plan, Stake, Stakes, agree_part, needs_you

MOST_CYCLES = 10
"""In one part, before the person is asked whether to go on."""
_IN_FULL = 6


class Intent(StrEnum):
    PROBE = "probe"
    IMPLEMENT = "implement"
    VALIDATE = "validate"
    REROUTE = "reroute"
    REFRAME = "reframe"
    STOP = "stop"


class Move(BaseModel):
    observe: str = Field(description="What the files and the evidence so far show.")
    orient: str = Field(description="What that means for this part.")
    intent: Intent
    action: str = Field(description="What to do, for someone who has seen only the plans.")
    stakes: Stakes = []


class CycleResult(Written):
    summary: str = Field(description="What you did, in one or two sentences.")
    evidence: str = Field(min_length=1, description="What you saw, with paths, lines or output.")
    completes_part: bool = Field(False, description="True if the part's `done_when` now holds.")


class Reframed(Exception):
    """The goal itself is in doubt. The text says why."""


class Stopped(Exception):
    """An owner has ended it short of its goal. The text says what stood in the way."""


@dataclass
class Journal:
    check: Verification | None
    """The newest. Prompts get no other's output."""
    cycles: list[tuple[str, str, str]] = field(default_factory=list)
    """Each cycle's heading, its account, and the output that only the file has."""

    def add(
        self,
        part: Part,
        move: Move,
        evidence: str,
        check: Verification | None = None,
        ran: str = "",
    ) -> None:
        heading = f"Cycle {len(self.cycles) + 1}, {part.name}: {move.intent}"
        body = f"Observed: {move.observe}\n\nOriented: {move.orient}\n\nAction: {move.action}"
        outcome, _, output = (check.evidence if check else "").partition("\n")
        self.check = check or self.check
        body += f"\n\nEvidence: {evidence}\n\n{outcome}"
        self.cycles.append((heading, body.strip(), (output and block(output)) + ran))

    def for_a_prompt(self) -> str:
        older = len(self.cycles) - _IN_FULL
        cycles = "\n\n".join(
            f"### {heading}\n\n{clipped(body, 500 if at < older else 20_000)}"
            for at, (heading, body, _) in enumerate(self.cycles)
        )
        check = f"## The check, as last run\n\n{self.check.evidence}" if self.check else ""
        return f"## Cycles so far\n\n{cycles or 'None yet.'}\n\n{check}"

    def artifact(self, summary: str = "") -> Artifact:
        cycles = "".join(
            f"\n### {heading}\n\n{body}\n{more}\n" for heading, body, more in self.cycles
        )
        return Artifact(summary, "cycles", f"# Cycles\n{cycles}")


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

    async def close(self, plan: Plan) -> Judged:
        """A plan's only part needs no plan of its own, and an evident move needs no navigator."""
        run, route, evident = self.run, "", None
        if plan.parts[1:] or run.step("plan/1"):  # Release 0.2.0 planned every part.
            route = document("Its plan", await agree_part(run, "plan", self.part, self._known("")))
        elif plan.first_change and not plan.stakes:
            evident = _evident(Intent.IMPLEMENT, "Nothing is done yet.", plan.first_change)
        for number in itertools.count(1):
            cycle, known = run.part(f"cycle/{number}"), self._known(route)
            move = evident or await cycle.ask("decide", "loop-navigator", known, Move)
            fresh_check, evident = self.journal.check if evident else None, None
            if objection := await self._objection(cycle, move):
                self.journal.add(self.part, move, f"Not done. The user said: {objection}")
            elif move.intent is Intent.VALIDATE:
                wanted = f"{self.wanted}\n\n{owners_notes(self.whole)}"
                judged = await judge(cycle, "act", wanted, fresh_check)
                said, ran = document("The verifier", judged.judgement), what_was_run(judged.tried)
                self.journal.add(self.part, move, said, judged.check, ran)
                if judged.passed and judged.check.passed:
                    break
            elif move.intent in (Intent.PROBE, Intent.IMPLEMENT):
                if await self._act(cycle, move, known, number):
                    evident = _evident(Intent.VALIDATE, "The check passes.", "Verify the part.")
            else:
                self.journal.add(self.part, move, move.observe)
                if move.intent is Intent.REFRAME:
                    raise Reframed(f"{move.orient} {move.action}")
                if move.intent is Intent.STOP:
                    await self._ask_to_go_on(cycle, "stop", f"It sees no way on. {move.orient}")
                else:
                    known = self._known(f"{route}\nThe approach so far is given up.")
                    route = document("Its plan", await agree_part(cycle, "plan", self.part, known))
            if number % MOST_CYCLES == 0 and not evident:
                reason = f"“{self.part.name}” is not closed after {number} cycles. {move.orient}"
                await self._ask_to_go_on(cycle, "ceiling", reason)
        return judged

    async def _objection(self, cycle: Run, move: Move) -> str:
        """Asked before the act, and never of the proxies."""
        if not move.stakes or move.intent not in (Intent.PROBE, Intent.IMPLEMENT):
            return ""
        summary = f"{needs_you(move.stakes)}\nIt wants to: {brief(move.action, 500)}"
        return (await cycle.gate("stakes", Artifact(summary, "move", document("Move", move)))).note

    async def _act(self, cycle: Run, move: Move, known: str, number: int) -> bool:
        """Probe, or make a change and check it. Returns whether the part seems done."""
        role = "loop-prober" if move.intent is Intent.PROBE else "loop-implementer"
        outcome = await cycle.ask(
            "act", role, f"{known}\n\n## Do this\n\n{move.action}", CycleResult
        )
        evidence, note, check = f"{outcome.summary} {outcome.evidence}", "", None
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
        # In a run from release 0.2.0, the files of a cycle that is long past cannot be checked.
        is_past = self.run.step(f"cycle/{number + 1}/decide") and not cycle.step("check")
        if move.intent is Intent.IMPLEMENT and not is_past:
            check = await verify(cycle, "check")
        self.journal.add(self.part, move, evidence, check, what_was_run(cycle.commands_run("act")))
        return bool(check and check.passed and outcome.completes_part and not note)

    async def _ask_to_go_on(self, cycle: Run, key: str, reason: str) -> None:
        if await gives_up(cycle, key, self.journal.artifact(brief(reason, 500)), "Keep going"):
            raise Stopped(reason)

    def _known(self, route: str) -> str:
        return (
            f"{self.agreed}\n{document('The part in hand', self.part)}\n{route}\n"
            f"{owners_notes(self.whole)}\n\n{self.journal.for_a_prompt()}"
        )


def _evident(intent: Intent, seen: str, action: str) -> Move:
    return Move(observe=seen, orient="The next move is evident.", intent=intent, action=action)
