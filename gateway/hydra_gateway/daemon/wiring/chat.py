"""Wires chat and vision."""

from hydra_gateway.agents.consent import Consent
from hydra_gateway.agents.pool import Agents, empty_folder
from hydra_gateway.chat.asking import Asking
from hydra_gateway.chat.claude import Claude
from hydra_gateway.chat.copilot.wiring import wire_copilot
from hydra_gateway.chat.lineup import Lineup
from hydra_gateway.chat.openai import OpenAICompatible
from hydra_gateway.chat.provider import Provider
from hydra_gateway.chat.runner import Chat
from hydra_gateway.chat.through_agent import ThroughAgent
from hydra_gateway.chat.vision_budget import VisionBudget
from hydra_gateway.daemon.lifetime import Lifetime
from hydra_gateway.health import Health
from hydra_gateway.redaction import Redactor
from hydra_gateway.routing import Route
from hydra_gateway.services import Services
from hydra_gateway.settings import Settings
from hydra_gateway.timing import Timing
from hydra_gateway.turns.runner import Runners


def wire(parts: Services) -> None:
    providers = parts.call(_providers) | {"copilot": wire_copilot(parts)}
    for provider in providers.values():
        parts[Lifetime].closes(provider.close)
    parts.add(Lineup(providers, parts[Settings]))
    parts.build(VisionBudget, Asking, Chat)
    parts[Runners][Route.CHAT] = parts[Runners][Route.VISION] = parts[Chat]
    parts[Health].reporters += (parts[Lineup].report, parts[VisionBudget].report)


def _providers(
    settings: Settings, agents: Agents, consent: Consent, redactor: Redactor, timing: Timing
) -> dict[str, Provider]:
    found: dict[str, Provider] = {
        "agent": ThroughAgent(agents.default, consent, redactor, empty_folder(settings))
    }
    if url := settings.chat_url:
        found["openai"] = OpenAICompatible(url, settings.chat_key, settings.chat_model, timing)
    if key := settings.claude_key:
        found["claude"] = Claude(settings.claude_url, key, settings.claude_model, timing)
    return found
