"""The commands that members run to reproduce a finding. Hydra keeps each, so none is made up."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.features.coding.sandbox.throwaway import RunLine
from hydra_gateway.tools.agents.toolbox import (
    AgentTool,
    ToolFailed,
    ToolResult,
    define,
    text_argument,
)
from hydra_gateway.workflows.engine.outputs import Output
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.scope import Tools
from hydra_gateway.workflows.review.council import role_of
from hydra_gateway.workflows.review.findings import Subject
from hydra_gateway.workflows.review.prompts import REPRODUCE
from hydra_gateway.workflows.review.secret_mask import SecretMask

_TRIAL = "trial"
_RUN = define(
    "Run a bash command as a numbered trial, in your own throwaway copy of the project. "
    "You may write files there, and they stay for your next trial. It has the project's installed "
    "packages if there are any, no network, no git history, and under a minute.",
    1,
    command=("string", "It starts in the project's root. Use relative paths."),
)


@frozen
class Trials:
    run: Run
    subject: Subject
    tree: str
    """The masked files. Empty if nothing may be run."""

    def all(self) -> dict[int, str]:
        """Each after that member's earlier ones, which may have written what it runs."""
        found, so_far = {}, defaultdict[str, str](str)
        for number, each in enumerate(self.run.segment.trace.of(self.run.record.id, _TRIAL), 1):
            so_far[each.key] += f"{each.text}\n\n"
            found[number] = clipped(so_far[each.key].strip(), 20_000)
        return found

    async def ask(self, part: Run, name: str, key: str, task: str, output: type[Output]) -> Output:
        """Ask a member, who gets a sandbox of its own."""
        if not self.tree:
            return await part.ask(key, role_of(name), task, output)
        uses, project = part.uses, await part.workspace.project()
        session, git = uses.sessions.get(self.subject.session_id), await part.workspace.git()
        async with uses.throwaways.lend(project, session, git, self.tree) as run_line:
            tool = AgentTool(_RUN, partial(self._try, part, key, run_line))
            part = replace(part, tools=Tools(own={"run": tool}))
            return await part.ask(key, role_of(name), f"{task}\n\n{REPRODUCE}", output)

    async def _try(
        self, part: Run, key: str, run_line: RunLine, arguments: Mapping[str, Any]
    ) -> ToolResult:
        result = await run_line(line := text_argument(arguments, "command", 8000))
        said = f"{clipped(result.output, 6000)}\n[It {result.failure or 'ended with status 0'}.]"
        try:  # An installed package was not scanned with the project's files.
            said, _ = await SecretMask(part.uses.analyst).text(said.strip())
        except TurnError:
            raise ToolFailed("Its output could not be scanned for secrets. Print less.") from None
        part.note(_TRIAL, key, f"$ {line}\n{said}")
        return ToolResult(f"Trial {len(self.all())}:\n{said}")
