"""Checks that only count when the daemon itself makes them."""

import sys

from hydra_gateway.control.requests import Call
from hydra_gateway.settings import Settings


async def probe_desktop(settings: Settings, call: Call) -> dict[str, object]:
    """`findings` holds the fields of each `Finding`. `program` is what needs the permissions."""
    from hydra_computer_use.backends import desktop_for
    from hydra_computer_use.desktop import Unavailable
    from hydra_computer_use.self_test import Finding, self_test

    try:
        findings = await self_test(desktop_for(sys.platform, settings.variables))
    except Unavailable as missing:
        findings = [Finding("Desktop", False, str(missing))]
    return {"findings": [each._asdict() for each in findings], "program": sys.executable}
