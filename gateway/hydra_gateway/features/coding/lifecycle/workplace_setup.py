"""Making a workplace safe and ready for an agent to open."""

import asyncio
import os
import shlex
from dataclasses import replace
from pathlib import Path

from hydra_channels.escapes import block, code
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import DAY, Timing, run_to_end
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.lifecycle.install_recipes import recipe_for
from hydra_gateway.features.coding.lifecycle.installed_packages import (
    KeptInstalls,
    break_hard_links,
)
from hydra_gateway.features.coding.projects.checkout_files import (
    copy_ignored,
    left_out_of,
    withdraw_copies,
)
from hydra_gateway.features.coding.projects.proposals import ProjectProposals
from hydra_gateway.features.coding.sandbox.confined_shell import ConfinedShell
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.sandbox.shared_packages import SharedPackages, own_packages
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.sandbox.layers import mounting
from hydra_gateway.tools.sandbox.shell import Shell, ShellResult
from hydra_gateway.tools.workspace.agent_config import fingerprint, plugin_files
from hydra_gateway.tools.workspace.git import GitError, readable
from hydra_gateway.tools.workspace.merges import named
from hydra_gateway.tools.workspace.worktree import Worktree


@frozen
class WorkplaceSetup:
    sessions: Sessions
    shell: Shell
    sandboxes: Sandboxes
    proposals: ProjectProposals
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
            # Whatever words are to come, so far it holds only a branch of the user's.
            is_own_code = not (worktree.exists or place.session.pull) and place.session.base_branch
            await asyncio.to_thread(worktree.create, place.session.base)
            await self._copy_ignored(place, progress)
            if place.project.setup:
                is_trusted = place.session.trusted or bool(is_own_code)
                await self._set_up(place, progress, is_fresh=is_trusted)
            if missing := await asyncio.to_thread(_missing_submodules, worktree):
                progress.tell(
                    f"The submodule {named(missing)} is empty here, as your checkout does not "
                    "have it. Run `git submodule update --init` there, or as the /project setup."
                )
            place.session = self.sessions.change(place.session, prepared=True)
        if not worktree.exists:
            raise TurnError("This session's worktree has been deleted. /new starts another.")
        place.require_repository()
        await self._drop_replaced_packages(place, progress)
        if worktree.shows_agent_config:
            await asyncio.to_thread(worktree.snapshot)
        if not _gets_copies(place, progress):
            await self._withdraw_copies(worktree, progress)

    async def offer_what_is_missing(self, place: Workplace, progress: Progress) -> None:
        """As a session begins. Each offer is a silent message, which nothing waits for."""
        if place.session.briefed_to or progress.turn.details.offered:
            return
        if not place.worktree or progress.turn.role < Role.OWNER or progress.turn.task_id:
            return
        progress.note(details=replace(progress.turn.details, offered=True))
        if place.session.trusted and not place.session.pull:
            await self._offer_uncommitted(place, progress)
        if card := await self.proposals.first_card(place.project):
            progress.tell(card)

    async def catch_up(self, place: Workplace, progress: Progress, *, run_setup: bool) -> None:
        """Give a worktree that is in use what its project has just been given."""
        if not (worktree := place.worktree):
            return
        await self._copy_ignored(place, progress)
        output = worktree.setup_output
        if run_setup and not await asyncio.to_thread(output.files, worktree.checkout()):
            output.forget()  # Or the agent's work since an earlier setup would pass for this one's.
            await self._set_up(place, progress, is_fresh=False)
            self.sessions.tell_agent(
                place.session, f"The setup has been run: {place.project.setup}"
            )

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

    async def _offer_uncommitted(self, place: Workplace, progress: Progress) -> None:
        try:
            names = await asyncio.to_thread(left_out_of, place.in_git())
        except (GitError, OSError):
            return
        if not names:
            return
        listed = ", ".join(map(readable, names[:20]))
        news = (
            f"The user has uncommitted changes that are not in this worktree: {listed}. "
            "If the task needs them, stop and ask the user to send /copy."
        )
        self.sessions.tell_agent(place.session, news)
        place.session = self.sessions.get(place.session.id) or place.session
        # A stray file that lies there for months is worth one mention a day.
        seen = [list(map(readable, names[:200])), int(self.timing.now() // DAY)]
        if self.facts.get(fact := f"uncommitted in {place.project.path}") != seen:
            self.facts.set(fact, seen)
            text = f"Your uncommitted work on {named(names)} is left out of this session."
            progress.tell(Reply(text, (place.button("Take a copy", "copy"),)))

    async def _copy_ignored(self, place: Workplace, progress: Progress) -> None:
        if _gets_copies(place, progress):
            worktree = place.in_git()
            names = await self.proposals.files_to_copy(place.project, worktree.checkout())
            if left := await asyncio.to_thread(copy_ignored, worktree, names):
                progress.tell(
                    f"I did not copy {named(left)}: missing, too large, or not ignored here."
                )

    async def _drop_replaced_packages(self, place: Workplace, progress: Progress) -> None:
        packages = SharedPackages(place.in_git())
        if not (names := packages.replaced()):
            return
        await self.sandboxes.end(place.session.id)
        await asyncio.to_thread(packages.drop, only_replaced=True)
        text = f"Since the last turn, {named(names)} has been replaced or removed."
        progress.tell(f"{text} The agent now sees what is on the disk, and has been told.")
        self.sessions.tell_agent(place.session, f"{text} Install again if a package is missing.")
        place.session = self.sessions.get(place.session.id) or place.session

    async def _withdraw_copies(self, worktree: Worktree, progress: Progress) -> None:
        if notice := await asyncio.to_thread(withdraw_copies, worktree):
            progress.tell(notice)

    async def _set_up(self, place: Workplace, progress: Progress, *, is_fresh: bool) -> None:
        """`is_fresh`: it holds trusted code, and no agent has worked there."""
        line, worktree = place.project.setup, place.in_git()
        is_confined = not is_fresh and await self.sandboxes.covers(place)
        if not (is_fresh or is_confined or place.session.trusted):
            text = f"Run the setup? It would run untrusted code.\n{block(line, 'sh')}"
            options = (Option("yes", "Run setup"), Option(NO, "Skip it"))
            if (await progress.ask(Question("setup", text, options, line))).answer == NO:
                return
        progress.status("Setting up…")
        await asyncio.to_thread(_note_before_setup, worktree)
        if is_confined:
            with ConfinedShell(self.sandboxes.of(place), self.shell, progress) as confined:
                outcome = (await confined.run_to_end(line, self.timing.check)).shell
        elif is_fresh:
            outcome = await self._set_up_fresh(place, progress)
        else:
            await own_packages(place)
            outcome = await self.shell.run(line, place.project_directory, self.timing.check)
        if outcome.failure:
            output = block(outcome.tail(15, 1200)) if outcome.output else ""
            progress.tell(f"The setup, {code(line)}, {outcome.failure}. Going on anyway.\n{output}")
        if written := await asyncio.to_thread(_note_setup_output, worktree):
            progress.tell(
                f"The setup changed {named(written)}. That is left out of this "
                "session's work, unless the agent changes it further."
            )

    async def _set_up_fresh(self, place: Workplace, progress: Progress) -> ShellResult:
        settings, worktree = self.shell.settings, place.in_git()
        # An owner's setup can read the copied `.env`, and may have left its values in a cache.
        apart = "" if _gets_copies(place, progress) else "-untrusted"
        kept = settings.home / "installs" / (place.project.key + apart)
        installs = KeptInstalls(kept, worktree, has_sandbox=await self.sandboxes.covers(place))
        await asyncio.to_thread(SharedPackages(worktree).drop)  # A crash may have left some.
        recipe = await asyncio.to_thread(
            recipe_for, place, settings.variables.get("PATH", os.defpath)
        )
        present = await asyncio.to_thread(installs.installed)
        if not recipe or present:
            return await self._run_fresh(place, place.project.setup)
        if await run_to_end(asyncio.to_thread(installs.restore, recipe.key)):
            outcome = await self._run_fresh(place, recipe.remaining)
            if not outcome.failure:
                return outcome
        await run_to_end(asyncio.to_thread(installs.take_back))
        outcome = await self._run_fresh(place, place.project.setup)
        if not outcome.failure:
            has_them = await run_to_end(asyncio.to_thread(installs.keep, recipe.key))
            if not has_them:
                await run_to_end(asyncio.to_thread(installs.take_back))
                return await self._run_fresh(place, place.project.setup)
        return outcome

    async def _run_fresh(self, place: Workplace, line: str) -> ShellResult:
        if not line:
            return ShellResult(None, "")
        if prefix := await asyncio.to_thread(mounting, SharedPackages(place.in_git()).layers()):
            line = shlex.join((*prefix, "sh", "-c", line))
        try:
            return await self.shell.run(line, place.project_directory, self.timing.check)
        finally:
            await run_to_end(asyncio.to_thread(break_hard_links, place.directory))


def _gets_copies(place: Workplace, progress: Progress) -> bool:
    """Of the checkout's ignored files, such as `.env`."""
    return place.session.trusted and progress.turn.role is Role.OWNER


def _note_before_setup(worktree: Worktree) -> None:
    """A setup that a crash cut short keeps the state from before its first try."""
    if not worktree.setup_output.has_begun:
        worktree.keep(before := worktree.on_disk(), "pre-setup")
        worktree.setup_output.begin(before.tree)


def _note_setup_output(worktree: Worktree) -> list[str]:
    worktree.keep(after := worktree.on_disk(), "setup")
    worktree.setup_output.finish(after.tree)
    return list(worktree.setup_output.files(worktree.checkout()))


def _missing_submodules(worktree: Worktree) -> list[str]:
    with worktree.git() as git:
        return [each.path for each in worktree.submodules(git).known() if not each.is_checked_out]
