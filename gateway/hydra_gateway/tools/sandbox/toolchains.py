"""What of the user's set-up a sandbox gets: toolchains to read, and a home folder of its own."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

# In the home folder. Each is named narrowly enough to leave out the tool's credentials.
_TOOLCHAINS = (
    ".pyenv", ".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx/venvs",
    ".local/pipx/venvs", ".local/share/pypoetry/venv", ".local/bin", ".local/lib", ".rye/py",
    ".rye/shims", "Library/Python", "Library/Application Support/pypoetry/venv",
    "miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".pixi/bin", ".pixi/envs",
    ".nvm", ".volta", ".fnm", ".local/share/fnm", "Library/Application Support/fnm", ".nodenv",
    ".bun/bin", ".bun/install/global", ".deno/bin", ".npm-global",
    ".rustup", ".cargo/bin", ".cargo/env", "go/bin", "sdk", ".goenv",
    ".asdf", ".tool-versions", ".local/share/mise", ".nix-profile", ".linuxbrew",
    ".rbenv", ".rvm", ".gem/ruby", ".local/share/gem/ruby", ".sdkman/candidates", ".jenv", ".jdks",
    ".dotnet/sdk", ".ghcup", ".opam", ".swiftly", ".julia/juliaup", ".juliaup",
    "Android/Sdk", "Library/Android/sdk", ".config/git/ignore",
)  # fmt: skip
# Where OpenCode keeps the ripgrep that it downloads on a machine with none.
_OPENCODE_PROGRAMS = (".cache/opencode/bin", ".local/share/opencode/bin")
# Browsers that test tools have downloaded. Their usual place is among the caches.
_BROWSERS = {
    "PLAYWRIGHT_BROWSERS_PATH": (".cache/ms-playwright", "Library/Caches/ms-playwright"),
    "PUPPETEER_CACHE_DIR": (".cache/puppeteer",),
}
# Where package tools keep downloads. In the sandbox's home they are links to the project's own.
_CACHES = (
    ".cache", "Library/Caches", ".npm", ".yarn", ".local/share/pnpm", "Library/pnpm",
    ".bun/install/cache", ".cargo/registry", ".cargo/git", "go/pkg", ".m2", ".gradle", ".ivy2",
    ".nuget", ".pub-cache", ".hex", ".bundle", ".composer",
)  # fmt: skip
# Copied for the mirrors and certificates that they name, without any line that has a login.
_PACKAGE_SETTINGS = (
    ".npmrc", ".config/pip/pip.conf", ".pip/pip.conf", "Library/Application Support/pip/pip.conf",
    ".config/uv/uv.toml",
)  # fmt: skip
_LOGIN = re.compile(r"auth|token|password|username|proxy|cache|prefix|key|://[^/\s]*@", re.I)
_CERTIFICATE_SETTING = re.compile(r"^[ \t]*(?:cafile|cert)\s*=\s*(/.*\S)", re.MULTILINE)
CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
)  # fmt: skip
_TOOL_HOMES = (
    "JAVA_HOME", "GOROOT", "RUSTUP_HOME", "PYENV_ROOT", "NVM_DIR", "VIRTUAL_ENV", "CONDA_PREFIX",
    "ANDROID_HOME", "DOTNET_ROOT", *_BROWSERS,
)  # fmt: skip


class Toolchains:
    """Each method blocks."""

    def __init__(self, home: Path, environment: Mapping[str, str]) -> None:
        self._home, self._environment = home, environment

    def readable(self, private: Collection[Path], programs: Iterable[str] = ()) -> tuple[Path, ...]:
        """With what `programs` need. None is, or holds, one of the `private` folders."""
        variables = {**self._environment, **self.variables()}
        named = (variables.get(name) for name in (*CERTIFICATE_VARIABLES, *_TOOL_HOMES))
        found = [
            *(self._home / name for name in _TOOLCHAINS),
            *(Path(value) for value in named if value),
            *(Path(file) for _, text in self._settings() for file in _certificates(text)),
            *_installations((*map(Path, self._search_path()), *(Path(p).parent for p in programs))),
        ]
        real = {path.resolve() for path in found if path.is_absolute() and os.access(path, os.R_OK)}
        kept = {path for path in real if not any(each.is_relative_to(path) for each in private)}
        return tuple(sorted(path for path in kept if kept.isdisjoint(path.parents)))

    def variables(self) -> dict[str, str]:
        """What has to differ inside: links on PATH resolved, since only real paths are shown."""
        folders = map(os.path.realpath, filter(os.path.isabs, self._search_path()))
        found = {"PATH": os.pathsep.join(dict.fromkeys(folders))}
        for name, places in _BROWSERS.items():
            for place in (self._home / each for each in places):
                if place.is_dir() and name not in self._environment:
                    found[name] = str(place.resolve())
        return found

    def fill_home(self, home: Path, caches: Path, opened: Iterable[Path] = ()) -> None:
        """Make a fresh folder look like the user's home to a build tool, `opened` paths too."""
        links = {name: caches / name.replace("/", "-").lstrip(".") for name in _CACHES}
        for target in links.values():
            with suppress(FileExistsError):  # A command may have put anything there.
                target.mkdir(parents=True)
        links |= {n: (self._home / n).resolve() for n in _TOOLCHAINS if (self._home / n).exists()}
        for name, target in links.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).symlink_to(target)
        for name, text in self._settings():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        for path in sorted(each for each in opened if each.is_relative_to(self._home)):
            link = home / path.relative_to(self._home)
            # Never through a link, such as one to a cache that commands can write.
            if not link.is_dir() and not any(each.is_symlink() for each in link.parents):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(path)

    def _settings(self) -> Iterator[tuple[str, str]]:
        for name in _PACKAGE_SETTINGS:
            with suppress(OSError):
                lines = (self._home / name).read_text(errors="replace").splitlines(keepends=True)
                yield name, "".join(line for line in lines if not _LOGIN.search(line))

    def _search_path(self) -> list[str]:
        downloaded = (self._home / name for name in _OPENCODE_PROGRAMS)
        given = self._environment.get("PATH", os.defpath).split(os.pathsep)
        return [*given, *(str(folder) for folder in downloaded if folder.is_dir())]


def _certificates(settings: str) -> list[str]:
    return _CERTIFICATE_SETTING.findall(settings)


def _installations(program_folders: Iterable[Path]) -> Iterator[Path]:
    """Each folder, and the installation that it is the `bin` of."""
    for folder in program_folders:
        yield folder
        around = folder.parent
        is_installation = (around / "lib").is_dir() and not (around / ".git").exists()
        is_its_bin = folder.name == "bin" and is_installation and around.name != ".local"
        if is_its_bin or folder.match("node_modules/.bin"):
            yield around
