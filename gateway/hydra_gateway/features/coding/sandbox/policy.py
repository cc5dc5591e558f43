"""What one session's sandbox may touch, from its worktree, its trust and an owner's rules."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.base.processes import child_environment
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.settings.loader import secrets_in
from hydra_gateway.features.coding.sandbox.shared_packages import SharedPackages
from hydra_gateway.features.coding.sessions.rules import (
    LOCAL_PORT,
    READABLE,
    WRITABLE,
    PermissionRules,
    rules_home,
)
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.agents.project_config import SKILL_FOLDERS, ProjectConfig
from hydra_gateway.tools.sandbox.policy import Policy
from hydra_gateway.tools.sandbox.private_git import object_folders
from hydra_gateway.tools.sandbox.toolchains import CERTIFICATE_VARIABLES, Toolchains
from hydra_gateway.tools.workspace.projects import Project

_OWN_SKILLS = (
    ".claude/skills",
    ".agents/skills",
    ".config/opencode/skill",
    ".config/opencode/skills",
)
_PROGRAM = re.compile(r"(?<![\w/.~$@+-])/[\w.@+/-]{1,300}/\.?bin/[\w.+-]+")
# Nobody is at an editor, and a tool that calls home would cost the user a question.
_UNATTENDED = {
    "GIT_EDITOR": "true",
    "UV_LINK_MODE": "copy",  # Its cache is on another mount.
    "DO_NOT_TRACK": "1",
    "npm_config_update_notifier": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "NEXT_TELEMETRY_DISABLED": "1",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
}


@frozen
class Openings:
    """What an owner has added. A sandbox is started afresh when this changes."""

    trusted: bool
    programs: tuple[str, ...]
    """Those that the project's check names by a whole path, such as a virtual environment's."""
    readable: tuple[str, ...]
    writable: tuple[str, ...]
    ports: tuple[str, ...]

    @staticmethod
    def of(place: Workplace, rules: PermissionRules, line: str | None = None) -> "Openings":
        """`line` is what will run there, if not the check."""
        session, programs = place.session, programs_in(line or place.project.check)
        kinds = (READABLE, WRITABLE, LOCAL_PORT)
        return Openings(
            session.trusted,
            programs,
            *(tuple(rules.subjects(rules_home(session), kind)) for kind in kinds),
        )


def user_home(settings: Settings) -> Path:
    return Path(settings.variables.get("HOME") or Path.home()).resolve()


def programs_in(line: str) -> tuple[str, ...]:
    return tuple(_PROGRAM.findall(line))


def plain_policy(
    settings: Settings,
    project: Project,
    directory: Path,
    scratch: Path,
    caches: Path,
    programs: Iterable[str],
    opened: Iterable[Path] = (),
) -> Policy:
    """A folder and toolchains. Also makes `caches`, and a home in `scratch`. Blocks."""
    home, given = user_home(settings), settings.variables
    # What the agent needs for its own login is not for its commands.
    passed = {
        name: value
        for name, value in child_environment(settings).items()
        if not any(secrets_in({name: value})) and not name.startswith(("XDG_", "OPENCODE_"))
    }
    passed |= {name: given[name] for name in CERTIFICATE_VARIABLES if name in given}
    toolchains = Toolchains(home, passed)
    private = {home, *(p.resolve() for p in (settings.home, project.path, settings.workdir) if p)}
    caches.mkdir(parents=True, exist_ok=True)
    (scratch / "home").mkdir(parents=True)
    toolchains.fill_home(scratch / "home", caches.resolve(), opened)
    return Policy(
        directory.resolve(),
        writable=(caches.resolve(),),
        readable=toolchains.readable(private, programs),
        hidden=(*private, *settings.files),
        environment=_UNATTENDED | passed | toolchains.variables(),
    )


def prepare_policy(
    settings: Settings, place: Workplace, openings: Openings, scratch: Path
) -> Policy:
    """Also makes the folders that it names, and the sandbox's home in `scratch`. Blocks."""
    project, worktree = place.project, place.worktree
    # Untrusted code must not leave anything where trusted code would later run it.
    caches = (
        worktree.state / "caches"
        if worktree and not openings.trusted
        else settings.home.resolve() / "caches" / project.key
    )
    opened = _real((*openings.readable, *openings.writable))
    plain = plain_policy(
        settings, project, place.directory, scratch, caches, openings.programs, opened
    )
    skills = _skill_folders(place, user_home(settings) if openings.trusted else None)
    readable = [*plain.readable, *_real(openings.readable), *skills]
    git_directory = None
    if worktree:
        worktree.sandbox_git_directory.mkdir(exist_ok=True)
        git_directory = worktree.sandbox_git_directory.resolve()
        readable += object_folders(worktree)
    elif (place.directory / ".git").exists():  # Its hooks and settings run outside, later.
        readable.append(place.directory.resolve() / ".git")
    return replace(
        plain,
        writable=(*plain.writable, *_real(openings.writable)),
        readable=tuple(readable),
        hidden=(
            *plain.hidden,
            *(f for s in skills for at in (".env", "*/.env") for f in s.glob(at)),
        ),
        git_directory=git_directory,
        local_ports=tuple(map(int, openings.ports)),
        layers=SharedPackages(worktree).layers() if worktree else (),
    )


def _skill_folders(place: Workplace, home: Path | None) -> list[Path]:
    """A skill's text names the scripts and documents beside it."""
    config, found = ProjectConfig.of(place.project), []
    if place.worktree:
        found = [config.checkout / name for name in SKILL_FOLDERS]
        # Others lie where a link or `skills.paths` leads.
        usual = set(found)
        listed = {each.folder for each in config.skills.values()} - {config.checkout}
        found += sorted(each for each in listed if not usual & set(each.parents))
    found += [home / name for name in _OWN_SKILLS] if home else []
    return _real(map(str, found))


def _real(paths: Iterable[str]) -> list[Path]:
    """They were real when added. One that has since become a link may be the sandbox's doing."""
    return [path for path in map(Path, paths) if path.exists() and path.resolve() == path]
