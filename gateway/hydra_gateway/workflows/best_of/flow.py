"""/build best of N, from the request to the attempt that is taken."""

import asyncio
import random
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from pydantic import BaseModel, Field

from hydra_channels.escapes import block, code, escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.decisions import Option
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.workflows.best_of.attempts import WRITE, in_worktree, with_model
from hydra_gateway.workflows.best_of.lineup import agree_lineup
from hydra_gateway.workflows.engine.artifacts import Artifact
from hydra_gateway.workflows.engine.ask_step import StepFailed
from hydra_gateway.workflows.engine.check_step import Verification, settle_check, verify
from hydra_gateway.workflows.engine.documents import brief
from hydra_gateway.workflows.engine.outputs import Written
from hydra_gateway.workflows.engine.patterns import result_card
from hydra_gateway.workflows.engine.roles import load_role
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.workspace import LONGEST_PATCH, Change


class Work(Written):
    summary: str = Field(description="What now works, and what you left undone. Two sentences.")


class Rank(BaseModel):
    attempt: int
    reason: str = Field(description="What sets it apart, for better or worse. One sentence.")


class Comparison(BaseModel):
    ranking: list[Rank] = Field(min_length=1, description="Every attempt once, the best first.")
    doubts: str = Field("", description="What even the best one gets wrong, if anything.")


@dataclass(frozen=True)
class Attempt:
    run: Run
    model: str
    work: Work
    change: Change
    check: Verification


async def workflow(run: Run) -> Reply:
    await run.workspace.require_git()
    await settle_check(run)
    count, run.segment.remark = run.record.options["count"], ""
    lineup = await agree_lineup(run, count)
    base, sessions = await run.do(
        "worktrees", partial(_sessions, run, count), tuple[str, list[int]]
    )
    order = await run.do("order", lambda: random.sample(range(count), count), list[int])
    parts = {
        str(at): in_worktree(run.part(f"attempts/{at}"), session, base)
        for at, session in enumerate(sessions, 1)
    }

    async def write(_: Run, name: str) -> Work:
        role = load_role("best-of-writer", run.uses.settings.home)
        part = with_model(parts[name], lineup.writers[order[int(name) - 1]])
        named = role.model_copy(update={"name": f"attempt-{name}"})
        try:
            return await part.ask(WRITE, named, run.request, Work)
        except TurnError as error:
            raise StepFailed(str(error)) from None

    written = await run.each("attempts", {name: name for name in parts}, write)
    made, dropped = {}, dict(written.failures)
    for name, work in written.results.items():
        part = parts[name]
        step = part.step(WRITE)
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
    run.workspace.look_at(base)
    comparison = await _compare(with_model(run, lineup.judge), passed)
    taken = await _pick(run, made, passed, dropped, comparison)
    winner = made[taken]
    kept = await run.do("tidy", partial(_remove, run, parts, winner.run), str)
    run.segment.change(session_id=sessions[int(taken) - 1])
    text = f"Took attempt {taken}, by {escape(winner.model)}. {brief(winner.work.summary)}"
    return await result_card(winner.run, f"{text}\n{winner.check.report}{kept}")


async def _sessions(run: Run, count: int) -> tuple[str, list[int]]:
    """The commit that all start from, and a session for each."""
    picker, progress = run.uses.session_picker, run.segment.progress
    project, words = await run.workspace.project(), run.record.request
    made = [first := await picker.up_to_date_session(progress, project, words)]
    for _ in range(count - 1):
        session = await picker.new_session(progress.turn, project, words, enter=False)
        made.append(
            run.uses.sessions.change(session, base=first.base, base_branch=first.base_branch)
        )
    assert first.base
    return first.base, [each.id for each in made]


async def _compare(judge: Run, passed: dict[str, Attempt]) -> Comparison | None:
    """The judge sees only patches: an account could name its model, or claim too much."""
    if len(passed) < 2:
        return None
    sections = (
        f"## Attempt {name}\n\n{each.check.evidence}\n\n"
        + block(clipped(each.change.patch, LONGEST_PATCH // len(passed)), "diff")
        for name, each in passed.items()
    )
    task = "\n\n".join((f"## The request\n\n{judge.request}", *sections))

    async def ask(part: Run, task: str) -> Comparison:
        try:
            return await part.ask("compare", "best-of-judge", task, Comparison)
        except TurnError as error:
            raise StepFailed(str(error)) from None

    found = (await judge.each("judge", {"all": task}, ask, need=0)).results.get("all")
    is_whole = found and sorted(str(each.attempt) for each in found.ranking) == sorted(passed)
    return found if is_whole else None


async def _pick(
    run: Run,
    made: dict[str, Attempt],
    passed: dict[str, Attempt],
    dropped: dict[str, str],
    comparison: Comparison | None,
) -> str:
    offered = {name: each.work.summary for name, each in (passed or made).items()}
    heading = "None passes the check. Take one to mend?" if not passed else "Which do you take?"
    if comparison:
        offered = {str(each.attempt): each.reason for each in comparison.ranking}
        heading = f"The judge prefers attempt {next(iter(offered))}. {heading}"
    elif len(passed) > 1:
        heading = f"The judge gave no usable ranking, so each speaks for itself. {heading}"
    failed = {n: f"{escape(made[n].model)} failed the check." for n in made if n not in offered}
    marks = {
        n: "❌" if e.check.failure else "✅" if e.check.passed else "unchecked"
        for n, e in made.items()
    }
    blocks = (
        heading,
        *(
            f"**Attempt {n}** · {escape(made[n].model)} · {made[n].change.totals} · {marks[n]}\n"
            + brief(said, 200)
            for n, said in offered.items()
        ),
        f"The judge's doubt: {brief(comparison.doubts)}"
        if comparison and comparison.doubts
        else "",
        "\n".join(_lines(dropped | failed)),
    )
    document = "\n\n".join(
        f"# Attempt {name}: {escape(each.model)}\n\n{escape(each.work.summary)}\n\n"
        f"{each.check.report}\n\n{block(each.change.patch, 'diff')}"
        for name, each in made.items()
    )
    card = Artifact("\n\n".join(filter(None, blocks)), "attempts", document)
    options = tuple(Option(f"take{name}", f"Take {name}") for name in offered)
    return (await run.gate("pick", card, options)).choice.removeprefix("take")


def _lines(dropped: dict[str, str]) -> list[str]:
    return [f"Dropped {name}: {why}" for name, why in sorted(dropped.items())]


async def _remove(run: Run, parts: dict[str, Run], taken: Run | None) -> str:
    """Remove the other worktrees, but none with work that is not kept. Says where that is."""
    uses, git, kept = run.uses, await run.workspace.git(), []
    winner = await taken.workspace.place() if taken else None
    for name, part in parts.items():
        with suppress(TurnError):  # It is gone already.
            place, wrote = await part.workspace.place(), part.workspace.writes()
            now, session = await part.workspace.snapshot(), place.session
            left = wrote[0].after if wrote else part.record.base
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
    return f"\nKept for two weeks: {', '.join(kept)}." if kept else ""
