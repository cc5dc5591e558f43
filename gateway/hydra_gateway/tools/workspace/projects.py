"""The projects under HYDRA_WORKDIR, and what owners have set for each."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from hydra_channels.escapes import code, escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.processes import child_environment
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.prepared import Row
from hydra_gateway.base.store.tables.core import projects


@frozen
class Project:
    path: Path
    setup: str = ""
    check: str = ""
    shared: bool = False
    remote: str = ""
    """The address of `origin` as an owner last knew it."""
    above: Path | None = None
    """The repository that tracks it, if it is one folder of a larger one."""

    @property
    def root(self) -> Path:
        """The top of its checkout."""
        return self.above or self.path

    preview: str = ""
    """The shell line that serves its web app on `$PORT`."""

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def key(self) -> str:
        """Stands for the name in a button, where there is little room."""
        return hashlib.sha256(bytes(self.path)).hexdigest()[:10]

    @property
    def is_repository(self) -> bool:
        return (self.root / ".git").exists()

    def is_open_to(self, role: Role) -> bool:
        return role is Role.OWNER or (role is Role.MEMBER and self.shared and self.is_repository)


class Projects:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database
        self._environment = child_environment(settings)
        self._above: dict[Path, Path | None] = {}

    def open_to(self, role: Role) -> list[Project]:
        stored = {row["path"]: row for row in self._database.all(projects.select())}
        found = (self._project(path, stored.get(str(path))) for path in self._folders())
        return [project for project in found if project.is_open_to(role)]

    def at(self, path: str) -> Project:
        return self._project(Path(path), self._database.get(projects, path))

    def change(self, project: Project, **values: object) -> None:
        self._database.put(projects, str(project.path), **values)

    def _project(self, path: Path, row: Row | None) -> Project:
        above = None
        if not (path / ".git").exists():
            above = self._above.get(path) or tracking_checkout(path, self._environment)
            self._above[path] = above
        return Project(**{**(row or {}), "path": path, "above": above})

    def folder_for_clones(self) -> Path:
        """HYDRA_WORKDIR if it is a folder of repositories; otherwise one in Hydra's home."""
        root = self._settings.workdir
        return root if root and self._in_workdir() != [root] else self._own_clones

    @property
    def _own_clones(self) -> Path:
        return self._settings.home / "projects"

    def _folders(self) -> list[Path]:
        cloned = (git.parent.resolve() for git in self._own_clones.glob("[!.]*/.git"))
        return [*self._in_workdir(), *sorted(cloned)]

    def _in_workdir(self) -> list[Path]:
        if problem := self._settings.problem_with(Part.CODING):
            raise TurnError(escape(problem))
        if not (root := self._settings.workdir):
            root = self._settings.home / "scratch"
            root.mkdir(exist_ok=True)
        if (root / ".git").exists():
            return [root]
        try:
            inside = sorted(f for f in root.iterdir() if f.is_dir() and not f.name.startswith("."))
        except OSError:
            raise TurnError(
                f"{code(str(root))} cannot be read. Restore it, or change HYDRA_WORKDIR."
            ) from None
        if any((folder / ".git").exists() for folder in inside):
            return [folder.resolve() for folder in inside]
        return [root]


def tracking_checkout(folder: Path, environment: Mapping[str, str]) -> Path | None:
    """The repository above a folder, if it has committed that folder.

    One that merely lies in a repository, as under a home full of dotfiles, is no part of it.
    """
    top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    if top == folder:
        return None
    from hydra_gateway.tools.workspace.git import Git

    inside = f"HEAD:{folder.relative_to(top)}/"
    return top if Git(top, environment).maybe("rev-parse", "--verify", "--quiet", inside) else None


def named_in(text: str, candidates: list[Project]) -> list[Project]:
    words = {word.rstrip(".") for word in re.findall(r"[\w.-]+", text.casefold())}
    return [project for project in candidates if project.name.casefold() in words]
