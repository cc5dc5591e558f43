"""Pushing a session's branch, and opening its pull request."""

import asyncio
import re
from dataclasses import replace
from functools import partial

from hydra_channels.escapes import code, escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.coding.projects.origins import Origin, Origins
from hydra_gateway.features.coding.pull_requests.description import Description
from hydra_gateway.features.coding.pull_requests.preview import (
    Plan,
    commits_of,
    confirm_plan,
    revisions,
)
from hydra_gateway.features.coding.pull_requests.watches import PullWatches
from hydra_gateway.features.coding.pull_requests.writer import DescriptionWriter, Order
from hydra_gateway.features.coding.results.checks import CheckRunner
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.features.coding.ship.commit_hooks import Hooks
from hydra_gateway.features.coding.ship.shipper import Shipment, Shipper
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.analysis.reports import listing
from hydra_gateway.tools.forges.protocol import Pull
from hydra_gateway.tools.workspace.git import GitError
from hydra_gateway.tools.workspace.merges import named
from hydra_gateway.tools.workspace.remote import Diverged
from hydra_gateway.tools.workspace.submodule_commits import unpublished

_NOTHING_NEW = "There is nothing new to push."
_NEEDS_WORKFLOW = re.compile(r"refusing to allow .{1,200} workflow")
_WORKFLOW_ADVICE = (
    "Nothing was pushed: this changes a workflow file, which `GITHUB_TOKEN` may not do. A classic "
    "token needs the scope `workflow` (for the one from gh: `gh auth refresh -s workflow`), and a "
    "fine-grained one the permission Workflows."
)


