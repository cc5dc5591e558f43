"""The LaunchAgent. It runs in the user's graphical session, as a system daemon has no desktop."""

import os
import plistlib
import re
import time
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from subprocess import CompletedProcess
from xml.parsers.expat import ExpatError

from hydra_gateway.app.login_service.supervised import OUTPUT, SUPERVISOR
from hydra_gateway.app.login_service.supervisor import Job, ServiceError, call, require_success

LABEL = "com.hydra.gateway"
_LONGEST_STOP = 40  # The template's ExitTimeOut, and some.


class Launchd:
    name = "launchd"

    def __init__(self, environment: Mapping[str, str], label: str = LABEL) -> None:
        self._environment, self._label = environment, label
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{label}"
        user_home = Path(environment.get("HOME") or Path.home())
        self.file = user_home / "Library" / "LaunchAgents" / f"{label}.plist"

    def render(self, job: Job) -> str:
        # In a checkout this is a link to launchd/, and a wheel holds a copy.
        template = files("hydra_gateway.app.login_service").joinpath(f"{LABEL}.plist").read_bytes()
        values = {
            "Label": self._label,
            "ProgramArguments": job.command,
            "WorkingDirectory": str(job.folder),
            "EnvironmentVariables": {**job.variables, SUPERVISOR: self.name},
            "StandardOutPath": str(job.home / OUTPUT),
            "StandardErrorPath": str(job.home / OUTPUT),
        }
        return plistlib.dumps(plistlib.loads(template) | values, sort_keys=False).decode()

    def installed_home(self) -> Path | None:
        try:
            variables = plistlib.loads(self.file.read_bytes())["EnvironmentVariables"]
            return Path(variables["HYDRA_HOME"])
        except (OSError, ValueError, KeyError, ExpatError):
            return None

    def require_session(self) -> None:
        if os.getuid() == 0 and "SUDO_USER" in self._environment:
            raise ServiceError("The service runs as you, so run this without sudo.")

    def has_desktop(self) -> bool:
        return not self._launchctl("print", self._domain).returncode

    def start(self) -> None:
        self._launchctl("enable", self._target)  # A disabled label cannot be loaded.
        loading = self._launchctl("bootstrap", self._domain, str(self.file))
        if loading.returncode and not self.has_desktop():
            raise ServiceError(
                "The service is installed, but Hydra needs a desktop. "
                "It starts when you log in at this Mac's screen."
            )
        require_success(loading)

    def stop(self) -> None:
        # bootout returns before the process exits, and until then bootstrap fails. Its status
        # differs between releases, so only print is believed.
        self._launchctl("bootout", self._target)
        deadline = time.monotonic() + _LONGEST_STOP
        while self._launchctl("print", self._target).returncode == 0:
            if time.monotonic() > deadline:
                raise ServiceError(f"Hydra has not stopped. See: launchctl print {self._target}")
            time.sleep(0.2)

    def restart(self) -> None:
        if self._launchctl("print", self._target).returncode:
            self.start()
        else:
            require_success(self._launchctl("kickstart", "-k", self._target))

    def remove(self) -> None:
        self.file.unlink(missing_ok=True)

    def process(self) -> int | None:
        found = re.search(r"^\s*pid = (\d+)", self._launchctl("print", self._target).stdout, re.M)
        return int(found[1]) if found else None

    def output(self, home: Path) -> str:
        return str(home / OUTPUT)

    def advice(self) -> list[str]:
        return [
            "macOS keeps the service's permissions apart from the terminal's. "
            "To see what desktop control needs, send: /computer self-test"
        ]

    def _launchctl(self, *arguments: str) -> CompletedProcess[str]:
        return call(self._environment, "launchctl", *arguments)
