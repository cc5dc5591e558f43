"""Fixing red CI with nobody watching, within the tries and the budget that an owner has set.

Each try is an ordinary coding turn and then an ordinary /pr, so whatever those ask about waits.
"""

import asyncio
import re
from dataclasses import replace

from hydra_channels.frozen import frozen
from hydra_channels.protocol import Button
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.text import money
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.details import Target, TurnDetails
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import OPEN, State, Turn, TurnRecords
from hydra_gateway.features.coding.pull_requests.follow_ups import FIX_CI, FollowUps
from hydra_gateway.features.coding.pull_requests.watches import Ci, Mending, PullWatches, Watch
from hydra_gateway.features.coding.sessions.change import tree_number
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces

TRIES, DOLLARS, MOST_TRIES = 3, 5.0, 10
# A change to these runs with CI's secrets as soon as it is pushed, and can turn any check green.
_CI_FILES = re.compile(
    r"\.(?:github|gitea|forgejo|circleci|buildkite|woodpecker|ci)/|Jenkinsfile$"
    r"|\.(?:gitlab-ci|travis|drone|woodpecker)\.ya?ml$|azure-pipelines\.ya?ml$"
)


def offer_to_mend(watch: Watch) -> Button:
    return watch.button(f"Keep fixing ({TRIES} tries, ${DOLLARS:.0f})", "keep")


@frozen
class Mender:
    database: Database
    watches: PullWatches
    follow_ups: FollowUps
    workplaces: Workplaces
    turns: Turns
    records: TurnRecords
    access: Access
    timing: Timing

    def start(self, watch: Watch, sender: str, tries: int, dollars: float) -> str:
        if not watch.session:
            raise TurnError(f"That session is gone. Write `PR #{watch.number}` to start another.")
        under_way = watch.seen.mending.turn if watch.seen.mending else 0
        self.watches.change(watch, mending=Mending(sender, tries, dollars, turn=under_way))
        return (
            f"While CI is red on #{watch.number}, I will have the agent fix it and push, without "
            f"asking: up to {_tries(tries)} and {money(dollars)}. `/pr mend off` ends that."
        )

    def on_result(self, watch: Watch) -> str:
        """Hear that CI has finished. Returns what to add to that news."""
        if not (mending := watch.seen.mending) or watch.seen.ci not in (Ci.RED, Ci.GREEN):
            return ""
        if watch.seen.ci == Ci.RED and not _is_used_up(mending):
            return ""
        self.watches.change(watch, mending=None)
        if watch.seen.ci == Ci.RED:
            return f"I have stopped fixing it, after {_account(mending)}."
        return f"That took {_account(mending)}." if mending.tried else ""

    async def try_again(self, watch: Watch) -> None:
        mending = watch.seen.mending
        if not mending or mending.turn or watch.seen.ci != Ci.RED or mending.commit == watch.commit:
            return None
        if not watch.session or self.access.role(mending.sender) < Role.OWNER:
            return self._stop(watch, "its session, or the owner who asked, is gone")
        if _is_used_up(mending):
            return self._stop(watch, f"that was {_account(mending)}")
        place = self.workplaces.of(watch.session)
        if self.workplaces.is_in_use(place.session) or self.workplaces.is_held(place.session):
            return None
        if watch.commit != place.session.pushed:
            return self._stop(watch, "someone else has pushed to it")
        if await asyncio.to_thread(_unpushed, place):
            return self._stop(watch, "there is work here that you have not pushed")
        if not (material := await self.follow_ups.failures(watch, watch.commit)):
            return None
        with self.database.transaction():
            if self.watches.reloaded(watch.id).seen.mending == mending:
                owner, left = self._owners_turn(watch, mending), mending.dollars - mending.spent
                turn = self.follow_ups.submit(owner, place, FIX_CI, material, left)
                begun = replace(mending, tried=mending.tried + 1, turn=turn.id, commit=watch.commit)
                self.watches.change(watch, mending=begun)
                text = f"Fixing CI on #{watch.number}: try {begun.tried} of {begun.tries}."
                self.watches.tell(watch, text, notify=False)
        return None

    async def after_turn(self, watch: Watch) -> None:
        """Push once the agent has finished, and go back to waiting once that is done."""
        if not (before := watch.seen.mending) or not before.turn:
            return None
        if (turn := self.records.get(before.turn)) and turn.state in OPEN:
            return None
        if not turn or turn.state is not State.DONE or not watch.session:
            return self._stop(watch, "the last try did not finish")
        mending = replace(before, turn=0, spent=before.spent + (turn.cost or 0))
        if turn.route is Route.COMMAND:
            if watch.commit == mending.commit:
                return self._stop(watch, "the fix was not pushed")
            self.watches.change(watch, mending=mending)
            return None
        place = self.workplaces.of(watch.session)
        later = [each for each in self.records.of_session(place.session.id) if each.id > turn.id]
        if later or self.workplaces.is_in_use(place.session):
            return self._stop(watch, "other work has begun here")
        if not (changed := await asyncio.to_thread(_unpushed, place)):
            return self._stop(watch, "the agent changed nothing")
        tree, files = changed
        if place.session.failure:
            return self._stop(watch, "the check fails here, so the fix is not pushed")
        if any(_CI_FILES.match(each) for each in files):
            return self._stop(watch, "the fix changes CI itself, which you should read first")
        push = replace(
            self._owners_turn(watch, mending),
            text=f"{place.session.id} {tree_number(tree)}",
            route=Route.COMMAND,
            aside=True,
            details=TurnDetails(command="pr", target=Target(place.session.id, chosen=True)),
        )
        with self.database.transaction():
            if self.watches.reloaded(watch.id).seen.mending == before:
                self.watches.change(
                    watch, mending=replace(mending, turn=self.turns.submit(push).id)
                )
        return None

    def _owners_turn(self, watch: Watch, mending: Mending) -> Turn:
        assert watch.session
        who = (watch.session.conversation, watch.address, mending.sender, Role.OWNER)
        return Turn(*who, "", self.timing.now())

    def _stop(self, watch: Watch, reason: str) -> None:
        with self.database.transaction():
            watch = self.watches.change(watch, mending=None)
            text = f"I have stopped fixing #{watch.number}: {reason}."
            self.watches.tell(watch, Reply(text, watch.buttons()))


def _unpushed(place: Workplace) -> tuple[str, list[str]] | None:
    """The session's tree, and the files in which it differs from what was pushed. Blocks."""
    worktree, pushed = place.in_git(), place.session.pushed
    assert pushed
    tree = worktree.snapshot().tree
    listed = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", pushed, tree)
    files = [each for each in worktree.checkout().paths(*listed) if each]
    return (tree, files) if files else None


def _is_used_up(mending: Mending) -> bool:
    return mending.tried >= mending.tries or mending.spent >= mending.dollars


def _account(mending: Mending) -> str:
    return _tries(mending.tried) + (f" and {money(mending.spent)}" if mending.spent else "")


def _tries(number: int) -> str:
    return "1 try" if number == 1 else f"{number} tries"
