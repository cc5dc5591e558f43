"""Installing, restarting and removing the service. Each can be repeated safely."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

import psutil

from hydra_gateway.app.login_service.launch_plan import Plan
from hydra_gateway.app.login_service.launchd import Launchd
from hydra_gateway.app.login_service.supervised import OUTPUT
from hydra_gateway.app.login_service.supervisor import ServiceError, Supervisor
from hydra_gateway.app.login_service.systemd import Systemd
from hydra_gateway.base.home_lock import HomeInUse, holding_home
from hydra_gateway.base.settings.writer import save_settings


def supervisor_for(environment: Mapping[str, str], name: str | None = None) -> Supervisor:
    """The supervisor that is named, or else this system's."""
    has_launchd = shutil.which("launchctl", path=environment.get("PATH"))
    name = name or ("launchd" if has_launchd or sys.platform == "darwin" else "systemd")
    return Launchd(environment) if name == "launchd" else Systemd(environment)


def install(supervisor: Supervisor, plan: Plan) -> None:
    job = plan.job
    if plan.overridden:
        raise ServiceError(
            f"This shell and a settings file disagree on {', '.join(plan.overridden)}, and the "
            "service would see only the file. Unset that here, or change the file."
        )
    text = supervisor.render(job)
    supervisor.require_session()
    _require_outside(supervisor)
    if not (supervisor.process() and supervisor.installed_home() == job.home):
        _require_unused(job.home)  # Before anything that works is stopped.
    if plan.unsaved:
        save_settings(job.home / ".env", plan.unsaved)
    try:
        supervisor.file.parent.mkdir(parents=True, exist_ok=True)
        _make_folders(job.home)
        temporary = supervisor.file.with_suffix(".new")
        temporary.write_text(text, "utf-8")
        temporary.chmod(0o644)  # launchd refuses a file that others can write.
        temporary.replace(supervisor.file)
    except OSError as error:
        raise ServiceError(f"Cannot write {error.filename}: {error.strerror}.") from None
    supervisor.stop()
    supervisor.start()


def restart(supervisor: Supervisor) -> Path:
    """Restart the service, and return its HYDRA_HOME."""
    if not (home := supervisor.installed_home()):
        raise ServiceError("The service is not installed. Run: hydra-bot service install")
    supervisor.require_session()
    if not supervisor.process():
        _require_unused(home)
    try:
        _make_folders(home)
    except OSError as error:
        raise ServiceError(f"Cannot write {error.filename}: {error.strerror}.") from None
    supervisor.restart()
    return home


def uninstall(supervisor: Supervisor) -> bool:
    """Remove the service, and return whether there was one. Hydra's state is left."""
    installed = supervisor.file.exists()
    try:
        supervisor.require_session()
    except ServiceError:
        if installed:  # It may be running where this shell cannot see it.
            raise
        return False
    _require_outside(supervisor)
    running = bool(supervisor.process())
    supervisor.stop()
    try:
        supervisor.remove()
    except OSError as error:
        raise ServiceError(f"Cannot delete {supervisor.file}: {error.strerror}.") from None
    return installed or running


def is_in_use(home: Path) -> bool:
    """Whether a Hydra is running with that home."""
    if not home.is_dir():
        return False
    try:
        with holding_home(home):
            return False
    except HomeInUse:
        return True
    except OSError:
        return False


def _require_outside(supervisor: Supervisor) -> None:
    if supervisor.process() in [each.pid for each in psutil.Process().parents()]:
        raise ServiceError(
            "The service started this command, and stopping it would end the command half way. "
            "Run it in a terminal, or send Hydra /restart."
        )


def _require_unused(home: Path) -> None:
    if is_in_use(home):
        raise ServiceError(f"Hydra is already running with {home}. Stop it, and then try again.")


def _make_folders(home: Path) -> None:
    """Create the folders first: launchd starts nothing if it cannot open its output file."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / OUTPUT).parent.mkdir(mode=0o700, exist_ok=True)
