"""The card that ends a turn which changed files. It says what Hydra saw, not what it was told."""

import asyncio
from dataclasses import replace

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.store.database import Database, Sync
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.delivery.outbox import well_formed
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.features.coding.results.checks import CheckRunner
from hydra_gateway.features.coding.results.flags import Flags
from hydra_gateway.features.coding.sessions.change import SessionChange
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.agents.events import Mode
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.analysis.reports import NOT_TEXT, Finding, Flag, listing
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.merges import named
from hydra_gateway.tools.workspace.worktree import Snapshot

_WARNINGS_SHOWN = 5


@frozen
class ResultCards:
    database: Database
    checkpoints: Checkpoints
    check_runner: CheckRunner
    analyst: Analyst
    flags: Flags
    redactor: Redactor
    timing: Timing

    async def card(self, place: Workplace, mode: Mode, progress: Progress) -> Reply | None:
        shell = (Button("Ask for shell", "/shell"),) if mode is Mode.EDIT else ()
        price = escape(progress.price or "Cost unknown") + "."
        checkpoint = self.checkpoints.of_turn(place.session.id, progress.turn.id)
        if checkpoint and place.worktree:
            # Unlike to_thread, this begins at once, so git works while the text is stored and sent.
            loop = asyncio.get_running_loop()
            ending = loop.run_in_executor(None, _at_the_end, place, checkpoint.turn_id)
            if not place.project.check:
                progress.finish_text()
            unkept, now, git = await ending
            made = f"It made {named(unkept)}, which git ignores and /undo leaves." if unkept else ""
            ignored = list(place.ignored_files.changed(checkpoint.turn_id))
            if now.tree != checkpoint.before.tree or ignored:
                with self.database.transaction(Sync.LATER):  # The end of the turn syncs.
                    self.checkpoints.finish(checkpoint, now.tree)
                    self._note_account(progress)
                trees = checkpoint.before.tree, now.tree
                diffing = loop.run_in_executor(
                    None, lambda: (diffs.changes(git, *trees), place.change(now, git))
                )
                looking = asyncio.gather(diffing, self.warnings(place, *trees))
                try:
                    check = await self.check_runner.after_turn(place, now, progress)
                    if place.project.check and not looking.done():
                        progress.finish_text()
                    (changed, whole), warnings = await looking
                finally:
                    looking.cancel()
                    await asyncio.gather(looking, return_exceptions=True)
                place.shown.add(whole)
                in_all = whole_session(whole, changed)
                if ignored:
                    in_all += f"\nIt also changed {named(ignored)}, which git ignores."
                in_all += f"\n{made}" if made else ""
                return Reply(
                    f"Done. {diffs.totals(changed)}. {price}{in_all}\n{check.text}{warnings.text}",
                    (
                        *beside(check.buttons, warnings.buttons),
                        *_actions(place, checkpoint.id, now),
                        *shell,
                    ),
                )
            if made:
                return Reply(f"Done. {price}\n{made}", shell)
        elif progress.turn.details.edited and place.project.check:
            check = await self.check_runner.after_turn(place, None, progress)
            return Reply(f"Done. {price}\n{check.text}", check.buttons)
        return (
            Reply("Done, with no file changed. The agent had no shell.", shell) if shell else None
        )

    def _note_account(self, progress: Progress) -> None:
        """A turn that is run again for its check may have no words left, and keeps the first."""
        words = well_formed(self.redactor.clean(progress.shown_text.closing_words))
        if words or progress.turn.details.account is None:
            progress.note(details=replace(progress.turn.details, account=clipped(words, 4000)))

    async def warnings(
        self,
        place: Workplace,
        before: str,
        after: str,
        *,
        in_a_run: bool = False,
        most: int = _WARNINGS_SHOWN,
    ) -> Reply:
        """The guard's and the sentinel's warnings about a change.

        They read git's trees, so a check can run meanwhile. A run waits for them to finish.
        """
        raised: list[Finding | Flag] = []
        shortfall = ""
        try:
            async with asyncio.timeout(None if in_a_run else self.timing.analysis_for_card):
                found = await self.analyst.guard_change(place.directory, before, after)
                raised += found.findings
                unread = [s.path for s in found.skipped if s.reason not in NOT_TEXT]
                if in_a_run and unread:
                    shortfall = f"\n\nThe guard could not read {named(unread)}."
                watched = await self.analyst.sentinel(place.directory, before, after)
                # Secrets first, and a breakage before code that only looks dangerous.
                raised[len(found.secrets) : len(found.secrets)] = watched.flags
        except (TimeoutError, TurnError):
            shortfall = (
                "\n\nThe scan for secrets and broken code did not finish. /guard runs it again."
            )
        if not (raised := self.flags.standing(place.session.project, raised)):
            return Reply(shortfall)
        if len(raised) > most:
            shortfall = shortfall or "\n\n/guard lists them all."
        listed = listing([each.line for each in raised], most)
        buttons = self.flags.offer(place, {f.mark: f.line for f in raised[:most]})
        return Reply(f"\n\n**Worth a look**\n{listed}{shortfall}", buttons)


def beside(checks: tuple[Button, ...], flags: tuple[Button, ...]) -> tuple[Button, ...]:
    """A failed check has a [Fix it] of its own."""
    taken = {each.label for each in checks}
    return *checks, *(replace(b, label="Fix flags") if b.label in taken else b for b in flags)


def whole_session(change: SessionChange, part: list[diffs.FileChange]) -> str:
    """A line for a card that describes a part of the change, since its buttons act on all."""
    if change.files == part:
        return ""
    return f"\nWhole session: {change.totals if change.files else 'no changes'}."


def publish_button(place: Workplace, seen: Snapshot) -> Button:
    label = f"Push to #{place.session.pull}" if place.session.pull else "Open PR"
    return place.button(label, "pr", seen)


async def with_next_steps(reply: Reply, place: Workplace) -> Reply:
    """With [Diff] and the way to publish, if it has no button and the session has changes."""
    if reply.buttons or not place.worktree:
        return reply
    if not (change := await asyncio.to_thread(place.change)).files:
        return reply
    buttons = place.button("Diff", "diff"), publish_button(place, change.now)
    return replace(reply, buttons=buttons)


def _at_the_end(place: Workplace, turn_id: int) -> tuple[list[str], Snapshot, Git]:
    with (worktree := place.in_git()).git() as git:
        unkept, now = place.ignored_files.finish(turn_id), worktree.snapshot()
    return unkept, now, worktree.checkout().configured_like(git)


def _actions(place: Workplace, checkpoint_id: int, now: Snapshot) -> tuple[Button, ...]:
    undo = Button("Undo", f"/rollback {place.session.id} {checkpoint_id}")
    review = place.button("Review", "review")
    return place.button("Diff", "diff", now), review, undo, publish_button(place, now)
