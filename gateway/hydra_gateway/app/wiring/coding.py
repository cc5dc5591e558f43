"""Wires agents, worktrees and pull requests."""

from hydra_gateway.app.lifetime import Lifetime
from hydra_gateway.base.services import Services
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.runner import Runners
from hydra_gateway.features.coding.agent_choice import AgentChoice
from hydra_gateway.features.coding.checkpoints import Checkpoints
from hydra_gateway.features.coding.checks import CheckRunner
from hydra_gateway.features.coding.origins import Origins
from hydra_gateway.features.coding.permissions import Permissions
from hydra_gateway.features.coding.prompt_builder import PromptBuilder
from hydra_gateway.features.coding.publisher import Publisher
from hydra_gateway.features.coding.result_cards import ResultCards
from hydra_gateway.features.coding.rules import PermissionRules
from hydra_gateway.features.coding.runner import CodingRunner
from hydra_gateway.features.coding.second_opinion import SecondOpinion
from hydra_gateway.features.coding.session_picker import SessionPicker
from hydra_gateway.features.coding.sessions import Sessions
from hydra_gateway.features.coding.terminal_sessions import TerminalSessions
from hydra_gateway.features.coding.workplace_setup import WorkplaceSetup
from hydra_gateway.features.coding.workplaces import Workplaces
from hydra_gateway.tools.agents.model_consent import ModelConsent
from hydra_gateway.tools.agents.pool import Agents
from hydra_gateway.tools.forges.ci_watch import CiWatches
from hydra_gateway.tools.forges.github import GitHub
from hydra_gateway.tools.forges.pulls import Pulls
from hydra_gateway.tools.workspace.projects import Projects
from hydra_gateway.tools.workspace.shell import Shell


def wire(parts: Services) -> None:
    parts.build(Agents, ModelConsent, Projects, Shell, GitHub, Pulls, CiWatches)
    parts.build(
        PermissionRules,
        Permissions,
        Sessions,
        Workplaces,
        Checkpoints,
        Origins,
        SessionPicker,
        AgentChoice,
    )
    parts.build(
        WorkplaceSetup,
        PromptBuilder,
        CheckRunner,
        ResultCards,
        CodingRunner,
        Publisher,
        SecondOpinion,
        TerminalSessions,
    )
    parts[Runners][Route.CODE] = parts[CodingRunner]
    parts[Lifetime].closes(parts[Agents].close)
    parts[Lifetime].closes(parts[GitHub].close)
    parts[Lifetime].runs(parts[CiWatches].run)
