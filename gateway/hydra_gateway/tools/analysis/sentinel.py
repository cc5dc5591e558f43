"""The sentinel: what a change breaks elsewhere. What was already wrong before it is left alone."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from hydra_channels.escapes import code
from hydra_gateway.tools.analysis.callers import Break, Callers
from hydra_gateway.tools.analysis.graph import Graph
from hydra_gateway.tools.analysis.languages.paths import folder_of, is_test
from hydra_gateway.tools.analysis.manifests import Manifests, assignments, is_example, is_manifest
from hydra_gateway.tools.analysis.outlines import Outlines
from hydra_gateway.tools.analysis.reports import (
    Breakage,
    Flag,
    Risk,
    SentinelReport,
    Skipped,
    shown,
)

_MOST_READ_CLOSELY, _MOST_FLAGS = 300, 200
_FROM_THE_SYSTEM = re.compile(
    r"HOME|PATH|USER(NAME|PROFILE)?|SHELL|TERM|LANG|PWD|TZ|TE?MP(DIR)?|CI|EDITOR|NO_COLOR|NODE_ENV"
    r"|(LOCAL)?APPDATA|OUT_DIR|VIRTUAL_ENV|MODE|DEV|PROD|SSR|(XDG|LC|CARGO|npm)_\w+|PYTHON\w+"
)


def is_from_the_system(variable: str) -> bool:
    return bool(_FROM_THE_SYSTEM.fullmatch(variable))


def concerns(path: str) -> bool:
    """Whether changing it could break anything that the sentinel looks for."""
    return not path.endswith((".md", ".rst", ".lock")) and (
        not path.endswith(".txt") or is_manifest(path)
    )


def inspect(old: Graph, new: Graph) -> SentinelReport:
    changed = old.files.differing(new.files)
    skipped = [new.skipped[path] for path in changed if path in new.skipped]
    source = [p for p in changed if (p in old.facts or p in new.facts) and p not in new.skipped]
    source.sort(key=lambda path: -len(old.importers.get(path, ())))
    closely, rest = source[:_MOST_READ_CLOSELY], source[_MOST_READ_CLOSELY:]
    skipped += [Skipped(path, "too many changed files to check its names") for path in rest]
    before = Outlines(old)
    after = Outlines(new, before)
    before.load(closely)
    after.load(closely)
    unparsed = list(_syntax(before, after, closely))
    # Half of a file that does not parse would seem to have been removed.
    broken = {each.path for each in unparsed}
    uses = Callers(before, after, [path for path in closely if path not in broken]).breaks()
    present = [path for path in source if path in new.facts]
    lost = [each for each in _lost_files(old, new, changed) if each.path not in broken]
    told = {(each.path, each.user) for each in lost}
    found = (
        *unparsed,
        *lost,
        *(each for each in uses if each.path not in broken and (each.path, each.user) not in told),
        *_dependencies(old, new, present, any(map(is_manifest, changed))),
        *_cycles(old, new, present),
        *_variables(old, new, present, any(map(is_example, changed))),
    )
    risky = (
        path
        for path in source
        if max(Risk.of(len(graph.importers.get(path, ()))) for graph in (old, new)) >= Risk.HIGH
    )
    return SentinelReport(_grouped(found), tuple(changed), tuple(risky), tuple(skipped))


def _grouped(breaks: Iterable[Break]) -> tuple[Flag, ...]:
    users: dict[tuple[Breakage, str, str], set[str]] = {}
    for each in breaks:
        users.setdefault(each[:3], set()).add(each.user)
    flags = [Flag(*key, tuple(sorted(who - {key[1]}))) for key, who in users.items()]
    flags.sort(key=lambda flag: (list(Breakage).index(flag.kind), flag.path, flag.problem))
    return tuple(flags[:_MOST_FLAGS])


def _syntax(before: Outlines, after: Outlines, paths: list[str]) -> Iterator[Break]:
    for path in paths:
        is_wrong = path in after.graph.facts and after[path].error_line
        # A new file may hold moved code that the grammar has never understood.
        sources = [path] if path in before.graph.facts else before.graph.facts.keys() & paths
        if is_wrong and not any(before[each].error_line for each in sources):
            problem = f"does not parse at line {after[path].error_line}"
            yield Break(Breakage.SYNTAX, path, problem, path)


def _lost_files(old: Graph, new: Graph, changed: list[str]) -> Iterator[Break]:
    users = {*changed, *(user for path in changed for user in old.importers.get(path, ()))}
    for user in users & new.facts.keys():
        had = {each.target for each in old.facts[user].imports} if user in old.facts else set()
        for wanted in new.facts[user].imports:
            now = new.resolve(user, wanted)
            if wanted.optional or now.files:
                continue
            meant = old.resolve(user, wanted).files
            if meant and not (now.package and user in changed):
                is_gone = meant[0] not in new.files.blobs
                problem = "is gone" if is_gone else f"no longer provides {code(wanted.target)}"
                yield Break(Breakage.REMOVED, meant[0], f"{problem}, but still imported", user)
            elif (
                now.missing
                and wanted.target not in had
                and not _is_generated(new, user, wanted.target)
            ):
                problem = f"imports {code(wanted.target)}, which is not there"
                yield Break(Breakage.REMOVED, user, problem, user)


def _is_generated(graph: Graph, user: str, target: str) -> bool:
    git, place = graph.files.git, f"{folder_of(user) or '.'}/{target}"
    return bool(git and "/" in target and git.ignored([place]))


def _dependencies(old: Graph, new: Graph, paths: list[str], redeclared: bool) -> Iterator[Break]:
    # One that the project imported already is evidently there, under whatever name.
    familiar = {
        (old.languages[p].family, name) for p in old.links for name in old.links[p].packages
    }
    wanted = [
        (new.languages[path].family, found.package, path)
        for path in (new.facts if redeclared else paths)
        for each in new.facts[path].imports
        if not each.optional and (found := new.resolve(path, each)).package
    ]
    if not redeclared and all(each[:2] in familiar for each in wanted):
        return
    now = Manifests(new.files)
    then = Manifests(old.files) if redeclared else now
    dropped = [each for each in then.dependencies if each not in now.dependencies]
    for family, package, path in dict.fromkeys(wanted):
        lost = next((d for d in dropped if d.family == family and d.provides(package)), None)
        is_new = (family, package) not in familiar and family in now.families.values()
        if (lost or is_new) and not now.declare(family, package, path):
            if lost:
                problem = f"no longer declares {code(lost.name)}, which is still imported"
                yield Break(Breakage.DEPENDENCY, lost.manifest, problem, path)
            else:
                problem = f"imports {code(package)}, which is not a declared dependency"
                yield Break(Breakage.DEPENDENCY, path, problem, path)


def _cycles(old: Graph, new: Graph, paths: list[str]) -> Iterator[Break]:
    """The import cycles that a change adds.

    Within Java, Kotlin, Rust or one Go package, cycles are ordinary.
    """
    told: set[frozenset[str]] = set()
    steps_then, steps_now = _steps(old), _steps(new)
    # When code that was in a cycle moves to a new file, the cycle is not new.
    cut = ((p, step) for p in old.facts for step in steps_then(p) - steps_now(p))
    has_moved_one = cache(lambda: any(_way(steps_then, step, p) for p, step in cut))
    for path in paths:
        if (family := new.languages[path].family) in ("jvm", "rust"):
            continue
        unit = f"{folder_of(path)}/" if family == "go" else path
        for step in sorted(steps_now(unit) - steps_then(unit)):
            if not (path in old.facts and step in old.facts) and has_moved_one():
                continue
            if (way := _way(steps_now, step, unit)) and frozenset(way) not in told:
                told.add(frozenset(way))
                names = [shown(each) for each in (unit, *way)]
                names[4:-1] = ["…"] if len(names) > 6 else names[4:-1]
                yield Break(Breakage.CYCLE, path, f"new import cycle, {' → '.join(names)}", path)


def _steps(graph: Graph) -> Callable[[str], frozenset[str]]:
    """What loading a file, or a Go package's folder, loads in its turn."""
    packages: dict[str, frozenset[str]] = {}
    for path, links in graph.links.items():
        if path.endswith(".go") and not path.endswith("_test.go"):
            unit, loaded = f"{folder_of(path)}/", {f"{folder_of(each)}/" for each in links.eager}
            packages[unit] = packages.get(unit, frozenset()) | loaded
    links_of = graph.links.get
    return lambda unit: (
        found.eager if (found := links_of(unit)) else packages.get(unit, frozenset())
    )


