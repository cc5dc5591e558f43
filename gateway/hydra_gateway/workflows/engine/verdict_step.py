"""The shared verify step, whole: Hydra's check, and then a role that reads the change."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from hydra_gateway.workflows.engine.check_step import Verification, verify
from hydra_gateway.workflows.engine.documents import document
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

    @property
    def passed(self) -> bool:
        """Whether both passed. No model's word outweighs a check that failed."""
        return self.judgement.approves and not self.check.failure

    @property
    def evidence(self) -> str:
        return f"{self.check.evidence}\n\n{document('The verifier', self.judgement)}"


async def judge(run: Run, key: str, wanted: str) -> Judged:
    """Run the check, and have a role judge the change against what was `wanted`."""
    check = await verify(run, f"{key}/check")
    if run.step(f"{key}/judge"):
        task = ""
    else:
        change = await run.workspace.change()
        patch = change.patch or "Nothing has been changed."
        task = f"{wanted}\n\n## The check\n\n{check.evidence}\n\n## The change\n\n{patch}"
    return Judged(check, await run.ask(f"{key}/judge", "verifier", task, Judgement))
