"""Working out how a supervisor, which has no shell's environment, can run what runs here."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.app.login_service.supervised import PROXIES
from hydra_gateway.app.login_service.supervisor import Job, ServiceError
from hydra_gateway.base.settings import Settings, load_settings
from hydra_gateway.base.settings.loader import NAMES
from hydra_gateway.tools.agents.presets import presets, program_problem

_PASSED_VARIABLES = (
    "HOME", "SHELL", "TZ", "LANG", "LC_ALL", "LC_CTYPE",
    "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
    "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "HF_HOME",
)  # fmt: skip
_X11 = ("DISPLAY", "XAUTHORITY", "XDG_SESSION_TYPE")
_USUAL_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin")
_GUARDED_FOLDERS = ("Desktop", "Documents", "Downloads")


@frozen
class Plan:
    job: Job
    unsaved: Mapping[str, str]
    """Settings that only this shell has. They may be secret, so belong in $HYDRA_HOME/.env."""
    overridden: tuple[str, ...]
    """The names of settings that this shell and a file disagree on."""
    warnings: tuple[str, ...]

    __repr__ = object.__repr__  # It holds secrets.


def plan(environment: Mapping[str, str], env_file: Path | None) -> Plan:
    settings = load_settings(environment, env_file)
    given = {name: value for name, value in environment.items() if value.strip()}
    passed = [*_PASSED_VARIABLES, *(name for name in PROXIES if "@" not in given.get(name, ""))]
    if given.get("DISPLAY", "").startswith(":"):  # Any other ends with its SSH connection.
        passed += _X11
    variables = {
        "HYDRA_HOME": str(settings.home),
        "PATH": os.pathsep.join(dict.fromkeys(_path(settings))),
        **{name: given[name] for name in passed if name in given},
    }
    # -P keeps a module in the working folder from standing in for one of ours.
    command = [sys.executable, "-P", "-m", "hydra_gateway.cli", "run"]
    command += ["--env-file", str(env_file.absolute())] if env_file else []
    job = Job(tuple(command), variables, _working_folder(settings), settings.home)
    for text in (*job.command, *variables.values(), str(job.folder)):
        if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", text):
            raise ServiceError(f"A service's file cannot hold {text!r}. Use a plainer name.")

    seen = load_settings(variables, env_file).variables
    differing = [
        name
        for name in dict.fromkeys((*NAMES, *settings.agent_variables, *PROXIES))
        if name in given and name not in variables and given[name] != seen.get(name)
    ]
    unsaved = {name: given[name] for name in differing if name not in seen}
    overridden = tuple(name for name in differing if name in seen)
    return Plan(job, unsaved, overridden, tuple(_warnings(settings, env_file)))


def _warnings(settings: Settings, env_file: Path | None) -> Iterator[str]:
    yield from (problem.message for problem in settings.problems)
    if problem := program_problem(presets(settings)[0], settings):
        yield problem
    guarded = [Path.home() / name for name in _GUARDED_FOLDERS if sys.platform == "darwin"]
    for path in filter(None, (Path(sys.prefix), settings.home, settings.workdir, env_file)):
        if any(map(path.absolute().is_relative_to, guarded)):
            yield f"macOS may keep the service out of {path} until you allow it, at the screen."


def _path(settings: Settings) -> Iterator[str]:
    path = settings.variables.get("PATH", os.defpath)
    yield from (folder for folder in path.split(os.pathsep) if Path(folder).is_absolute())
    for program in (presets(settings)[0].command[0], "node"):
        # Version managers such as fnm put a link on PATH that lasts only as long as the shell.
        if found := shutil.which(program, path=path):
            yield str(Path(found).parent.resolve())
    yield from _USUAL_FOLDERS


def _working_folder(settings: Settings) -> Path:
    """The service's working folder.

    It is the root, which cannot be deleted, unless a setting is a path relative to the current
    folder.
    """
    paths = [settings.variables.get("HYDRA_WORKDIR", "").strip(), settings.voice_model]
    paths += [word for word in settings.agent if "/" in word or "." in word]
    relative = (path for path in paths if path and not path.startswith(("/", "~")))
    return Path.cwd() if any(map(os.path.exists, relative)) else Path("/")
