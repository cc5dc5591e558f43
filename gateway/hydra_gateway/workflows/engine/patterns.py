"""Getting an owner's approval, and passing on what they said."""

import itertools
from collections.abc import Awaitable, Callable
from dataclasses import replace

from hydra_gateway.core.decisions import REVISE, Option
from hydra_gateway.workflows.engine.documents import (
    APPROVE_OR_REVISE,
    Artifact,
    Verdict,
    listed,
    what_changed,
)
from hydra_gateway.workflows.engine.outputs import Output
from hydra_gateway.workflows.engine.roles import AgentRole
from hydra_gateway.workflows.engine.run import Run


async def agree(
    run: Run,
    key: str,
    role: str | AgentRole,
    prompt: str,
    output: type[Output],
    show: Callable[[Output], Artifact | None],
    options: tuple[Option, ...] = APPROVE_OR_REVISE,
) -> Output:
    """Have a role write something, and revise it until an owner approves or nothing is shown."""

    async def write(name: str, task: str) -> tuple[Output, Artifact | None]:
        return (draft := await run.ask(name, role, task, output)), show(draft)

    def decide(name: str, shown: Artifact, _: Output) -> Awaitable[Verdict]:
        return run.gate(f"{name}/gate", shown, options)

    return await until_approved(key, prompt, write, decide)


async def until_approved(
    key: str,
    prompt: str,
    write: Callable[[str, str], Awaitable[tuple[Output, Artifact | None]]],
    decide: Callable[[str, Artifact, Output], Awaitable[Verdict]],
) -> Output:
    """Each version gets a key, and a task that holds every note so far."""
    notes, task, last = list[str](), prompt, ""
    for version in itertools.count(1):
        draft, shown = await write(name := f"{key}/{version}", task)
        if not shown:
            break
        # A card says what has changed, since its first lines often have not.
        changed, last = last and what_changed(last, shown.document), shown.document
        verdict = await decide(name, replace(shown, summary=shown.summary + changed), draft)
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
