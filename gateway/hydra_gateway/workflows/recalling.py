"""What a project's notebook adds to every prompt of a run."""

from hydra_gateway.memory.notebook import Notebook
from hydra_gateway.workflows.records import RunRecord


def from_notebook(notebook: Notebook, run: RunRecord) -> str:
    if not run.project:
        return ""
    lessons = notebook.lessons_for_prompt(run.project, f"{run.request} {run.quoted}")
    return f"{notebook.rules_for_prompt(run.project)}\n\n{lessons}".strip()
