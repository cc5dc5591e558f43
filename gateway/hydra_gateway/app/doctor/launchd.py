"""A trial of launchd: a job like the service, which is loaded for a moment and never installed."""

import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hydra_gateway.app.doctor.findings import Finding, fault, note, ok
from hydra_gateway.app.login_service.launchd import LABEL, Launchd
from hydra_gateway.app.login_service.supervised import OUTPUT
from hydra_gateway.app.login_service.supervisor import Job, ServiceError

_SECONDS = 20
_PROGRAM = (
    "import os, time, hydra_gateway.cli.main; print('ready', os.getpid(), flush=True); "
    f"time.sleep({_SECONDS})"
)


def try_launchd(environment: Mapping[str, str], service: Job) -> Finding:
    """Blocks."""
    with TemporaryDirectory(prefix="hydra-") as name:
        folder = Path(name).resolve()
        job = replace(service, command=(sys.executable, "-P", "-c", _PROGRAM), home=folder)
        launchd = Launchd(environment, f"{LABEL}.trial")
        launchd.file = folder / launchd.file.name
        launchd.file.write_text(launchd.render(job), "utf-8")
        launchd.file.chmod(0o644)
        (output := folder / OUTPUT).parent.mkdir()
        output.touch()
        try:
            if not launchd.has_desktop():
                return note("launchd was not tried, since you are not logged in at the screen.")
            launchd.stop()  # One that an interrupted trial left.
            try:
                launchd.start()
                is_running = _becomes_ready(launchd, output)
            finally:
                launchd.stop()
        except ServiceError as error:
            return fault(f"A trial job for launchd failed. {error}")
        if is_running:
            return ok("launchd starts a trial job with this Python, reports it and stops it.")
        said = output.read_text(errors="replace").strip()[-300:] or "nothing"
    return fault(
        "launchd did not run a trial job. If Hydra is in Desktop, Documents or Downloads, move it "
        f"elsewhere. The job printed: {said}"
    )


def _becomes_ready(launchd: Launchd, output: Path) -> bool:
    deadline = time.monotonic() + _SECONDS
    while time.monotonic() < deadline:
        said = output.read_text(errors="replace")
        if "Traceback" in said:
            break
        if said and f"ready {launchd.process()}\n" in said:
            return True
        time.sleep(0.1)
    return False
