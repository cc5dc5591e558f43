"""Dispatch and execution: each squad gets its order, its share and its tools, when it can start."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from hydra_gateway.core.turns.records import clipped
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.mission.boundary import Boundary
from hydra_gateway.workflows.mission.messages import SUPERVISOR, Assignment, Envelope
from hydra_gateway.workflows.mission.plans import Order, Plan
from hydra_gateway.workflows.mission.roster import Roster, Squads
from hydra_gateway.workflows.mission.squad_work import Delivery, SquadWork

_LONGEST_REQUEST = 30_000
_NEWER_INPUT = "A message that you started from has been rewritten. Bring yours in line with it."


@dataclass(frozen=True)
class Dispatcher:
    run: Run
    plan: Plan
    roster: Roster
    squads: Squads
    boundary: Boundary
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
                sending = self.boundary.send(self.run, key, SUPERVISOR, "assignment", assignment)
                assignments[order.squad] = await sending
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
        own = self.run.part(
            f"squad/{squad.name}",
            share=self.plan.share(order),
            tools=await self.squads.tools(squad),
        )
        inbox = [assignments[squad.name], *(self.delivered[n].envelope for n in order.needs)]
        earlier = self.delivered.get(squad.name)
        prompt_context = (
            f"# What your squad sent before\n\n{earlier.envelope.for_a_prompt}" if earlier else ""
        )
        work = SquadWork(own.part(str(number), prompt_context=prompt_context), squad, self.boundary)
        self.delivered[squad.name] = await work.carry_out(
            inbox, order.emits, is_small=order.is_small
        )
