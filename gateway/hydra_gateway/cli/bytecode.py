"""Importing the two best documented libraries as `python -OO` would, without their docstrings.

Those are a twentieth of the daemon's memory. The flag itself would also remove Hydra's assertions.
"""

import os
import sys
from importlib import machinery
from importlib.util import find_spec
from types import CodeType
from typing import Any

_LIBRARIES = ("sqlalchemy", "telegram")


def leave_out_docstrings() -> None:
    """Call before those libraries are imported. The first start compiles them again."""
    specs = filter(None, map(find_spec, _LIBRARIES))
    folders = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    # Where the result cannot be kept, every start would have to compile them.
    kept = [each for each in folders if os.access(each, os.W_OK) and not sys.dont_write_bytecode]
    prefixes = tuple(each + os.sep for each in kept)

    def finder_for(folder: str) -> machinery.FileFinder:
        if not (folder + os.sep).startswith(prefixes):
            raise ImportError
        extensions = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
        return machinery.FileFinder(folder, extensions, (_Loader, machinery.SOURCE_SUFFIXES))

    sys.path_hooks.insert(0, finder_for)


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
