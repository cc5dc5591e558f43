"""Which file imports which, in one state of a repository."""

from collections import deque
from functools import cached_property
from typing import NamedTuple

from hydra_gateway.tools.analysis.cache import FactCache
from hydra_gateway.tools.analysis.languages import language_of
from hydra_gateway.tools.analysis.languages.contract import Facts, Found, Import, Resolver
from hydra_gateway.tools.analysis.reports import Skipped
from hydra_gateway.tools.analysis.sources import Files

_STEERS_IMPORTS = (".json", "go.mod", "Cargo.toml")


class Links(NamedTuple):
    imports: frozenset[str]
    eager: frozenset[str]
    packages: frozenset[str]


class Graph:
    def __init__(self, files: Files, cache: FactCache, like: "Graph | None", afresh: bool) -> None:
        """`like` is an earlier graph, whose work is kept as far as it still holds."""
        self.files = files
        self.languages = {path: found for path in files.blobs if (found := language_of(path))}
        read, self.parsed = cache.facts(files, self.languages, afresh)
        self.facts = {p: each if isinstance(each, Facts) else Facts() for p, each in read.items()}
        self.skipped = {p: Skipped(p, str(e)) for p, e in read.items() if not isinstance(e, Facts)}
        self._resolvers: dict[str, Resolver] = {}
        self.links: dict[str, Links] = {}
        stale = list(self.facts)
        if like and not afresh and (changed := self._differences_within_layout(like)) is not None:
            self._resolvers, self.links = like._resolvers, dict(like.links)
            stale = [path for path in changed if path in self.facts]
        self.links.update((path, self._link(path)) for path in stale)

    @cached_property
    def importers(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path, links in self.links.items():
            for other in links.imports:
                found.setdefault(other, []).append(path)
        return found

    def resolve(self, path: str, wanted: Import) -> Found:
        """Where an import leads.

        `path` need not be in this graph, so one can ask what an import used to mean.
        """
        return self._resolver(path).resolve(path, wanted)

    def _resolver(self, path: str) -> Resolver:
        language = self.languages.get(path) or language_of(path)
        assert language
        if language.family not in self._resolvers:
            kin = {
                p: self.facts[p] for p, e in self.languages.items() if e.family == language.family
            }
            self._resolvers[language.family] = language.resolver(self.files, kin)
        return self._resolvers[language.family]

    def _link(self, path: str) -> Links:
        resolver, facts = self._resolver(path), self.facts[path]
        imports, eager, packages = set(resolver.neighbours(path, facts)), set[str](), set()
        for wanted in facts.imports:
            found = resolver.resolve(path, wanted)
            (eager if wanted.eager else imports).update(found.files)
            packages.add(found.package)
        eager.discard(path)
        return Links(
            frozenset(imports - {path} | eager), frozenset(eager), frozenset(packages - {""})
        )

    def _differences_within_layout(self, other: "Graph") -> list[str] | None:
        """The files that differ from another graph's.

        None if an import in an unchanged file could lead somewhere else now.
        """
        if self.files.blobs.keys() != other.files.blobs.keys():
            return None
        changed = self.files.differing(other.files)
        for path in changed:
            ours, theirs = self.facts.get(path, Facts()), other.facts.get(path, Facts())
            moved = (ours.namespace, ours.declares) != (theirs.namespace, theirs.declares)
            if moved or path.endswith(_STEERS_IMPORTS):
                return None
        return changed


class Graphs:
    def __init__(self, cache: FactCache) -> None:
        self._cache = cache
        self._recent: deque[Graph] = deque(maxlen=3)

    def of(self, files: Files, afresh: bool = False) -> Graph:
        if not afresh and (same := next((g for g in self._recent if g.files is files), None)):
            return same  # A turn starts from the files with which the last one ended.
        alike = (g for g in reversed(self._recent) if g.files.blobs.keys() == files.blobs.keys())
        self._recent.append(Graph(files, self._cache, next(alike, None), afresh))
        return self._recent[-1]
