"""The tasks of running turns. Whatever a runner does, its turn ends in an answer or a notice."""

import asyncio
import itertools
import logging
from collections.abc import Callable, Mapping
from functools import partial

from hydra_gateway.base.errors import TurnError, is_disk_full
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.endings import TurnEnding
from hydra_gateway.core.turns.ledger import Ledger
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.core.turns.runner import HandOver, Interrupted, Parked, Runner

log = logging.getLogger(__name__)

_UNEXPECTED = "Something went wrong inside Hydra; the log has the details."
_DISK_FULL = "Hydra could not go on, because its disk was full. Free some space first."


class TurnExecutor:
    def __init__(
        self, ledger: Ledger, runners: Mapping[Route, Runner], advance: Callable[[str], None]
    ) -> None:
        """`advance` is told the conversation whenever its next turn may be able to start."""
        self._ledger, self._runners, self._advance = ledger, runners, advance
        self._running: dict[int, tuple[Progress, asyncio.Task[None]]] = {}
        self._busy: set[str] = set()
        self._alarms: dict[str, asyncio.TimerHandle] = {}
        self._closed = False

    def progress_of(self, turn_id: int) -> Progress | None:
        progress = self._running[turn_id][0] if turn_id in self._running else None
        return progress if progress and not progress.over else None

    def is_alive(self, turn_id: int) -> bool:
        """Also while a stopped turn winds down."""
        return turn_id in self._running

    def is_busy(self, conversation: str) -> bool:
        """Stays true while a stopped turn winds down, so that two never share a session."""
        return self._closed or conversation in self._busy

    def launch(self, turn: Turn) -> None:
        progress = Progress(turn, self._ledger)
        task = asyncio.create_task(self._run(progress), name=f"turn {turn.id}")
        self._running[turn.id] = (progress, task)
        if not turn.aside:
            self._busy.add(turn.conversation)
        task.add_done_callback(partial(self._release, turn))

    def advance_later(self, conversation: str, seconds: float, failures: int = 0) -> None:
        """In steps, because this clock stands still while the machine sleeps."""

        def ring() -> None:
            del self._alarms[conversation]
            self._try_to_advance(conversation, failures)

        if earlier := self._alarms.get(conversation):
            earlier.cancel()
        self._alarms[conversation] = asyncio.get_running_loop().call_later(min(seconds, 30), ring)

    def cancel(self, turn_id: int) -> None:
        if turn_id in self._running:
            self._running[turn_id][1].cancel()

    async def close(self) -> None:
        """The turns stay stored as running, and the next start recovers them as after a crash."""
        self._closed = True
        tasks = [task for _, task in self._running.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, progress: Progress) -> None:
        end = await self._outcome(progress)
        for failures in itertools.count(1):
            try:
                if not progress.over:
                    with self._ledger.database.transaction():
                        end(TurnEnding(self._ledger, progress.turn, progress))
                return
            except Exception:  # A full disk, most likely. The answer waits in memory.
                log.exception("The end of turn %d could not be stored", progress.turn.id)
                await asyncio.sleep(self._ledger.timing.backoff(failures))

    async def _outcome(self, progress: Progress) -> Callable[[TurnEnding], None]:
        turn = progress.turn
        route = Route.UNPACK if turn.is_packed else turn.route
        assert route
        try:
            return partial(TurnEnding.done, card=await self._runners[route].run(turn, progress))
        except HandOver as handed:
            return partial(TurnEnding.handed_over, route=handed.route)
        except Parked:
            return TurnEnding.parked
        except Interrupted as cut:
            return partial(TurnEnding.interrupted, cut=cut)
        except TurnError as error:
            return partial(TurnEnding.failed, explanation=str(error))
        except Exception as error:
            log.exception("Turn %d failed", turn.id)
            explanation = _DISK_FULL if is_disk_full(error) else _UNEXPECTED
            if progress.turn.begun:
                return partial(TurnEnding.interrupted, cut=Interrupted(explanation))
            return partial(TurnEnding.failed, explanation=explanation)

    def _release(self, turn: Turn, task: asyncio.Task[None]) -> None:
        if turn.id in self._running and self._running[turn.id][1] is task:  # Not yet run again.
            del self._running[turn.id]
        if not turn.aside:
            self._busy.discard(turn.conversation)
        self._try_to_advance(turn.conversation)

    def _try_to_advance(self, conversation: str, failures: int = 0) -> None:
        """Nothing else would start the next turn before another message came."""
        try:
            if not self._closed:
                self._advance(conversation)
        except Exception:
            log.exception("The next turn in %s could not be started", conversation)
            wait = self._ledger.timing.backoff(failures + 1)
            self.advance_later(conversation, wait, failures + 1)
