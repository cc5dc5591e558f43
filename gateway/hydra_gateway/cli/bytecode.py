"""A short way from a module's name to its `.pyc` file, since the daemon starts with 900 imports.

It saves a tenth of the start. Whatever is not a plain module or package is left to Python. The
standard library and the large ones are loaded as `python -OO` would load them, because their
docstrings are megabytes of the daemon's memory. With `-OO` itself, Hydra would lose its own.
"""
# Here pathlib would cost more than is saved.
# ruff: noqa: PTH116, PTH117, PTH123, PTH208

import _imp
import marshal
import os
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from types import CodeType

_LIBRARIES = {"anyio", "httpcore", "httpx", "sqlalchemy", "telegram", *sys.stdlib_module_names}
_UNUSUAL = "?"


def import_bytecode_directly() -> None:
    """Call before those libraries are imported. The first start compiles them again."""
    if not (sys.flags.optimize or sys.pycache_prefix):
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        stem = name.rpartition(".")[2]
        for folder in sys.path if path is None else path:
            if (endings := _endings_in(folder)) is None:
                return None
            if (ending := endings.get(stem)) is None:
                continue
            if is_package := not ending:
                folder, stem = f"{folder}/{stem}", "__init__"
                ending = (_endings_in(folder) or {}).get(stem)
            if ending != "py":
                return None
            try:
                loader = _Loader(name, folder, stem)
            except OSError:  # It has gone since the folder was listed.
                return None
            spec = ModuleSpec(name, loader, origin=loader.path)
            spec.has_location, spec.cached = True, loader.cached
            spec.submodule_search_locations = [folder] if is_package else None
            return spec
        return None

    def invalidate_caches(self) -> None:
        _endings_in.cache_clear()


@cache
def _endings_in(folder: str) -> dict[str, str] | None:
    """The ending of each name in a folder. None for a zip file or a relative path."""
    try:
        names = os.listdir(folder)
    except OSError as error:
        return {} if folder and isinstance(error, FileNotFoundError) else None
    endings: dict[str, str] = {}
    for stem, _, ending in (name.partition(".") for name in names):
        endings[stem] = _UNUSUAL if stem in endings else sys.intern(ending)
    return endings if os.path.isabs(folder) else None


class _Loader(SourceFileLoader):
    def __init__(self, name: str, folder: str, stem: str) -> None:
        super().__init__(name, f"{folder}/{stem}.py")
        if not stat.S_ISREG((source := os.stat(self.path)).st_mode):
            raise IsADirectoryError(self.path)
        stamp = (int(source.st_mtime) % 2**32 | source.st_size << 32).to_bytes(8, "little")
        self._header = MAGIC_NUMBER + bytes(4) + stamp  # As in PEP 552.
        self._mode = source.st_mode
        self._is_library = name.partition(".")[0] in _LIBRARIES
        tag = f"{sys.implementation.cache_tag}{'.opt-2' * self._is_library}"
        self.cached = f"{folder}/__pycache__/{stem}.{tag}.pyc"

    def get_code(self, fullname: str) -> CodeType | None:
        if not (code := self._cached_code()) and self._is_library and self._can_cache():
            # Not with py_compile, whose own import would come back here.
            source = self.get_data(self.path)
            code = compile(source, self.path, "exec", dont_inherit=True, optimize=2)
            data = self._header + marshal.dumps(code)
            self.set_data(self.cached, data, _mode=self._mode | stat.S_IWUSR)
        return code or super().get_code(fullname)

    def _cached_code(self) -> CodeType | None:
        """None unless it was compiled from the source as it is now."""
        with suppress(OSError, EOFError, ValueError), open(self.cached, "rb", 0) as file:
            if (data := memoryview(file.read()))[:16] == self._header:
                code: CodeType = marshal.loads(data[16:])
                # As Python does, since the installation may have been moved.
                _imp._fix_co_filename(code, self.path)  # type: ignore[attr-defined]
                return code
        return None

    def _can_cache(self) -> bool:
        """Otherwise every start would compile the library."""
        folder = next(filter(Path.is_dir, Path(self.cached).parents))
        return not sys.dont_write_bytecode and os.access(folder, os.W_OK)
