"""Choosing among the models that an agent offers."""

from types import SimpleNamespace

import pytest

from hydra_gateway.tools.agents.model_offers import Offer, estimate, peers
from hydra_gateway.tools.agents.opencode import ListedModel


def offer(model, price=None, released="", *, can_work=True, agent="opencode"):
    who = SimpleNamespace(name=agent, preset=SimpleNamespace(name=agent))
    return Offer(who, model, ListedModel(price, released, can_work))


@pytest.mark.parametrize(
    ("agent", "model", "vendor"),
    [
        ("opencode", "github-copilot/claude-sonnet-4.5", "anthropic"),
        ("opencode", "amazon-bedrock/us.anthropic.claude-opus-4-1-v1:0", "anthropic"),
        ("opencode", "openrouter/openai/o3", "openai"),
        ("opencode", "ollama/qwen3-coder:30b", "alibaba"),
        ("opencode", "acme/solo1", "acme"),
        ("claude", "default", "anthropic"),
        ("codex", "", "openai"),
    ],
)
def test_a_vendor_is_who_made_the_model(agent, model, vendor):
    assert offer(model, agent=agent).vendor == vendor


def test_a_peer_is_new_and_full_sized_and_is_no_surprise():
    own = offer("anthropic/claude-sonnet-4-5", (3, 15))
    offers = [
        own,
        offer("openai/gpt-5-mini", (0.25, 2), "2025-12"),
        offer("google/gemini-3-pro", (2, 12), "2025-11"),
        offer("openai/gpt-4.1", (2, 8), "2025-04"),
        offer("openai/gpt-5", (1.25, 10), "2025-08"),
        offer("openai/gpt-5-pro", (15, 120), "2025-10"),
        offer("openai/text-embedding-3", (0.1, 0), can_work=False),
        offer("opencode/grok-code"),
        offer("openrouter/moonshotai/kimi-k2:free"),
    ]
    found = [each.model.partition("/")[2] for each in peers(own, offers)]
    assert found == ["gpt-5", "gpt-4.1", "gemini-3-pro", "gpt-5-mini"]


def test_an_estimate_names_what_has_no_price():
    said = estimate((each, 40_000, range(2, 5)) for each in (offer("a/b", (5, 20)), offer("c/d")))
    assert said.startswith("It should cost $0.22 to $0.44") and "unknown sum for opencode" in said
