"""What several workflows do alike."""

import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from hydra_channels.escapes import escape
from hydra_channels.protocol import Button
from hydra_gateway.base.text import counted
from hydra_gateway.core.decisions import REVISE, Option
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.features.coding.results.cards import beside, publish_button, whole_session
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.workflows.engine.artifacts import Artifact, Verdict
from hydra_gateway.workflows.engine.check_step import checked_tree
from hydra_gateway.workflows.engine.documents import listed, what_changed
from hydra_gateway.workflows.engine.outputs import Output
from hydra_gateway.workflows.engine.own_work import own_work
from hydra_gateway.workflows.engine.roles import AgentRole
from hydra_gateway.workflows.engine.run import Run


@dataclass
class Versions:
    """Adds to each version's card what has changed, since its first lines often have not."""

    last: str = ""

    def compared(self, shown: Artifact) -> Artifact:
        last, self.last = self.last, shown.document
        return replace(shown, summary=shown.summary + (last and what_changed(last, self.last)))


async def agree(
    run: Run,
    key: str,
    role: str | AgentRole,
    prompt: str,
    output: type[Output],
    show: Callable[[Output], Artifact],
) -> Output:
    """Have a role write something, and revise it until an owner approves."""
    versions = Versions()

    async def attempt(name: str, task: str) -> tuple[Output, Verdict]:
        draft = await run.ask(name, role, task, output)
        return draft, await run.gate(f"{name}/gate", versions.compared(show(draft)))

    return await until_approved(key, prompt, attempt)


async def until_approved(
    key: str, prompt: str, attempt: Callable[[str, str], Awaitable[tuple[Output, Verdict]]]
) -> Output:
    """Repeat `attempt` until approved, within the budget.

    It gets a key and a task, which holds every note so far.
    """
    notes: list[str] = []
    task = prompt
    for version in itertools.count(1):
        draft, verdict = await attempt(f"{key}/{version}", task)
        if not verdict.wants_revision:
            break
        notes.append(verdict.note)
        task = (
            f"{prompt}\n\n## Your previous version\n\n{draft.model_dump_json()}\n\n"
            f"## What the user wants changed\n\nOldest first, and all still hold:{listed(notes)}"
            "\n\nWrite it again, whole. Change what these notes call for, and keep the rest."
        )
    return draft


async def gives_up(run: Run, key: str, shown: Artifact, go_on: str) -> bool:
    """Ask whether to go on. A hint reaches later prompts through `owners_notes`."""
    options = (Option("more", go_on), Option(REVISE, "Give a hint"), Option("stop", "Stop here"))
    return (await run.gate(key, shown, options)).choice == "stop"


def owners_notes(run: Run) -> str:
    """The owner's notes so far, for later prompts: they may overrule an earlier artifact."""
    answers = run.segment.trace.of(run.record.id, "answer")
    said = (e for e in answers if e.text and e.key.startswith(run.prefix))
    notes = listed(each.text for each in said if not each.key.endswith("check/gate"))
    return notes and f"## What the user has said since\n\nIt overrules the above.{notes}"


async def result_card(run: Run, text: str, *buttons: Button, warned: bool = False) -> Reply:
    """Says what the run changed and used. Merging and pushing are left to its buttons.

    `warned` means that the text has the guard's and the sentinel's findings already.
    """
    record, place = run.record, run.workspace.present()
    lines = [f"**{record.name}** · {text}"]
    if place and record.base:
        now = await run.workspace.snapshot()
        if not (own := await own_work(run, now)).files:
            lines.append("Nothing was changed.")
        else:
            if not warned:
                flags = await run.uses.result_cards.warnings(place, record.base, now.tree)
                lines[0], buttons = lines[0] + flags.text, beside(buttons, flags.buttons)
            in_all = whole_session(await place.change_for_card(now), own.files)
            lines.append(f"{place.label}: {diffs.totals(own.files)}.{in_all}")
            if own.has_company:
                lines.append("Other work has changed files there too. The buttons include that.")
            buttons += (
                place.button("Diff", "diff", now),
                place.button("Review", "review"),
                publish_button(place, now),
                place.button("Merge", "merge", now),
            )
        if checked_tree(run) not in (None, now.tree):
            lines.append("⚠️ Files have changed since the last check, so it may no longer hold.")
    used = run.segment.trace.used(record.id)
    lines.append(
        f"{counted(used.calls, 'call')}, {escape(used.cost)}. {run.segment.remark}".strip()
    )
    return Reply("\n".join(lines), buttons)
