"""Probing and requesting macOS's permissions. Its tools mostly report success without them."""

from collections.abc import Mapping

import ApplicationServices
import psutil
import Quartz

from hydra_computer_use.desktop import Unavailable

_TERMINALS = {"Apple_Terminal": "Terminal", "iTerm.app": "iTerm", "vscode": "Visual Studio Code"}


class Permissions:
    def __init__(self, variables: Mapping[str, str]) -> None:
        # A grant belongs to the program that macOS holds responsible: the terminal if there is
        # one, and under launchd the real executable, not the link to it in a virtual environment.
        terminal = variables.get("TERM_PROGRAM", "")
        self._program = _TERMINALS.get(terminal, terminal) or psutil.Process().exe()
        self._requested: set[str] = set()

    def missing(self, permission: str) -> Unavailable:
        return Unavailable(
            f"Hydra lacks the {permission} permission. In System Settings > Privacy & Security > "
            f"{permission}, allow {self._program} and then restart Hydra."
        )

    def require_accessibility(self) -> None:
        if not ApplicationServices.AXIsProcessTrustedWithOptions(None):
            if self._is_first_request("Accessibility"):
                prompt = {ApplicationServices.kAXTrustedCheckOptionPrompt: True}
                ApplicationServices.AXIsProcessTrustedWithOptions(prompt)
            raise self.missing("Accessibility")

    def require_screen_recording(self) -> None:
        if not Quartz.CGPreflightScreenCaptureAccess():
            if self._is_first_request("Screen Recording"):
                Quartz.CGRequestScreenCaptureAccess()
            raise self.missing("Screen Recording")

    def _is_first_request(self, permission: str) -> bool:
        """Only a request puts up the prompt and a row in Settings. One for each task is enough."""
        is_first = permission not in self._requested
        self._requested.add(permission)
        return is_first


def is_locked() -> bool:
    session = Quartz.CGSessionCopyCurrentDictionary()
    if session is None:
        raise Unavailable("There is no desktop session. Log in on the Mac, and start Hydra there.")
    switched_away = not session.get("kCGSSessionOnConsoleKey", True)
    return switched_away or bool(session.get("CGSSessionScreenIsLocked"))
