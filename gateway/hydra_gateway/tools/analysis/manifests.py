"""The dependencies and variables that a project declares. Manifests are read, never run."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from hydra_gateway.tools.analysis.documents import json_in, table, toml_in
from hydra_gateway.tools.analysis.languages.paths import folder_of, name_of
from hydra_gateway.tools.analysis.sources import Files

_Listed = Iterable[tuple[str, object]]
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*+(?:\[[^\]]*\])?\s*((?:[<>=!~@;(].*)?)$")
_EXAMPLE = re.compile(r"\.?env(?:\.\w+)?\.(?:example|sample|template|dist)|(?:example|sample)\.env")
_ASSIGNMENT = re.compile(r"(?m)^[ \t]*(#[ \t]*)?(?:export )?([A-Za-z_]\w*)[ \t]*(?:=(.*))?$")
# Python packages whose import is not a word of their name.
_DISTRIBUTIONS = {
    "attr": "attrs", "bs4": "beautifulsoup4", "bson": "pymongo", "crypto": "pycryptodome",
    "cv2": "opencv", "fitz": "pymupdf", "git": "gitpython", "google": "protobuf",
    "googleapiclient": "google", "grpc": "grpcio", "mysqldb": "mysqlclient", "pil": "pillow",
    "pkg_resources": "setuptools", "rest_framework": "djangorestframework", "skimage": "scikit",
    "sklearn": "scikit", "win32api": "pywin32", "_pytest": "pytest", "acp": "protocol",
    "dns": "dnspython", "websocket": "websocket", "mpl_toolkits": "matplotlib",
}  # fmt: skip


class Dependency(NamedTuple):
    family: str
    name: str
    version: str
    manifest: str

    def provides(self, package: str) -> bool:
        """Whether this dependency supplies an imported package.

        It is generous wherever a package's name does not say what it is imported as.
        """
        name = self.name.lower()
        if self.family == "node":
            return self.name in (package, "@types/" + package.lstrip("@").replace("/", "__"))
        if self.family == "go":
            return f"{package}/".startswith(f"{self.name}/")
        if self.family == "jvm":
            group, words = name.partition(":")[0].split("."), package.split(".")
            return group[:2] == words[:2] or any(len(w) > 3 and w in name for w in words[1:])
        if self.family == "rust":
            return _squeezed(name) == _squeezed(package)
        bare = re.sub(r"^(python|py|django|ruby)[-_]?|[-_.]?(python|py|rb|ruby)$", "", name)
        forms = {_squeezed(name), _squeezed(bare), *re.split(r"[-_.]", name)}
        if self.family == "ruby" and name == "rails":
            return package.startswith(("rails", "active_", "action_"))
        return bool(forms & {_squeezed(package), _DISTRIBUTIONS.get(package.lower())})


class Manifests:
    def __init__(self, files: Files) -> None:
        self.families: dict[str, str] = {}
        """Each manifest's path, with the family of languages that it is for."""
        self.dependencies: list[Dependency] = []
        readers = {p: found for p in files.blobs if (found := _reader(p))}
        for path, text in sorted(files.texts(readers)):
            family, read = readers[path]
            self.families[path] = family
            self.dependencies += [Dependency(family, n, _version(v), path) for n, v in read(text)]

    def declare(self, family: str, package: str, importer: str) -> bool:
        """Whether a manifest lists the package.

        A package.json speaks only for its own folder; the others are pooled.
        """
        return any(
            each.family == family
            and (family != "node" or importer.startswith(folder_of(each.manifest)))
            and each.provides(package)
            for each in self.dependencies
        )


def is_manifest(path: str) -> bool:
    return _reader(path) is not None


def is_example(path: str) -> bool:
    return "env" in path and bool(_EXAMPLE.fullmatch(name_of(path)))


def assignments(text: str, commented: bool = False) -> dict[str, str]:
    """The variables that a file such as `.env` sets."""
    return {
        name: value.strip().strip("\"'")
        for hashed, name, value in _ASSIGNMENT.findall(text)
        if commented or not hashed
    }


def _squeezed(name: str) -> str:
    return re.sub(r"[-_.]", "", name.lower())


def _version(value: object) -> str:
    version = value.get("version", "") if isinstance(value, dict) else value
    # An address may have a password in it.
    return "from a URL" if re.search("://|git@", str(version)) else str(version).strip()[:60]


