"""Coding sessions, from choosing a project to merging its work."""

from functools import partial

from hydra_gateway.app.wiring.core import CoreParts
from hydra_gateway.app.wiring.features import BudgetParts, MemoryParts, TaskParts
from hydra_gateway.app.wiring.tools import ToolParts
from hydra_gateway.features.coding.agent_choice import AgentChoice
from hydra_gateway.features.coding.agent_commands import AgentCommands
from hydra_gateway.features.coding.agent_questions import ask_tool
from hydra_gateway.features.coding.checks import CheckRunner
from hydra_gateway.features.coding.commit_hooks import CommitHooks
from hydra_gateway.features.coding.confinement import Confinement
from hydra_gateway.features.coding.flags import Flags
from hydra_gateway.features.coding.git_programs import GitPrograms
from hydra_gateway.features.coding.issue_reader import IssueReader
from hydra_gateway.features.coding.merger import Merger
from hydra_gateway.features.coding.origins import Origins
from hydra_gateway.features.coding.permissions import Permissions
from hydra_gateway.features.coding.plans import Plans
from hydra_gateway.features.coding.preview_capture import PreviewCaptures
from hydra_gateway.features.coding.previews import Previews
from hydra_gateway.features.coding.prewarm import AgentPrewarmer
from hydra_gateway.features.coding.project_additions import ProjectAdditions
from hydra_gateway.features.coding.project_clones import ProjectClones
from hydra_gateway.features.coding.project_proposals import ProjectProposals
from hydra_gateway.features.coding.project_watches import ProjectWatches
from hydra_gateway.features.coding.prompt_builder import PromptBuilder
from hydra_gateway.features.coding.pull_requests.watches import PullWatches
from hydra_gateway.features.coding.relocation import Relocation
from hydra_gateway.features.coding.result_cards import ResultCards
from hydra_gateway.features.coding.rules import PermissionRules
from hydra_gateway.features.coding.runner import CodingRunner
from hydra_gateway.features.coding.sandboxes import Sandboxes
from hydra_gateway.features.coding.second_opinion import SecondOpinion
from hydra_gateway.features.coding.session_bases import SessionBases
from hydra_gateway.features.coding.session_picker import SessionPicker
from hydra_gateway.features.coding.session_removal import SessionRemoval
from hydra_gateway.features.coding.session_states import SessionStates
from hydra_gateway.features.coding.session_updates import SessionUpdates
from hydra_gateway.features.coding.sessions import Sessions
from hydra_gateway.features.coding.shipper import Shipper
from hydra_gateway.features.coding.terminal_sessions import TerminalSessions
from hydra_gateway.features.coding.turn_limits import TurnLimits
from hydra_gateway.features.coding.turn_tools import search_tool
from hydra_gateway.features.coding.unused_worktrees import UnusedWorktrees
from hydra_gateway.features.coding.workplace_setup import WorkplaceSetup
from hydra_gateway.features.coding.workplaces import Workplaces
from hydra_gateway.features.schedule.agent_tools import proposal_tools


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
        redactor, timing, checkpoints = core.redactor, core.timing, core.checkpoints
        agents, projects = tools.agents, tools.projects

        self.rules = PermissionRules(core.database)
        self.permissions = Permissions(self.rules, core.decisions, redactor)
        self.sandboxes = sandboxes = Sandboxes(
            settings, core.children, self.rules, core.owner_notices, timing
        )
        core.lifetime.closes(sandboxes.close)
        self.confinement = Confinement(sandboxes, tools.shell, timing)
        self.sessions = sessions = Sessions(core.database, conversations)
        relocation = Relocation(
            settings, core.database, core.facts, projects, sessions, core.owner_notices
        )
        self.workplaces = workplaces = Workplaces(
            settings, projects, sessions, records, sandboxes.paused, relocation.repair
        )
        self.watches = PullWatches(core.database, tools.forges, sessions, core.outbox, timing)
        self.states = SessionStates(
            sessions, workplaces, checkpoints, records, core.decisions, self.watches
        )
        self.removal = SessionRemoval(sessions, sandboxes, self.rules)
        unused = UnusedWorktrees(sessions, workplaces, checkpoints, sandboxes, core.endings, timing)
        core.lifetime.runs(unused.run)
        git_programs = GitPrograms(settings, core.facts, workplaces)
        self.origins = Origins(git_programs, projects, workplaces, tools.forges)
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
        self.workplace_setup = WorkplaceSetup(
            sessions, tools.shell, sandboxes, self.proposals, core.facts, timing
        )
        self.prompt_builder = PromptBuilder(records, memory.notes, memory.notebook)
        self.check_runner = CheckRunner(
            tools.shell, sessions, checkpoints, sandboxes, core.facts, timing
        )
        self.flags = Flags(core.facts)
        self.result_cards = ResultCards(
            checkpoints, self.check_runner, tools.analyst, self.flags, timing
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
            Plans(core.decisions, records, core.turns, sessions, checkpoints, timing),
            redactor,
            tool_sources=(
                ask_tool,
                previews.tools,
                partial(search_tool, memory.search),
                partial(proposal_tools, tasks.proposals, memory.note_proposals, tasks.zones),
            ),
        )
        hooks = CommitHooks(sandboxes, tools.shell, timing)
        self.shipper = shipper = Shipper(
            sessions, checkpoints, records, redactor, hooks, git_programs, tools.analyst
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
