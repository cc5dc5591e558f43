"""One squad at work: its stages, its own review, and the one message that it sends."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, Field

from hydra_channels.escapes import code, escape
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.workflows.build.flow import build
from hydra_gateway.workflows.engine.artifacts import APPROVE, Artifact
from hydra_gateway.workflows.engine.ask_step import StepFailed
from hydra_gateway.workflows.engine.documents import listed
from hydra_gateway.workflows.engine.roles import AgentRole
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.mission import constitution
from hydra_gateway.workflows.mission.boundary import Boundary, Refused, receive
from hydra_gateway.workflows.mission.fields import Line, Prose
from hydra_gateway.workflows.mission.messages import TYPES, Envelope, Lines, Message
from hydra_gateway.workflows.mission.squads import BUILD, Squad

_LONGEST_PATCH = 40_000


class Contribution(BaseModel):
    summary: Line
    work: Annotated[Prose, Field(description="All of it, in Markdown. Only this is passed on.")]


class Review(BaseModel):
    summary: Line
    must_change: Lines = Field(description="Empty if it can be sent as it is.")

    @property
    def approves(self) -> bool:
        return not self.must_change


class BuildFacts(BaseModel):
    """What came of /build, as Hydra saw it. A squad's own account cannot improve on it."""

    verified: bool
    report: str
    evidence: str
    edits_constitution: bool


@dataclass(frozen=True)
class Delivery:
    envelope: Envelope
    built: BuildFacts | None


@dataclass(frozen=True)
class SquadWork:
    run: Run
    squad: Squad
    boundary: Boundary

    async def carry_out(self, inbox: Sequence[Envelope], emits: str, *, is_small: bool) -> Delivery:
        squad, built = self.squad, None
        received = (receive(each, ("assignment", *squad.accepts), squad.name) for each in inbox)
        told = [each.for_a_prompt for each in received]
        for number, stage in enumerate(squad.workflow[:-1], 1):
            if stage == [BUILD]:
                built = await self._build("\n\n".join(told))
                told.append(f"## What came of the build\n\n{built.evidence}")
            elif not is_small:
                told += await self._contributions(str(number), stage, "\n\n".join(told))
            elif not squad.builds:
                told += (
                    f"## The {n}'s work, which you do too\n\n{squad.roles[n].prompt}" for n in stage
                )
        task = "\n\n".join((*told, f"## What to send\n\nThe squad's one `{emits}` message."))
        message = await self._reviewed(task, emits)
        envelope = await self.boundary.send(self.run, "send", squad.name, emits, message)
        return Delivery(envelope, built)

    async def _contributions(self, key: str, names: list[str], task: str) -> list[str]:
        async def contribute(part: Run, name: str) -> str:
            given = await part.ask("work", self._role(name), task, Contribution)
            return f"## From your squad's {name}\n\n{given.work}"

        if self.squad.servers:  # OpenCode restarts them for each new session, even in mid-call.
            return [await contribute(self.run.part(f"{key}/{name}"), name) for name in names]
        heard = await self.run.each(key, {n: n for n in names}, contribute, need=len(names))
        return list(heard.results.values())

    async def _reviewed(self, task: str, emits: str) -> Message:
        """Write and review a message, revising once at most: the postcheck decides on more."""
        draft = await self._write("message", task, emits)
        if not self.squad.reviewer:
            return draft
        task += f"\n\n## The draft of that message\n\n{draft.model_dump_json()}"
        reviewer = self._role(self.squad.reviewer, verifies=True)
        if not (review := await self.run.ask("review", reviewer, task, Review)).must_change:
            return draft
        wanted = listed(review.must_change)
        task += (
            f"\n\n## What the reviewer wants changed\n{wanted}\n\nWrite it again, whole. "
            "Where you cannot meet a point, or disagree with it, say so in the message."
        )
        return await self._write("revision", task, emits)

    async def _write(self, key: str, task: str, emits: str) -> Message:
        try:
            sender = self._role(self.squad.workflow[-1][0])
            return await self.run.ask(key, sender, task, TYPES[emits])
        except StepFailed as failure:
            raise Refused(self.squad.name, emits, str(failure)) from None

    async def _build(self, request: str) -> BuildFacts:
        run = self.run
        built = await build(run.part("build"), request)

        async def gather() -> BuildFacts:
            change = await run.workspace.change()
            evidence = f"{built.account}\n\n{clipped(change.patch, _LONGEST_PATCH)}".strip()
            (report, evidence), _ = await self.boundary.clean([built.report, evidence])
            edits = any(each.path == constitution.FILE for each in change.files)
            return BuildFacts(
                verified=built.verified, report=report, evidence=evidence, edits_constitution=edits
            )

        facts = await run.do("built", gather, BuildFacts)
        if facts.edits_constitution:
            news = (
                f"{escape(self.squad.name)} has changed {code(constitution.FILE)} on its branch, "
                "so the work has stopped. If you go on, the pinned one still binds this mission."
            )
            await run.gate("built/constitution", Artifact(news), (APPROVE,))
        return facts

    def _role(self, name: str, *, verifies: bool = False) -> AgentRole:
        role = self.squad.roles[name]
        prompt = f"{self.squad.charter}\n\n{role.prompt}".strip()
        return role.model_copy(update={"prompt": prompt, "verifies": verifies})
