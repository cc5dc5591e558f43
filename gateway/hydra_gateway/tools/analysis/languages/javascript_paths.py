"""Which file a JavaScript or TypeScript import means: relative, aliased, or in a workspace."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hydra_gateway.tools.analysis.documents import json_in, table
from hydra_gateway.tools.analysis.languages.contract import Facts, Found, Import
from hydra_gateway.tools.analysis.languages.paths import (
    first_in,
    folder_of,
    is_test,
    join,
    name_of,
    upwards,
)
from hydra_gateway.tools.analysis.sources import Files

_BUILT_IN = set(
    """assert async_hooks buffer bun child_process cluster console constants crypto dgram
    diagnostics_channel dns domain events fs http http2 https inspector module net os path
    perf_hooks process punycode querystring readline repl stream string_decoder sys timers tls
    trace_events tty url util v8 vm wasi worker_threads zlib""".split()  # noqa: SIM905
)
_TYPED, _PLAIN = (".ts", ".tsx"), (".js", ".jsx", ".mjs", ".cjs")
_COMPILED_FROM = {"js": (".ts", ".tsx"), "jsx": (".tsx",), "mjs": (".mts",), "cjs": (".cts",)}
_CONFIGS = ("tsconfig.json", "jsconfig.json")


class JavaScriptResolver:
    def __init__(self, files: Files, facts: Mapping[str, Facts]) -> None:
        self._files = files.blobs
        wanted = (
            path
            for path in files.blobs
            if path.endswith(".json") and name_of(path).startswith(("package.", "tsco", "jsco"))
        )
        self._documents = {path: json_in(text) for path, text in files.texts(wanted)}
        self._workspaces = {
            str(document["name"]): folder_of(path)
            for path, document in sorted(self._documents.items(), reverse=True)
            if name_of(path) == "package.json" and "name" in document and not is_test(path)
        }
        self._known: dict[tuple[str, str, bool], Found] = {}

    def resolve(self, path: str, wanted: Import) -> Found:
        key = (folder_of(path), wanted.target.partition("?")[0], path.endswith(("ts", "tsx")))
        if key not in self._known:
            self._known[key] = self._find(*key)
        return self._known[key]

    def neighbours(self, path: str, facts: Facts) -> Iterable[str]:
        return ()

    def _find(self, folder: str, target: str, typed: bool) -> Found:
        if target.startswith("."):
            is_folder = target.endswith(("/", "."))
            found = self._file(join(folder, target), typed, is_folder)
            return Found((found,)) if found else Found(missing=True)
        package = "/".join(target.split("/")[: 2 if target.startswith("@") else 1])
        if package in _BUILT_IN or ":" in package:
            return Found()
        aliased = list(self._aliased(folder, target))
        for place in (*aliased, *self._elsewhere(folder, target, package)):
            if found := self._file(place, typed):
                return Found((found,))
        is_alias = target.startswith(("@/", "~", "#", "$", "/")) or package in self._workspaces
        return Found() if is_alias else Found(package=package)

    def _file(self, place: str, typed: bool, is_folder: bool = False) -> str | None:
        endings = (*_TYPED, ".d.ts", *_PLAIN) if typed else (*_PLAIN, *_TYPED, ".d.ts")
        stem, _, ending = place.rpartition(".")
        sources = [stem + each for each in _COMPILED_FROM.get(ending, ())]
        exact = [*sources, place] if typed else [place, *sources]
        declared = [f"{stem}.d.{ending[:-2]}ts"] if sources else []
        as_file = (*exact, *declared, *(place + each for each in (*endings, ".json")))
        if not is_folder and (found := first_in(self._files, as_file)):
            return found
        manifest = self._documents.get(join(place, "package.json"), {})
        mains = (manifest.get(key) for key in ("source", "main", "module", "types"))
        starts = [join(place, main) for main in mains if isinstance(main, str)]
        starts += [join(place, "index"), *([join(place, "src/index")] if manifest else [])]
        return first_in(self._files, (each + end for each in starts for end in ("", *endings)))

    def _aliased(self, folder: str, target: str) -> Iterator[str]:
        """Where an import may lead, by the nearest tsconfig's `paths` and `baseUrl`."""
        nearest = (join(up, name) for up in upwards(folder) for name in _CONFIGS)
        base, aliases, home = None, None, ""
        for config in self._lineage(first_in(self._documents, nearest) or "", set()):
            options = table(self._documents[config], "compilerOptions")
            if base is None and isinstance(options.get("baseUrl"), str):
                base = join(folder_of(config), options["baseUrl"])
            if aliases is None and "paths" in options:
                aliases, home = table(options, "paths"), folder_of(config)
        for place in _mapped(aliases or {}, target):
            yield join(home if base is None else base, place)
        if base is not None:
            yield join(base, target)

    def _lineage(self, config: str, seen: set[str]) -> Iterator[str]:
        if config in self._documents and config not in seen:
            seen.add(config)
            yield config
            document = self._documents[config]
            for other in _strings([document.get("extends"), document.get("references")]):
                place = join(folder_of(config), other)
                yield from self._lineage(place.removesuffix(".json") + ".json", seen)

    def _elsewhere(self, folder: str, target: str, package: str) -> Iterator[str]:
        """Where an import may lead, by a package.json's `imports` or as another local package."""
        nearest = (join(up, "package.json") for up in upwards(folder))
        if target.startswith("#") and (own := first_in(self._documents, nearest)):
            places = _mapped(table(self._documents[own], "imports"), target)
            yield from (join(folder_of(own), place) for place in places)
        if (home := self._workspaces.get(package)) is not None:
            inner = "." + target[len(package) :]
            exports = self._documents[join(home, "package.json")].get("exports")
            has_paths = isinstance(exports, dict) and any(key.startswith(".") for key in exports)
            mapping = exports if isinstance(exports, dict) and has_paths else {".": exports}
            for place in (*_mapped(mapping, inner), inner, f"src/{inner}"):
                yield join(home, place)


def _mapped(patterns: Mapping[str, Any], target: str) -> Iterator[str]:
    for pattern in sorted(patterns, key=lambda each: ("*" in each, -each.find("*"))):
        before, star, after = pattern.partition("*")
        if target.startswith(before) and target.endswith(after) if star else target == pattern:
            middle = target[len(before) : len(target) - len(after)]
            yield from (place.replace("*", middle) for place in _strings(patterns[pattern]))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
