"""Logistic regression in which words of like meaning, in any language, get like weights.

A word's weight is a part of its own plus a linear function of its vector in a multilingual model.
The two are added up here, so a rare word borrows from its kin and the router needs no vectors.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from scipy import optimize, sparse, special

from hydra_gateway.core.routing.clauses import split
from hydra_gateway.core.routing.model import hashed

_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_WORD_START = "▁"
_ROUTES = ("chat", "code", "computer")
# The standard deviations of the priors. Chosen on the tuning sources.
_OWN_FREEDOM, _SHARED_FREEDOM = 0.55, 4.5
_FEWEST_USES = 3


def word_vectors() -> dict[int, np.ndarray]:
    """The model's input vectors, by the feature that each of its tokens stands for."""
    tokens = json.loads(Path(hf_hub_download(_MODEL, "tokenizer.json")).read_bytes())
    file = safe_open(hf_hub_download(_MODEL, "model.safetensors"), "np")
    table = file.get_tensor("embeddings.word_embeddings.weight")
    vectors: dict[int, np.ndarray] = {}
    for (token, _), vector in zip(tokens["model"]["vocab"], table - table.mean(0), strict=False):
        for name in _feature_names(token):
            vectors.setdefault(hashed(name), vector)  # The commonest spelling comes first.
    return vectors


def _feature_names(token: str) -> Iterator[str]:
    words = [word for each in split(token.lower().lstrip(_WORD_START)) for word in each]
    is_unspaced = all("\u3040" <= word <= "\u9fff" for word in words)
    if len(words) == 1 and (is_unspaced or token.startswith(_WORD_START)):
        yield f"word:{words[0]}"
        if len(words[0]) in (4, 6):
            yield f"stem:{words[0]}"
    elif len(words) == 2 and is_unspaced:
        yield f"pair:{words[0]}+{words[1]}"


def regress(
    rows: Sequence[dict[int, float]],
    labels: Sequence[str],
    counts: Sequence[int],
    vectors: dict[int, np.ndarray],
) -> dict[int, np.ndarray]:
    """What each feature adds to code and to computer, against chat."""
    uses = Counter(key for row, count in zip(rows, counts, strict=True) for key in [*row] * count)
    own = sorted(key for key, count in uses.items() if count >= _FEWEST_USES)
    known = [key for key in own if key in vectors]
    table = _table(rows, own) * _OWN_FREEDOM
    words = _table(rows, known)
    meanings = np.array([vectors[key] for key in known]) * _SHARED_FREEDOM
    weight = np.array(counts, "f")[:, None]
    wanted = np.array([[label == route for route in _ROUTES] for label in labels], "f")
    # Common features take smaller steps, without which the search is many times slower.
    curvature = np.r_[table.power(2).T @ weight * 0.03 + 1, np.full((meanings.shape[1], 1), 60)]
    step = curvature.astype("f") ** -0.5

    def unpacked(flat: np.ndarray) -> np.ndarray:
        return flat.reshape(-1, 3).astype("f") * step

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        both = unpacked(flat)
        scores = table @ both[: len(own)] + words @ (meanings @ both[len(own) :])
        logs = special.log_softmax(scores, axis=1)
        errors = (np.exp(logs) - wanted) * weight
        slope = np.r_[table.T @ errors, meanings.T @ (words.T @ errors)] + both
        value = (both**2).sum(dtype="d") / 2 - (logs * wanted * weight).sum(dtype="d")
        return value, (slope * step).ravel().astype("d")

    options = {"maxiter": 200, "maxcor": 5, "ftol": 1e-5}
    start = np.zeros(3 * len(step))
    both = unpacked(optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)
    odds = both[:, 1:] - both[:, :1]
    shared = odds[len(own) :] * _SHARED_FREEDOM
    return {
        key: pair + (vectors[key] @ shared if key in vectors else 0)
        for key, pair in zip(own, odds * _OWN_FREEDOM, strict=False)
    }


def _table(rows: Sequence[dict[int, float]], keys: list[int]) -> sparse.csr_array:
    column = {key: at for at, key in enumerate(keys)}
    values, columns, ends = [], [], [0]
    for row in rows:
        present = [key for key in row if key in column]
        values += map(row.get, present)
        columns += map(column.get, present)
        ends.append(len(values))
    return sparse.csr_array((values, columns, ends), (len(rows), len(keys)), dtype="f")
