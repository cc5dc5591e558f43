"""What each role of /draft is told about the task, below its own prompt."""

from hydra_channels.escapes import block
from hydra_gateway.workflows.draft.outputs import Job
from hydra_gateway.workflows.draft.state import DraftState, Evidence
from hydra_gateway.workflows.draft.survey import named
from hydra_gateway.workflows.engine.documents import listed

_MOST_FINDINGS = 40


def for_reader(state: DraftState, job: Job, material: str) -> str:
    return _joined(
        _task_context(state),
        _section("What Hydra gathered for you", material and block(material)),
        _section("Your part of it", job.brief),
    )


def for_drafter(state: DraftState, job: Job) -> str:
    return _joined(
        _task_context(state),
        _findings(state),
        _section("Already done by others", listed(each.text for each in state.drafts)),
        _section("Your part of it", job.brief),
    )


def for_reviewer(state: DraftState) -> str:
    assert state.evidence
    return _joined(
        _section("The user's task", state.request),
        _section(
            "Questions in it that are already answered", listed(f.question for f in state.facts)
        ),
        _section("The drafters' own account", listed(each.text for each in state.drafts)),
        _evidence(state.evidence),
    )


def for_redo(state: DraftState) -> str:
    problems = state.review.problems if state.review else ()
    failed = "It was set aside, so none of its edits are in your folder. Do what is left."
    return _joined(
        _task_context(state),
        _findings(state),
        _section("What was drafted", listed(each.text for each in state.drafts)),
        _evidence(state.evidence) if state.evidence else "",
        _section("Why the reviewer turned it down", listed(problems)),
        _section("A drafter did not finish", state.failure and failed),
    )


def _task_context(state: DraftState) -> str:
    return _joined(
        _section("The user's task", state.request),
        _section("Where a scout would start (it may have missed some)", listed(state.survey.lines)),
    )


def _findings(state: DraftState) -> str:
    facts = (f"{each.question}\n{each.text}" for each in state.facts)
    return _joined(
        _section("What others have found out", "\n\n".join(facts)),
        _section("The check, before any change", state.tests.evidence if state.tests else ""),
    )


def _evidence(evidence: Evidence) -> str:
    """The evidence for a prompt. Sentinel and guard appear only with a flag or a high risk."""
    if not evidence.check:
        return _section("The diff", "No file was changed.")
    found, change = evidence.inspection, evidence.change
    return _joined(
        _section("The project's check", evidence.check.evidence),
        _section("Tests that cover the changed files", named(found.tests)),
        _section("Flags raised by static checks", listed(found.findings[:_MOST_FINDINGS])),
        _section("Changed files that many others import", listed(found.risky)),
        _section(f"The diff ({change.totals})", block(change.patch, "diff")),
    )


def _section(heading: str, text: str) -> str:
    return f"## {heading}\n\n{text.lstrip()}" if text else ""


def _joined(*sections: str) -> str:
    return "\n\n".join(filter(None, sections))
