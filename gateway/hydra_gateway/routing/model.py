"""A linear model of which route a message wants. tests/routing/training.py fits it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

WEIGHTS_FILE = Path(__file__).with_name("weights.tsv")

Weights = Mapping[str, Sequence[float]]
"""For each feature, what it adds to code and to computer. Chat is the zero they are set against."""


class Chances(NamedTuple):
    code: float
    computer: float
    chat: float


def chances(features: Iterable[str], weights: Weights) -> Chances:
    code = computer = 0.0
    for feature in features:
        if weight := weights.get(feature):
            code += weight[0]
            computer += weight[1]
    top = max(code, computer, 0.0)
    code, computer, chat = math.exp(code - top), math.exp(computer - top), math.exp(-top)
    total = code + computer + chat
    return Chances(code / total, computer / total, chat / total)


@cache
def shipped_weights() -> Weights:
    rows = map(str.split, WEIGHTS_FILE.read_text(encoding="utf-8").splitlines())
    return {feature: (float(code), float(computer)) for feature, code, computer in rows}
