"""Preflight's probes: what a project asks for, beside what this machine has.

None runs the project's code, and none reports a variable's value.
"""

import os
from collections.abc import Iterator

from hydra_gateway.tools.analysis.graph import Graph
from hydra_gateway.tools.analysis.languages.paths import folder_of, is_test, join
from hydra_gateway.tools.analysis.manifests import Manifests, assignments, is_example
from hydra_gateway.tools.analysis.probes.dependencies import dependencies
from hydra_gateway.tools.analysis.probes.runtimes import runtimes
from hydra_gateway.tools.analysis.probes.services import services
from hydra_gateway.tools.analysis.reports import Probe, Subject
from hydra_gateway.tools.analysis.sentinel import is_from_the_system
from hydra_gateway.tools.analysis.sources import read_text

_MOST_OF_EACH = 150


def probe(graph: Graph) -> tuple[Probe, ...]:
    files, manifests = graph.files, Manifests(graph.files)
    examples = {
        p: assignments(files.text(p)) for p in files.blobs if is_example(p) and not is_test(p)
    }
    homes = sorted({"", *map(folder_of, examples)})
    private = (join(home, name) for home in homes for name in (".env", ".env.local"))
    actual = {path: assignments(read_text(files.folder, path)) for path in private}
    families = {each.family for each in graph.languages.values()}
    families.update(family for path, family in manifests.families.items() if not is_test(path))
    found: list[Probe] = []
    for group in (
        list(runtimes(files, families)),
        list(dependencies(files, manifests)),
        list(_variables(graph, examples, actual)),
        list(services(files, examples, actual)),
    ):
        group.sort(key=lambda each: (False, None, True).index(each.present))
        found += group[:_MOST_OF_EACH]
        if (more := len(group) - _MOST_OF_EACH) > 0:
            found.append(Probe(group[0].subject, f"{more} more", "", "not listed", None))
    return tuple(found)


def _variables(
    graph: Graph, examples: dict[str, dict[str, str]], actual: dict[str, dict[str, str]]
) -> Iterator[Probe]:
    listed = {name: f"listed in {path}" for path, names in examples.items() for name in names}
    read = {
        name: f"read by {path}"
        for path in sorted(graph.facts, reverse=True)
        for name in graph.facts[path].variables
        if not is_test(path) and not is_from_the_system(name)
    }
    for name in sorted({*listed, *read}):
        sources = {**actual, "the agent's environment": os.environ}
        place = next((where for where, values in sources.items() if values.get(name)), None)
        wanted = ", ".join(filter(None, (read.get(name), listed.get(name))))
        yield Probe(
            Subject.VARIABLE, name, wanted, f"set in {place}" if place else "not set", bool(place)
        )
