"""The parts of the daemon that a run may use, by name."""

from hydra_channels.frozen import frozen
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.features.budgets.meter import UsageMeter
from hydra_gateway.features.coding.agent.permissions import Permissions
from hydra_gateway.features.coding.lifecycle.session_picker import SessionPicker
from hydra_gateway.features.coding.lifecycle.session_removal import SessionRemoval
from hydra_gateway.features.coding.lifecycle.workplace_setup import WorkplaceSetup
from hydra_gateway.features.coding.preview.previews import Previews
from hydra_gateway.features.coding.projects.origins import Origins
from hydra_gateway.features.coding.results.cards import ResultCards
from hydra_gateway.features.coding.results.checks import CheckRunner
from hydra_gateway.features.coding.sandbox.confinement import Confinement
from hydra_gateway.features.coding.sandbox.throwaway import ThrowawaySandboxes
from hydra_gateway.features.coding.sessions.checkpoints import Checkpoints
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.features.memory.notebook import Notebook
from hydra_gateway.features.memory.notes import Notes
from hydra_gateway.tools.agents.model_consent import ModelConsent
from hydra_gateway.tools.agents.pool import Agents
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.files.attachments import Attachments
from hydra_gateway.tools.workspace.projects import Projects
from hydra_gateway.workflows.campaigns import Campaigns
from hydra_gateway.workflows.records import RunRecords
from hydra_gateway.workflows.run_reports import RunReports
from hydra_gateway.workflows.trace import Trace


@frozen
class RunDependencies:
    settings: Settings
    facts: Facts
    redactor: Redactor
    conversations: Conversations
    turn_records: TurnRecords
    attachments: Attachments
    agents: Agents
    consent: ModelConsent
    analyst: Analyst
    projects: Projects
    notes: Notes
    notebook: Notebook
    meter: UsageMeter
    sessions: Sessions
    session_picker: SessionPicker
    workplaces: Workplaces
    workplace_setup: WorkplaceSetup
    origins: Origins
    checkpoints: Checkpoints
    permissions: Permissions
    confinement: Confinement
    throwaways: ThrowawaySandboxes
    removal: SessionRemoval
    check_runner: CheckRunner
    result_cards: ResultCards
    previews: Previews
    records: RunRecords
    trace: Trace
    reports: RunReports
    campaigns: Campaigns
