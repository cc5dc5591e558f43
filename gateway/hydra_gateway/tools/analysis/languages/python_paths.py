"""Which file a Python import means, judged from the layout alone."""

import sys
from collections.abc import Iterable, Mapping

from hydra_gateway.tools.analysis.languages.contract import Facts, Found, Import
from hydra_gateway.tools.analysis.languages.paths import (
    first_in,
    folder_of,
    is_test,
    name_of,
    upwards,
)
from hydra_gateway.tools.analysis.sources import Files

# With those of newer versions than the one that Hydra may run on.
_STANDARD = {*sys.stdlib_module_names, "annotationlib", "compression", "_typeshed", "__main__"}
_ENDINGS = ("/__init__.py", ".py", "/__init__.pyi", ".pyi")


class PythonResolver:
    def __init__(self, files: Files, facts: Mapping[str, Facts]) -> None:
        self._files = files.blobs
        self._folders = {up for folder in set(map(folder_of, facts)) for up in upwards(folder)}
        self._packages = {folder_of(path) for path in facts if name_of(path) == "__init__.py"}
        self._homes: dict[str, list[str]] = {}
        for package in sorted(self._packages, key=lambda each: (len(each), each)):
            if not is_test(package) and self._packages.isdisjoint(upwards(folder_of(package))):
                self._homes.setdefault(name_of(package), []).append(folder_of(package))
        self._known: dict[tuple[str, str], str | None] = {}

    def resolve(self, path: str, wanted: Import) -> Found:
        folder, dotted = folder_of(path), wanted.target.lstrip(".")
        if levels := len(wanted.target) - len(dotted):
            for _ in range(levels - 1):
                folder = folder_of(folder)
        else:
            top = dotted.partition(".")[0]
            if (folder, top) not in self._known:
                self._known[folder, top] = self._root(folder, top)
            if (root := self._known[folder, top]) is None:
                return Found(package="" if top in _STANDARD else top)
            folder = root
        module = f"{folder}/{dotted.replace('.', '/')}".strip("/")
        if found := (wanted.name and self._file(f"{module}/{wanted.name}")) or self._file(module):
            return Found((found,))
        return Found(missing=module not in self._folders)

    def neighbours(self, path: str, facts: Facts) -> Iterable[str]:
        return ()

    def _file(self, module: str) -> str | None:
        return first_in(self._files, ((module + ending).lstrip("/") for ending in _ENDINGS))

    def _root(self, folder: str, top: str) -> str | None:
        """The folder from which `top` is imported: above the importer, or where packages live."""
        above = list(upwards(folder))
        while self._packages.intersection(above[:-1]):
            del above[0]  # Within a package, a bare name never means the file next door.
        if top in _STANDARD:
            is_script = above[0] == folder
            return folder if is_script and f"{folder}/{top}.py".lstrip("/") in self._files else None
        roots = [each for up in above for each in (up, f"{up}/src".lstrip("/"))]
        for root in (*roots, *self._homes.get(top, ())):
            if self._file(f"{root}/{top}"):
                return root
        return next((r for r in roots if f"{r}/{top}".lstrip("/") in self._folders), None)
