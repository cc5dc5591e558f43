"""Settings of the interpreter that suit a daemon."""

import gc
import sys

from hydra_gateway.cli.bytecode import import_bytecode_directly


def tune_interpreter() -> None:
    """Tune the interpreter for a daemon. Call before the heavy imports."""
    # Collecting after every 700 objects, as is the default, takes a tenth of the start.
    gc.set_threshold(500_000)
    # A busy thread keeps the event loop waiting this long, 5 ms by default, at each system call.
    sys.setswitchinterval(0.0002)
    # httpx imports its own command line, and so Rich, wherever Click happens to be installed.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    import_bytecode_directly()


def end_start_up() -> None:
    gc.freeze()  # What start-up made lives for good, so collections need not visit it.
    # Small collections are short ones. A full one is left for a lull, but not for ever.
    gc.set_threshold(1000, 5, 1000)
