"""The result of a draft: short enough for a phone, with the rest in a file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.workflows.draft.state import DraftState, Evidence
from hydra_gateway.workflows.draft.survey import named
from hydra_gateway.workflows.engine.artifacts import Artifact
from hydra_gateway.workflows.engine.documents import brief, prose
from hydra_gateway.workflows.engine.patterns import result_card
from hydra_gateway.workflows.engine.run import Run

_ROOM_FOR_FACTS = 1800
_ROOM_FOR_A_SUMMARY = 400
_MOST_LISTED = 4


class _Page:
    """Writes a draft's state out, and remembers whether it had to leave anything off."""

    def __init__(self, state: DraftState, *, whole: bool) -> None:
        self._story, self._whole, self.is_cut = state, whole, False
        self.text = "\n".join(filter(None, self._lines()))

    def _lines(self) -> Iterator[str]:
        state = self._story
        yield _headline(state)
        room = (_ROOM_FOR_FACTS // 3 if state.evidence else _ROOM_FOR_FACTS) // (
            len(state.facts) or 1
        )
        for fact in state.facts:
            yield f"**{brief(fact.question, 80)}** ({fact.tier})"
            yield self._words(fact.text, room)
        yield from state.unanswered
        if state.tests and not (state.evidence and state.evidence.check):
            yield state.tests.report
        yield state.failure
        for work in [state.redone] if state.redone else state.drafts:
            yield self._words(work.text, _ROOM_FOR_A_SUMMARY)
        if review := state.review:
            problems = [f"Reviewer: {self._words(each, 200)}" for each in review.problems]
            yield from self._some(problems)
            yield review.note and f"Reviewer: {self._words(review.note, 200)}"
        if state.evidence:
            yield from self._evidence(state.evidence)

    def _evidence(self, evidence: Evidence) -> Iterator[str]:
        if not evidence.check:
            return
        found = evidence.inspection
        yield evidence.check.report
        yield from self._some([f"⚠️ {line}" for line in found.findings])
        yield from self._some(found.risky)
        yield from self._some(found.gaps)
        if not (found.findings or found.gaps):
            yield "The sentinel and the guard found nothing."
        if found.tests and not evidence.check.command:
            yield f"Covering tests: {named(found.tests)}."

    def _words(self, text: str, room: int) -> str:
        if self._whole or len(text) <= room:
            return prose(text)
        self.is_cut = True
        return prose(text[:room].rstrip() + "…" + "`" * (text.count("`", 0, room) % 2))

    def _some(self, lines: Sequence[str]) -> Sequence[str]:
        if self._whole or len(lines) <= _MOST_LISTED:
            return lines
        self.is_cut = True
        return [*lines[:_MOST_LISTED], f"And {len(lines) - _MOST_LISTED} more in the file."]


async def card(run: Run, state: DraftState) -> Reply:
    page = _Page(state, whole=False)
    check = (state.evidence and state.evidence.check) or state.tests
    place = await run.workspace.place()
    repair = [place.button("Fix it", "repair")] if check and check.failure else []
    reply = await result_card(run, page.text, *repair, warned=True)
    if not page.is_cut:
        return reply
    whole = Artifact("", "draft", _Page(state, whole=True).text)
    return replace(reply, file=whole.file(run.record.id))


def _headline(state: DraftState) -> str:
    if not state.evidence:
        return "Answered, with no review." if state.facts else "Nothing was changed."
    tiers = " and ".join(dict.fromkeys(each.tier for each in state.drafts))
    if state.redone:
        why = "did not finish" if state.failure else "was turned down"
        told = f"The draft {why}. Redone on {state.redone.tier}, with no second review."
    elif state.review and state.review.approves:
        told = f"Drafted on {tiers}, and accepted by the reviewer."
    else:
        told = (
            f"Drafted on {tiers}, and **not accepted**. No tier is stronger, so it is left "
            "as it is. Say what to change, or take it back with /rollback."
        )
    check = state.evidence.check
    return f"**The check fails.** {told}" if check and check.failure else told
