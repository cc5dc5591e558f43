"""A closer reading of the few files that a change concerns, in one state of a repository."""

import ast
import re
import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from ast_grep_py import SgNode

from hydra_gateway.tools.analysis.graph import Graph
from hydra_gateway.tools.analysis.languages import syntax
from hydra_gateway.tools.analysis.languages.contract import (
    Definition,
    Import,
    Interface,
    Language,
    Use,
)

_LONGEST_SEARCH = 300


class Outline:
    def __init__(self, text: str, language: Language) -> None:
        self.text, self.language = text, language

    @cached_property
    def root(self) -> SgNode:
        return syntax.parse(self.text, self.language.grammar)

    @cached_property
    def definitions(self) -> dict[str, list[Definition]]:
        found: dict[str, list[Definition]] = {}
        for each in self.language.definitions(self.root):
            found.setdefault(each.name, []).append(each)
        return found

    @cached_property
    def interface(self) -> Interface:
        return self.language.interface(self.root) if self.language.interface else Interface()

    @cached_property
    def error_line(self) -> int | None:
        """Where it first fails to parse."""
        complaint = _python_error(self.text) if self.language.grammar == "python" else None
        if self.language.grammar == "python" and not complaint:
            return None
        if isinstance(complaint, IndentationError):
            return complaint.lineno or 1
        # Python's own word is not enough, since the project's Python may be newer than ours.
        supplied = self.root.find(regex="^$") if self.text.strip() else None
        if not (wrong := self.root.find(kind="ERROR") or supplied):
            return None
        return (complaint and complaint.lineno) or wrong.range().start.line + 1


class Origin(NamedTuple):
    """Where a use leads: to definitions, or to a name that the file lacks."""

    path: str
    name: str
    definitions: tuple[Definition, ...] = ()
    is_missing: bool = False


class Outlines:
    def __init__(self, graph: Graph, earlier: "Outlines | None" = None) -> None:
        """What is the same in the `earlier` state is read only once."""
        self.graph, self._earlier = graph, earlier
        self._by_blob: dict[tuple[str, str], Outline] = earlier._by_blob if earlier else {}
        self._known: dict[str, Outline] = {}

    def load(self, paths: Iterable[str]) -> None:
        """Read many files at once, since each call starts git."""
        wanted = {path for path in paths if path in self.graph.facts} - self._known.keys()
        keys = {path: (path, self.graph.files.blobs[path]) for path in wanted}
        for path, text in self.graph.files.texts(p for p in keys if keys[p] not in self._by_blob):
            readable = "" if path in self.graph.skipped else text
            self._by_blob[keys[path]] = Outline(readable, self.graph.languages[path])
        self._known.update((path, self._by_blob[key]) for path, key in keys.items())

    def __getitem__(self, path: str) -> Outline:
        if path not in self._known:
            self.load([path])
        return self._known[path]

    def follow(self, path: str, use: Use, seen: set[object] | None = None) -> Origin | None:
        """Follow a use through re-exports.

        None if it leads out of the project, or cannot be told.
        """
        seen = set() if seen is None else seen
        self.load(self.graph.links[path].imports)
        module = self._module(path, use.target)
        if not use.names:  # CommonJS calls the module itself.
            own = module and use.call and self._within(module, ("default",), seen)
            return own if own and not own.is_missing else None
        found = self._within(module, use.names, seen) if module else None
        if self.graph.languages[path].family == "python" and (not found or found.is_missing):
            inner = use.target + ("" if use.target.endswith(".") else ".") + use.names[0]
            place = self.graph.resolve(path, Import(inner))
            if not place.missing and not place.package:
                return self.follow(path, Use(inner, use.names[1:]), seen)
        return found

    def _lost(self, module: str, name: str) -> bool:
        """Whether a module no longer has a name.

        Even one with exports that cannot be read does not make a name that it never mentions.
        """
        if not self._earlier or module not in self._earlier.graph.facts:
            return False
        was = self._earlier[module].interface
        is_named = re.search(rf"\b{re.escape(name)}\b", self[module].text)
        return was.is_open and name in was.exports and not is_named

    def _module(self, path: str, target: str) -> str | None:
        files = self.graph.resolve(path, Import(target)).files
        is_read = files and files[0] in self.graph.facts and files[0] not in self.graph.skipped
        return files[0] if is_read else None

    def _within(self, module: str, names: tuple[str, ...], seen: set[object]) -> Origin | None:
        outline = self[module]
        if ".".join(names[:2]) in outline.interface.exports:  # A member of an exported object.
            names = (".".join(names[:2]), *names[2:])
        name = names[0]
        missing = Origin(module, name, is_missing=True)
        if (module, name) in seen:
            return missing
        if len(seen) > _LONGEST_SEARCH:
            return None
        seen.add((module, name))
        source = outline.interface.exports.get(name)
        if isinstance(source, Use):
            found = self.follow(module, Use(source.target, source.names + names[1:]), seen)
            # If that is broken, it is this module's own import that gets the flag.
            return None if found and found.is_missing and len(names) == 1 else found
        if source:
            own = [each for each in outline.definitions.get(source, ()) if not each.owner]
            return Origin(module, name, tuple(own)) if len(names) == 1 else None
        unsure = name.startswith("__") or (
            outline.interface.is_open and not self._lost(module, name)
        )
        for target in outline.interface.stars:
            other = self._module(module, target)
            found = self._within(other, names, seen) if other else None
            if found and (not found.is_missing or found.name != name):
                return found
            unsure |= not found
        return None if unsure else missing


def _python_error(text: str) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return None
    return None
