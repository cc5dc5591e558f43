"""The tasks of running turns. Whatever a runner does, its turn ends in an answer or a notice."""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from hydra_channels.escapes import code, shorten
from hydra_gateway.base.errors import TurnError, is_disk_full
from hydra_gateway.base.store.database import Database, Sync
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.endings import TurnEndings
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.core.turns.runner import (
    ROUTES,
    HandOver,
    Interrupted,
    Parked,
    Queue,
    Runner,
    queue_of,
)

log = logging.getLogger(__name__)

_UNEXPECTED = "Something went wrong inside Hydra; the log has the details."
_DISK_FULL = "Hydra could not go on, because its disk was full. Free some space first."


class TurnExecutor:
    def __init__(
        self,
        database: Database,
        endings: TurnEndings,
        new_progress: Callable[[Turn], Progress],
        timing: Timing,
    ) -> None:
        self.runner_for: Callable[[Route], Awaitable[Runner]]
        """Given once all is built, since some runners need the queue."""
        self.on_free: Callable[[str], None] = lambda conversation: None
        """Told the conversation whenever its next turn may be able to start."""
        self._database, self._endings, self._timing = database, endings, timing
        self._new_progress = new_progress
        self._running: dict[int, tuple[Progress, asyncio.Task[None]]] = {}
        self._queued: dict[str, set[Progress]] = {}
        """By conversation, the live turns that hold up a queue."""
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self.closed = False

    def progress_of(self, turn_id: int) -> Progress | None:
        progress = self._running[turn_id][0] if turn_id in self._running else None
        return progress if progress and not progress.over else None

    def running(self) -> set[int]:
        return set(filter(self.progress_of, self._running))

    def is_alive(self, turn_id: int) -> bool:
        """True until the turn's task exits, which for a stopped one takes a moment."""
        return turn_id in self._running

    def busy_queues(self, conversation: str) -> set[Queue]:
        """A queue is busy until its turn's task exits, so that two never share a session."""
        return {queue_of(each.turn) for each in self._queued.get(conversation, ())}

    def launch(self, turn: Turn) -> None:
        progress = self._new_progress(turn)
        task = asyncio.create_task(self._run(progress), name=f"turn {turn.id}")
        self._running[turn.id] = (progress, task)
        if not turn.aside:
            self._queued.setdefault(turn.conversation, set()).add(progress)
        task.add_done_callback(partial(self._release, progress))

    def advance_later(self, conversation: str, seconds: float, failures: int = 0) -> None:
        """Look at the queue again later: in steps, as this clock stops while the machine sleeps."""

        def on_timer() -> None:
            del self._timers[conversation]
            self._try_to_advance(conversation, failures)

        if earlier := self._timers.get(conversation):
            earlier.cancel()
        self._timers[conversation] = asyncio.get_running_loop().call_later(
            min(seconds, 30), on_timer
        )

    def cancel(self, turn_id: int) -> None:
        if turn_id in self._running:
            self._running[turn_id][1].cancel()

    async def close(self) -> None:
        """Cancel every task. The turns stay stored as running, for the next start to recover."""
        self.closed = True
        tasks = [task for _, task in self._running.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, progress: Progress) -> None:
        end = await self._outcome(progress)
        # A chat answer does not wait for the disk: after a power cut, its turn is simply run again.
        route = progress.turn.route
        can_be_repeated = route and ROUTES[route].is_answer and not progress.turn.begun
        for failures in itertools.count(1):
            try:
                if not progress.over:
                    with self._database.transaction(Sync.LATER if can_be_repeated else Sync.SOON):
                        end()
                return
            except Exception:  # A full disk, most likely. The answer waits in memory.
                log.exception("The end of turn %d could not be stored", progress.turn.id)
                await asyncio.sleep(self._timing.backoff(failures))

    async def _outcome(self, progress: Progress) -> Callable[[], None]:
        """Run the turn, and return what stores its end."""
        turn, endings = progress.turn, self._endings
        route = Route.UNPACK if turn.needs_unpacking else turn.route
        assert route
        try:
            if turn.begun:  # A power cut must not take back the answer that it goes on with.
                await self._database.synced()
            runner = await self.runner_for(route)
            return partial(endings.done, progress, await runner.run(turn, progress))
        except HandOver as handed:
            return partial(endings.handed_over, progress, handed.route)
        except Parked:
            return partial(endings.parked, progress.turn, progress)
        except Interrupted as interrupted:
            return partial(endings.interrupted, progress.turn, progress, interrupted)
        except TurnError as error:
            return partial(endings.failed, progress.turn, progress, str(error))
        except Exception as error:
            log.exception("Turn %d failed", turn.id)
            why = _DISK_FULL if is_disk_full(error) else _UNEXPECTED
            if turn.route is Route.CODE and not progress.turn.details.label:
                # It has no session to be named by, and other tasks may be under way.
                why = f"{code(shorten(turn.text, 60))}: {why}"
            if progress.turn.begun:
                return partial(endings.interrupted, progress.turn, progress, Interrupted(why))
            return partial(endings.failed, progress.turn, progress, why)

    def _release(self, progress: Progress, task: asyncio.Task[None]) -> None:
        turn = progress.turn
        if turn.id in self._running and self._running[turn.id][1] is task:  # Not yet run again.
            del self._running[turn.id]
        if not turn.aside:
            self._queued[turn.conversation].discard(progress)
            if not self._queued[turn.conversation]:
                del self._queued[turn.conversation]
        self._try_to_advance(turn.conversation)

    def _try_to_advance(self, conversation: str, failures: int = 0) -> None:
        """Start the next turn, and retry on failure: nothing else would before the next message."""
        try:
            if not self.closed:
                self.on_free(conversation)
        except Exception:
            log.exception("The next turn in %s could not be started", conversation)
            wait = self._timing.backoff(failures + 1)
            self.advance_later(conversation, wait, failures + 1)
