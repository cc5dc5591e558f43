"""The ways in: a channel's message, the clock, and the control socket."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from hydra_gateway.app.control_socket.console import Console
from hydra_gateway.app.control_socket.handlers import probe_desktop, restart, status
from hydra_gateway.app.control_socket.notices import NoticeSender
from hydra_gateway.app.control_socket.server import Handler, Server
from hydra_gateway.app.control_socket.terminal_chat import TerminalChat
from hydra_gateway.app.wiring.core import CoreParts
from hydra_gateway.commands.as_tasks import send_as_author
from hydra_gateway.commands.declaration import Request
from hydra_gateway.commands.injection import CommandParts
from hydra_gateway.commands.origin_policy import OriginPolicy
from hydra_gateway.commands.overview import Overview
from hydra_gateway.commands.restart import Restarts
from hydra_gateway.commands.revision_notes import RevisionNotes
from hydra_gateway.features.schedule.launcher import TaskLauncher
from hydra_gateway.features.schedule.results import TaskResults
from hydra_gateway.features.schedule.runs import TaskRuns
from hydra_gateway.features.schedule.scheduler import Scheduler
from hydra_gateway.features.schedule.tasks import Schedules
from hydra_gateway.intake.admission import Admission
from hydra_gateway.intake.closed_places import ClosedPlaces
from hydra_gateway.intake.deferred import DeferredMessages
from hydra_gateway.intake.dispatch import Dispatch
from hydra_gateway.intake.edits import Edits
from hydra_gateway.intake.prose import Prose
from hydra_gateway.intake.session_binder import SessionBinder
from hydra_gateway.tools.agents.pool import Agents
from hydra_gateway.tools.workspace.projects import Projects

if TYPE_CHECKING:
    from hydra_gateway.features.desktop.runner import DesktopRunner


class IntakeParts:
    def __init__(
        self,
        core: CoreParts,
        commands: CommandParts,
        projects: Projects,
        is_the_agents: Callable[[Request], bool],
        *,
        is_daemon: bool,
    ) -> None:
        database, access, decisions = core.database, core.access, core.decisions
        outbox, turns, runs, timing = core.outbox, core.turns, core.runs, core.timing
        self.policy = policy = OriginPolicy(is_daemon, decisions, core.records, runs, outbox)
        self.revision_notes = RevisionNotes(decisions, policy, database, core.facts, timing)
        self.restarts = Restarts(database, core.facts, outbox)
        self.overview = Overview(core.health, core.records, decisions, outbox, core.settings)
        binder = SessionBinder(outbox, core.records, core.conversations, core.sessions, runs)
        words = Prose(turns, core.records, decisions, runs, self.revision_notes, projects)
        self.dispatch = Dispatch(turns, binder, words, is_the_agents, policy, commands)
        closed_places = ClosedPlaces(access, decisions, self.dispatch, outbox, timing)
        self.admission = Admission(
            database,
            access,
            core.links,
            core.moved_groups,
            core.pairing,
            closed_places,
            self.dispatch,
            Edits(core.records, turns, self.dispatch, timing),
            turns,
            outbox,
            timing,
        )
        self.deferred = DeferredMessages(core.facts, self.admission, is_daemon=is_daemon)
        core.lifetime.runs(self.deferred.run)


class ScheduleParts:
    def __init__(self, core: CoreParts, schedules: Schedules, dispatch: Dispatch) -> None:
        database, access, outbox, timing = core.database, core.access, core.outbox, core.timing
        self.results = TaskResults(database, core.records, timing)
        runs = TaskRuns(schedules, core.sessions, core.endings, database, access, outbox, timing)
        send = partial(send_as_author, dispatch.handle, core.links)
        self.launcher = TaskLauncher(
            schedules, runs, core.turns, database, core.records, access, outbox, timing, send
        )
        self.scheduler = Scheduler(
            schedules,
            self.launcher,
            runs,
            core.turns,
            database,
            core.facts,
            core.decisions,
            access,
            outbox,
            timing,
        )
        core.lifetime.runs(self.scheduler.run)


class SocketParts:
    def __init__(
        self,
        core: CoreParts,
        intake: IntakeParts,
        agents: Agents,
        desktop: Callable[[], "DesktopRunner"],
        console: Console | None,
    ) -> None:
        self.terminal_chat = TerminalChat(
            console, intake.deferred, core.records, core.decisions, core.links, core.outbox
        )
        report = partial(status, intake.overview, agents, core.redactor)
        notices = NoticeSender(core.database, core.outbox, core.access, core.records)
        requests = {
            "status": Handler(report, open_to_agents=True),
            "desktop": Handler(partial(probe_desktop, core.settings, desktop)),
            "chat": Handler(self.terminal_chat.serve),
            "send": Handler(notices.send),
            "restart": Handler(partial(restart, intake.restarts)),
        }
        server = Server(core.settings, requests, core.children)
        core.lifetime.closes(server.close)
        core.lifetime.runs(server.run)
