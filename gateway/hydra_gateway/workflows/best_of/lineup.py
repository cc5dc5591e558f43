"""Who attempts and who judges, and the gate that says what that will cost."""

from collections import Counter
from itertools import cycle, islice

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_gateway.core.decisions import Option
from hydra_gateway.tools.agents.model_offers import Offer, estimate
from hydra_gateway.workflows.engine.documents import Artifact
from hydra_gateway.workflows.engine.roles import Tier
from hydra_gateway.workflows.engine.run import Run

_WRITING, _JUDGING, _USUAL_PATCH = range(5, 31), range(2, 9), 8000


@frozen
class Lineup:
    writers: list[Offer]
    judge: Offer

    @classmethod
    def of(cls, count: int, tiers: dict[Tier, Offer], others: list[Offer]) -> "Lineup":
        """The owner's tiers attempt it. A vendor that has none of them is kept for judging."""
        own = [*dict.fromkeys(tiers[t] for t in (Tier.STANDARD, Tier.SECOND, Tier.STRONG))][:count]
        vendors = {each.vendor for each in own}
        judge = next((o for o in (*tiers.values(), *others) if o.vendor not in vendors), None)
        spare = [o for o in others if o not in own and not (judge and o.vendor == judge.vendor)]
        while spare and len(own) < count:
            own.append(min(spare, key=lambda o: [e.vendor for e in own].count(o.vendor)))
            spare.remove(own[-1])
        fallback = tiers[Tier.SECOND if len(vendors) > 1 else Tier.STRONG]
        return cls([*islice(cycle(own), count)], judge or fallback)


async def agree_lineup(run: Run, count: int) -> Lineup:
    """Ask an owner. The models are then fixed, whatever becomes of the settings."""
    if not run.step("lineup"):
        lineup = await _ask(run, count)
        offers = (*lineup.writers, lineup.judge)
        chosen = [(each.agent.preset.name, each.model, each.is_default) for each in offers]
    agreed = await run.do("lineup", lambda: chosen, list[tuple[str, str, bool]])
    *writers, judge = (Offer(run.uses.agents.named(a), m, is_default=d) for a, m, d in agreed)
    return Lineup(writers, judge)


async def _ask(run: Run, count: int) -> Lineup:
    tiers, others = await run.assignments.providers(), await run.assignments.alternatives(vendors=3)
    lineup, size = Lineup.of(count, tiers, others), len(run.request)
    writers, judge = lineup.writers, lineup.judge
    prompts = [(each, size, _WRITING) for each in writers]
    is_party = judge.vendor in {each.vendor for each in writers}
    lines = (
        f"Make {count} attempts at once, each in a worktree of its own?",
        *(f"- {escape(str(o))}{f', {n} times' * (n > 1)}" for o, n in Counter(writers).items()),
        f"\n{escape(str(judge))} compares those that pass, unnamed."
        + " Its vendor also takes part, since I found no other." * is_party,
        f"That takes {count + 1} calls, and any retries. "
        + estimate([*prompts, (judge, size + count * _USUAL_PATCH, _JUDGING)]),
    )
    await run.gate("lineup/gate", Artifact("\n".join(lines)), (Option("start", "Start"),))
    return lineup
