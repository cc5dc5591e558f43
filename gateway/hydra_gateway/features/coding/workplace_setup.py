"""Making a workplace safe and ready for an agent to open."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from hydra_channels.escapes import block, code
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.confined_shell import ConfinedShell
from hydra_gateway.features.coding.sandboxes import Sandboxes
from hydra_gateway.features.coding.sessions import Sessions
from hydra_gateway.features.coding.workplaces import Workplace
from hydra_gateway.tools.sandbox.shell import Shell
from hydra_gateway.tools.workspace.agent_config import fingerprint, plugin_files
from hydra_gateway.tools.workspace.merges import named
from hydra_gateway.tools.workspace.worktree import Worktree


@dataclass(frozen=True)
class WorkplaceSetup:
    sessions: Sessions
    shell: Shell
    sandboxes: Sandboxes
    facts: Facts
    timing: Timing

    async def prepare(self, place: Workplace, progress: Progress) -> None:
        if not (worktree := place.worktree):
            if progress.turn.role < Role.OWNER:
                raise TurnError("Members work in a worktree, and this project has no commit yet.")
            await self.confirm_plugins(place.directory, progress)
            return
        if not place.session.prepared:
            assert place.session.base
            await asyncio.to_thread(worktree.create, place.session.base)
            if place.project.setup:
                worktree.setup_output.begin((await asyncio.to_thread(worktree.on_disk)).tree)
                await self._set_up(place, progress)
                if written := await asyncio.to_thread(_note_setup_output, worktree):
                    progress.tell(
                        f"The setup changed {named(written)}. That is left out of this "
                        "session's work, unless the agent changes it further."
                    )
            if missing := await asyncio.to_thread(_missing_submodules, worktree):
                progress.tell(
                    f"The submodule {named(missing)} is empty here, as your checkout does not "
                    "have it. Run `git submodule update --init` there, or as the /project setup."
                )
            place.session = self.sessions.change(place.session, prepared=True)
        if not worktree.exists:
            raise TurnError("This session's worktree has been deleted. /new starts another.")
        place.require_repository()
        if worktree.shows_agent_config:
            await asyncio.to_thread(worktree.snapshot)

    async def distrust(self, place: Workplace) -> None:
        """Mark a session as untrusted. It loses its grants and its jobs."""
        if place.session.trusted:
            place.session = self.sessions.change(place.session, trusted=False)
            await self.sandboxes.end(place.session.id)

    async def confirm_plugins(self, directory: Path, progress: Progress) -> None:
        """Ask before trusting plugins in the user's own folder, where Hydra may move nothing."""
        fact, found = f"plugins in {directory}", plugin_files(directory)
        if found and self.facts.get(fact) != (contents := fingerprint(found)):
            listed = "\n".join(f"- {code(str(file))}" for file in found[:10])
            text = f"This project has OpenCode plugins, which run as soon as it opens:\n{listed}"
            options = (Option("yes", "Trust them"), Option(NO, "Don't start"))
            refusal = "The agent was not started. Remove those files to work here without them."
            await progress.confirm(Question("plugins", text, options, contents), refusal)
            self.facts.set(fact, contents)

    async def _set_up(self, place: Workplace, progress: Progress) -> None:
        line = place.project.setup
        is_confined = not place.session.trusted and await self.sandboxes.covers(place)
        if not place.session.trusted and not is_confined:
            text = f"Run the setup? It would run code from a pull request.\n{block(line, 'sh')}"
            options = (Option("yes", "Run setup"), Option(NO, "Skip it"))
            if (await progress.ask(Question("setup", text, options, line))).answer == NO:
                return
        progress.status("Setting up…")
        if is_confined:
            with ConfinedShell(self.sandboxes.of(place), self.shell, progress) as confined:
                outcome = (await confined.run_to_end(line, self.timing.check)).shell
        else:
            outcome = await self.shell.run(line, place.project_directory, self.timing.check)
        if outcome.failure:
            output = block(outcome.tail(15, 1200)) if outcome.output else ""
            progress.tell(f"The setup, {code(line)}, {outcome.failure}. Going on anyway.\n{output}")


def _note_setup_output(worktree: Worktree) -> list[str]:
    worktree.keep(after := worktree.on_disk(), "setup")
    worktree.setup_output.finish(after.tree)
    return list(worktree.setup_output.files(worktree.checkout()))


def _missing_submodules(worktree: Worktree) -> list[str]:
    with worktree.git() as git:
        return [each.path for each in worktree.submodules(git).known() if not each.is_checked_out]
