"""Pushing a session's branch, and opening its pull request."""

import asyncio
from dataclasses import dataclass, replace

from hydra_channels.escapes import code, escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.commit_hooks import Hooks
from hydra_gateway.features.coding.origins import Origin, Origins
from hydra_gateway.features.coding.sessions import Sessions
from hydra_gateway.features.coding.shipper import Shipment, Shipper
from hydra_gateway.features.coding.workplaces import Workplace
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.analysis.reports import listing
from hydra_gateway.tools.forges.ci_watch import CiWatches
from hydra_gateway.tools.forges.protocol import Pull
from hydra_gateway.tools.workspace.merges import named
from hydra_gateway.tools.workspace.remote import Diverged
from hydra_gateway.tools.workspace.submodule_commits import unpublished

_COMMITS_SCANNED = 30


@dataclass(frozen=True)
class Publisher:
    origins: Origins
    ci_watches: CiWatches
    sessions: Sessions
    shipper: Shipper
    analyst: Analyst

    async def publish(self, place: Workplace, progress: Progress, seen: int | None = None) -> str:
        """Push, and open a pull request if needed. Each step can be repeated after a crash."""
        worktree, session, shipper = place.in_git(), place.session, self.shipper
        origin, git = await self.origins.of(place.project, progress), worktree.checkout()
        if (forge := origin.known_forge()).missing_token:
            raise TurnError(f"Pull requests need {forge.missing_token}. /merge works without it.")
        shipment = await shipper.begin(place, progress, "Push", "Nothing was pushed.")
        assert session.base
        since = await asyncio.to_thread(git.tree_of, session.pushed or session.base)
        if since == shipment.change.now.tree and (session.pull or not session.pushed):
            return "There is nothing new to push."
        unready = unpublished(worktree, since, shipment.change.now.tree)
        if submodules := await asyncio.to_thread(list, unready):
            raise TurnError(
                f"Nothing was pushed: the work changes the submodule {named(submodules)}, which is "
                "a repository of its own. /merge commits there too. Push that first, then /pr."
            )
        if progress.turn.role < Role.OWNER:
            await self._ask_an_owner(shipment)
        else:
            await shipper.confirm_shown(shipment, seen)
        progress.status(f"Pushing {place.label}…")
        pull = await self._open_pull(place, origin)
        base, there = await self._base(origin, pull.base_branch if pull else session.base_branch)
        known = [*filter(None, (there, session.pushed))]
        await shipper.settle_base(
            shipment, f"{code(base)} on GitHub", known, can_move=not session.pushed
        )
        message = await shipper.run_hooks(shipment, session.pushed)
        squash = await self._confirm_secrets(shipment, known)
        tip = await shipper.commit(shipment, message, session.pushed, squash=squash)
        if (await asyncio.to_thread(Hooks.of, worktree)).has_own("pre-push"):
            shipment.notes.append(f"Your {code('pre-push')} hook was not run.")
        if pull:
            await self._push(place, origin, tip, known, pull.head_branch, pull.fork_url)
            news = f"Pushed to #{pull.number}"
        else:
            await self._push(place, origin, tip, known, worktree.branch, None)
            title, _, body = shipper.message(replace(place, session=session)).partition("\n\n")
            pull = await forge.open_pull(worktree.branch, base, title, body, False)
            self.sessions.change(session, pull=pull.number)
            news = f"Opened #{pull.number}"
            if session.base_branch not in (None, base):
                shipment.notes.append(f"It is for {code(base)}, as GitHub lacks your branch.")
        self.ci_watches.add(progress.turn.address, forge, pull.number, tip)
        return shipment.answer(f"{news}: {escape(pull.url)}\nI will tell you when CI has finished.")

    async def _ask_an_owner(self, shipment: Shipment) -> None:
        place, change = shipment.place, shipment.change
        target = f"to #{place.session.pull}" if place.session.pull else "and open a pull request"
        text = f"Push {place.label} {target}?\n{change.summary}"
        options = (Option("yes", "Push"), Option(NO, "Deny"))
        question = Question("push", text, options, change.now.tree)
        await shipment.progress.confirm(question, "An owner said no.")

    async def _open_pull(self, place: Workplace, origin: Origin) -> Pull | None:
        """The one to push to. Work that goes on after the session's own has ended needs another."""
        if not place.session.pull:
            return None
        pull = await origin.known_forge().pull(place.session.pull)
        if not pull.open and pull.head_branch == place.in_git().branch:
            return None
        if not pull.open or pull.fork_url == "":
            raise TurnError(
                f"#{pull.number} is closed, or its fork is gone, so nothing was pushed. "
                "/merge and /diff still work, and /new starts afresh."
            )
        return pull

    async def _base(self, origin: Origin, wanted: str | None) -> tuple[str, str]:
        """The branch that the pull request is for, and its tip on GitHub."""
        if wanted and (tip := await asyncio.to_thread(origin.remote().tip, wanted)):
            return wanted, tip
        default = await origin.known_forge().default_branch()
        if tip := await asyncio.to_thread(origin.remote().tip, default):
            return default, tip
        raise TurnError(
            f"Nothing was pushed: GitHub has no branch {code(default)} for a pull request to go "
            "into. Push that one first."
        )

    async def _confirm_secrets(self, shipment: Shipment, known: list[str]) -> bool:
        """Ask before a possible secret leaves. Returns whether the commits must become one."""
        place, change = shipment.place, shipment.change
        git, guard = place.in_git().checkout(), self.analyst.guard_change

        async def in_commits(*revisions: str) -> list[str] | None:
            listed = ("rev-list", "--no-merges", "--min-parents=1", *revisions)
            commits = (await asyncio.to_thread(git, *listed)).split()
            if len(commits) > _COMMITS_SCANNED:
                return None
            reports = [await guard(place.directory, f"{each}^", each) for each in commits]
            return [each.line for report in reports for each in report.secrets]

        try:
            start = place.session.pushed or change.base
            found = [e.line for e in (await guard(place.directory, start, change.now.tree)).secrets]
            own = await in_commits(*change.now.commits, "--not", change.base, *known)
            under = [] if shipment.onto else await in_commits(change.base, "--not", *known)
        except TurnError:
            found, own, under = [], [], None
        found += ["Not all of it could be looked through."] if under is None else under
        if found:
            text = f"A push cannot be taken back, and this may hold a secret:\n{listing(found, 8)}"
            await shipment.confirm("secrets", text, "Push anyway")
        return own != []

    async def _push(
        self,
        place: Workplace,
        origin: Origin,
        tip: str,
        known: list[str],
        branch: str,
        fork_url: str | None,
    ) -> None:
        try:
            await asyncio.to_thread(origin.remote(fork_url).push, tip, branch, known)
        except Diverged:
            number = place.session.pull
            remedy = f" Write `PR #{number}` in a message to bring them in." if number else ""
            raise TurnError(
                f"Nothing was pushed: {code(branch)} on GitHub has commits that are not here, "
                f"and Hydra never forces a push.{remedy}"
            ) from None
        self.sessions.change(place.session, pushed=tip)
