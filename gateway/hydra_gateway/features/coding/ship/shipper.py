"""What /merge and /pr share: making sure that the change was shown, and committing exactly that.

Every question comes before anything is changed, since an answer runs the command again.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from hydra_channels.escapes import block, code, escape, shorten
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.text import counted
from hydra_gateway.base.timing import run_to_end
from hydra_gateway.core.decisions import NO, Option, Question
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import TurnRecords, clipped
from hydra_gateway.features.coding.projects.git_programs import SIGNING, GitPrograms
from hydra_gateway.features.coding.sessions.change import SessionChange, tree_number
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.features.coding.ship.commit_hooks import COMMIT_HOOKS, CommitHooks, Hooks
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.workspace import diffs, merges, trees
from hydra_gateway.tools.workspace.commits import Committer, NotSigned, Outgoing
from hydra_gateway.tools.workspace.git import readable
from hydra_gateway.tools.workspace.state_files import read_state, write_state
from hydra_gateway.tools.workspace.submodule_commits import commit_edits, has_edits, moved_links
from hydra_gateway.tools.workspace.worktree import Snapshot

T = TypeVar("T")
_COMMITS_LISTED, _COMMITS_SCANNED = 8, 30


@dataclass
class Shipment:
    """One /merge or /pr under way."""

    place: Workplace
    progress: Progress
    change: SessionChange
    verb: str
    refusal: str
    onto: str | None = None
    """Another commit for the change to start from, so that those under it stay behind."""
    notes: list[str] = field(default_factory=list)
    """What the answer must mention."""

    async def confirm(self, kind: str, text: str, label: str, subject: str = "") -> None:
        options = (Option("yes", label), Option(NO, "Cancel"))
        question = Question(kind, text, options, subject or self.change.key)
        await self.progress.confirm(question, self.refusal)

    def answer(self, text: str) -> str:
        return "\n".join((text, *dict.fromkeys(self.notes)))


@frozen
class Shipper:
    sessions: Sessions
    checkpoints: Checkpoints
    records: TurnRecords
    redactor: Redactor
    commit_hooks: CommitHooks
    git_programs: GitPrograms
    analyst: Analyst

    async def begin(
        self, place: Workplace, progress: Progress, verb: str, refusal: str
    ) -> Shipment:
        change = await asyncio.to_thread(place.change)
        await asyncio.to_thread(merges.refuse_unfit, place.in_git(), change.now)
        shipment = Shipment(place, progress, change, verb, refusal)
        signs = await asyncio.to_thread(merges.half_done, place.in_git(), change.base, change.now)
        if signs:
            text = f"The work looks unfinished. {signs}"
            await shipment.confirm("unfinished", text, f"{verb} it anyway")
        return shipment

    async def confirm_shown(self, shipment: Shipment, seen: int | None = None) -> None:
        """Ask, unless the last card described this change, and so did the card that was tapped."""
        place, change = shipment.place, shipment.change
        is_that_card = seen in (None, tree_number(change.now.tree))
        if change.files and not (is_that_card and place.shown.is_last(change)):
            card = "the last card" if is_that_card else "that card"
            text = f"The work is not as {card} showed it. It is now {change.summary}"
            if is_that_card and not place.shown:  # 0.2 kept no record of its cards.
                text = f"The session's whole change is {change.summary}"
            await shipment.confirm("changed", text, f"{shipment.verb} all of it")
            place.shown.add(change)

    async def settle_base(
        self, shipment: Shipment, there: str, known: Sequence[str], *, can_move: bool
    ) -> None:
        """Ask about the commits under the change that are in none of `known`: no card showed them.

        `there` names the first of `known`, in Markdown.
        """
        git, change = shipment.place.in_git().checkout(), shipment.change

        def look() -> tuple[list[str], str, list[diffs.FileChange], bool]:
            if not (commits := git("log", "--format=%h %s", change.base, "--not", *known)):
                return [], "", [], False
            fork = git.maybe("merge-base", change.base, *known) or known[0]
            fits = can_move and not trees.applied(git, change.base, change.now.tree, fork)[1]
            return readable(commits).split("\n"), fork, diffs.changes(git, fork, change.base), fits

        commits, fork, files, fits = await asyncio.to_thread(look)
        if not commits:
            return
        listed = "\n".join(f"- {escape(shorten(each, 80))}" for each in commits[:_COMMITS_LISTED])
        text = (
            f"This work builds on {counted(len(commits), 'commit')} that {there} does not "
            f"have:\n{listed}\n"
            f"Those change {diffs.totals(files)}\n{diffs.listing(files)}"
        )
        options = [Option("all", f"{shipment.verb} those too"), Option(NO, "Cancel")]
        if fits and change.files:
            options.insert(0, Option("own", "Only this work"))
        question = Question("base", text, tuple(options), f"{change.base} {fork}")
        if (await shipment.progress.confirm(question, shipment.refusal)).answer == "own":
            shipment.onto = fork

    async def secrets_in_commits(self, place: Workplace, *revisions: str) -> list[str] | None:
        """The possible secrets that these commits add. None if they are too many to look at."""
        listed = ("rev-list", "--no-merges", "--min-parents=1", *revisions)
        commits = (await asyncio.to_thread(place.in_git().checkout(), *listed)).split()
        if len(commits) > _COMMITS_SCANNED:
            return None
        guard = self.analyst.guard_change
        reports = [await guard(place.directory, f"{each}^", each) for each in commits]
        return [each.line for report in reports for each in report.secrets]

    async def run_hooks(
        self, shipment: Shipment, pushed: str | None = None, message: str | None = None
    ) -> str:
        """Run the project's commit hooks on what is new. Returns the message as they left it."""
        place, progress, change = shipment.place, shipment.progress, shipment.change
        worktree, git = place.in_git(), place.in_git().checkout()
        given = message = message or await self.own_message(shipment, pushed) or self.message(place)
        hooks = await asyncio.to_thread(Hooks.of, worktree)
        if not hooks.among(*COMMIT_HOOKS) or not change.files:
            return message
        passed = read_state(worktree.state / "hooks-passed", {}).get(change.key)
        if isinstance(passed, list) and given in passed:
            return str(passed[1])
        if not await self.commit_hooks.sandboxes.covers(place):
            shipment.notes.append("Your commit hooks were not run, as there is no sandbox here.")
            return message
        if not any((d.kind, d.subject) == ("hooks", change.key) for d in progress.answers()):
            progress.status("Running the commit hooks…")
            result, message = await self.commit_hooks.run(
                place, hooks, pushed or change.base, change.now.tree, message, progress
            )
            shipment.change = after = await asyncio.to_thread(place.change)
            if not result.failure:
                write_state(worktree.state / "hooks-passed", {after.key: [given, message]})
            if after.key != change.key:
                fixed = await asyncio.to_thread(diffs.changes, git, change.now.tree, after.now.tree)
                text = (
                    f"The commit hooks changed {merges.named([each.path for each in fixed])}. "
                    f"The work is now {after.summary}"
                )
                await shipment.confirm("changed", text, f"{shipment.verb} all of it")
            if not result.failure:
                return message
            news = f"The project's commit hooks {result.failure}:\n{result.tail(100, 4000)}"
            self.sessions.tell_agent(place.session, news)
            output = block(result.tail(20, 1500) or "No output.")
        else:
            output = ""
        text = (
            f"The commit hooks refused this, in the sandbox:\n{output}\n"
            "The agent has been told, so you can cancel and ask it to fix that."
        )
        await shipment.confirm("hooks", text, "Skip the hooks")
        shipment.notes.append("The commit hooks were skipped.")
        return message

    async def commit(
        self, shipment: Shipment, message: str, pushed: str | None = None, *, squash: bool = False
    ) -> str:
        """Commit the change on the session's branch, after `pushed`. Returns the branch's tip."""
        place, now = shipment.place, shipment.change.now
        worktree = place.in_git()
        outgoing = await asyncio.to_thread(self.outgoing, shipment, pushed, squash)

        def make(committer: Committer) -> str:
            tree = commit_edits(worktree, outgoing.parents[0], outgoing.tree, committer, message)
            if edited := list(moved_links(committer.git, outgoing.tree, tree)):
                shipment.notes.append(
                    f"{merges.named(edited)} got a commit too, kept on {code(worktree.branch)} "
                    "there. Push that before you push the project."
                )
            return replace(outgoing, tree=tree).commit(committer, message)

        tip = await self.signed(shipment, make)
        if outgoing.replaced and not shipment.onto:
            shipment.notes.append(
                "It was squashed into one commit, because the session's commits held content "
                "that is not in the final change."
            )

        def move_branch() -> None:
            with worktree.git():
                if worktree.snapshot() != now:  # A job in the background, or someone at the desk.
                    raise TurnError(f"{shipment.refusal} Files have just changed. See /diff.")
                if outgoing.replaced or shipment.onto:
                    worktree.keep(now, f"replaced-{now.head[:8]}")
                worktree.restore(Snapshot(tip, worktree.checkout().tree_of(tip)))

        async def finish() -> None:
            await asyncio.to_thread(move_branch)
            if shipment.onto:
                self.restart_from(place, shipment.onto)
            await place.change_for_card()

        if tip != now.head:
            await run_to_end(finish())
        return tip

    def restart_from(self, place: Workplace, base: str) -> None:
        """Note that the session's change now starts from another commit."""
        place.session = self.sessions.change(place.session, base=base)
        self.checkpoints.forget(place)
        news = f"This branch was moved onto {base[:10]}, without the commits that were under it."
        self.sessions.tell_agent(place.session, news)

    async def signed(self, shipment: Shipment, work: Callable[[Committer], T]) -> T:
        """Make commits, signed if the user's configuration says so."""
        git = shipment.place.in_git().checkout()
        if await asyncio.to_thread(git.users_setting, "--type=bool", "commit.gpgSign") == "true":
            programs, progress = self.git_programs, shipment.progress
            if not any(each.kind == "unsigned" for each in progress.answers()):
                config = await programs.approved(shipment.place.project, SIGNING, progress)
                signer = Committer(git.with_config(config, **programs.variables), signs=True)
                try:
                    return await run_to_end(asyncio.to_thread(work, signer))
                except NotSigned as error:
                    complaint = block(error.complaint.strip()[-600:] or "?")
            else:
                complaint = ""
            text = f"Your git signs its commits ({code('commit.gpgSign')}), and I could not:"
            await shipment.confirm("unsigned", f"{text}\n{complaint}", "Go on unsigned", "all")
            shipment.notes.append("It is not signed.")
        return await run_to_end(asyncio.to_thread(work, Committer(git)))

    def message(self, place: Workplace) -> str:
        """A commit message from the user's request and the agent's last account of the work."""
        session, turns = place.session, self.records.of_session(place.session.id)
        undone = {each.turn_id for each in self.checkpoints.of(place) if each.undone_from}
        changes = [
            turn
            for turn in turns
            if turn.id not in undone
            if turn.details.account is not None or turn.route is not Route.CODE
        ]
        if not turns:
            return session.title
        last = (changes or turns)[-1]
        subject = " ".join(self.redactor.clean(last.text).split())[:70] if session.pushed else ""
        words = last.answer if last.details.account is None else last.details.account
        account = clipped(self.redactor.clean(words), 4000)
        return f"{subject or session.title}\n\n{account}".strip()

    async def own_message(self, shipment: Shipment, pushed: str | None) -> str | None:
        """That of the session's last commit, if that commit is what goes out."""
        outgoing = await asyncio.to_thread(self.outgoing, shipment, pushed)
        return await asyncio.to_thread(outgoing.own_message, shipment.place.in_git().checkout())

    def outgoing(self, shipment: Shipment, pushed: str | None, squash: bool = False) -> Outgoing:
        """Blocks."""
        git, change = shipment.place.in_git().checkout(), shipment.change
        starts = [*filter(None, [pushed]), change.base]
        squash = squash or bool(shipment.onto) or has_edits(git, change.base, change.now.tree)
        outgoing = Outgoing.of(git, change.now, starts, squash=squash)
        if not shipment.onto:
            return outgoing
        tree, conflicts = trees.applied(git, change.base, change.now.tree, shipment.onto)
        if conflicts:
            raise TurnError(f"{shipment.refusal} {merges.named(conflicts)} now conflict.")
        return replace(outgoing, tree=tree, parents=[shipment.onto])
