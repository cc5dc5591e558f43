"""Checks that say what is wrong with an installation, and what to do."""

import asyncio
import sys

from hydra_computer_use.backends import desktop_for
from hydra_computer_use.desktop import Unavailable
from hydra_computer_use.self_test import Finding, self_test
from hydra_gateway.settings import Settings


def check_desktop(settings: Settings) -> bool:
    """Prints a line for each check, and returns whether all passed."""
    try:
        findings = asyncio.run(self_test(desktop_for(sys.platform, settings.variables)))
    except Unavailable as missing:
        findings = [Finding("Desktop", False, str(missing))]
    print(*findings, sep="\n")
    print("A service has its own permissions and variables. To test it, send: /computer self-test")
    return all(each.passed for each in findings)
