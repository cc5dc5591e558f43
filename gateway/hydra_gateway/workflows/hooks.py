"""Where other parts add to every run. Filled in while Hydra is wired."""

from collections.abc import Callable

from hydra_gateway.features.memory.notebook import Notebook
from hydra_gateway.workflows.records import RunRecord


def from_notebook(notebook: Notebook, run: RunRecord) -> str:
    if not run.project:
        return ""
    lessons = notebook.lessons_for_prompt(run.project, f"{run.request} {run.quoted}")
    return f"{notebook.rules_for_prompt(run.project)}\n\n{lessons}".strip()


class Hooks:
    def __init__(self) -> None:
        self.briefings: list[Callable[[RunRecord], str]] = []
        """Each gives a section for every prompt of a run, or nothing."""
        self.endings: list[Callable[[RunRecord], None]] = []
        """Told when a run is done, has failed or is cancelled: in that transaction."""
        self.vetoes: list[Callable[[RunRecord, str], None]] = []
        """Each may raise before this sender resumes a run, or changes its budget or grants."""
