"""Importing the large libraries as `python -OO` would: without their docstrings and assertions.

The docstrings are a sixteenth of the daemon's memory. With `-OO` itself, Hydra would lose its own.
"""

import os
import sys
from importlib import machinery
from importlib.util import find_spec
from pathlib import Path
from types import CodeType
from typing import Any

_LIBRARIES = ("anyio", "httpcore", "httpx", "sqlalchemy", "telegram")


def leave_out_docstrings() -> None:
    """Call before those libraries are imported. The first start compiles them again."""
    specs = filter(None, map(find_spec, _LIBRARIES))
    folders = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    prefixes = tuple(each + os.sep for each in folders if _can_keep_bytecode(each))

    def finder_for(folder: str) -> machinery.FileFinder:
        if not (folder + os.sep).startswith(prefixes):
            raise ImportError
        extensions = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
        return machinery.FileFinder(folder, extensions, (_Loader, machinery.SOURCE_SUFFIXES))

    sys.path_hooks.insert(0, finder_for)


def _can_keep_bytecode(folder: str) -> bool:
    """Where it cannot be kept, every start would have to compile the library."""
    cache = Path(folder, "__pycache__")
    return not sys.dont_write_bytecode and os.access(cache if cache.exists() else folder, os.W_OK)


class _Loader(machinery.SourceFileLoader):
    """Compiles as `-OO` does, and keeps the result in the files that it uses."""

    def source_to_code(self, *arguments: Any, **options: Any) -> CodeType:  # type: ignore[override]
        options["_optimize"] = 2
        return super().source_to_code(*arguments, **options)

    def get_data(self, path: str) -> bytes:
        return super().get_data(_optimized(path))

    def set_data(self, path: str, *arguments: Any, **options: Any) -> None:
        super().set_data(_optimized(path), *arguments, **options)


def _optimized(path: str) -> str:
    ending = f".{sys.implementation.cache_tag}.pyc"
    return f"{path.removesuffix('pyc')}opt-2.pyc" if path.endswith(ending) else path
