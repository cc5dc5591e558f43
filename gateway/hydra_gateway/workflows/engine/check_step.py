"""The verify step that workflows share: Hydra runs the project's check itself."""

from dataclasses import dataclass
from functools import partial

from hydra_channels.escapes import block, code, escape
from hydra_gateway.base.identity import Role
from hydra_gateway.base.text import undo_smart_punctuation
from hydra_gateway.core.decisions import REVISE, Option
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.workspace.suggested_commands import suggested_check
from hydra_gateway.workflows.engine.artifacts import Artifact
from hydra_gateway.workflows.engine.run import Run

_CHECKED = "check"
_UNCHECKED = Option("unchecked", "Go on unchecked")


@dataclass(frozen=True)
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
    text += f" It looks like:\n{block(guess, 'sh')}" if guess else ""
    options = (
        *([Option("use", "Use it")] if guess else []),
        Option(REVISE, "Type a command"),
        *([_UNCHECKED] if optional else []),
    )
    verdict = await run.gate("check/gate", Artifact(text), options)
    line = {"use": guess, REVISE: undo_smart_punctuation(verdict.note).strip("`")}.get(
        verdict.choice, ""
    )
    await run.do("check/chosen", partial(run.uses.projects.change, project, check=line))


async def verify(run: Run, key: str) -> Verification:
    """Run the project's check.

    With no sandbox, untrusted code is run only after an owner's tap, and only as it was then.
    """
    if not run.step(key):
        place = await run.workspace.place()
        if (line := place.project.check) and await _needs_a_tap(run, place):
            tree = (await run.workspace.snapshot()).tree
            text = f"Run the check in {place.label}? Its code is untrusted.\n{block(line, 'sh')}"
            options = (Option("run", "Run check"), _UNCHECKED)
            verdict = await run.gate(f"{key}/consent/{tree[:12]}", Artifact(text), options)
            allowed = tree if verdict.choice == "run" else ""
            return await run.do(key, partial(_check, run, allowed), Verification)
    return await run.do(key, partial(_check, run, None), Verification)


async def _needs_a_tap(run: Run, place: Workplace) -> bool:
    return await run.uses.check_runner.needs_a_tap(place, Role.OWNER)


async def _check(run: Run, allowed_tree: str | None) -> Verification:
    place = await run.workspace.place()
    async with run.uses.workplaces.holding(place):
        now = await run.workspace.snapshot()
        if not (line := place.project.check):
            return Verification("", "", "Not checked: no /check is set.", now.tree)
        if now.tree != allowed_tree and await _needs_a_tap(run, place):
            return Verification("", "", f"Not checked: {code(line)} was not allowed.", now.tree)
        report = await run.uses.check_runner.run(place, now, run.segment.progress)
        run.note(_CHECKED, "check", line, tree=now.tree, passed=not place.session.failure)
        return Verification(line, place.session.failure, report.text, now.tree)


def checked_tree(run: Run) -> str | None:
    """The files that the run's last check saw."""
    traced = run.segment.trace.of(run.record.id, _CHECKED)
    checks = [each for each in traced if each.key.startswith(run.prefix)]
    return checks[-1].details["tree"] if checks else None
