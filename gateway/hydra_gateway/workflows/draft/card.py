"""The result of a draft: short enough for a phone, with the rest in a file."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace

from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.draft.state import DraftState
from hydra_gateway.workflows.engine.documents import Artifact, brief, joined, prose, some
from hydra_gateway.workflows.engine.results import result_card
from hydra_gateway.workflows.engine.run import Run

_ROOM_FOR_FACTS, _ROOM_FOR_A_SUMMARY, _ROOM_FOR_A_REMARK = 1800, 400, 200
_MOST_LISTED = 4


async def card(run: Run, state: DraftState) -> Reply:
    check = state.evidence.check if state.evidence else state.tests
    place = await run.workspace.place()
    repair = [place.button("Fix it", "repair")] if check and check.failure else []
    short = joined(*_lines(state, prose, _MOST_LISTED), between="\n")
    whole = joined(*_lines(state, lambda text, _: prose(text), sys.maxsize), between="\n")
    reply = await result_card(run, short, *repair)
    return replace(reply, file=Artifact("", "draft", whole * (whole != short)).file(run.record.id))


def _lines(state: DraftState, words: Callable[[str, int], str], most: int) -> Iterator[str]:
    evidence, review = state.evidence, state.review
    yield "**The check fails.** " * bool(evidence and evidence.check.failure) + _headline(state)
    for fact in state.facts:
        yield fact.question and f"**{brief(fact.question, 80)}** ({fact.tier})"
        yield words(fact.text, _ROOM_FOR_FACTS // (3 if state.drafts else 1) // len(state.facts))
    yield from (*state.unanswered, state.failure)
    for work in [state.redone] if state.redone else state.drafts:
        yield words(work.text, _ROOM_FOR_A_SUMMARY)
    remarks = filter(None, (*review.problems, review.note) if review else ())
    yield some([f"The reviewer says: {words(r, _ROOM_FOR_A_REMARK)}" for r in remarks], most, "\n")
    if check := evidence.check if evidence else state.tests:
        yield check.report
    if evidence:
        yield some(evidence.files.risky, most, "\n")
        if evidence.files.tests and not evidence.check.command:
            yield f"These tests cover it: {some(evidence.files.tests, most)}."


def _headline(state: DraftState) -> str:
    if not (state.drafts or state.redone):
        return "Nobody has reviewed this answer." if state.facts else "Nothing was changed."
    if state.redone:
        why = "did not finish" if state.failure else "was turned down"
        return f"The draft {why}. The {state.redone.tier} tier redid it, with no second review."
    tiers = [*dict.fromkeys(each.tier for each in state.drafts)]
    drafted = f"The {' and '.join(tiers)} tier{'s' * len(tiers[1:2])} drafted this"
    if state.review and state.review.approves:
        return f"{drafted}, and the reviewer accepted it."
    return (
        f"{drafted}, and it was **not accepted**. No tier is stronger, so it is left as it is. "
        "Say what to change, or take it back with /rollback."
    )
