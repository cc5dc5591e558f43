"""Which terminal suits the input. Only the chosen one is imported."""

import io
import sys
from collections.abc import Awaitable, Callable

from hydra_channels.protocol import Channel


def terminal_for(lines: io.TextIOWrapper, answered: Callable[[], Awaitable[None]]) -> Channel:
    if lines.isatty() and sys.stdout.isatty():
        from hydra_channels.terminal.interactive import InteractiveTerminal

        return InteractiveTerminal()
    from hydra_channels.terminal.piped import PipedTerminal

    return PipedTerminal(lines, answered)
