"""Wires chat and vision."""

from hydra_channels.quoting import escape
from hydra_gateway.agents.consent import Consent
from hydra_gateway.agents.pool import Agents, empty_folder
from hydra_gateway.chat.asking import Asking, VisionBudget
from hydra_gateway.chat.lineup import Lineup
from hydra_gateway.chat.openai import OpenAICompatible
from hydra_gateway.chat.provider import Provider
from hydra_gateway.chat.runner import NO_PICTURES, Chat
from hydra_gateway.chat.through_agent import ThroughAgent
from hydra_gateway.daemon.lifetime import Lifetime
from hydra_gateway.health import Health
from hydra_gateway.redaction import Redactor
from hydra_gateway.routing import Route
from hydra_gateway.services import Services
from hydra_gateway.settings import Part, Settings
from hydra_gateway.timing import Timing
from hydra_gateway.turns.runner import Missing, Runners


def wire(parts: Services) -> None:
    parts.add(parts.call(_provider), Provider)
    name = "openai" if parts[Settings].chat_url else "agent"
    parts.add(Lineup({name: parts[Provider]}, parts[Settings]))
    parts.build(VisionBudget, Asking, Chat)
    problem = parts[Settings].problem_with(Part.CHAT)
    parts[Runners][Route.CHAT] = Missing(escape(problem)) if problem else parts[Chat]
    parts[Runners][Route.VISION] = Missing(NO_PICTURES)
    parts[Health].reporters.append(lambda: f"Chat: {parts[Chat].provider.name}")
    parts[Lifetime].closes(parts[Chat].provider.close)


def _provider(
    settings: Settings, agents: Agents, consent: Consent, redactor: Redactor, timing: Timing
) -> Provider:
    if settings.chat_url:
        return OpenAICompatible(settings.chat_url, settings.chat_key, settings.chat_model, timing)
    return ThroughAgent(agents.default, consent, redactor, empty_folder(settings))