def _way(steps: Callable[[str], frozenset[str]], start: str, end: str) -> list[str] | None:
    came_from, waiting = {start: ""}, deque([start])
    while waiting:
        if (here := waiting.popleft()) == end:
            way = [here]
            while came_from[way[0]]:
                way.insert(0, came_from[way[0]])
            return way
        for step in sorted(steps(here).difference(came_from)):
            came_from[step] = here
            waiting.append(step)
    return None


def _variables(old: Graph, new: Graph, paths: list[str], relisted: bool) -> Iterator[Break]:
    paths = [
        p for p in (new.facts if relisted else paths) if new.facts[p].variables and not is_test(p)
    ]
    if not paths or not (examples := sorted(filter(is_example, new.files.blobs), key=len)):
        return
    listed, was_listed = _listed(new), _listed(old)
    familiar = {name for facts in old.facts.values() for name in facts.variables} - was_listed
    for path in paths:
        for name in set(new.facts[path].variables) - listed - familiar:
            if not is_from_the_system(name):
                problem = f"reads {code(name)}, which is missing from {shown(examples[0])}"
                yield Break(Breakage.VARIABLE, path, problem, path)


def _listed(graph: Graph) -> set[str]:
    texts = graph.files.texts(filter(is_example, graph.files.blobs))
    return {name for _, text in texts for name in assignments(text, commented=True)}
