"""Wires chat and vision."""

from hydra_gateway.app.lifetime import Lifetime
from hydra_gateway.base.health import Health
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.services import Services
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.runner import Runners
from hydra_gateway.features.chat.claude import Claude
from hydra_gateway.features.chat.copilot.wiring import wire_copilot
from hydra_gateway.features.chat.model_caller import ModelCaller
from hydra_gateway.features.chat.openai import OpenAICompatible
from hydra_gateway.features.chat.provider import Provider
from hydra_gateway.features.chat.provider_order import ProviderOrder
from hydra_gateway.features.chat.runner import ChatRunner
from hydra_gateway.features.chat.through_agent import ThroughAgent
from hydra_gateway.features.chat.vision_budget import VisionBudget
from hydra_gateway.tools.agents.model_consent import ModelConsent
from hydra_gateway.tools.agents.pool import Agents, empty_folder


def wire(parts: Services) -> None:
    providers = parts.call(_providers) | {"copilot": wire_copilot(parts)}
    for provider in providers.values():
        parts[Lifetime].closes(provider.close)
    parts.add(ProviderOrder(providers, parts[Settings]))
    parts.build(VisionBudget, ModelCaller, ChatRunner)
    parts[Runners][Route.CHAT] = parts[Runners][Route.VISION] = parts[ChatRunner]
    parts[Health].reporters += (parts[ProviderOrder].report, parts[VisionBudget].report)


def _providers(
    settings: Settings, agents: Agents, consent: ModelConsent, redactor: Redactor, timing: Timing
) -> dict[str, Provider]:
    found: dict[str, Provider] = {
        "agent": ThroughAgent(agents.default, consent, redactor, empty_folder(settings))
    }
    if url := settings.chat_url:
        found["openai"] = OpenAICompatible(url, settings.chat_key, settings.chat_model, timing)
    if key := settings.claude_key:
        found["claude"] = Claude(settings.claude_url, key, settings.claude_model, timing)
    return found
