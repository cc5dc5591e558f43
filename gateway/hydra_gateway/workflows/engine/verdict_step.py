"""The shared verify step, whole: Hydra's check, and then a role that reads the change."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from hydra_channels.escapes import block
from hydra_gateway.base.text import counted
from hydra_gateway.workflows.engine.check_step import Verification, verify
from hydra_gateway.workflows.engine.documents import brief, bullets, document
from hydra_gateway.workflows.engine.outputs import ANY_CASE
from hydra_gateway.workflows.engine.run import Run


class Judgement(BaseModel):
    outcome: Annotated[Literal["pass", "fix", "design_conflict"], ANY_CASE]
    summary: str = Field(description="One or two sentences: what holds, and what does not.")
    problems: list[str] = Field([], description="Each with its file, and what would mend it.")
    lessons: list[str] = Field(
        [], description="Lasting facts about this project that would have saved time. Often none."
    )

    @property
    def approves(self) -> bool:
        return self.outcome == "pass"


@dataclass(frozen=True)
class Judged:
    check: Verification
    judgement: Judgement
    tried: list[str]
    """The verifier's own commands."""

    @property
    def passed(self) -> bool:
        """Whether both passed. No model's word outweighs a check that failed."""
        return self.judgement.approves and not self.check.failure

    @property
    def evidence(self) -> str:
        said = document("The verifier", self.judgement)
        return f"{self.check.evidence}\n\n{said}{what_was_run(self.tried)}"

    @property
    def report(self) -> str:
        """For a card, in Markdown."""
        how = f"ran {counted(len(self.tried), 'command')}" if self.tried else "only read it"
        word = "agrees" if self.judgement.approves else f"says: {brief(self.judgement.summary)}"
        problems = bullets("It notes", self.judgement.problems, 3)
        return f"{self.check.report}\nThe verifier {how}, and {word.rstrip('.')}.{problems}"


def what_was_run(commands: list[str]) -> str:
    return "\n".join(("\n## What it ran\n", *map(block, commands))) if commands else ""


async def judge(run: Run, key: str, wanted: str, check: Verification | None = None) -> Judged:
    """Run the check unless given one, and have a role hold the change against what was `wanted`."""
    check = check or await verify(run, f"{key}/check")
    if run.step(f"{key}/judge"):
        task = ""
    else:
        change = await run.workspace.change()
        patch = change.patch or "Nothing has been changed."
        task = f"{wanted}\n\n## The check\n\n{check.evidence}\n\n## The change\n\n{patch}"
    judgement = await run.ask(f"{key}/judge", "verifier", task, Judgement)
    return Judged(check, judgement, run.commands_run(f"{key}/judge"))
