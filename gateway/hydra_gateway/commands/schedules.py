"""Commands that schedule a task, and set the time zone."""

import re
from dataclasses import replace

from hydra_channels.escapes import code, escape
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import parsers
from hydra_gateway.base.timing import Timing
from hydra_gateway.commands.as_tasks import check_as_task
from hydra_gateway.commands.declaration import AsTask, Request, command
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.features.schedule.cards import confirmation
from hydra_gateway.features.schedule.parser import EXAMPLES, read
from hydra_gateway.features.schedule.phrase import Impossible, Unclear
from hydra_gateway.features.schedule.tasks import Schedules, Task
from hydra_gateway.features.schedule.times import full_stamp
from hydra_gateway.features.schedule.zones import Zones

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
    turns: Turns,
    timing: Timing,
) -> Reply | str | None:
    """The time is like `in 20 minutes`, `tomorrow 9am`, `every weekday at 9`, `@daily`, an ISO time
    or a cron line; for other wording the chat model proposes a time, which you confirm. The prompt
    is then handled as if you had just sent it, and may be a command.
    """
    if not request.text.strip():
        return f"Use it like this: `/schedule <when> <prompt>`, with a time like {EXAMPLES}."
    if request.attachments:
        return "A task holds only what you type. Send it again without the file."
    if len(request.text) > LONGEST_PROMPT:
        return f"A task holds {LONGEST_PROMPT:,} characters at most. Make it shorter."
    schedules.check_room(request.sender, request.role)
    try:
        times, prompt = read(request.text, zones.of(request.sender), timing.now())
    except Impossible:
        raise
    except Unclear as doubt:
        details = replace(request.details, unread_time=str(doubt))
        turns.submit(replace(request, quoted="", details=details).as_turn(Route.CHAT, aside=True))
        return None
    check_as_task(replace(request, text=prompt))
    who = (request.address, request.sender, request.vouched)
    project = conversations.get(request.conversation).project
    task = schedules.add(Task(*who, prompt, times, times.first_at, project))
    note = "The message that you replied to is not part of it." if request.quoted else ""
    return confirmation(task, request.role, note)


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
    if str(zone).rpartition("/")[2] in ("UTC", "GMT"):
        answer += " It has no summer time; for a zone that does, name a city."
    if schedules.count_of(request.sender):
        answer += " Your existing tasks keep their zone; to move one, schedule it again."
    return answer
