"""/build best of N, from the request to the attempt that is taken."""

import asyncio
import random
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial

from pydantic import BaseModel, Field

from hydra_channels.escapes import block, code, escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.decisions import Option
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.tools.agents.model_offers import Offer
from hydra_gateway.workflows.best_of.lineup import agree_lineup
from hydra_gateway.workflows.engine.ask_step import StepFailed
from hydra_gateway.workflows.engine.documents import Artifact, brief, joined, section
from hydra_gateway.workflows.engine.outputs import Output, Written, with_rule
from hydra_gateway.workflows.engine.results import result_card
from hydra_gateway.workflows.engine.roles import AgentRole, Tier, load_role
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.verification import Verification, settle_check, verify
from hydra_gateway.workflows.engine.workspace import LONGEST_PATCH, Change, OwnWorktree


class Rank(BaseModel):
    attempt: int
    reason: str = Field(description="What sets it apart, for better or worse. One sentence.")


class Comparison(BaseModel):
    ranking: list[Rank] = Field(min_length=1, description="Every attempt once, the best first.")
    doubts: str = Field("", description="What even the best one gets wrong, if anything.")


@frozen
class Attempt:
    run: Run
    model: str
    work: Written
    change: Change
    check: Verification

    @property
    def facts(self) -> str:
        mark = "❌" if self.check.failure else "✅" if self.check.passed else "unchecked"
        return f"{escape(self.model)} · {self.change.totals} · {mark}"


async def workflow(run: Run) -> Reply:
    await run.workspace.read_issue()
    await run.workspace.require_git()
    await settle_check(run)
    count, run.segment.remark = run.record.options["count"], ""
    lineup = await agree_lineup(run, count)
    base, sessions = await run.do(
        "worktrees", partial(_sessions, run, count), tuple[str, list[int]]
    )
    order = await run.do("order", lambda: random.sample(range(count), count), list[int])
    parts = {}
    for at, session in enumerate(sessions, 1):
        part = run.part(f"attempts/{at}")
        own = replace(run.workspace, own=OwnWorktree(session, base, part.prefix))
        parts[str(at)] = replace(part, workspace=own)

    async def write(_: Run, name: str) -> Written:
        role = load_role("best-of-writer", run.uses.settings.home)
        named = role.model_copy(update={"name": f"attempt-{name}"})
        offer = lineup.writers[order[int(name) - 1]]
        return await _ask(parts[name], offer, "write", named, run.request, Written)

    written = await run.each("attempts", {name: name for name in parts}, write)
    made, dropped = {}, dict(written.failures)
    for name, work in written.results.items():
        part = parts[name]
        step = part.step("write")
        assert step
        change = await run.workspace.change(step.details["before"], step.details["after"])
        if change.files:  # One check at a time, since two may want the same port.
            check = await verify(part, "check")
            made[name] = Attempt(part, step.details["model"], work, change, check)
        else:
            dropped[name] = f"It changed nothing. {brief(work.summary, 200)}"

    if not made:
        await run.do("tidy", partial(_remove, run, parts, None))
        return await result_card(run, "\n".join(("No attempt made a change.", *_lines(dropped))))
    passed = {name: each for name, each in made.items() if not each.check.failure}
    run.workspace.looking_at = base
    comparison = await _compare(run, lineup.judge, passed)
    taken = await _pick(run, made, passed, dropped, comparison)
    winner = made[taken]
    kept = await run.do("tidy", partial(_remove, run, parts, winner.run), str)
    run.segment.change(session_id=sessions[int(taken) - 1])
    text = f"You took attempt {taken}, by {escape(winner.model)}. {brief(winner.work.summary)}"
    return await result_card(winner.run, f"{text}\n{winner.check.report}{kept}")


async def _ask(
    run: Run, offer: Offer, key: str, role: str | AgentRole, task: str, output: type[Output]
) -> Output:
    """No other model takes over from this one, since the owner is told whose work is whose."""
    (assignments := copy(run.assignments)).assign(offer, *Tier)
    try:
        return await replace(run, assignments=assignments).ask(key, role, task, output)
    except TurnError as error:
        raise StepFailed(str(error)) from None


