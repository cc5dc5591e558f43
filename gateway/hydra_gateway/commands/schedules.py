"""Commands that schedule a task, and set the time zone."""

import re
from dataclasses import replace
from itertools import islice

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import parsers
from hydra_gateway.base.timing import Timing
from hydra_gateway.commands.as_tasks import check_as_task
from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.features.schedule.parser import EXAMPLES, read
from hydra_gateway.features.schedule.tasks import Schedules, Task
from hydra_gateway.features.schedule.times import full_stamp
from hydra_gateway.features.schedule.zones import Zones

MOST_TASKS = {Role.MEMBER: 20, Role.OWNER: 10_000}
LONGEST_PROMPT = 8000


@command(
    "schedule",
    "<when> <prompt>",
    summary="Have something done later, or regularly",
    role=Role.MEMBER,
    everyday=True,
)
def schedule(
    request: Request,
    schedules: Schedules,
    zones: Zones,
    conversations: Conversations,
    timing: Timing,
) -> Reply | str:
    """The time is like `in 20 minutes`, `tomorrow 9am`, `every weekday at 9`, `@daily`, an ISO time
    or a cron line. The prompt is then handled as if you had just sent it, and may be a command."""
    if not request.text.strip():
        return f"Use it like this: `/schedule <when> <prompt>`, with a time like {EXAMPLES}."
    if request.attachments:
        return "A task holds only what you type. Send it again without the file."
    if len(request.text) > LONGEST_PROMPT:
        return f"A task holds {LONGEST_PROMPT:,} characters at most. Make it shorter."
    if schedules.count_of(request.sender) >= (most := MOST_TASKS[request.role]):
        return f"You have {most:,} tasks, which is the most. /unschedule one first."
    times, prompt = read(request.text, zones.of(request.sender), timing.now())
    check_as_task(replace(request, text=prompt))
    who = (request.address, request.sender, request.vouched)
    project = conversations.get(request.conversation).project
    task = schedules.add(Task(*who, prompt, times, times.first_at, project))
    note = "The message that you replied to is not part of it." if request.quoted else ""
    text = f"Scheduled task {task.id}: {described(task)}"
    return Reply(text, buttons_for(task, request.role), note)


def described(task: Task) -> str:
    times = task.times
    lines = [
        escape(shorten(task.prompt, 1000)),
        f"{escape(times.in_words())}, in the zone {escape(str(times.zone))}.",
    ]
    if task.due_at:
        coming = (task.due_at, *islice(times.after(task.due_at), 2))
        lines.append("Next runs:" if times.repeats else "It runs:")
        lines += (full_stamp(moment, times.zone) for moment in coming)
    if task.project:
        lines.append(f"Any coding is done in {code(task.project.rpartition('/')[2])}.")
    return "\n".join(lines)


def buttons_for(task: Task, role: Role) -> tuple[Button, ...]:
    actions = {"Run now": "run"}
    if task.paused or task.due_at:
        actions |= {"Resume": "resume"} if task.paused else {"Pause": "pause"}
    if role is Role.OWNER:
        actions["Grant commands"] = "grant"
    buttons = (Button(label, f"/task {task.id} {action}") for label, action in actions.items())
    return (*buttons, Button("Remove", f"/unschedule {task.id}"))


@command(
    "timezone",
    "[<zone>|default]",
    summary="Show or set your time zone",
    role=Role.MEMBER,
    as_task=AsTask.BARE,
)
def timezone(request: Request, zones: Zones, schedules: Schedules, timing: Timing) -> str:
    """It is yours in every conversation, and holds for the tasks that you schedule from now on."""
    if name := "_".join(request.words(most=4)):
        advice = f"{code(name)} is no zone that I know. Name a city, like `/timezone Berlin`."
        # An offset ignores summer time, and the zone called GMT+2 is two hours behind Greenwich.
        if re.search(r"\d", name):
            return advice
        try:
            zones.choose(request.sender, None if name.lower() == "default" else parsers.zone(name))
        except ValueError:
            return advice
    zone = zones.of(request.sender)
    answer = f"Your time zone is {escape(str(zone))}, where it is {full_stamp(timing.now(), zone)}."
    if not name:
        return f"{answer} Change it like this: `/timezone Berlin`."
    if schedules.count_of(request.sender):
        answer += " Your existing tasks keep their zone; to move one, schedule it again."
    return answer
