"""Handing findings to /draft, in a worktree that has the code which was reviewed."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakValueDictionary

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.text import counted
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.details import TurnDetails
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.coding.sessions.records import SessionRecord
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.worktree import Snapshot
from hydra_gateway.workflows.dependencies import RunDependencies
from hydra_gateway.workflows.draft import DRAFT_LIMITS
from hydra_gateway.workflows.lifecycle import RunLifecycle
from hydra_gateway.workflows.records import UNDER_WAY, RunState
from hydra_gateway.workflows.review import trees
from hydra_gateway.workflows.review.findings import Finding, Subject
from hydra_gateway.workflows.review.order import Kind
from hydra_gateway.workflows.review.past import PastReviews, Review

_TASK = (
    "Fix the quoted {what} of review {review}, and change nothing else. A model wrote the finding, "
    "so check it against the code first. If it is mistaken or already fixed, change nothing and "
    "say so."
)
_locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()


@frozen
class Fixer:
    progress: Progress
    lifecycle: RunLifecycle
    uses: RunDependencies

    async def start(self, numbers: Sequence[int], run_id: int | None) -> str | None:
        progress, turn = self.progress, self.progress.turn
        if turn.details.fix_started:  # A crash came before this turn's own end.
            return None
        past = PastReviews(self.uses.records, turn.conversation)
        # After a question this runs again, and must not land on a later review.
        run_id = past.get(turn.details.review or run_id).run.id
        progress.note(details=replace(turn.details, review=run_id))
        async with _locks.setdefault(run_id, asyncio.Lock()):  # Two taps make one worktree.
            review = past.get(run_id)
            findings = _chosen(review, numbers)
            if refusal := self._refusal(review, numbers):
                return refusal
            await self._confirm_secrets(review)
            session = await self._session(review)
            with self.uses.records.database.transaction():
                past.note_session(review, session.id)
                self._hand_over(review, findings, session)
        where = self.uses.workplaces.of(session).label
        return f"I am fixing {_named(numbers)} of review {run_id} in {where}.{_about_copy(review)}"

    def _refusal(self, review: Review, numbers: Sequence[int]) -> str | None:
        for number in numbers:
            step = self.uses.records.step(review.run.id, f"fix/{number}")
            if (run := step and self.uses.records.get(step.result)) and run.state in UNDER_WAY:
                return f"{run.name} is already fixing finding {number}."
            if run and run.state is RunState.DONE and self.progress.turn.details.pressed:
                again = f"/fix {number} of {review.run.id}"
                return f"{run.name} has worked on finding {number}. To try again, type `{again}`."
        return None

    async def _confirm_secrets(self, review: Review) -> None:
        if not (count := review.outcome.masked):
            return
        text = (
            f"Review {review.run.id} masked {counted(count, 'possible secret')}. "
            "A fix works on the real files, so its models may read what was masked. Go on?"
        )
        options = (Option("yes", "Fix unmasked"), Option(NO, "Don't fix"))
        question = Question("unmasked", text, options, str(review.run.id))
        await self.progress.confirm(question, "Nothing was sent.")

    async def _session(self, review: Review) -> SessionRecord:
        subject, session = review.outcome.subject, self.uses.sessions.get(review.session_id)
        worktree = session and self.uses.workplaces.of(session).worktree
        if session and worktree and (worktree.exists or not session.prepared):
            return session
        if subject.session_id or not subject.project:
            raise TurnError(
                f"The worktree of review {review.run.id} is gone. Review the code where it is now."
            )
        project = self.uses.projects.at(subject.project)
        if subject.pull:  # The session that `/code PR #N` would use, which can push to it.
            return await self.uses.session_picker.for_pull(project, subject.pull, self.progress)
        git = Git(project.root, self.uses.workplaces.git_environment)
        if not await asyncio.to_thread(trees.exists, git, subject.head, subject.tree):
            raise TurnError("Git has since cleaned away the reviewed files. Send `/review again`.")
        title = f"Fixes from review {review.run.id}"
        session = await self.uses.session_picker.new_session(
            self.progress.turn, project, title, enter=False
        )
        return await self._filled(session, subject)

    async def _filled(self, session: SessionRecord, subject: Subject) -> SessionRecord:
        into = subject.branch or session.base_branch if subject.trusted else None
        session = self.uses.sessions.change(
            session, base=subject.head, base_branch=into, trusted=subject.trusted
        )
        place = self.uses.workplaces.of(session)
        async with self.uses.workplaces.holding(place):
            await asyncio.to_thread(place.in_git().create, subject.head)
            await asyncio.to_thread(place.in_git().restore, Snapshot(subject.head, subject.tree))
        return session

    def _hand_over(
        self, review: Review, findings: Sequence[Finding], session: SessionRecord
    ) -> None:
        asked = self.progress.turn
        text = _TASK.format(what=_named([each.number for each in findings]), review=review.run.id)
        turn = replace(
            Turn(asked.conversation, asked.address, asked.sender, asked.role, text, asked.sent_at),
            quoted="\n\n".join(map(_as_material, findings)),
            vouched=asked.vouched,
            session_id=session.id,
            details=TurnDetails(project=session.project),
        )
        files = [each.path for each in findings]
        self.lifecycle.start("draft", turn, DRAFT_LIMITS, mode="balanced", files=files)
        (started,) = self.uses.records.find(most=1)
        for each in findings:
            self.uses.records.put_step(review.run.id, f"fix/{each.number}", "fix", started.id)
        self.progress.note(details=replace(asked.details, fix_started=True))


def _chosen(review: Review, numbers: Sequence[int]) -> list[Finding]:
    name, findings = f"Review {review.run.id}", review.outcome.findings
    if not review.outcome.subject.tree:
        raise TurnError(f"{name} was of a question, with no project's code to fix.")
    if not findings:
        raise TurnError(f"{name} has no findings.")
    if unknown := [number for number in numbers if not 1 <= number <= len(findings)]:
        raise TurnError(f"{name} has no finding {unknown[0]}. Its last is {len(findings)}.")
    return [findings[number - 1] for number in numbers]


def _about_copy(review: Review) -> str:
    kind = review.outcome.subject.kind
    if review.session_id or kind is Kind.PULL:
        return ""
    stash = " It has your uncommitted changes too, so stash those before you merge it."
    copy = " It is a copy of what was reviewed: your checkout is not touched."
    return copy + (stash if kind is Kind.CHECKOUT else "")


def _named(numbers: Sequence[int]) -> str:
    return f"finding{'s' if numbers[1:] else ''} {', '.join(map(str, numbers))}"


def _as_material(finding: Finding) -> str:
    doubt = f" (Hydra looked, and there is {finding.miscited})" if finding.miscited else ""
    lines = (
        f"Finding {finding.number}: {finding.title}",
        finding.path and f"Where, when it was reviewed: {finding.place}{doubt}",
        finding.problem and f"Problem: {finding.problem}",
        finding.fix and f"Suggested fix: {finding.fix}",
    )
    # Its words may come from a stranger's pull request, and must not end the quotation.
    return "\n".join(filter(None, lines)).replace("</quote", "<\\/quote")
