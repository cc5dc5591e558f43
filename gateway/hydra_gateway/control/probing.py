"""Checks that only count when the daemon itself makes them."""

import sys

from hydra_gateway.control.requests import Call, Refusal
from hydra_gateway.desktop.runner import DesktopTasks
from hydra_gateway.settings import Settings


async def probe_desktop(settings: Settings, tasks: DesktopTasks, call: Call) -> dict[str, object]:
    """`findings` holds the fields of each `Finding`. `program` is what needs the permissions."""
    from hydra_gateway.checkup.daemon import probe_here

    if tasks.desktop_in_use.locked():  # The probe moves the pointer.
        raise Refusal("A desktop task is running. Try again when it has ended.")
    async with tasks.desktop_in_use:
        findings = await probe_here(settings)
    return {"findings": [each._asdict() for each in findings], "program": sys.executable}