def _requirements(lines: Iterable[object]) -> _Listed:
    found = (_REQUIREMENT.match(str(line).partition(" #")[0].rstrip("\\ ")) for line in lines)
    return [(each[1], each[2]) for each in found if each]


def _pyproject(text: str) -> Iterator[tuple[str, object]]:
    document = toml_in(text)
    project, poetry = table(document, "project"), table(document, "tool", "poetry")
    for group in (
        project.get("dependencies"),
        *table(project, "optional-dependencies").values(),
        *table(document, "dependency-groups").values(),
        table(document, "tool", "uv").get("dev-dependencies"),
        *table(document, "tool", "pdm", "dev-dependencies").values(),
    ):
        yield from _requirements(group if isinstance(group, list) else ())
    for holder in (poetry, *table(poetry, "group").values()):
        listed = table(holder, "dependencies") | table(holder, "dev-dependencies")
        yield from (each for each in listed.items() if each[0] != "python")
    for section in ("packages", "dev-packages"):  # A Pipfile's.
        yield from table(document, section).items()


def _setup_py(text: str) -> _Listed:
    lists = re.findall(
        r"(?is)(?:require|deps|extras)\w{0,40}+\s*=\s*[\[({]"
        r"(.*?)(?:[\])}](?:\s*+[,)])?[ \t\r]*+\n|\Z)",
        text,
    )
    return _requirements(re.findall(r"""["']([^"'\n]+)["'](?!\s*:)""", " ".join(lists)))


def _setup_cfg(text: str) -> _Listed:
    blocks = re.findall(
        r"(?m)^(?:\w+_requires?\s*=|\[options.extras_require\])((?:.*\n)(?:[^\[\n].*\n)*)",
        text + "\n",
    )
    return _requirements(
        line for line in "".join(blocks).split("\n") if line.startswith((" ", "\t"))
    )


def _package_json(text: str) -> _Listed:
    document = json_in(text)
    kinds = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
    return [each for kind in kinds for each in table(document, kind).items()]


def _cargo(text: str) -> _Listed:
    document = toml_in(text)
    holders = (document, table(document, "workspace"), *table(document, "target").values())
    kinds = ("dependencies", "dev-dependencies", "build-dependencies")
    return [each for holder in holders for kind in kinds for each in table(holder, kind).items()]


def _pom(text: str) -> _Listed:
    pattern = (
        r"<dependency>\s*<groupId>([^<]*)</groupId>\s*<artifactId>([^<]*)</artifactId>"
        r"(?:\s*<version>([^<]*)<)?"
    )
    return [(f"{group}:{name}", version) for group, name, version in re.findall(pattern, text)]


def _matching(pattern: str) -> Callable[[str], _Listed]:
    return lambda text: re.findall(pattern, text)


_GEMS = _matching(r"""(?m)(?:^\s*gem|_dependency)[ (]+["']([\w.-]+)["'](?:, *["']([^"']*))?""")
_GRADLE = _matching(r"""["']([\w.-]+:[\w.-]+):?([^"'\s]*)["']""")
_READERS: dict[str, tuple[str, Callable[[str], _Listed]]] = {
    "pyproject.toml": ("python", _pyproject),
    "Pipfile": ("python", _pyproject),
    "setup.py": ("python", _setup_py),
    "setup.cfg": ("python", _setup_cfg),
    "package.json": ("node", _package_json),
    "go.mod": ("go", _matching(r"(?m)^(?:require)?[ \t]+(\S+\.\S+) (v\S+)")),
    "Cargo.toml": ("rust", _cargo),
    "Gemfile": ("ruby", _GEMS),
    "pom.xml": ("jvm", _pom),
    **dict.fromkeys(("build.gradle", "build.gradle.kts", "libs.versions.toml"), ("jvm", _GRADLE)),
}


def _reader(path: str) -> tuple[str, Callable[[str], _Listed]] | None:
    if "node_modules/" in path:
        return None
    if path.endswith((".txt", ".in")) and "requirements" in path:
        return "python", lambda text: _requirements(text.split("\n"))
    return ("ruby", _GEMS) if path.endswith(".gemspec") else _READERS.get(name_of(path))
