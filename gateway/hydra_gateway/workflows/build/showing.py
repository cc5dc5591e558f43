"""/build's artifacts: a few lines for the card, and the whole as a document."""

from hydra_gateway.workflows.build.answers import Intake, Research, Spec, TechnicalPlan
from hydra_gateway.workflows.engine.artifacts import Artifact
from hydra_gateway.workflows.engine.documents import brief, bullets, document


def intake(taken: Intake) -> Artifact:
    summary = (
        f"Is this the question?\n{brief(taken.goal)}"
        + bullets("It will say", taken.done_when)
        + bullets("Assuming", taken.assumptions, 3)
    )
    return Artifact(summary, "intake", document("Intake", taken))


def spec(taken: Intake, written: Spec) -> Artifact:
    summary = (
        f"Approve the spec?\n{brief(written.summary)}"
        + bullets("Done when", written.acceptance)
        + bullets("Assuming", written.assumptions or taken.assumptions, 2)
    )
    return Artifact(summary, "spec", f"{document('Intake', taken)}\n{document('Spec', written)}")


def plan(unseen: Intake | None, conflict: str, written: TechnicalPlan) -> Artifact:
    """`unseen` is the intake, where no spec has shown it."""
    lead = f"The last plan did not work: {brief(conflict, 200)}\n" if conflict else ""
    goal = f"Goal: {brief(unseen.goal, 200)}\n" if unseen else ""
    summary = (
        f"{lead}Approve the technical plan?\n{goal}{brief(written.summary)}"
        + bullets("Changes", written.changes)
        + bullets("Risks", written.risks, 2)
    )
    parts = (
        document("Intake", unseen) if unseen else "",
        f"# Why the last plan did not work\n\n{conflict}\n" if conflict else "",
        document("Technical plan", written),
    )
    return Artifact(summary, "technical-plan", "\n".join(filter(None, parts)))


def research(found: Research) -> Artifact:
    summary = brief(found.answer, 700) + bullets("Not known", found.unknowns, 2)
    return Artifact(summary, "research", document("Research", found))
