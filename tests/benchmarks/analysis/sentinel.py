"""How many generated breakages the sentinel catches, and how many harmless edits it flags.

python -m tests.benchmarks.analysis.sentinel [tuning]
"""

import json
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from random import Random

from hydra_gateway.tools.analysis.jobs import Jobs
from tests.benchmarks.analysis.packages import CACHE, chosen, node_tools, repository, run
from tests.benchmarks.analysis.python_edits import PythonEdits
from tests.support.analysis import put

EACH = 2
TOO_SLOW = ("django", "webpack")  # To generate edits for.


def edits(package, folder):
    if not package.source:
        return PythonEdits(folder, Random(1)).kinds()
    script, compiler = Path(__file__).with_name("script_edits.cjs"), node_tools() / "typescript"
    return json.loads(run("node", script, compiler, package.source, EACH, cwd=folder))


def score(package):
    """For each edit: its kind, whether it is a breakage, whether it was flagged, its CPU time."""
    jobs, results = Jobs(CACHE / "map.db"), []
    for kind, (expected, candidates) in edits(package, folder := repository(package)).items():
        for edit in islice(candidates, EACH):
            before = {n: (folder / n).read_bytes() if (folder / n).exists() else None for n in edit}
            put(folder, edit)
            began = time.process_time()
            flags = jobs.sentinel(folder, "HEAD", None).flags
            # A breakage counts as caught only by a flag of its own kind.
            is_flagged = any(expected in (None, flag.kind) for flag in flags)
            results.append((kind, bool(expected), is_flagged, time.process_time() - began))
            put(folder, before)
            if is_flagged != bool(expected):
                said = [flag.line for flag in flags[:2]]
                print(f"  {package}, {kind}: {list(edit)[-2:]} {said}", file=sys.stderr)
    print(f"  {package}: {Counter(each[1:3] for each in results)}", file=sys.stderr)
    return results


def main():
    tried, flagged, seconds = Counter(), Counter(), []
    packages = [each for each in chosen() if each.name not in TOO_SLOW]
    node_tools()
    with ProcessPoolExecutor(4) as pool:
        for package, results in zip(packages, pool.map(score, packages), strict=True):
            language = "JS/TS" if package.source else "Python"
            for kind, is_breakage, is_flagged, cpu in results:
                seconds.append(cpu)
                for row in (kind, "All breakages" if is_breakage else "All harmless edits"):
                    tried[row, language] += 1
                    flagged[row, language] += is_flagged
    print("| Flagged | Python | JS/TS |")
    for kind in sorted(dict.fromkeys(k for k, _ in tried), key=lambda k: k.startswith("All")):
        cells = (f"{flagged[kind, each]} of {tried[kind, each]}" for each in ("Python", "JS/TS"))
        print(f"| {kind} | {' | '.join(cells)} |")
    print(f"CPU seconds an edit: median {statistics.median(seconds):.2f}, most {max(seconds):.1f}")


if __name__ == "__main__":
    main()
