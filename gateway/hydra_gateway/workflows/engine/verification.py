"""Verifying a change: Hydra runs the project's check itself, and then a role tries the change."""

from functools import partial
from typing import Literal

from pydantic import BaseModel, Field

from hydra_channels.escapes import block, code, escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.identity import Role
from hydra_gateway.base.text import counted, undo_smart_punctuation
from hydra_gateway.core.decisions import REVISE, Option
from hydra_gateway.tools.workspace.suggested_commands import suggested_check
from hydra_gateway.workflows.engine.documents import (
    Artifact,
    brief,
    bullets,
    document,
    joined,
    section,
)
from hydra_gateway.workflows.engine.run import Run

_CHECKED = "check"
_UNCHECKED = Option("unchecked", "Go on unchecked")


@frozen
class Verification:
    command: str
    """Empty if nothing was run."""
    failure: str
    """For a model: the command, how it failed, and the end of its output."""
    report: str
    """For a person, in Markdown."""
    tree: str

    @property
    def passed(self) -> bool:
        return bool(self.command) and not self.failure

    @property
    def evidence(self) -> str:
        if not self.command:
            return "Hydra ran no check, so nothing shows that the code works."
        return self.failure or f"Hydra ran `{self.command}`, and it passed."


async def settle_check(run: Run, *, optional: bool = True) -> None:
    """Ask for the project's check, if none is set. Best called early, while the owner is there."""
    project = await run.workspace.project()
    if project.check or run.step("check/chosen"):
        return
    guess = await run.do(
        "check/guess", lambda: suggested_check(project, run.uses.settings) or "", str
    )
    text = f"{escape(project.name)} has no /check, which is how I tell that work is done."
    text += f" This may be it:\n{block(guess, 'sh')}" if guess else ""
    options = (
        *([Option("use", "Use it")] if guess else []),
        Option(REVISE, "Type a command"),
        *([_UNCHECKED] if optional else []),
    )
    verdict = await run.gate("check/gate", Artifact(text), options)
    line = guess if verdict.choice == "use" else undo_smart_punctuation(verdict.note).strip("`")
    await run.do("check/chosen", partial(run.uses.projects.change, project, check=line))


async def verify(run: Run, key: str) -> Verification:
    """Run the project's check.

    With no sandbox, untrusted code is run only after an owner's tap, and only as it was then.
    """
    allowed = None
    if not run.step(key):
        place = await run.workspace.place()
        line = place.project.check
        if line and await run.uses.check_runner.needs_a_tap(place, Role.OWNER):
            tree = (await run.workspace.snapshot()).tree
            text = f"Run the check in {place.label}? Its code is untrusted.\n{block(line, 'sh')}"
            options = (Option("run", "Run check"), _UNCHECKED)
            verdict = await run.gate(f"{key}/consent/{tree[:12]}", Artifact(text), options)
            allowed = tree if verdict.choice == "run" else ""
    return await run.do(key, partial(_check, run, allowed), Verification)


async def _check(run: Run, allowed_tree: str | None) -> Verification:
    place = await run.workspace.place()
    async with run.uses.workplaces.holding(place):
        now = await run.workspace.snapshot()
        if not (line := place.project.check):
            return Verification("", "", "Not checked: no /check is set.", now.tree)
        if now.tree != allowed_tree and await run.uses.check_runner.needs_a_tap(place, Role.OWNER):
            return Verification("", "", f"Not checked: {code(line)} was not allowed.", now.tree)
        report = await run.uses.check_runner.run(place, now, run.segment.progress)
        run.note(_CHECKED, "check", line, tree=now.tree, passed=not place.session.failure)
        return Verification(line, place.session.failure, report.text, now.tree)


def checked_tree(run: Run) -> str | None:
    """The files that the run's last check saw."""
    traced = run.segment.trace.of(run.record.id, _CHECKED)
    checks = [each for each in traced if each.key.startswith(run.prefix)]
    return checks[-1].details["tree"] if checks else None


class Judgement(BaseModel):
    outcome: Literal["pass", "fix", "design_conflict"]
    summary: str = Field(description="One or two sentences: what holds, and what does not.")
    problems: list[str] = Field([], description="Each with its file, and what would mend it.")
    lessons: list[str] = Field(
        [], description="Lasting facts about this project that would have saved time. Often none."
    )

    @property
    def approves(self) -> bool:
        return self.outcome == "pass"


@frozen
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
    patch = (await run.workspace.change()).patch or "Nothing has been changed."
    task = joined(wanted, section("The check", check.evidence), section("The change", patch))
    judgement = await run.ask(f"{key}/judge", "verifier", task, Judgement)
    return Judged(check, judgement, run.commands_run(f"{key}/judge"))
