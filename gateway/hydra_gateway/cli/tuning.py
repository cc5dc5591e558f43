"""Settings of the interpreter that suit a daemon. They are made before the heavy imports."""

import gc
import sys


def tune_interpreter() -> None:
    # Collecting after every 700 objects, as is the default, takes a tenth of the start.
    gc.set_threshold(10_000, 3, 30)
    # A busy thread keeps the event loop waiting this long, 5 ms by default, at each system call.
    sys.setswitchinterval(0.0002)
    # httpx imports its own command line, and so Rich, wherever Click happens to be installed.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
