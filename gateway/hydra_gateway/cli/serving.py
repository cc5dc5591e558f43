"""Running the gateway until a signal, on the chat platforms or in the terminal."""

import asyncio
import gc
import io
import signal
import sys
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any

from hydra_channels.protocol import Channel
from hydra_channels.terminal.channel import PERSON
from hydra_gateway.daemon.life import CannotRun, listen, started
from hydra_gateway.delivery.outbox import Outbox
from hydra_gateway.identity import TERMINAL, qualified
from hydra_gateway.platforms import configured_channels
from hydra_gateway.settings import Settings
from hydra_gateway.timing import Timing
from hydra_gateway.turns.ledger import Ledger
from hydra_gateway.turns.records import State

_NO_TOKEN = (
    "No bot token is set. Put TELEGRAM_BOT_TOKEN (from @BotFather) in {}, "
    "or try Hydra without a bot: hydra-bot chat"
)


def serve_platforms(given: Settings) -> str | None:
    """Returns why Hydra could not run, if it could not."""

    async def serve() -> None:
        channels, missing = configured_channels(given)
        settings = replace(given, problems=(*given.problems, *missing))
        if not channels:
            reasons = [problem.message for problem in settings.problems]
            if not settings.wants_a_platform:
                reasons.append(_NO_TOKEN.format(settings.home / ".env"))
            raise CannotRun("\n".join(reasons))
        async with started(settings, channels, Timing(), echo_log=True) as parts:
            gc.freeze()  # What start-up made lives for good, so collections need not visit it.
            await listen(parts, channels)

    return _until_signalled(serve())


def serve_terminal(settings: Settings, lines: io.TextIOWrapper) -> str | None:
    conversation = qualified(TERMINAL, PERSON)

    async def serve() -> None:
        async def answered() -> None:
            while _is_working(parts[Ledger], conversation) or parts[Outbox].has_unsent(
                conversation
            ):
                await asyncio.sleep(0.005)

        terminal: Channel
        if lines.isatty() and sys.stdout.isatty():
            from hydra_channels.terminal.interactive import InteractiveTerminal

            terminal = InteractiveTerminal()
        else:
            from hydra_channels.terminal.piped import PipedTerminal

            terminal = PipedTerminal(lines, answered)
        async with started(settings, {TERMINAL: terminal}, Timing()) as parts:
            for problem in settings.problems:
                print(problem.message, file=sys.stderr)
            await listen(parts, {TERMINAL: terminal})

    return _until_signalled(serve())


def _is_working(ledger: Ledger, conversation: str) -> bool:
    """Whether more will happen without another word from the user."""
    turns = ledger.records.open_in(conversation)
    heads = [turn for turn in turns if turn.state in (State.RUNNING, State.WAITING)]
    if not heads:
        return any(turn.state is State.QUEUED for turn in turns)
    return any(not any(each.open for each in ledger.decisions.of_turn(t.id)) for t in heads)


def _until_signalled(serving: Coroutine[Any, Any, None]) -> str | None:
    async def main() -> str | None:
        task = asyncio.create_task(serving)

        def stop() -> None:
            if not task.cancelling():  # A second signal must not cut the clean-up short.
                task.cancel()

        for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if each is not signal.SIGHUP or signal.getsignal(each) is not signal.SIG_IGN:  # nohup
                asyncio.get_running_loop().add_signal_handler(each, stop)
        try:
            await task
        except CannotRun as error:
            return str(error)
        except asyncio.CancelledError:
            pass
        return None

    return asyncio.run(main())
