"""Builds every part, and nothing else."""

from collections.abc import Mapping

from hydra_channels.protocol import Channel
from hydra_channels.quoting import escape
from hydra_gateway.access.advice import Advice
from hydra_gateway.access.links import Links
from hydra_gateway.access.pairing import Pairing
from hydra_gateway.access.roles import Access
from hydra_gateway.agents.children import Children
from hydra_gateway.agents.consent import Consent
from hydra_gateway.agents.pool import Agents, empty_folder
from hydra_gateway.chat.openai import OpenAICompatible
from hydra_gateway.chat.provider import Provider
from hydra_gateway.chat.runner import NO_PICTURES, Chat
from hydra_gateway.chat.through_agent import ThroughAgent
from hydra_gateway.coding.adopting import Adopting
from hydra_gateway.coding.briefing import Briefing
from hydra_gateway.coding.checking import Checking
from hydra_gateway.coding.checkpoints import Checkpoints
from hydra_gateway.coding.choosing import Choosing
from hydra_gateway.coding.origins import Origins
from hydra_gateway.coding.permissions import Permissions
from hydra_gateway.coding.preparing import Preparing
from hydra_gateway.coding.publishing import Publishing
from hydra_gateway.coding.results import Results
from hydra_gateway.coding.rules import Rules
from hydra_gateway.coding.runner import Coding
from hydra_gateway.coding.second_opinion import SecondOpinion
from hydra_gateway.coding.sessions import Sessions
from hydra_gateway.coding.switching import Switching
from hydra_gateway.coding.workplaces import Workplaces
from hydra_gateway.commands.slow import SlowCommands
from hydra_gateway.decisions import Decisions
from hydra_gateway.delivery.moves import Moves
from hydra_gateway.delivery.outbox import Outbox
from hydra_gateway.files.receiving import Files
from hydra_gateway.files.unpacking import Unpacking
from hydra_gateway.github.api import GitHub
from hydra_gateway.github.pulls import Pulls
from hydra_gateway.github.watching import Watches
from hydra_gateway.health import Health
from hydra_gateway.intake.admission import Admission
from hydra_gateway.intake.closed_places import ClosedPlaces
from hydra_gateway.intake.dispatch import Dispatch
from hydra_gateway.redaction import Redactor
from hydra_gateway.routing import Route
from hydra_gateway.services import Services
from hydra_gateway.settings import Part, Settings
from hydra_gateway.store.database import Database
from hydra_gateway.store.facts import Facts
from hydra_gateway.timing import Timing
from hydra_gateway.turns.conversations import Conversations
from hydra_gateway.turns.ledger import Ledger
from hydra_gateway.turns.queue import Turns
from hydra_gateway.turns.records import TurnRecords
from hydra_gateway.turns.runner import Missing, Runner
from hydra_gateway.workspace.projects import Projects
from hydra_gateway.workspace.shell import Shell

_NO_DESKTOP = "This Hydra cannot control the desktop. For an answer in words, use /fast."


def wire(
    settings: Settings,
    channels: Mapping[str, Channel],
    database: Database,
    redactor: Redactor,
    timing: Timing,
) -> Services:
    parts = Services(settings, database, redactor, timing)
    parts.build(Facts, Moves)
    parts.add(Outbox(database, channels, parts[Moves], redactor, timing))
    parts.add(Access(database, settings.owners, channels, timing))
    parts.add(Health(channels, timing))
    parts.add(Files(channels, settings, redactor, timing))
    parts.add(Children(settings.home / "run" / "children"))
    parts.build(Links, Advice, Decisions, Pairing, TurnRecords, Conversations, Ledger)
    parts.build(Agents, Consent, Projects, Shell, GitHub, Pulls, Watches)
    parts.build(Rules, Permissions, Sessions, Workplaces, Checkpoints, Origins, Choosing, Switching)
    parts.build(Preparing, Briefing, Checking, Results, Coding, Publishing, SecondOpinion, Adopting)
    parts.add(parts.call(_provider), Provider)
    parts.build(Chat)
    chat_problem = settings.problem_with(Part.CHAT)
    runners: dict[Route, Runner] = {
        Route.CHAT: Missing(escape(chat_problem)) if chat_problem else parts[Chat],
        Route.CODE: parts[Coding],
        Route.COMMAND: SlowCommands(parts),
        Route.UNPACK: Unpacking(parts[Files]),
        Route.VISION: Missing(NO_PICTURES),
        Route.COMPUTER: Missing(_NO_DESKTOP),
    }
    parts.add(Turns(parts[Ledger], runners))
    parts.build(Dispatch, ClosedPlaces, Admission)
    return parts


def _provider(
    settings: Settings, agents: Agents, consent: Consent, redactor: Redactor, timing: Timing
) -> Provider:
    if settings.chat_url:
        return OpenAICompatible(settings.chat_url, settings.chat_key, settings.chat_model, timing)
    return ThroughAgent(agents.default, consent, redactor, empty_folder(settings))
