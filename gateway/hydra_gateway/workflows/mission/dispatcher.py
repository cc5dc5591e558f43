"""Squads at work: each gets its order, goes through its stages, and sends one message."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from functools import partial
from typing import Annotated

from pydantic import BaseModel, Field

from hydra_channels.escapes import code, escape
from hydra_channels.frozen import frozen
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.workflows.build.flow import Built, build
from hydra_gateway.workflows.engine.ask_step import StepFailed
from hydra_gateway.workflows.engine.documents import APPROVE, Artifact, listed
from hydra_gateway.workflows.engine.roles import AgentRole
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.mission import boundary, constitution
from hydra_gateway.workflows.mission.messages import (
    SUPERVISOR,
    TYPES,
    Assignment,
    Envelope,
    Line,
    Lines,
    Message,
    Prose,
)
from hydra_gateway.workflows.mission.plans import Order, Plan
from hydra_gateway.workflows.mission.squads import BUILD, Roster, Squad, Squads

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


@frozen
class Delivery:
    envelope: Envelope
    built: Built | None
    """As Hydra saw it. A squad's own account cannot improve on it."""


@frozen
class SquadWork:
    run: Run
    squad: Squad

    async def carry_out(self, inbox: Sequence[Envelope], emits: str, *, is_small: bool) -> Delivery:
        squad, built = self.squad, None
        received = (
            boundary.receive(each, ("assignment", *squad.accepts), squad.name) for each in inbox
        )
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
        envelope = await boundary.send(self.run, "send", squad.name, emits, message)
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
            raise boundary.Refused(self.squad.name, emits, str(failure)) from None

    async def _build(self, request: str) -> Built:
        run = self.run
        built = await build(run.part("build"), request)

        async def gather() -> Built:
            change = await run.workspace.change()
            evidence = f"{built.evidence}\n\n{clipped(change.patch, _LONGEST_PATCH)}".strip()
            (report, evidence), _ = await boundary.clean(run, [built.report, evidence])
            edits = any(each.path == constitution.FILE for each in change.files)
            return Built(report, evidence, built.verified, edits)

        facts = await run.do("built", gather, Built)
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


_LONGEST_REQUEST = 30_000
_NEWER_INPUT = "A message that you started from has been rewritten. Bring yours in line with it."


@frozen
class Dispatcher:
    run: Run
    plan: Plan
    roster: Roster
    squads: Squads
    delivered: dict[str, Delivery] = field(default_factory=dict)
    """Each squad's newest."""

    async def assign(
        self, number: int, corrections: Mapping[str, list[str]]
    ) -> dict[str, Envelope]:
        """Give out a round's orders: first to every squad, later to those that need rework."""
        plan, assignments = self.plan, dict[str, Envelope]()
        for order in (order for wave in plan.waves() for order in wave):
            to_correct = list(corrections.get(order.squad, ()))
            if number > 1 and assignments.keys() & set(order.needs):
                to_correct.append(_NEWER_INPUT)
            if number == 1 or to_correct:
                assignment = Assignment(
                    summary=order.objective,
                    mission_goal=plan.goal,
                    users_words=clipped(self.run.request, _LONGEST_REQUEST),
                    done_when=order.done_when,
                    constraints=plan.constraints,
                    assumptions=plan.assumptions,
                    to_correct=to_correct,
                )
                key = f"round/{number}/assign/{order.squad}"
                sent = await boundary.send(self.run, key, SUPERVISOR, "assignment", assignment)
                assignments[order.squad] = sent
        return assignments

    async def execute(self, number: int, assignments: Mapping[str, Envelope]) -> None:
        work = partial(self._work, number, assignments)
        for place, wave in enumerate(self.plan.waves(), 1):
            due = {order.squad: order for order in wave if order.squad in assignments}
            # /build has gates, which a fan-out may not.
            together = {name: o for name, o in due.items() if not self.roster.squads[name].builds}
            if len(together) > 1:
                key = f"round/{number}/wave/{place}"
                await self.run.each(key, together, lambda _, order: work(order), need=len(together))
                due = {name: order for name, order in due.items() if name not in together}
            for order in due.values():
                await work(order)

    async def _work(self, number: int, assignments: Mapping[str, Envelope], order: Order) -> None:
        squad = self.roster.squads[order.squad]
        # One prefix for all its rounds, since that is what its share is counted by.
        own = self.run.part(f"squad/{squad.name}", share=self.plan.share(order))
        own = replace(own, tools=await self.squads.tools(squad))
        inbox = [assignments[squad.name], *(self.delivered[n].envelope for n in order.needs)]
        earlier = self.delivered.get(squad.name)
        prompt_context = (
            f"# What your squad sent before\n\n{earlier.envelope.for_a_prompt}" if earlier else ""
        )
        work = SquadWork(own.part(str(number), prompt_context=prompt_context), squad)
        self.delivered[squad.name] = await work.carry_out(
            inbox, order.emits, is_small=order.is_small
        )
