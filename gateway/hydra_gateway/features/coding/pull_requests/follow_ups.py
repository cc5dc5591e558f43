"""Handing a pull request's failed checks, or its review comments, to the agent."""

import asyncio
from dataclasses import replace

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.store.database import Database
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.details import Target, TurnDetails
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.coding.lifecycle.session_picker import SessionPicker
from hydra_gateway.features.coding.lifecycle.workplace_setup import WorkplaceSetup
from hydra_gateway.features.coding.projects.origins import Origins
from hydra_gateway.features.coding.pull_requests.replies import HOW_TO_REPLY
from hydra_gateway.features.coding.pull_requests.standing import Standing
from hydra_gateway.features.coding.pull_requests.watches import PullWatches, Watch
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.tools.forges import quotes
from hydra_gateway.tools.forges.protocol import Pull

FIX_CI = (
    "Fix the failing checks of this pull request. Find the cause first, and do not weaken, skip "
    "or delete a check to make it pass. If the cause is not in this change, change nothing and "
    "say so."
)
_ADDRESS = (
    "Address the review comments on this pull request. Change the code where a reviewer is "
    "right, and say why where you do not. Do nothing that is beyond this change."
)
_MOST_ADDRESSED = 30


@frozen
class FollowUps:
    database: Database
    watches: PullWatches
    workplaces: Workplaces
    workplace_setup: WorkplaceSetup
    session_picker: SessionPicker
    origins: Origins
    turns: Turns
    redactor: Redactor

    async def fix(self, watch: Watch, progress: Progress) -> str | None:
        pull = await open_pull(watch)
        if not (material := await self.failures(watch, pull.head_commit)):
            return f"No check is failing on #{pull.number} now."
        if place := await self._caught_up(watch, pull, FIX_CI, progress):
            self.submit(progress.turn, place, FIX_CI, material)
        return None

    async def address(self, watch: Watch, progress: Progress) -> str | None:
        pull = await open_pull(watch)
        standing = await Standing.of(watch, pull, watch.since)
        # Only those that a card has shown.
        waiting = [each for each in standing.remarks(watch.seen) if each.key in watch.seen.waiting]
        if not (comments := waiting[:_MOST_ADDRESSED]):
            return f"No comment is waiting on #{pull.number}. `/pr status` looks again."
        if not (place := await self._caught_up(watch, pull, _ADDRESS, progress)):
            return None
        if {each.author for each in comments} != {await watch.forge.login()}:
            await self._distrust(watch, place)
        material = quotes.quoted("comments", watch.forge, [quotes.comment_list(comments)])
        with self.database.transaction():
            turn = self.submit(progress.turn, place, f"{_ADDRESS} {HOW_TO_REPLY}", material)
            self.watches.change(
                watch,
                waiting=[each.key for each in waiting[_MOST_ADDRESSED:]],
                addressed=[each.key for each in comments],
                places=[
                    f"{c.author} on {quotes.place_of(c)}".removesuffix(" on ") for c in comments
                ],
                replies={},
                replies_to_turn=turn.id - 1,
            )
        if left := len(waiting) - len(comments):
            return f"The agent has the first {len(comments)}. `/pr address` takes the other {left}."
        return None

    async def failures(self, watch: Watch, commit: str) -> str:
        """A commit's failed checks for the agent, or nothing if there are none."""
        found = await quotes.failures(watch.forge, await watch.forge.ci(commit))
        return quotes.quoted("ci", watch.forge, map(quotes.failure_text, found)) if found else ""

    async def _distrust(self, watch: Watch, place: Workplace) -> None:
        if place.session.trusted:
            await self.workplace_setup.distrust(place)
            text = "Review comments are other people's words, so this session is now untrusted."
            self.watches.tell(watch, text, notify=False)

    def submit(
        self, like: Turn, place: Workplace, task: str, material: str, dollars: float = 0
    ) -> Turn:
        """Start a coding turn in the name of the sender of `like`."""
        session = place.session
        details = TurnDetails(target=Target(session.id, chosen=True), most_dollars=dollars)
        turn = replace(_like(like, task), quoted=self.redactor.clean(material), details=details)
        return self.turns.submit(replace(turn, session_id=session.id))

    async def _caught_up(
        self, watch: Watch, pull: Pull, task: str, progress: Progress
    ) -> Workplace | None:
        """Its session, with what others have pushed. With none left, a new one takes the task."""
        place = watch.session and self.workplaces.of(watch.session)
        if not place or not place.in_git().exists:
            self.turns.submit(_like(progress.turn, f"{pull.url} {task}"))
            return None
        if self.workplaces.is_in_use(place.session):
            raise TurnError("The agent is still at work here. Wait for it, or /stop it first.")
        if pull.head_commit != place.session.pushed:
            remote = (await self.origins.of(place.project, progress)).remote()
            head = await asyncio.to_thread(remote.fetch, f"refs/pull/{pull.number}/head")
            await self.session_picker.catch_up(place, head, place.session.background)
        return place


async def open_pull(watch: Watch) -> Pull:
    if not (pull := await watch.forge.pull(watch.number)).open:
        raise TurnError(f"#{pull.number} is already {'merged' if pull.merged else 'closed'}.")
    return pull


def _like(turn: Turn, text: str) -> Turn:
    who = (turn.conversation, turn.address, turn.sender, turn.role)
    return Turn(*who, text, turn.sent_at, route=Route.CODE, vouched=turn.vouched)
