"""The systemd user unit."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from subprocess import CompletedProcess

from hydra_gateway.app.login_service.supervised import SUPERVISOR
from hydra_gateway.app.login_service.supervisor import Job, ServiceError, call, require_success

UNIT = "hydra.service"
_TEMPLATE = """\
# Written by `hydra-bot service install`. For changes that last: systemctl --user edit hydra
[Unit]
Description=Hydra, a gateway from chat apps to coding agents
# Never give up: an outage can outlast any count of tries.
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart={command}
WorkingDirectory={folder}
{variables}
Restart=on-failure
RestartSec=10
# A setting is wrong, so another try cannot help.
RestartPreventExitStatus={bad_setting}
# Hydra gets SIGTERM alone, and ends its children itself.
KillMode=mixed
TimeoutStopSec=30
# A project's tests running out of memory must not stop Hydra.
OOMPolicy=continue
SyslogIdentifier=hydra

[Install]
WantedBy=default.target
"""


class Systemd:
    name = "systemd"

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        user_home = Path(environment.get("HOME") or Path.home())
        config = Path(environment.get("XDG_CONFIG_HOME") or user_home / ".config")
        self.file = config / "systemd" / "user" / UNIT

    def render(self, job: Job) -> str:
        program, *arguments = job.command
        if re.search(r"""["'\\]""", program):
            raise ServiceError(f"systemd cannot run {program}. Move it to a path without quotes.")
        # Variables are expanded in the arguments, and nowhere else.
        words = (program, *(argument.replace("$", "$$") for argument in arguments))
        variables = {**job.variables, SUPERVISOR: self.name}
        return _TEMPLATE.format(
            command=" ".join(map(_quoted, words)),
            folder=str(job.folder).replace("%", "%%"),
            variables="\n".join(f"Environment={_quoted(f'{n}={v}')}" for n, v in variables.items()),
            bad_setting=os.EX_CONFIG,
        )

    def installed_home(self) -> Path | None:
        try:
            found = re.search(r'^Environment="HYDRA_HOME=(.*)"$', self.file.read_text(), re.M)
        except (OSError, ValueError):
            return None
        return Path(re.sub(r"[\\%](.)", r"\1", found[1])) if found else None

    def require_session(self) -> None:
        if self._systemctl("show", "--property=Version").returncode:
            raise ServiceError(
                "systemd runs no services for this user here. Log in as the user directly, not "
                "through su or sudo. In a container, have its own supervisor run: hydra-bot run"
            )

    def start(self) -> None:
        require_success(self._systemctl("daemon-reload"))
        require_success(self._systemctl("enable", UNIT))
        require_success(self._systemctl("start", UNIT))

    def stop(self) -> None:
        done = self._systemctl("stop", UNIT)
        if self.process():  # Stopping a unit that is not loaded fails too.
            require_success(done)

    def restart(self) -> None:
        require_success(self._systemctl("restart", UNIT))

    def remove(self) -> None:
        self._systemctl("disable", UNIT)
        self._systemctl("reset-failed", UNIT)
        self.file.unlink(missing_ok=True)
        require_success(self._systemctl("daemon-reload"))

    def process(self) -> int | None:
        shown = self._systemctl("show", "--property=MainPID", "--value", UNIT).stdout.strip()
        return int(shown) or None if shown.isdecimal() else None

    def output(self, home: Path) -> str:
        return f"`journalctl --user -u {UNIT}`"

    def advice(self) -> list[str]:
        try:
            user = call(self._environment, "loginctl", "show-user", str(os.getuid()))
        except ServiceError:
            return []
        if "Linger=yes" in user.stdout:
            return []
        return ["It stops when you log out. To have it run from boot: loginctl enable-linger"]

    def _systemctl(self, *arguments: str) -> CompletedProcess[str]:
        return call(self._environment, "systemctl", "--user", *arguments)


def _quoted(word: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%") + '"'
