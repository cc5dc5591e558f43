"""Which setups give the same packages from the same files, and what must still run each time."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.base.timing import DAY
from hydra_gateway.features.coding.sessions.workplaces import Workplace

_NODE_INSTALL = re.compile(
    r"(npm ci|(npm|pnpm|yarn|bun) (install|i)|yarn)( --(frozen-lockfile|immutable|no-package-lock"
    r"|no-audit|no-fund|prefer-offline|legacy-peer-deps|silent))*"
)
_MAKES_AN_ENVIRONMENT = re.compile(
    r"uv venv( --allow-existing)?|python3 -m venv \.venv|echo '\*' > \.venv/\.gitignore"
    r"|\.venv/bin/pip install -U pip"
)
# Python's installers pass over what is there, and build the project itself again.
_REPEATED = re.compile(
    r"(uv sync|uv pip install|\.venv/bin/pip install|poetry install|(npm|pnpm|yarn|bun) run)"
    r"( [\w.,:=@/'\"\[\]-]+)*"
)
_INPUTS = (
    "package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock",
    "pnpm-workspace.yaml", ".pnpmfile.*", ".yarnrc*", "bun.lock*", "bunfig.toml", "patches/**",
    ".npmrc", ".nvmrc", ".node-version", ".tool-versions", "*mise.toml", ".python-version",
    "pyproject.toml", "setup.py", "setup.cfg", "uv.lock", "uv.toml", "poetry.lock",
    "*requirements*.txt", "*constraints*.txt", "requirements/**",
)  # fmt: skip
# With these, what is installed depends on the project's own code.
_LOCAL_INPUTS = re.compile(rb'"(file|link|portal):|"injected"|prisma')
_OWN_SCRIPTS = ("preinstall", "install", "postinstall", "prepublish", "prepare")
_UNPINNED = re.compile(r"--no-package-lock|pip install")


@frozen
class Recipe:
    key: str
    remaining: str
    """A shell line for a worktree that was given the packages. It may write anywhere there."""


def recipe_for(place: Workplace, search_path: str) -> Recipe | None:
    """None unless every step of the setup is understood. Blocks."""
    line, folder, worktree = place.project.setup, place.project_directory, place.in_git()
    steps = [each.strip() for each in line.split("&&")]
    patterns = (_NODE_INSTALL, _MAKES_AN_ENVIRONMENT, _REPEATED)
    if not all(any(pattern.fullmatch(step) for pattern in patterns) for step in steps):
        return None
    with worktree.git() as git:
        names = git.paths("ls-files", "-z", "--", *(f":(glob)**/{each}" for each in _INPUTS))
    paths = {folder / ".npmrc", *(worktree.directory.resolve() / name for name in names)}
    try:
        files = {path: path.read_bytes() for path in sorted(paths) if path.is_file()}
        remaining = [_left_of(step, folder, files) for step in steps]
        wanted = sorted({"node", "python3", *(step.split()[0] for step in steps)})
        found = filter(None, (shutil.which(name, path=search_path) for name in wanted))
        programs = [(os.path.realpath(each), Path(each).stat().st_mtime) for each in found]
    except (OSError, ValueError, LookupError, AttributeError, TypeError):
        return None
    if None in remaining:
        return None
    contents = [(os.path.relpath(p, folder), hashlib.sha256(files[p]).digest()) for p in files]
    day = time.time() // DAY if _UNPINNED.search(line) else None
    inputs = repr((line, contents, programs, day, worktree.directory.parent))
    return Recipe(hashlib.sha256(inputs.encode()).hexdigest(), " && ".join(filter(None, remaining)))


def _left_of(step: str, folder: Path, files: Mapping[Path, bytes]) -> str | None:
    if not _NODE_INSTALL.fullmatch(step):
        return "" if _MAKES_AN_ENVIRONMENT.fullmatch(step) else step
    manifests = {path.parent: text for path, text in files.items() if path.name == "package.json"}
    has_workspaces = any(
        b'"workspaces"' in manifests.get(each, b"") or each / "pnpm-workspace.yaml" in files
        for each in (folder, *folder.parents)
    )
    own = manifests.pop(folder)
    members = list(manifests.values()) if has_workspaces else []
    if any(map(_LOCAL_INPUTS.search, (own, *members))) or any(map(_scripts_in, members)):
        return None
    manager = step.split()[0]
    if manager == "yarn" and b"__metadata:" in files.get(folder / "yarn.lock", b""):
        return step  # From version 2 it also keeps files outside `node_modules`.
    run = "npm run --ignore-scripts" if manager == "npm" else f"{manager} run"
    if not (scripts := " && ".join(f"{run} {name}" for name in _scripts_in(own))):
        return ""
    if manager == "bun":
        are_off = any(re.search(rb"ignore-?scripts *= *true", t, re.I) for t in files.values())
        return "" if are_off else scripts
    return f'{{ [ "$({manager} config get ignore-scripts)" = true ] || {{ {scripts}; }}; }}'


def _scripts_in(manifest: bytes) -> list[str]:
    return [name for name in _OWN_SCRIPTS if name in (json.loads(manifest).get("scripts") or {})]
