"""The map: a graph as people and models read it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse, islice

from hydra_gateway.tools.analysis.graph import Graph
from hydra_gateway.tools.analysis.languages.paths import is_test, join, name_of
from hydra_gateway.tools.analysis.reports import CodeMap, Entry, Risk, Skipped, shown

_BUSIEST = 10
_TEST_AFFIX = re.compile(r"^test_|[._](?:test|spec)$|(?:Tests?|Spec|IT)$")
_NOT_A_CASE = ("__init__.py", "conftest.py")


def describe(graph: Graph, paths: Sequence[str] | None) -> CodeMap:
    counts = {path: len(graph.importers.get(path, ())) for path in graph.facts}
    if paths is None:
        ranked = sorted(filter(counts.get, counts), key=lambda p: (-counts[p], p))
        paths = list(islice(filterfalse(is_test, ranked), _BUSIEST))
    found = [_find(graph, path) for path in dict.fromkeys(paths)]
    tests = _Tests(graph)
    risks: Counter[Risk] = Counter()
    for importers, files in Counter(counts.values()).items():
        risks[Risk.of(importers)] += files
    return CodeMap(
        tuple(_entry(graph, each, tests) for each in found if isinstance(each, str)),
        tuple(each for each in found if isinstance(each, Skipped)),
        tuple(Counter(each.name for each in graph.languages.values()).most_common()),
        sum(len(links.imports) for links in graph.links.values()),
        tuple(risks[each] for each in Risk),
        graph.parsed,
        tuple(graph.skipped.values()),
    )


class _Tests:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        likely = (p for p in graph.facts if "est" in p or "pec" in p or "IT." in p or "e2e" in p)
        self._all = {p for p in likely if is_test(p) and not p.endswith(_NOT_A_CASE)}
        self._by_subject: dict[str, list[str]] = {}
        for test in self._all:
            if (subject := _TEST_AFFIX.sub("", _stem(test))) != _stem(test):
                self._by_subject.setdefault(subject, []).append(test)

    def covering(self, path: str) -> tuple[str, ...]:
        graph = self._graph
        importers, family = graph.importers.get(path, []), graph.languages[path].family
        named = self._by_subject.get(_stem(path), ())
        direct = {*importers, *(test for test in named if graph.languages[test].family == family)}
        further = {test for each in importers for test in graph.importers.get(each, ())} - direct
        own = [path] if graph.facts[path].tests_itself else []
        others = self._all - {path}
        return (*own, *sorted(direct & others), *sorted(further & others))


def _stem(path: str) -> str:
    return name_of(path).rpartition(".")[0]


def _find(graph: Graph, asked: str) -> str | Skipped:
    """A path from the root, or failing that the one file whose path ends so."""
    if (path := join(asked)) in graph.facts:
        return graph.skipped.get(path, path)
    if path in graph.files.blobs:
        return Skipped(asked, "not in a language that the map reads")
    ending = f"/{path.lower()}"
    fitting = sorted(each for each in graph.facts if f"/{each.lower()}".endswith(ending))
    if len(fitting) == 1:
        return graph.skipped.get(fitting[0], fitting[0])
    if fitting:
        more = f" and {len(fitting) - 8} more" if len(fitting) > 8 else ""
        return Skipped(asked, f"could be {', '.join(map(shown, fitting[:8]))}{more}")
    return Skipped(asked, "no such file in this project")


def _entry(graph: Graph, path: str, tests: _Tests) -> Entry:
    links = graph.links[path]
    return Entry(
        path,
        graph.languages[path].name,
        tuple(sorted(links.imports)),
        tuple(sorted(graph.importers.get(path, ()))),
        tuple(sorted(links.packages)),
        graph.facts[path].variables,
        tests.covering(path),
    )
