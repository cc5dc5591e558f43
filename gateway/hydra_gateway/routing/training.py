"""Fitting weights.tsv to labelled messages. The same input always gives the same file.

python -m hydra_gateway.routing.training tests/routing/first_messages.tsv
"""

import math
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from hydra_gateway.routing.coding import WEIGHTS_FILE, features
from hydra_gateway.routing.reading import read
from hydra_gateway.routing.verdict import Route

_PASSES = 60
_STEP = 0.1
_DECAY = 0.002
# Single words are easy to overfit, so they learn more slowly than the cues.
_WORDING = ("word:", "pair:", "first:")
_WORDING_STEP = 0.05


def load(path: Path) -> list[list[str]]:
    """Rows of tab-separated fields, in which \\n stands for a line break."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line.replace("\\n", "\n").split("\t") for line in lines if not line.startswith("#")]


def fit(rows: Iterable[list[str]]) -> dict[str, float]:
    """Logistic regression of code against the rest, from rows of route and message."""
    examples = [
        (features(read(text)), label == Route.CODE)
        for label, text in sorted(rows, key=lambda row: row[1][::-1])  # Mixes the labels.
    ]
    seen = Counter(feature for found, _ in examples for feature in found)
    steps = {
        feature: _WORDING_STEP if feature.startswith(_WORDING) else _STEP
        for feature, count in seen.items()
        if count > 1
    }
    weights = dict.fromkeys(steps, 0.0)
    for done in range(_PASSES):
        pace = 1 - done / _PASSES
        for found, is_code in examples:
            known = [feature for feature in found if feature in weights]
            error = is_code - 1 / (1 + math.exp(-sum(weights[feature] for feature in known)))
            for feature in known:
                weights[feature] += pace * steps[feature] * (error - _DECAY * weights[feature])
    return weights


def render(weights: dict[str, float]) -> str:
    kept = sorted(item for item in weights.items() if abs(item[1]) >= 0.05)
    return "".join(f"{feature}\t{weight:.2f}\n" for feature, weight in kept)


if __name__ == "__main__":
    WEIGHTS_FILE.write_text(render(fit(load(Path(sys.argv[1])))), encoding="utf-8")
