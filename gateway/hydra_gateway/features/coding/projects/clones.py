"""Cloning a repository as a new project."""

import asyncio
import re
import tempfile
from pathlib import Path

from hydra_channels.escapes import code
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.features.coding.projects.origins import Origins
from hydra_gateway.tools.forges.hosts import RemoteAddress
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.projects import Project, Projects


@frozen
class ProjectClones:
    projects: Projects
    origins: Origins

    async def clone(self, url: str) -> tuple[Project, bool]:
        """The project, and whether it is new."""
        address = RemoteAddress.parse(url := url.rstrip("/"))
        name = address.path.rpartition("/")[2] if address else ""
        is_fit = address and address.scheme in ("https", "http", "ssh")
        if not address or not is_fit or not re.fullmatch(r"\w[\w.-]{0,99}", name):
            raise TurnError("Give the repository's address, such as `https://github.com/you/shop`.")
        if address.is_web and "@" in url.split("/")[2]:
            raise TurnError(
                "Leave the login out of the address, or git would store it. Hydra uses "
                "`GITHUB_TOKEN` and `GITEA_TOKEN`, or your ssh key."
            )
        known = self.projects.open_to(Role.OWNER)
        same_name = [each for each in known if each.name.casefold() == name.casefold()]
        if found := await self.origins.clones_of(address.repository or address.path, same_name):
            return found[0], False
        target = self.projects.folder_for_clones() / name
        if same_name or target.exists():
            raise TurnError(f"There is another {code(name)} already, so nothing was cloned.")
        origins = self.origins
        environment = origins.workplaces.git_environment | origins.git_programs.variables
        environment["GIT_ALLOW_PROTOCOL"] = "https:http:ssh"
        try:
            await asyncio.to_thread(_clone, url, target, environment, origins.forges.git_config())
        except OSError as error:
            raise TurnError(f"{code(str(target))} could not be made: {error.strerror}.") from None
        return self.projects.at(str(target.resolve())), True


def _clone(url: str, target: Path, environment: dict[str, str], config: dict[str, str]) -> None:
    """By way of a hidden folder, so that half a clone is never listed as a project."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".clone-", dir=target.parent) as folder:
        Git(Path(folder), environment, config)("clone", "--quiet", "--", url, target.name)
        Path(folder, target.name).rename(target)