async def _sessions(run: Run, count: int) -> tuple[str, list[int]]:
    """The commit that all start from, and a session for each."""
    picker, progress = run.uses.session_picker, run.segment.progress
    project, sessions = await run.workspace.project(), run.uses.sessions
    first = sessions.get(run.record.session_id)  # It has one if it has read an issue.
    made = [first := first or await picker.up_to_date_session(progress, project, run.record.words)]
    alike = {name: vars(first)[name] for name in ("base", "base_branch", "trusted", "background")}
    for _ in range(count - 1):
        session = await picker.new_session(progress.turn, project, first.title, enter=False)
        made.append(sessions.change(session, **alike))
    assert first.base
    return first.base, [each.id for each in made]


async def _compare(run: Run, judge: Offer, passed: dict[str, Attempt]) -> Comparison | None:
    """The judge sees only patches: an account could name its model, or claim too much."""
    if len(passed) < 2:
        return None
    sections = (
        f"## Attempt {name}\n\n{each.check.evidence}\n\n"
        + block(clipped(each.change.patch, LONGEST_PATCH // len(passed)), "diff")
        for name, each in passed.items()
    )
    task = joined(section("The request", run.request), *sections)

    def gap(given: Comparison) -> str | None:
        is_whole = sorted(str(each.attempt) for each in given.ranking) == sorted(passed)
        return None if is_whole else f"must rank each of the attempts {', '.join(passed)}, once"

    whole = with_rule(Comparison, gap)
    ask = partial(_ask, key="compare", role="best-of-judge", task=task, output=whole)
    return (await run.each("judge", {"all": judge}, ask, need=0)).results.get("all")


async def _pick(
    run: Run,
    made: dict[str, Attempt],
    passed: dict[str, Attempt],
    dropped: dict[str, str],
    comparison: Comparison | None,
) -> str:
    offered = {name: each.work.summary for name, each in (passed or made).items()}
    heading = "Which do you take?" if passed else "None passes the check. Do you take one to mend?"
    if comparison:
        offered = {str(each.attempt): each.reason for each in comparison.ranking}
        heading = f"The judge prefers attempt {next(iter(offered))}. {heading}"
    elif len(passed) > 1:
        heading = f"The judge gave no usable ranking, so each speaks for itself. {heading}"
    failed = {n: f"{escape(made[n].model)} failed the check." for n in made if n not in offered}
    blocks = (
        heading,
        *(f"**Attempt {n}** · {made[n].facts}\n{brief(said, 200)}" for n, said in offered.items()),
        f"The judge warns: {brief(comparison.doubts)}" if comparison and comparison.doubts else "",
        "\n".join(_lines(dropped | failed)),
    )
    document = "\n\n".join(
        f"# Attempt {name}: {escape(each.model)}\n\n{escape(each.work.summary)}\n\n"
        f"{each.check.report}\n\n{block(each.change.patch, 'diff')}"
        for name, each in made.items()
    )
    card = Artifact(joined(*blocks), "attempts", document)
    options = tuple(Option(f"take{name}", f"Take {name}") for name in offered)
    return (await run.gate("pick", card, options)).choice.removeprefix("take")


def _lines(dropped: dict[str, str]) -> list[str]:
    return [f"Attempt {name} is dropped. {why}" for name, why in sorted(dropped.items())]


async def _remove(run: Run, parts: dict[str, Run], taken: Run | None) -> str:
    """Remove the other worktrees, but none with work that is not kept. Says where that is."""
    uses, git, kept = run.uses, await run.workspace.git(), []
    winner = await taken.workspace.place() if taken else None
    for name, part in parts.items():
        with suppress(TurnError):  # It is gone already.
            place, wrote = await part.workspace.place(), part.workspace.writes()
            now, session = await part.workspace.snapshot(), place.session
            left = wrote[0].after if wrote else part.workspace.base
            has_more = now.head != left or (await part.workspace.change(left)).files
            set_aside = await asyncio.to_thread(
                git, "for-each-ref", f"refs/{session.branch}/partial-*"
            )
            is_used = uses.workplaces.is_in_use(session) or session.briefed_to
            is_current = uses.sessions.current(session.conversation) == session
            if not (part is taken or has_more or set_aside or is_used or is_current):
                if winner and wrote and left != wrote[0].before:
                    await uses.checkpoints.keep(winner, now, ref := f"attempt-{name}")
                    kept.append(code(f"refs/{winner.session.branch}/{ref}"))
                async with uses.workplaces.holding(place):
                    await uses.removal.remove(place)
    return f"\nThe rest is kept for two weeks as {', '.join(kept)}." if kept else ""
