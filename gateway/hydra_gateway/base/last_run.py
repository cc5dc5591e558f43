"""How the daemon's last run went, kept in its home for `hydra-bot status`."""

import json
import os
import time
from contextlib import suppress
from enum import StrEnum
from pathlib import Path


class DaemonState(StrEnum):
    STARTED = "started"
    STOPPED = "stopped"
    REFUSED = "refused"
    FAILED = "failed"


def record(home: Path, state: DaemonState, reason: str = "") -> None:
    """Store the daemon's state. Hold the home's lock, and keep secrets out of `reason`."""
    entry = {"fate": state, "reason": reason, "at": time.time(), "pid": os.getpid()}
    with suppress(OSError):  # A full disk must not hide the error that is being recorded.
        (unfinished := home / "last-run.new").write_text(json.dumps(entry))
        unfinished.replace(home / "last-run.json")


def why_not_running(home: Path) -> str:
    nearest = next(folder for folder in (home, *home.parents) if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        return f"HYDRA_HOME ({home}) is unusable: {nearest} is not a folder that you can write to."
    try:
        entry = json.loads((home / "last-run.json").read_text())
        state, reason, at = DaemonState(entry["fate"]), str(entry["reason"]), float(entry["at"])
        when, pid = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)), int(entry["pid"])
    except (OSError, ValueError, KeyError, TypeError, OverflowError):
        return "There is no record of a start. Set it up with hydra-bot init, or use hydra-bot run."
    match state:
        case DaemonState.STOPPED:
            return f"It was told to stop at {when}."
        case DaemonState.REFUSED:
            return f"At {when} it could not run: {reason}"
        case DaemonState.FAILED:
            return f"At {when} it failed with {reason}. See hydra-bot logs."
    if _was_running_at(pid, at):
        return f"Process {pid} began at {when} and is starting or stopping. See hydra-bot logs."
    return f"It began at {when}, and then was killed or the machine went down."


def _was_running_at(pid: int, moment: float) -> bool:
    """Whether the process ran at `moment` and still does.

    After a reboot the id may be another program's.
    """
    import psutil

    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < moment + 2
    except (psutil.Error, ValueError):
        return False
