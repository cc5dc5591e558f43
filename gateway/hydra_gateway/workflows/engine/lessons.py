"""Keeping what a run has learned, for later runs in its project."""

from collections.abc import Sequence

from hydra_channels.escapes import shorten
from hydra_gateway.features.memory.notebook import Kind
from hydra_gateway.workflows.engine.documents import bullets
from hydra_gateway.workflows.engine.run import Run

_MOST = 3
_LONGEST = 400


async def learn(run: Run, lessons: Sequence[str]) -> str:
    """Store lessons, and return lines for the result card, so that none goes in unseen."""
    project, place = await run.workspace.project(), run.workspace.present()

    def write() -> list[str]:
        if place and not place.session.trusted:  # Its code could have dictated them.
            return []
        kept = [shorten(each, _LONGEST) for each in lessons if each.strip()][:_MOST]
        for lesson in kept:
            run.uses.notebook.add(str(project.path), Kind.LESSON, lesson, run_id=run.record.id)
        return kept

    return bullets("Kept in /notes", await run.do("lessons", write, list[str]), _MOST, _LONGEST)
