"""Claude's list prices, since its API reports tokens and no cost."""

import re
from collections.abc import Mapping

# Dollars for a million tokens, in and out: https://platform.claude.com/docs/en/about-claude/pricing
_PRICES = {
    **dict.fromkeys(("fable-5", "fable-5-1"), (10, 50)),
    **dict.fromkeys(("opus-4-5", "opus-4-6", "opus-4-7", "opus-4-8", "opus-5"), (5, 25)),
    **dict.fromkeys(("sonnet-4-5", "sonnet-4-6"), (3, 15)),
    "haiku-4-5": (1, 5),
}
_MODEL = re.compile(r"claude-(.+?)(?:-\d{8})?")
INPUT_RATES = {
    "input_tokens": 1,
    "cache_creation_input_tokens": 1.25,
    "cache_read_input_tokens": 0.1,
}


def cost_of(model: str, tokens: Mapping[str, int]) -> float | None:
    """None for a model that is not listed: a sibling's price would be a guess."""
    if not (tokens and (named := _MODEL.fullmatch(model)) and named[1] in _PRICES):
        return None
    price_in, price_out = _PRICES[named[1]]
    read = sum(rate * tokens.get(kind, 0) for kind, rate in INPUT_RATES.items())
    return (read * price_in + tokens.get("output_tokens", 0) * price_out) / 1e6
