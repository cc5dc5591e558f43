"""How far the map's edges agree with grimp's and dependency-cruiser's.

python -m tests.benchmarks.analysis.agreement [tuning]
"""

import json
import sys

import grimp

from hydra_gateway.tools.analysis.jobs import Jobs
from tests.benchmarks.analysis.packages import CACHE, chosen, node_tools, repository, run
from tests.support.coding import git

_CODE = (".py", ".js", ".cjs", ".mjs", ".jsx", ".ts", ".tsx")


def by_grimp(package, folder):
    def file(module):
        path = module.replace(".", "/")
        return f"{path}/__init__.py" if (folder / path / "__init__.py").exists() else f"{path}.py"

    sys.path.insert(0, str(folder))
    graph = grimp.build_graph(package.name, cache_dir=None)
    sys.path.pop(0)
    imported = graph.find_modules_directly_imported_by
    edges = {(file(module), file(other)) for module in graph.modules for other in imported(module)}
    return edges, set(map(file, graph.modules))


def by_cruiser(package, folder):
    program = node_tools() / ".bin" / "depcruise"
    options = ("--no-config", "--ts-pre-compilation-deps", "--output-type", "json")
    modules = json.loads(run(program, package.source, *options, cwd=folder))["modules"]
    edges = {
        (module["source"], each["resolved"])
        for module in modules
        for each in module["dependencies"]
        if not each["couldNotResolve"] and not each["coreModule"]
    }
    return edges, {module["source"] for module in modules}


def by_hydra(folder):
    paths = [path for path in git(folder, "ls-files").splitlines() if path.endswith(_CODE)]
    entries = Jobs(CACHE / "map.db").map(folder, paths, True).entries
    return {(entry.path, other) for entry in entries for other in entry.imports}


def main():
    print("| Package | Their edges | Ours | Theirs that we find | Ours that they find | Left out |")
    for package in chosen():
        folder = repository(package)
        theirs, seen = (by_cruiser if package.source else by_grimp)(package, folder)
        theirs, ours = {edge for edge in theirs if edge[0] != edge[1]}, by_hydra(folder)
        # grimp does not enter a folder with no `__init__.py`, so it has no opinion on those.
        unseen = {edge for edge in ours if not seen.issuperset(edge)}
        ours -= unseen
        both = len(ours & theirs)
        shares = f"{both / len(theirs):.2%} | {both / len(ours):.2%}"
        print(f"| {package} | {len(theirs):,} | {len(ours):,} | {shares} | {len(unseen)} |")
        for name, edges in (("only theirs", theirs - ours), ("only ours", ours - theirs)):
            for edge in sorted(edges)[:5]:
                print(f"  {name}: {' -> '.join(edge)}", file=sys.stderr)


if __name__ == "__main__":
    main()
