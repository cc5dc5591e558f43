"""What each role of /draft is told about the task, below its own prompt."""

from collections.abc import Iterable

from hydra_channels.escapes import block
from hydra_gateway.workflows.draft.outputs import Job
from hydra_gateway.workflows.draft.state import DraftState, Evidence
from hydra_gateway.workflows.draft.survey import named

_MOST_FINDINGS = 40


def for_reader(story: DraftState, job: Job, material: str) -> str:
    return _joined(
        _ground(story),
        _section("What Hydra gathered for you", material and block(material)),
        _section("Your part of it", job.brief),
    )


def for_drafter(story: DraftState, job: Job) -> str:
    return _joined(
        _ground(story),
        _findings(story),
        _section("Already done by others", _listed(each.text for each in story.drafts)),
        _section("Your part of it", job.brief),
    )


def for_reviewer(story: DraftState) -> str:
    assert story.evidence
    return _joined(
        _section("The user's task", story.request),
        _section("Questions in it that are already answered", _answered(story)),
        _section("The drafters' own account", _listed(each.text for each in story.drafts)),
        _evidence(story.evidence),
    )


def for_redo(story: DraftState) -> str:
    problems = story.review.problems if story.review else ()
    failed = "It was set aside, so none of its edits are in your folder. Do what is left."
    return _joined(
        _ground(story),
        _findings(story),
        _section("What was drafted", _listed(each.text for each in story.drafts)),
        _evidence(story.evidence) if story.evidence else "",
        _section("Why the reviewer turned it down", _listed(problems)),
        _section("A drafter did not finish", story.failure and failed),
    )


def _ground(story: DraftState) -> str:
    return _joined(
        _section("The user's task", story.request),
        _section(
            "Where a scout would start (it may have missed some)", _listed(story.survey.lines)
        ),
    )


def _findings(story: DraftState) -> str:
    return _joined(
        _section("What others have found out", "\n\n".join(_facts(story))),
        _section("The check, before any change", story.tests.evidence if story.tests else ""),
    )


def _facts(story: DraftState) -> Iterable[str]:
    return (f"{each.question}\n{each.text}" for each in story.facts)


def _answered(story: DraftState) -> str:
    return _listed(each.question for each in story.facts)


def _evidence(evidence: Evidence) -> str:
    """The sentinel and the guard take up a model's time only with a flag or a high risk."""
    if not evidence.check:
        return _section("The diff", "No file was changed.")
    found, change = evidence.inspection, evidence.change
    return _joined(
        _section("The project's check", evidence.check.evidence),
        _section("Tests that cover the changed files", named(found.tests)),
        _section("Flags raised by static checks", _listed(found.findings[:_MOST_FINDINGS])),
        _section("Changed files that many others import", _listed(found.risky)),
        _section(f"The diff ({change.totals})", block(change.patch, "diff")),
    )


def _section(heading: str, text: str) -> str:
    return f"## {heading}\n\n{text}" if text else ""


def _listed(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _joined(*sections: str) -> str:
    return "\n\n".join(filter(None, sections))
