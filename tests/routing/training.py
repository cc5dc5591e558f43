"""Fitting the router's weights to labelled messages. The same input always gives the same file.

python -m tests.routing.training             rewrites weights.tsv
python -m tests.routing.training --validate  cross-validates, and writes nothing
"""

import argparse
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from hydra_gateway.core.routing import Route, desktop
from hydra_gateway.core.routing.clauses import read
from hydra_gateway.core.routing.model import WEIGHTS_FILE, Chances, Weights, chances, features
from hydra_gateway.core.routing.router import decide

_FOLDS = 5
_PASSES = 10
_STEP = 0.1
_DECAY = 0.1

Rows = Sequence[Sequence[str]]


def load(name: str) -> list[list[str]]:
    """Rows of tab-separated fields, in which \\n stands for a line break."""
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.replace("\\n", "\n").split("\t") for line in lines if not line.startswith("#")]


def fit(rows: Rows) -> Weights:
    """Three-class logistic regression, from rows of route and message."""
    examples = [(_features(text), label) for label, text in _shuffled(rows)]
    seen = Counter(feature for found, _ in examples for feature in found)
    weights = {feature: [0.0, 0.0] for feature, count in seen.items() if count > 1}
    for done in range(_PASSES):
        step = _STEP * (1 - done / _PASSES)
        for found, label in examples:
            chance = chances(found, weights)
            code = (label == Route.CODE) - chance.code
            computer = (label == Route.COMPUTER) - chance.computer
            for feature in found:
                if weight := weights.get(feature):
                    # Chat stays at zero, so its share of the step moves the other two instead.
                    kept = 1 - step * _DECAY / seen[feature]
                    weight[0] = weight[0] * kept + step * (2 * code + computer)
                    weight[1] = weight[1] * kept + step * (2 * computer + code)
    return weights


def render(weights: Weights) -> str:
    return "".join(
        f"{feature}\t{code:.2f}\t{computer:.2f}\n"
        for feature, (code, computer) in sorted(weights.items())
        if max(abs(code), abs(computer)) >= 0.05
    )


def held_out(rows: Rows) -> Iterator[tuple[str, str, Chances]]:
    """Each row, with its chances under weights that were fitted without it."""
    mixed = _shuffled(rows)
    for fold in range(_FOLDS):
        weights = fit([row for at, row in enumerate(mixed) if at % _FOLDS != fold])
        for label, text in mixed[fold::_FOLDS]:
            yield label, text, chances(_features(text), weights)


def validate(rows: Rows) -> None:
    routed: Counter[tuple[str, str]] = Counter()
    near_misses = []
    for label, text, chance in held_out(rows):
        message = read(text)
        routed[label, decide(message, chance, None, has_image=False).route] += 1
        if label != Route.COMPUTER:
            near_misses.append((desktop.chance_needed(message) - chance.computer, text))
    for (label, chosen), count in sorted(routed.items()):
        print(f"{label} -> {chosen}: {count}")
    print("Chat and code closest to the desktop route, by margin:")
    for margin, text in sorted(near_misses)[:10]:
        print(f"{margin:.3f} {text!r}")


@cache
def _features(text: str) -> list[str]:
    return features(read(text))


def _shuffled(rows: Rows) -> Rows:
    return sorted(rows, key=lambda row: (zlib.crc32(row[1].encode()), row[1]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--validate", action="store_true")
    first_messages = load("first_messages.tsv")
    if parser.parse_args().validate:
        validate(first_messages)
    else:
        WEIGHTS_FILE.write_text(render(fit(first_messages)), encoding="utf-8")
