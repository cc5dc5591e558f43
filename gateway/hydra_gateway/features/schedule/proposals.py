"""Schedules that a model proposes. One becomes a task only when its author taps it."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.timing import DAY, Timing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import NO, Decision, Decisions, Option, Question
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.schedule import reminders
from hydra_gateway.features.schedule.cards import confirmation, described
from hydra_gateway.features.schedule.tasks import Schedules, Task
from hydra_gateway.features.schedule.times import Times
from hydra_gateway.features.schedule.zones import Zones

SCHEDULE = "schedule"
LONGEST_PROPOSAL = 1000
"""All of it has to be on the card."""
_OPTIONS = (Option("yes", "Schedule it"), Option(NO, "No"))


class ScheduleProposals:
    def __init__(
        self,
        schedules: Schedules,
        zones: Zones,
        conversations: Conversations,
        decisions: Decisions,
        access: Access,
        outbox: Outbox,
        check_prompt: Callable[[Task, Role], None],
        timing: Timing,
    ) -> None:
        self._schedules, self._zones, self._conversations = schedules, zones, conversations
        self._decisions, self._access, self._outbox = decisions, access, outbox
        self._check_prompt, self._timing = check_prompt, timing
        decisions.on_answer(SCHEDULE, self._answered)

    def propose(self, turn: Turn, arguments: Mapping[str, object]) -> str:
        """Show the turn's sender a schedule for a tap, and return what was shown.

        `arguments` are those of `features.chat.tools.SCHEDULE`. The turn does not wait. Raises
        TurnError, with a reason that a model can act on.
        """
        from hydra_gateway.features.schedule.proposed_times import proposed_times

        if turn.role < Role.MEMBER or turn.task_id:
            raise TurnError("Only a member or an owner can schedule, and a task cannot.")
        text = arguments.get("text")
        if not isinstance(text, str) or not 0 < len(text := text.strip()) <= LONGEST_PROPOSAL:
            raise TurnError(f"`text` must have 1 to {LONGEST_PROPOSAL:,} characters.")
        is_work = str(arguments.get("run")).lower() == "true"
        prompt = text if is_work or reminders.reminder_in(text) else reminders.LABEL + text
        now = self._timing.now()
        times = proposed_times(arguments, self._zones.of(turn.sender), now)
        project = self._conversations.get(turn.conversation).project
        task = Task(turn.address, turn.sender, turn.vouched, prompt, times, times.first_at, project)
        self._check(task, turn.role)

        shown = described(task)
        details = {
            "task": [task.address, task.sender, task.vouched, prompt],
            "times": vars(times) | {"zone": str(times.zone)},
            "project": project,
        }
        card = f"Schedule this?\n{shown}"
        question = Question(
            SCHEDULE, card, _OPTIONS, shown, details, Role.MEMBER, turn.sender, expires_at=now + DAY
        )
        # A turn that has begun work withdraws its questions when it ends.
        self._decisions.ask_unless_open(question, turn.address, None if turn.begun else turn.id)
        return shown

    def _check(self, task: Task, role: Role) -> None:
        self._schedules.check_room(task.sender, role)
        self._check_prompt(task, role)

    def _answered(self, decision: Decision) -> None:
        if decision.answer == NO:
            return
        address, sender, vouched, prompt = decision.details["task"]
        stored = decision.details["times"]
        times = replace(Times(**stored), zone=self._zones.named(stored["zone"]))
        if not (due_at := times.next_after(self._timing.now())):
            self._outbox.post(address, "That time has passed, so nothing was scheduled. Ask again.")
            return
        task = Task(address, sender, vouched, prompt, times, due_at, decision.details["project"])
        self._check(task, role := self._access.role(sender, vouched=vouched))
        self._outbox.post(address, confirmation(self._schedules.add(task), role))