@frozen
class Publisher:
    origins: Origins
    watches: PullWatches
    sessions: Sessions
    shipper: Shipper
    writer: DescriptionWriter
    check_runner: CheckRunner
    analyst: Analyst

    async def publish(self, place: Workplace, progress: Progress, seen: int | None = None) -> str:
        """Push, and open a pull request if needed. Each step can be repeated after a crash."""
        return await self.push_if_needed(place, progress, seen) or _NOTHING_NEW

    async def push_if_needed(
        self, place: Workplace, progress: Progress, seen: int | None = None
    ) -> str | None:
        worktree, session, shipper = place.in_git(), place.session, self.shipper
        origin = await self.origins.of(place.project, progress)
        forge = origin.forge if origin.forge and not origin.forge.missing_token else None
        shipment = await shipper.begin(place, progress, "Push", "Nothing was pushed.")
        assert session.base
        since = await asyncio.to_thread(worktree.checkout().tree_of, session.pushed or session.base)
        is_pushed = since == shipment.change.now.tree
        if is_pushed and not (session.pushed and forge):
            return None
        pull = await self._open_pull(place, origin, is_pushed)
        if is_pushed and pull:
            return None
        unready = unpublished(worktree, since, shipment.change.now.tree)
        if submodules := await asyncio.to_thread(list, unready):
            raise TurnError(
                f"Nothing was pushed: the work changes the submodule {named(submodules)}, which is "
                "a repository of its own. /merge commits there too. Push that first, then /pr."
            )
        is_first = not pull and bool(forge or not session.pushed)
        if progress.turn.role is Role.OWNER:
            await shipper.confirm_shown(shipment, seen)
        elif not is_first:  # The preview goes to an owner anyway.
            await self._ask_an_owner(shipment)
        progress.status(f"Fetching from {origin.name}…")
        base, there = await self._base(origin, pull.base_branch if pull else session.base_branch)
        known = [*filter(None, (there, session.pushed))]
        await shipper.settle_base(
            shipment, f"{code(base)} on {origin.name}", known, can_move=not session.pushed
        )
        if session.base_branch not in (None, base) and not pull:
            shipment.notes.append(
                f"The pull request is for {code(base)}, because {origin.name} does not have your "
                "branch."
            )
        order = Order(shipment, there, forge.repository if forge and not pull else None)
        plan = await self._plan(replace(order, notes=revisions(progress)), known, base)
        is_draft = is_first and await confirm_plan(shipment, plan, origin)
        progress.status(f"Pushing {place.label}…")
        tip = await shipper.commit(shipment, plan.message, session.pushed, squash=plan.squash)
        if (await asyncio.to_thread(Hooks.of, worktree)).has_own("pre-push"):
            shipment.notes.append(f"Your {code('pre-push')} hook was not run.")
        branch = pull.head_branch if pull else worktree.branch
        said = await self._push(place, origin, tip, known, branch, pull.fork_url if pull else None)
        if not is_first:
            shipment.notes.insert(0, plan.commit_list)
        if pull:
            news = f"Pushed to #{pull.number}"
        elif forge:
            pull = await forge.open_pull(branch, base, plan.title, plan.body, is_draft)
            self.sessions.change(session, pull=pull.number)
            news = f"Opened #{pull.number}{' as a draft' * is_draft}"
        else:
            return shipment.answer(_pushed_elsewhere(origin, branch, said))
        address, forge = progress.turn.address, origin.known_forge()
        self.watches.add(address, forge, pull.number, tip, session.id, is_new=is_first)
        return shipment.answer(f"{news}: {escape(pull.url)}\nI will tell you of CI and reviews.")

    async def _plan(self, order: Order, known: list[str], base: str) -> Plan:
        """All that would go out, once the hooks have had their say."""
        shipment, shipper = order.shipment, self.shipper
        place, pushed = shipment.place, shipment.place.session.pushed
        own = await shipper.own_message(shipment, pushed)
        if shipment.change.now.merging and not shipment.onto:
            own = f"Merge {base} into {place.in_git().branch}"
        if own and not (order.repository or order.notes):
            words, fault = Description(own), ""
        else:
            words, fault = await self.writer.describe(order)
        try:
            wanted = own if own and not words.combines else words.commit
            message = await shipper.run_hooks(shipment, pushed, wanted)
        finally:
            self.writer.keep_for(order)
        squash = await self._confirm_secrets(shipment, known) or words.combines
        body, now = words.body, shipment.change.now
        if order.repository and (
            result := await self.check_runner.result_for(place, now, shipment.progress)
        ):
            when = ", before the change was moved to this base" if shipment.onto else ""
            body += f"\n\nHydra ran `{place.project.check}`{when}: {result}"
        outgoing = await asyncio.to_thread(shipper.outgoing, shipment, pushed, squash)
        commits = await asyncio.to_thread(commits_of, shipment, outgoing, message, known)
        title = words.title if order.repository else ""
        return Plan(title, shipper.redactor.clean(body), base, message, squash, commits, fault)

    async def _ask_an_owner(self, shipment: Shipment) -> None:
        place, change = shipment.place, shipment.change
        target = f"to #{place.session.pull}" if place.session.pull else "again"
        text = f"Push {place.label} {target}?\n{change.summary}"
        options = (Option("yes", "Push"), Option(NO, "Deny"))
        question = Question("push", text, options, change.now.tree)
        await shipment.progress.confirm(question, "An owner said no.")

    async def _open_pull(self, place: Workplace, origin: Origin, is_pushed: bool) -> Pull | None:
        """The one to push to. Work that goes on after the session's own has ended needs another."""
        if not place.session.pull:
            return None
        pull = await origin.known_forge().pull(place.session.pull)
        if is_pushed:
            return pull
        if not pull.open and pull.head_branch == place.in_git().branch:
            return None
        if not pull.open or pull.fork_url == "":
            raise TurnError(
                f"#{pull.number} is closed, or its fork is gone, so nothing was pushed. "
                "/merge and /diff still work, and /new starts afresh."
            )
        return pull

    async def _base(self, origin: Origin, wanted: str | None) -> tuple[str, str]:
        """The branch that the pull request is for, and its tip on the remote."""
        remote = origin.remote()
        try:
            if wanted and (tip := await asyncio.to_thread(remote.tip, wanted)):
                return wanted, tip
            default = await asyncio.to_thread(remote.default_branch)
        except GitError as error:
            if origin.forge and (setting := origin.forge.missing_token):
                raise TurnError(f"{error}\nSet {code(setting)}. /merge works without it.") from None
            raise
        if default and (tip := await asyncio.to_thread(remote.tip, default)):
            return default, tip
        raise TurnError(
            f"Nothing was pushed: {origin.name} has no branch for a pull request to go into. "
            "Push your main branch first."
        )

    async def _confirm_secrets(self, shipment: Shipment, known: list[str]) -> bool:
        """Ask before a possible secret leaves. Returns whether the commits must become one."""
        place, change = shipment.place, shipment.change
        guard = self.analyst.guard_change
        in_commits = partial(self.shipper.secrets_in_commits, place)
        try:
            start = place.session.pushed or change.base
            found = [e.line for e in (await guard(place.directory, start, change.now.tree)).secrets]
            own = await in_commits(*change.now.commits, "--not", change.base, *known)
            under = [] if shipment.onto else await in_commits(change.base, "--not", *known)
        except TurnError:
            found, own, under = [], [], None
        found += (
            ["Part of the change could not be scanned for secrets."] if under is None else under
        )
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
    ) -> str:
        try:
            said = await asyncio.to_thread(origin.remote(fork_url).push, tip, branch, known)
        except Diverged:
            number = place.session.pull
            remedy = f" Write `PR #{number}` in a message to bring them in." if number else ""
            raise TurnError(
                f"Nothing was pushed: {code(branch)} on {origin.name} has commits that are not "
                f"here, and Hydra never forces a push.{remedy}"
            ) from None
        except GitError as error:
            if _NEEDS_WORKFLOW.search(error.complaint):
                raise TurnError(_WORKFLOW_ADVICE) from None
            raise
        self.sessions.change(place.session, pushed=tip)
        return said


def _pushed_elsewhere(origin: Origin, branch: str, said: str) -> str:
    """For a push after which Hydra can open no pull request."""
    news = f"Pushed {code(branch)} to {origin.name}."
    if address := origin.address:
        page = address.link_in(said) or address.page_for(branch)
        news += f" You can open its pull request here: {escape(page)}"
    if origin.forge:
        news += (
            f"\nWith {code(origin.forge.missing_token)} set, I can open it for you and report its "
            "CI and reviews."
        )
    return news
