"""Coding sessions, from choosing a project to merging its work."""

from functools import partial

from hydra_gateway.app.wiring.core import CoreParts
from hydra_gateway.app.wiring.features import BudgetParts, MemoryParts, TaskParts
from hydra_gateway.app.wiring.tools import ToolParts
from hydra_gateway.features.coding.agent.commands import AgentCommands
from hydra_gateway.features.coding.agent.permissions import Permissions
from hydra_gateway.features.coding.agent.plans import Plans
from hydra_gateway.features.coding.agent.prewarm import AgentPrewarmer
from hydra_gateway.features.coding.agent.project_additions import ProjectAdditions
from hydra_gateway.features.coding.agent.prompt_builder import PromptBuilder
from hydra_gateway.features.coding.agent.questions import ask_tool
from hydra_gateway.features.coding.agent.second_opinion import SecondOpinion
from hydra_gateway.features.coding.agent.standby import AgentStandby
from hydra_gateway.features.coding.agent.turn_limits import TurnLimits
from hydra_gateway.features.coding.agent.turn_tools import search_tool
from hydra_gateway.features.coding.lifecycle.issue_reader import IssueReader
from hydra_gateway.features.coding.lifecycle.session_bases import SessionBases
from hydra_gateway.features.coding.lifecycle.session_picker import SessionPicker
from hydra_gateway.features.coding.lifecycle.session_removal import SessionRemoval
from hydra_gateway.features.coding.lifecycle.session_updates import SessionUpdates
from hydra_gateway.features.coding.lifecycle.terminal_sessions import TerminalSessions
from hydra_gateway.features.coding.lifecycle.unused_worktrees import UnusedWorktrees
from hydra_gateway.features.coding.lifecycle.workplace_setup import WorkplaceSetup
from hydra_gateway.features.coding.preview.capture import PreviewCaptures
from hydra_gateway.features.coding.preview.previews import Previews
from hydra_gateway.features.coding.projects.clones import ProjectClones
from hydra_gateway.features.coding.projects.git_programs import GitPrograms
from hydra_gateway.features.coding.projects.origins import Origins
from hydra_gateway.features.coding.projects.proposals import ProjectProposals
from hydra_gateway.features.coding.projects.relocation import Relocation
from hydra_gateway.features.coding.projects.watches import ProjectWatches
from hydra_gateway.features.coding.pull_requests.watches import PullWatches
from hydra_gateway.features.coding.results.cards import ResultCards
from hydra_gateway.features.coding.results.checks import CheckRunner
from hydra_gateway.features.coding.results.flags import Flags
from hydra_gateway.features.coding.runner import CodingRunner
from hydra_gateway.features.coding.sandbox.confinement import Confinement
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.session_states import SessionStates
from hydra_gateway.features.coding.sessions.agent_choice import AgentChoice
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.rules import PermissionRules
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.features.coding.ship.commit_hooks import CommitHooks
from hydra_gateway.features.coding.ship.merger import Merger
from hydra_gateway.features.coding.ship.shipper import Shipper
from hydra_gateway.features.schedule.agent_tools import proposal_tools
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.analysis.workers import Workers
from hydra_gateway.tools.forges.hosts import Forges
from hydra_gateway.tools.sandbox.shell import Shell


