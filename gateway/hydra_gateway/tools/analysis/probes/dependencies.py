"""Whether each declared dependency is installed, going by the files that installers leave."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from hydra_gateway.tools.analysis.documents import json_in
from hydra_gateway.tools.analysis.languages.paths import folder_of, is_test, join, upwards
from hydra_gateway.tools.analysis.manifests import Dependency, Manifests
from hydra_gateway.tools.analysis.probes.runtimes import ENVIRONMENTS, output_of
from hydra_gateway.tools.analysis.reports import Probe, Subject
from hydra_gateway.tools.analysis.sources import Files, read_text

_WHERE_PYTHON_LOOKS = (
    "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')"
)
_LOCKS = {
    "rust": ("Cargo.lock", r'name = "{}"\nversion = "([\w.+-]+)"'),
    "ruby": ("Gemfile.lock", r"(?m)^    {} \(([\w.-]+)\)"),
    "go": ("go.sum", r"(?s).*(?:\A|\n){} (v[\w.+-]+)"),
}


def dependencies(files: Files, manifests: Manifests) -> Iterator[Probe]:
    installed = _Installed(files.folder)
    for each in dict.fromkeys(manifests.dependencies):
        if not is_test(each.manifest):
            wanted = f"{each.version or 'any version'} in {each.manifest}"
            yield Probe(Subject.DEPENDENCY, each.name, wanted, *installed.state(each))


class _Installed:
    def __init__(self, project: Path) -> None:
        self._project = project

    def state(self, wanted: Dependency) -> tuple[str, bool | None]:
        above = list(upwards(folder_of(wanted.manifest)))
        if wanted.family == "python":
            own = (self._project / up / name for up in above for name in ENVIRONMENTS)
            sites = [site for each in own for site in each.glob("lib/python*/site-packages")]
            version = _python_version(wanted.name, sites or self._system_sites)
            where = "the project's environment" if sites else "the system's Python"
            return (f"{version} in {where}", True) if version else (f"not in {where}", False)
        if wanted.family == "node":
            for up in above:
                text = read_text(
                    self._project, join(up, "node_modules", wanted.name, "package.json")
                )
                if manifest := json_in(text):
                    return f"{str(manifest.get('version', ''))[:40]} in node_modules".strip(), True
            return "not in node_modules", False
        if wanted.family not in _LOCKS:
            return "not probed: only the build can tell", None
        name, pattern = _LOCKS[wanted.family]
        lock = "".join(read_text(self._project, join(up, name)) for up in above)
        search = re.match if wanted.family == "go" else re.search
        if found := search(pattern.format(re.escape(wanted.name)), lock):
            return f"{found[1]} in {name}", True
        return f"not in {name}", False

    @cached_property
    def _system_sites(self) -> list[Path]:
        # -S, since an editable install's `.pth` file could run the project's code.
        listed = output_of(self._project, "python3", "-I", "-S", "-c", _WHERE_PYTHON_LOOKS)
        return [Path(line) for line in listed.splitlines()]


def _python_version(name: str, sites: list[Path]) -> str | None:
    record = re.compile(rf"(?i){re.sub('[-_.]+', '[-_.]+', name)}-(\d[^-]*)(-.*)?\.(dist|egg)-info")
    found = (record.fullmatch(each.name) for site in sites for each in site.glob("*-info"))
    return next((each[1] for each in found if each), None)
