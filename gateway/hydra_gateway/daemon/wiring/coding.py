"""Wires agents, worktrees and pull requests."""

from hydra_gateway.agents.consent import Consent
from hydra_gateway.agents.pool import Agents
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
from hydra_gateway.daemon.lifetime import Lifetime
from hydra_gateway.github.api import GitHub
from hydra_gateway.github.pulls import Pulls
from hydra_gateway.github.watching import Watches
from hydra_gateway.routing import Route
from hydra_gateway.services import Services
from hydra_gateway.turns.runner import Runners
from hydra_gateway.workspace.projects import Projects
from hydra_gateway.workspace.shell import Shell


def wire(parts: Services) -> None:
    parts.build(Agents, Consent, Projects, Shell, GitHub, Pulls, Watches)
    parts.build(Rules, Permissions, Sessions, Workplaces, Checkpoints, Origins, Choosing, Switching)
    parts.build(Preparing, Briefing, Checking, Results, Coding, Publishing, SecondOpinion, Adopting)
    parts[Runners][Route.CODE] = parts[Coding]
    parts[Lifetime].closes(parts[Agents].close)
    parts[Lifetime].closes(parts[GitHub].close)
    parts[Lifetime].runs(parts[Watches].run)
