"""The models that agents offer: whose they are, which to choose, and what a prompt may cost."""

import re
from collections.abc import Iterable

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.text import money
from hydra_gateway.tools.agents.events import AgentError
from hydra_gateway.tools.agents.opencode import ListedModel
from hydra_gateway.tools.agents.pool import Agent, empty_folder
from hydra_gateway.tools.agents.presets import HOSTED_PREFIX

# By the model's name, since one provider may resell them all. The best known at code are first.
_VENDORS = {
    "anthropic": "claude|sonnet|opus|haiku",
    "openai": "gpt|codex|o[134]",
    "google": "gemini|gemma",
    "xai": "grok",
    "moonshotai": "kimi",
    "deepseek": "deepseek",
    "zhipuai": "glm",
    "alibaba": "qwen",
    "mistral": "mistral|codestral|devstral",
    "meta": "llama",
}
_SMALL = re.compile(r"(?<![a-z])(mini|nano|lite|flash|haiku|small|oss|gemma)(?![a-z])")
_AGENTS_OWN_TOKENS, _TOKENS_WRITTEN = 10_000, 500


@frozen
class Offer:
    agent: Agent
    model: str
    listed: ListedModel = ListedModel()
    is_default: bool = False

    def __str__(self) -> str:
        return f"{self.agent.name} ({self.model})" if self.model else self.agent.name

    @property
    def vendor(self) -> str:
        """Who made the model, or failing that who serves it."""
        provider, _, name = self.model.lower().rpartition("/")
        for words in (name, "" if provider else self.agent.preset.name):
            for vendor, names in _VENDORS.items():
                if re.search(rf"(?<![a-z0-9])({names})(?![a-z])", words):
                    return vendor
        return provider or self.agent.preset.name


async def offers_of(agent: Agent, settings: Settings) -> list[Offer]:
    """Its default model, and then the others. Empty if it does not start, or has no login."""
    try:
        async with (
            agent.lease() as connection,
            connection.temporary_session(empty_folder(settings)) as session,
        ):
            api = connection.http_api
            listed = await api.models(session.directory) if api else {}
    except AgentError:
        return []
    names = dict.fromkeys((session.model, *session.models))
    return [
        Offer(agent, name, listed.get(name, ListedModel()), name == session.model) for name in names
    ]


def peers(own: Offer, offers: Iterable[Offer]) -> list[Offer]:
    """Those that could do its work, the fittest first: full-sized, at a like price, and new.

    It leaves out what an owner would not expect: free hosted models, which may keep what they are
    sent, and those at over three times the price.
    """

    def may_serve(offer: Offer) -> bool:
        is_free = offer.model.startswith(HOSTED_PREFIX) or offer.model.endswith(":free")
        ours, theirs = own.listed.price, offer.listed.price
        is_dear = ours and theirs and theirs[1] > 3 * ours[1]
        return offer != own and offer.listed.can_work and not is_free and not is_dear

    def rank(offer: Offer) -> tuple[bool, int]:
        known = [*_VENDORS, offer.vendor]
        return bool(_SMALL.search(offer.model.lower())), known.index(offer.vendor)

    newest = sorted(filter(may_serve, offers), key=lambda o: o.listed.released, reverse=True)
    return sorted(newest, key=rank)


def estimate(prompts: Iterable[tuple[Offer, int, range]]) -> str:
    """A sentence of Markdown, for prompts of so many characters that take so many model calls."""
    low = high = 0.0
    unpriced: dict[str, None] = {}
    for offer, characters, rounds in prompts:
        if price := offer.listed.price:
            read = characters / 4 + _AGENTS_OWN_TOKENS
            each = (read * price[0] + _TOKENS_WRITTEN * price[1]) / 1e6
            low, high = low + each * rounds[0], high + each * rounds[-1]
        else:
            unpriced[escape(str(offer))] = None
    if not high:
        return "No price is listed, so the cost is unknown."
    rest = f", and an unknown sum for {', '.join(unpriced)}" if unpriced else ""
    return f"It should cost {money(low)} to {money(high)} at listed prices{rest}."
