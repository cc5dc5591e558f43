"""The stores, and the path of a turn from the queue to the outbox."""

import os
from collections.abc import Mapping
from functools import partial

from hydra_channels.protocol import Channel
from hydra_gateway.app.lifetime import Lifetime
from hydra_gateway.base.health import Health
from hydra_gateway.base.local_time import LocalTime
from hydra_gateway.base.processes import Children
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import Timing
from hydra_gateway.commands import COMMANDS
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.access.owner_notices import OwnerNotices
from hydra_gateway.core.access.pairing import Pairing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.delivery.leftovers import Leftovers
from hydra_gateway.core.delivery.moved_groups import MovedGroups
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.endings import TurnEndings
from hydra_gateway.core.turns.executor import TurnExecutor
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.questions import TurnQuestions
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import Turn, TurnRecords
from hydra_gateway.core.turns.recovery import TurnRecovery
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.workflows.records import RunRecords

_SEND_GRACE = 3
_BYTES_FOR_A_SESSION = 1.5 * 2**30


class CoreParts:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        redactor: Redactor,
        timing: Timing,
        channels: Mapping[str, Channel],
        lifetime: Lifetime,
    ) -> None:
        self.settings, self.database, self.redactor = settings, database, redactor
        self.timing, self.lifetime = timing, lifetime
        self.facts = facts = Facts(database)
        self.local_time = LocalTime(settings, timing)
        self.health = Health(channels, timing)
        self.children = Children(settings.home / "run" / "children")

        self.moved_groups = MovedGroups(facts)
        self.outbox = outbox = Outbox(
            database,
            channels,
            self.moved_groups,
            Leftovers(database, facts),
            redactor,
            timing,
            COMMANDS,
        )
        self.decisions = decisions = Decisions(database, outbox, timing)
        self.access = access = Access(database, settings.owners, channels, timing)
        self.links = Links(database, timing)
        self.owner_notices = OwnerNotices(access, outbox, facts, database, timing)
        self.pairing = Pairing(database, access, decisions, outbox, facts, timing)

        self.records = records = TurnRecords(database)
        self.conversations = Conversations(database)
        self.questions = questions = TurnQuestions(decisions, records, access, self.links, outbox)
        self.sessions = Sessions(database, self.conversations)
        self.runs = RunRecords(database, timing)
        self.endings = endings = TurnEndings(
            database, records, outbox, decisions, questions, access, redactor, timing
        )
        self.executor = executor = TurnExecutor(database, endings, self._new_progress, timing)
        self.turns = Turns(
            database,
            records,
            outbox,
            decisions,
            access,
            endings,
            executor,
            timing,
            settings.max_sessions or _sessions_that_fit(),
        )
        self.recovery = TurnRecovery(
            database, records, decisions, endings, self.turns, self.conversations
        )
        lifetime.runs(decisions.withdraw_expired)
        lifetime.closes(partial(outbox.close, _SEND_GRACE))

    def _new_progress(self, turn: Turn) -> Progress:
        return Progress(turn, self.database, self.records, self.outbox, self.questions, self.timing)


def _sessions_that_fit() -> int:
    """Each has its builds and tests to run, beside its share of the agent."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(2, min(16, round(memory / _BYTES_FOR_A_SESSION)))
