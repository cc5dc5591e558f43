"""Pushing a session's branch, and opening its pull request."""

import asyncio
from dataclasses import dataclass

from hydra_channels.escapes import code, escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import TurnRecords, clipped
from hydra_gateway.features.coding.origins import Origin, Origins
from hydra_gateway.features.coding.sessions import Sessions
from hydra_gateway.features.coding.workplaces import Workplace
from hydra_gateway.tools.forges.ci_watch import CiWatches
from hydra_gateway.tools.forges.github import GitHub
from hydra_gateway.tools.forges.pulls import Pulls
from hydra_gateway.tools.workspace import diffs, merges
from hydra_gateway.tools.workspace.remote import Diverged


@dataclass(frozen=True)
class Publisher:
    origins: Origins
    github: GitHub
    pulls: Pulls
    ci_watches: CiWatches
    sessions: Sessions
    records: TurnRecords
    redactor: Redactor

    async def publish(self, place: Workplace, progress: Progress) -> str:
        """Push, and open a pull request if needed. Each step can be repeated after a crash."""
        worktree, session = place.in_git(), place.session
        if not self.github.has_token:
            raise TurnError("Pull requests need GITHUB_TOKEN. /merge works without it.")
        origin = await self.origins.of(place.project, progress)
        tree = (await asyncio.to_thread(worktree.snapshot)).tree
        since = session.pushed or session.base
        assert since
        changed = await asyncio.to_thread(diffs.changes, worktree.checkout(), since, tree)
        if not changed and (session.pull or not session.pushed):
            return "There is nothing new to push."
        if progress.turn.role < Role.OWNER:
            target = f"to #{session.pull}" if session.pull else "and open a pull request"
            text = (
                f"Push {place.label} {target}?\n{diffs.totals(changed)}\n{diffs.listing(changed)}"
            )
            options = (Option("yes", "Push"), Option(NO, "Deny"))
            await progress.confirm(Question("push", text, options, tree), "An owner said no.")
        progress.status(f"Pushing {place.label}…")
        message = self.commit_message(place)
        tip = await asyncio.to_thread(merges.commit_all, worktree, message)
        pull = await self.pulls.get(origin.repository, session.pull) if session.pull else None
        # Work that goes on after the session's own pull request is merged needs a new one.
        if pull and (pull.open or pull.head_branch != worktree.branch):
            if not pull.open or pull.fork_url == "":
                raise TurnError(
                    f"#{pull.number} is closed, or its fork is gone, so nothing was pushed. "
                    "/merge and /diff still work, and /new starts afresh."
                )
            await self._push(place, origin, tip, pull.head_branch, pull.fork_url)
            news = f"Pushed to #{pull.number}"
        else:
            await self._push(place, origin, tip, worktree.branch, None)
            base = session.base_branch or await self._default_branch(origin)
            title, _, body = message.partition("\n\n")
            pull = await self.pulls.open(origin.repository, worktree.branch, base, title, body)
            self.sessions.change(session, pull=pull.number)
            news = f"Opened #{pull.number}"
        self.ci_watches.add(progress.turn.address, origin.repository, pull.number, tip)
        return f"{news}: {escape(pull.url)}\nI will tell you when CI has finished."

    def commit_message(self, place: Workplace) -> str:
        """A commit message from the user's request and the agent's last account of the work."""
        session, turns = place.session, self.records.of_session(place.session.id)
        follows_a_push = bool(session.pushed and turns)
        subject = (
            " ".join(self.redactor.clean(turns[-1].text).split())[:70] if follows_a_push else ""
        )
        account = clipped(self.redactor.clean(turns[-1].answer), 4000) if turns else ""
        return f"{subject or session.title}\n\n{account}".strip()

    async def _push(
        self, place: Workplace, origin: Origin, tip: str, branch: str, fork_url: str | None
    ) -> None:
        try:
            await asyncio.to_thread(origin.remote(fork_url).push, tip, branch)
        except Diverged:
            number = place.session.pull
            remedy = f" Write `PR #{number}` in a message to bring them in." if number else ""
            raise TurnError(
                f"Nothing was pushed: {code(branch)} on GitHub has commits that are not here, "
                f"and Hydra never forces a push.{remedy}"
            ) from None
        self.sessions.change(place.session, pushed=tip)

    async def _default_branch(self, origin: Origin) -> str:
        return str((await self.github.get(f"/repos/{origin.repository}"))["default_branch"])
