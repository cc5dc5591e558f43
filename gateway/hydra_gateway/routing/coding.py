"""Weighing whether a message asks for work in the sender's repository.

A linear model over the kinds of words a message uses and their order. `training` fits it.
"""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from hydra_gateway.routing.reading import Reading
from hydra_gateway.routing.vocabulary import Kind, Term

WEIGHTS_FILE = Path(__file__).with_name("weights.tsv")
_WEIGHTS = {
    feature: float(weight)
    for feature, weight in map(str.split, WEIGHTS_FILE.read_text(encoding="utf-8").splitlines())
}

# Words of these kinds stand for their kind, so what is learnt of one holds for the rest.
_TOPICS: tuple[Kind, ...] = ("repository", "technology", "technical", "everyday", "software")
_SIGNS: tuple[Kind, ...] = ("symptom", "requirement", "general", "snippet", "team", "personal")
_DESKTOP: tuple[Kind, ...] = ("app", "machine", "surface", "control", "screenshot")
_OPENINGS: tuple[Kind, ...] = ("dev_verb", "edit_verb", "talk_verb", "question", "definite")


def weigh(message: Reading) -> float:
    """The log-odds that this is coding work."""
    return sum(_WEIGHTS.get(feature, 0.0) for feature in features(message))


def explain(message: Reading) -> str:
    """The plainest sign of coding work in a message."""
    signs = (
        (message.has_trace, "contains an error trace"),
        (message.has_file, "names a source file"),
        (message.has("repository", "team") or message.has_ticket, "refers to the project"),
        (message.orders("dev_verb", "edit_verb"), "asks for coding work"),
        (message.has("symptom"), "reports a fault in the software"),
    )
    return next((reason for present, reason in signs if present), "is about the code")


def features(message: Reading) -> list[str]:
    """Sorted and distinct, so that sums come out the same on every run."""
    return sorted({"bias", *_cues(message), *_wording(message)})


def _cues(message: Reading) -> Iterator[str]:
    opening = next((kind for kind in _OPENINGS if message.opens_with(kind)), "other")
    yield f"opens:{opening}"
    counts = {kind: message.count(kind) for kind in _TOPICS}
    on_topic = any(counts[kind] for kind in ("repository", "technical", "software"))
    for kind, count in counts.items():
        if count:
            yield from (f"has:{kind}", f"opens:{opening}+{kind}")
            if count > 1:
                yield f"many:{kind}"
            if message.points_at(kind):
                yield f"the:{kind}"
    for kind in _SIGNS:
        if message.has(kind):
            yield from (f"has:{kind}", f"has:{kind}+{'topic' if on_topic else 'nothing'}")
    yield from (f"has:{kind}" for kind in _DESKTOP if message.has(kind))
    if not any(counts.values()):
        yield f"opens:{opening}+nothing"
    if message.orders("edit_verb", "dev_verb"):
        yield "orders"
    if message.has_trace or message.has_file or message.has_ticket or message.has("repository"):
        yield "names:project"
    if message.has_trace:
        yield "names:trace"
    if message.has_identifier:
        yield "names:identifier"


def _wording(message: Reading) -> Iterator[str]:
    for clause in message.clauses[:1]:
        yield f"first:{clause[0].text}"
        if len(clause) > 1:
            yield f"first:{clause[0].text}+{_stand_in(clause[1])}"
    yield from (f"word:{term.text}" for term in message.terms)
    yield from (f"pair:{a}+{b}" for a, b in pairwise(map(_stand_in, message.terms)))


def _stand_in(term: Term) -> str:
    for kind in term.kinds:
        if kind in _TOPICS or kind == "edit_verb":
            return f"<{kind}>"
    return term.text if term.kinds else "<unknown>"