class CodingParts:
    def __init__(
        self,
        core: CoreParts,
        tools: ToolParts,
        memory: MemoryParts,
        tasks: TaskParts,
        budgets: BudgetParts,
    ) -> None:
        settings, records, conversations = core.settings, core.records, core.conversations
        redactor, timing, sessions = core.redactor, core.timing, core.sessions
        agents, projects = tools.agents, tools.projects

        self.shell = shell = Shell(settings, core.children, redactor)
        workers = Workers(settings, core.children, timing)
        self.analyst = analyst = Analyst(workers)
        self.forges = forges = Forges(settings, redactor, timing)
        for part in (workers, forges):
            core.lifetime.closes(part.close)
        self.checkpoints = checkpoints = Checkpoints(core.database)
        self.rules = PermissionRules(core.database)
        self.permissions = Permissions(self.rules, core.decisions, redactor)
        self.sandboxes = sandboxes = Sandboxes(
            settings, core.children, self.rules, core.owner_notices, timing
        )
        core.lifetime.closes(sandboxes.close)
        self.confinement = Confinement(sandboxes, shell, timing)
        relocation = Relocation(
            settings, core.database, core.facts, projects, sessions, core.owner_notices
        )
        self.workplaces = workplaces = Workplaces(
            settings, projects, sessions, records, sandboxes.paused, relocation.repair
        )
        self.watches = PullWatches(core.database, forges, sessions, core.outbox, timing)
        self.states = SessionStates(
            sessions, workplaces, checkpoints, records, core.decisions, self.watches
        )
        self.removal = SessionRemoval(sessions, sandboxes, self.rules, settings.home)
        unused = UnusedWorktrees(sessions, workplaces, checkpoints, sandboxes, core.endings, timing)
        core.lifetime.runs(unused.run)
        git_programs = GitPrograms(settings, core.facts, workplaces)
        self.origins = Origins(git_programs, projects, workplaces, forges)
        bases = SessionBases(self.origins, workplaces, timing)
        self.updates = SessionUpdates(bases, self.origins, sessions, checkpoints, timing)
        self.clones = ProjectClones(projects, self.origins)
        self.proposals = ProjectProposals(settings, projects, workplaces, core.facts)
        self.project_watches = ProjectWatches(projects, self.origins, core.facts, timing)
        core.lifetime.runs(self.project_watches.run)
        self.session_picker = SessionPicker(
            settings,
            projects,
            sessions,
            conversations,
            records,
            workplaces,
            checkpoints,
            self.origins,
            bases,
            IssueReader(tools.attachments),
            redactor,
            timing,
        )
        self.agent_choice = AgentChoice(
            agents, conversations, records, core.decisions, core.facts, timing
        )
        self.prewarmer = AgentPrewarmer(agents, conversations, projects, records)
        standby = AgentStandby(settings, agents, sessions, core.facts, timing)
        core.endings.listeners.append(standby.turn_ended)
        core.lifetime.runs(standby.resume)
        self.workplace_setup = WorkplaceSetup(
            sessions, shell, sandboxes, self.proposals, core.facts, timing
        )
        self.prompt_builder = PromptBuilder(records, memory.notes, memory.notebook)
        self.check_runner = CheckRunner(shell, sessions, checkpoints, sandboxes, core.facts, timing)
        self.flags = Flags(core.facts)
        self.result_cards = ResultCards(
            core.database, checkpoints, self.check_runner, analyst, self.flags, redactor, timing
        )
        self.previews = previews = Previews(
            PreviewCaptures(settings, sandboxes, self.rules, core.outbox, redactor, timing),
            sessions,
            workplaces,
            checkpoints,
            records,
            core.database,
            core.facts,
            core.outbox,
        )
        core.endings.listeners.append(previews.turn_ended)
        core.lifetime.runs(previews.run)
        self.agent_commands = AgentCommands(agents, conversations, self.session_picker, core.facts)
        self.runner = CodingRunner(
            core.database,
            conversations,
            tools.attachments,
            self.agent_choice,
            self.session_picker,
            workplaces,
            sessions,
            self.workplace_setup,
            tools.consent,
            self.prompt_builder,
            self.permissions,
            self.confinement,
            TurnLimits(settings, budgets.balances, budgets.meter),
            checkpoints,
            self.result_cards,
            ProjectAdditions(settings, self.rules, redactor),
            self.agent_commands,
            Plans(core.decisions, records, core.turns, core.endings, sessions, checkpoints, timing),
            redactor,
            tool_sources=(
                ask_tool,
                previews.tools,
                partial(search_tool, memory.search),
                partial(proposal_tools, tasks.proposals, memory.note_proposals, tasks.zones),
            ),
        )
        hooks = CommitHooks(sandboxes, shell, timing)
        self.shipper = shipper = Shipper(
            sessions, checkpoints, records, redactor, hooks, git_programs, analyst
        )
        self.merger = Merger(shipper, checkpoints, sessions)
        self.second_opinion = SecondOpinion(
            settings, agents, self.agent_choice, self.prompt_builder, tools.consent, redactor
        )
        self.terminal_sessions = TerminalSessions(
            self.session_picker,
            self.workplace_setup,
            self.agent_choice,
            sessions,
            workplaces,
            redactor,
        )
