"""Builds every part, and nothing else."""

from collections.abc import Mapping

from hydra_channels.protocol import Channel
from hydra_channels.quoting import escape
from hydra_gateway.access.advice import Advice
from hydra_gateway.access.pairing import Pairing
from hydra_gateway.access.roles import Access
from hydra_gateway.agents.children import Children
from hydra_gateway.agents.consent import Consent
from hydra_gateway.agents.pool import Agent, empty_folder
from hydra_gateway.chat.openai import OpenAICompatible
from hydra_gateway.chat.provider import Provider
from hydra_gateway.chat.runner import Chat
from hydra_gateway.chat.through_agent import ThroughAgent
from hydra_gateway.coding.permissions import Permissions
from hydra_gateway.coding.rules import Rules
from hydra_gateway.coding.runner import Coding
from hydra_gateway.coding.sessions import Sessions
from hydra_gateway.decisions import Decisions
from hydra_gateway.delivery.outbox import Outbox
from hydra_gateway.health import Health
from hydra_gateway.intake.dispatch import Intake
from hydra_gateway.redaction import Redactor
from hydra_gateway.routing import Route
from hydra_gateway.services import Services
from hydra_gateway.settings import Part, Settings
from hydra_gateway.store.database import Database
from hydra_gateway.store.facts import Facts
from hydra_gateway.timing import Timing
from hydra_gateway.turns.attachments import Attachments
from hydra_gateway.turns.conversations import Conversations
from hydra_gateway.turns.progress import Ledger
from hydra_gateway.turns.queue import Turns
from hydra_gateway.turns.records import TurnRecords
from hydra_gateway.turns.runner import Missing, Runner

_NO_VISION = "Only the coding agent can look at pictures here. Send it with the caption /code."
_NO_DESKTOP = "This Hydra cannot control the desktop. For an answer in words, use /fast."


def wire(
    settings: Settings,
    channels: Mapping[str, Channel],
    database: Database,
    redactor: Redactor,
    timing: Timing,
) -> Services:
    parts = Services(settings, database, redactor, timing)
    parts.add(Outbox(database, channels, redactor, timing))
    parts.add(Access(database, settings.owners, channels, timing))
    parts.add(Health(channels, timing))
    parts.add(Attachments(channels, timing))
    parts.add(Children(settings.home / "run" / "children"))
    parts.build(Facts, Advice, Decisions, Pairing, TurnRecords, Conversations, Ledger)
    parts.build(Agent, Consent, Rules, Permissions, Sessions, Coding)
    parts.add(parts.call(_provider), Provider)
    parts.build(Chat)
    chat_problem = settings.problem_with(Part.CHAT)
    runners: dict[Route, Runner] = {
        Route.CHAT: Missing(escape(chat_problem)) if chat_problem else parts[Chat],
        Route.CODE: parts[Coding],
        Route.VISION: Missing(_NO_VISION),
        Route.COMPUTER: Missing(_NO_DESKTOP),
    }
    parts.add(Turns(parts[Ledger], runners))
    parts.build(Intake)
    return parts


def _provider(settings: Settings, agent: Agent, consent: Consent, timing: Timing) -> Provider:
    if settings.chat_url:
        return OpenAICompatible(settings.chat_url, settings.chat_key, settings.chat_model, timing)
    return ThroughAgent(agent, consent, empty_folder(settings))
