"""Which forge a remote's address belongs to. A host that is not set up belongs to none."""

import re
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import quote, urlsplit

from hydra_channels.frozen import frozen
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.tools.forges.api import GITEA, GITHUB, ForgeApi, gitea_server, github_server
from hydra_gateway.tools.forges.gitea import Gitea
from hydra_gateway.tools.forges.github import GitHub
from hydra_gateway.tools.forges.protocol import Forge

_SCP = re.compile(r"(?:[^@/]+@)?(\w[\w.-]*):(?!//)(.+)")
_SLUG = re.compile(r"(?:^|/)((?!\.+/)[\w.-]+/(?!\.+$)[\w.-]+)$")
_PORTS = {"http": 80, "https": 443}
_NEW_PULL = {
    "gitlab": "/-/merge_requests/new?merge_request%5Bsource_branch%5D={}",
    "bitbucket": "/pull-requests/new?source={}",
    "github": "/pull/new/{}",
    "codeberg": "/compare/{}",
}


@frozen
class RemoteAddress:
    scheme: str
    host: str
    port: int | None
    path: str
    """Without slashes around it, or `.git`."""

    @staticmethod
    def parse(url: str) -> "RemoteAddress | None":
        """None for a folder."""
        if found := _SCP.fullmatch(url):
            url = f"ssh://{found[1]}/{found[2]}"
        try:
            parts = urlsplit(url)
            port = None if parts.port == _PORTS.get(parts.scheme) else parts.port
        except ValueError:
            return None
        path = parts.path.strip("/").removesuffix(".git")
        return RemoteAddress(parts.scheme, parts.hostname, port, path) if parts.hostname else None

    @property
    def is_web(self) -> bool:
        return self.scheme in _PORTS

    @property
    def repository(self) -> str | None:
        return found[1] if (found := _SLUG.search(self.path)) else None

    @property
    def home_page(self) -> str:
        port = f":{self.port}" if self.is_web and self.port else ""
        return f"{self.scheme if self.is_web else 'https'}://{self.host}{port}/{self.path}"

    def is_on(self, site: "RemoteAddress") -> bool:
        if self.host not in (site.host, f"www.{site.host}", f"ssh.{site.host}"):
            return False
        inside = f"{site.path}/{self.repository}".lstrip("/") if self.is_web else self.repository
        return self.path == inside and (self.port == site.port or not self.is_web)

    def resolved(self, environment: Mapping[str, str]) -> "RemoteAddress":
        """With the host that the user's ssh configuration has for an alias. Blocks."""
        if self.is_web:
            return self
        try:
            said = subprocess.run(
                ["ssh", "-G", "--", self.host],
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=10,
                check=False,
            ).stdout
        except (OSError, subprocess.TimeoutExpired):
            return self
        found = re.search(r"^hostname (\S+)$", said, re.MULTILINE)
        return replace(self, host=found[1].lower()) if found else self

    def link_in(self, said: str) -> str | None:
        """The page on this host that its answer to a push names, as GitLab's does."""
        found = re.search(rf"^remote: +(https?://{re.escape(self.host)}(?::\d+)?/\S+)", said, re.M)
        return found[1] if found else None

    def page_for(self, branch: str) -> str:
        """Where a person opens a pull request by hand, or failing that the repository's page."""
        form = next((form for word, form in _NEW_PULL.items() if word in self.host), "")
        return self.home_page + form.format(quote(branch))


class Forges:
    def __init__(self, settings: Settings, redactor: Redactor, timing: Timing) -> None:
        servers = (github_server(settings), gitea_server(settings))
        self._apis = {each.name: ForgeApi(each, redactor, timing) for each in servers}

    def at(self, address: RemoteAddress) -> Forge | None:
        for name, api in self._apis.items():
            site = RemoteAddress.parse(api.server.site)
            if site and address.repository and address.is_on(site):
                return self.named(name, address.repository)
        return None

    def named(self, name: str, repository: str) -> Forge:
        """The forge with that `name` and `repository`, for what was stored."""
        api = self._apis[name]
        return Gitea(api, repository) if name == GITEA else GitHub(api, repository)

    def git_config(self) -> dict[str, str]:
        """Configuration that gives git each token for its own host, and for no other."""
        gitea = self._apis[GITEA]
        return self._apis[GITHUB].git_config() | (gitea.git_config() if gitea.server.site else {})

    async def close(self) -> None:
        for api in self._apis.values():
            await api.close()
