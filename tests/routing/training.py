"""Fitting the router's weights, and measuring it. See CONTRIBUTING.md.

python -m tests.routing.training fit FOLDER      rewrites weights.bin; needs SciPy and a model
python -m tests.routing.training tuning FOLDER   measures on the sources kept for tuning
python -m tests.routing.training checking FOLDER   measures on benchmarks, for counts only
python -m tests.routing.training unseen FOLDER   measures on those kept for the published figure
python -m tests.routing.training lookalikes FOLDER   measures on commits to other apps
"""

import argparse
import re
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from hydra_gateway.core.routing import route
from hydra_gateway.core.routing.clauses import read
from hydra_gateway.core.routing.model import (
    DESKTOP_VERBS,
    WEIGHT_UNIT,
    WEIGHTS_FILE,
    Weights,
    features,
)
from tests.routing import public_text
from tests.routing.labelled import load
from tests.routing.parsers import Clones, Source

_OWN_WEIGHT = 4  # Only our own examples are worded as messages to an assistant in all three kinds.
_SMALLEST = 3
_VERBS = ("edit_verb", "dev_verb", "ui_verb", *DESKTOP_VERBS)
_LEAD_IN = re.compile(r"(?:I|I'm|My) (?:(?!you)[^.?!]){15,100}\. ")
_REQUESTS = (
    *(
        "Could you {}?",
        "Can you help me {}?",
        "Please help me {}.",
        "I want to {}. Can you do that?",
    ),
    *("I would like to {}.", "I need to {}, could you do it for me?", "Please {} for me."),
    "I am working on something and I'd like you to {}. Thanks!",
)


def fit(sources: Iterable[Source]) -> Weights:
    """On the public text and on first_messages.tsv."""
    from tests.routing.regression import regress, word_vectors

    public = [(label, text) for _, label, texts in sources for text in texts]
    lead_ins = [
        found[0] for label, text in public if label == "chat" and (found := _LEAD_IN.match(text))
    ]
    rows = [(label, _as_asked(label, text, lead_ins), 1) for label, text in public]
    rows += [(label, text, _OWN_WEIGHT) for label, text in load("first_messages.tsv")]
    labels, texts, counts = zip(*rows, strict=True)
    found = [features(read(text)) for text in texts]
    fitted = regress(found, labels, counts, word_vectors())

    weights = Weights(array("I"), array("b"), array("b"))
    for key, pair in sorted(fitted.items()):
        steps = [max(-127, min(127, round(each / WEIGHT_UNIT))) for each in pair]
        if max(map(abs, steps)) >= _SMALLEST:
            for column, value in zip(weights, (key, *steps), strict=True):
                column.append(value)
    return weights


def _as_asked(label: str, text: str, lead_ins: list[str]) -> str:
    """Word some orders as requests, and put a sentence about the sender before half of those.

    Otherwise politeness, and saying why one asks, would be learnt as chat.
    """
    lead_in, choice = divmod(zlib.crc32(text.encode()[::-1]), 3 * len(_REQUESTS))
    is_an_order = label != "chat" and text.isascii() and read(text).opens_with(*_VERBS)
    if not is_an_order or choice >= len(_REQUESTS):
        return text
    request = _REQUESTS[choice].format(text[0].lower() + text[1:].rstrip("."))
    return lead_ins[lead_in // 2 % len(lead_ins)] + request if lead_in % 2 else request


def outcomes(label: str, texts: Iterable[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for verdict in map(route, texts):
        is_right = verdict.route == label
        counts["unsure" if verdict.unsure else "right" if is_right else "wrong"] += 1
        counts["wrongly to the desktop"] += verdict.route == "computer" and not is_right
    return counts


def report(sources: Iterable[Source]) -> None:
    totals: dict[str, Counter[str]] = {}
    for name, label, texts in sources:
        counts = outcomes(label, texts)
        for key in (f"{label}: {name}", label, "total"):
            totals.setdefault(key, Counter()).update(counts)
    for key, counts in sorted(totals.items()):
        print(f"{key:45}", *(f"{count:4} {outcome}" for outcome, count in sorted(counts.items())))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("job", choices=("fit", "tuning", "checking", "unseen", "lookalikes"))
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    clones = Clones(arguments.folder)
    if arguments.job == "fit":
        WEIGHTS_FILE.write_bytes(fit(public_text.training(clones)).packed())
    else:
        report(getattr(public_text, arguments.job)(clones))
