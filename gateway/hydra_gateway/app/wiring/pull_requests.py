"""Pull requests, from the first push to the clean-up after a merge."""

from hydra_gateway.app.wiring.coding import CodingParts
from hydra_gateway.app.wiring.core import CoreParts
from hydra_gateway.app.wiring.features import BudgetParts
from hydra_gateway.app.wiring.tools import ToolParts
from hydra_gateway.features.coding.pull_requests.follow_ups import FollowUps
from hydra_gateway.features.coding.pull_requests.mender import Mender
from hydra_gateway.features.coding.pull_requests.merged_sessions import MergedSessions
from hydra_gateway.features.coding.pull_requests.publisher import Publisher
from hydra_gateway.features.coding.pull_requests.replies import Replies
from hydra_gateway.features.coding.pull_requests.watcher import PullWatcher
from hydra_gateway.features.coding.pull_requests.writer import DescriptionWriter
from hydra_gateway.workflows.records import RESUMABLE


class PullRequestParts:
    def __init__(
        self,
        core: CoreParts,
        tools: ToolParts,
        budgets: BudgetParts,
        coding: CodingParts,
    ) -> None:
        database, records, timing = core.database, core.records, core.timing
        watches, workplaces = coding.watches, coding.workplaces
        writer = DescriptionWriter(
            core.settings,
            coding.agent_choice,
            core.conversations,
            records,
            tools.consent,
            budgets.balances,
            coding.shipper,
            core.redactor,
        )
        self.publisher = Publisher(
            coding.origins,
            watches,
            core.sessions,
            coding.shipper,
            writer,
            coding.check_runner,
            coding.analyst,
        )
        self.follow_ups = FollowUps(
            database,
            watches,
            workplaces,
            coding.workplace_setup,
            coding.session_picker,
            coding.origins,
            core.turns,
            core.redactor,
        )
        mender = Mender(
            database, watches, self.follow_ups, workplaces, core.turns, records, core.access, timing
        )

        def has_a_run(session_id: int) -> bool:
            return bool(core.runs.find(RESUMABLE, session_id=session_id, most=1))

        merged = MergedSessions(database, watches, workplaces, coding.removal, timing, has_a_run)
        replies = Replies(database, watches, records)
        self.watcher = PullWatcher(database, watches, replies, mender, merged, core.access, timing)
        core.endings.listeners.append(self.watcher.turn_ended)
        core.lifetime.runs(self.watcher.run)
