"""Running the project's check on a worktree, and putting its result in words."""

import asyncio
import hashlib

from hydra_channels.escapes import block, code, escape, shorten
from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.projects.proposals import check_button
from hydra_gateway.features.coding.sandbox.confined_shell import ConfinedShell
from hydra_gateway.features.coding.sandbox.obstacles import Obstacle, looks_refused, obstacles_in
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.sandbox.shared_packages import own_packages
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.sandbox.policy import SandboxError
from hydra_gateway.tools.sandbox.shell import Shell, ShellResult
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.state_files import read_state, write_state
from hydra_gateway.tools.workspace.worktree import Snapshot


@frozen
class CheckRunner:
    shell: Shell
    sessions: Sessions
    checkpoints: Checkpoints
    sandboxes: Sandboxes
    facts: Facts
    timing: Timing

    async def needs_a_tap(self, place: Workplace, role: Role) -> bool:
        """With no sandbox, a check runs unasked only on code that owners alone have shaped."""
        is_trusted = role is Role.OWNER and place.session.trusted
        return not is_trusted and not await self.sandboxes.covers(place)

    async def after_turn(self, place: Workplace, now: Snapshot | None, progress: Progress) -> Reply:
        is_owner = progress.turn.role is Role.OWNER
        if not (line := place.project.check):
            offer = check_button(place.project, self.shell.settings) if is_owner else ()
            return Reply("Not checked: no /check is set.", offer)
        if await self.needs_a_tap(place, progress.turn.role):
            text = (
                f"Not checked: {code(line)} would run untrusted code, so it needs an owner's tap."
            )
            return Reply(text, (place.button("Run check", "verify", now),))
        return await self.run(place, now, progress)

    async def run(
        self,
        place: Workplace,
        now: Snapshot | None,
        progress: Progress,
        *,
        unconfined: bool = False,
    ) -> Reply:
        line = place.project.check
        progress.status(f"Running {code(shorten(line, 60))}…")
        hint = Reply()
        if unconfined or not await self.sandboxes.covers(place):
            await own_packages(place)
            outcome = await self.shell.run(line, place.project_directory, self.timing.check)
        else:
            outcome, hint = await self._run_confined(place, now, progress)
        tidied = await self._revert_check_writes(place, now, progress.turn.id) if now else ""
        failure = (
            f"`{line}` {outcome.failure}:\n{outcome.tail(200, 8000)}" if outcome.failure else ""
        )
        place.session = self.sessions.change(place.session, failure=failure)
        last = shorten(outcome.tail(1, 1000).strip("= "), 120)
        if now:
            result = f"{outcome.failure}." if outcome.failure else f"passed. {last}".strip()
            write_state(place.in_git().state / "checked", [line, now.tree, result])
        if not outcome.failure:
            return Reply(f"✅ Hydra ran {code(line)}: passed. {escape(last)}{tidied}".strip())
        output = f"\n{block(outcome.tail(20, 1500))}" if outcome.output else ""
        text = f"❌ Hydra ran {code(line)}: {outcome.failure}.{tidied}{output}{hint.text}"
        return Reply(text, (*hint.buttons, place.button("Fix it", "repair")))

    async def result_for(self, place: Workplace, now: Snapshot, progress: Progress) -> str:
        """How the check went on exactly these files, as plain text. It is run if need be.

        Empty if there is no check, or it would need a tap.
        """
        file, wanted = place.in_git().state / "checked", [place.project.check, now.tree]
        if read_state(file, [])[:2] != wanted:
            if not place.project.check or await self.needs_a_tap(place, progress.turn.role):
                return ""
            await self.run(place, now, progress)
        return str(read_state(file)[2])

    def obstacles(self, place: Workplace, mark: int) -> list[Obstacle]:
        """What kept the session's last check back, if that is what a card with this mark said."""
        found = [Obstacle(*each) for each in self.facts.get(_obstacles_of(place)) or ()]
        return found if _mark(found) == mark else []

    async def _run_confined(
        self, place: Workplace, now: Snapshot | None, progress: Progress
    ) -> tuple[ShellResult, Reply]:
        """With what to add to its card, if the sandbox seems to be why it failed."""
        settings = self.shell.settings
        with ConfinedShell(self.sandboxes.of(place), self.shell, progress) as confined:
            try:
                result = await confined.run_to_end(place.project.check, self.timing.check)
                if not result.shell.failure:
                    return result.shell, Reply()
                async with confined.lease() as running:
                    found = await obstacles_in(result, running.sandbox, settings)
            except SandboxError:
                return ShellResult("was cut off, because its sandbox ended", ""), Reply()
        if not found and not looks_refused(result.shell.output):
            return result.shell, Reply()
        buttons = [place.button("Check unconfined", "sandbox check", now)]
        if not found:
            return result.shell, Reply("\nIt ran in the sandbox, which may be why.", tuple(buttons))
        self.facts.set(_obstacles_of(place), found)
        buttons.insert(0, Button("Allow that", f"/sandbox mend {place.session.id} {_mark(found)}"))
        needs = ", or ".join(each.words for each in found)
        return result.shell, Reply(f"\nThe sandbox did not let it {needs}.", tuple(buttons))

    async def _revert_check_writes(self, place: Workplace, checked: Snapshot, turn_id: int) -> str:
        """Revert what the check itself wrote, which would otherwise pass for checked work."""
        worktree = place.in_git()
        if (left := await asyncio.to_thread(worktree.snapshot)).tree == checked.tree:
            return ""
        await self.checkpoints.keep(place, left, f"check-{turn_id}")
        await asyncio.to_thread(worktree.restore, checked)
        changed = await asyncio.to_thread(
            diffs.changes, worktree.checkout(), checked.tree, left.tree
        )
        return f"\nWhat the check itself wrote ({diffs.totals(changed)}) was put back."


def _obstacles_of(place: Workplace) -> str:
    return f"obstacles of session {place.session.id}"


def _mark(obstacles: list[Obstacle]) -> int:
    return int(hashlib.sha256(repr(obstacles).encode()).hexdigest()[:12], 16)
