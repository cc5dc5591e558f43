"""How a task is shown."""

from itertools import islice

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.features.schedule.reminders import reminder_in
from hydra_gateway.features.schedule.tasks import Task
from hydra_gateway.features.schedule.times import full_stamp


def confirmation(task: Task, role: Role, footer: str = "") -> Reply:
    return Reply(f"Scheduled task {task.id}: {described(task)}", buttons_for(task, role), footer)


def described(task: Task) -> str:
    times = task.times
    lines = [
        escape(shorten(task.prompt, 1100)),
        f"{escape(times.in_words())}, in the zone {escape(str(times.zone))}.",
    ]
    if task.due_at:
        coming = (task.due_at, *islice(times.after(task.due_at), 2))
        lines.append("Next runs:" if times.repeats else "It runs:")
        lines += (full_stamp(moment, times.zone) for moment in coming)
    if times.until:
        lines.append(f"It ends {full_stamp(times.until, times.zone)}.")
    if task.project and not reminder_in(task.prompt):
        lines.append(f"Any coding is done in {code(task.project.rpartition('/')[2])}.")
    return "\n".join(lines)


def buttons_for(task: Task, role: Role) -> tuple[Button, ...]:
    actions = {"Run now": "run"}
    if task.paused or task.due_at:
        actions |= {"Resume": "resume"} if task.paused else {"Pause": "pause"}
    if role is Role.OWNER and not reminder_in(task.prompt):
        actions["Grant commands"] = "grant"
    buttons = (Button(label, f"/task {task.id} {action}") for label, action in actions.items())
    return (*buttons, Button("Remove", f"/unschedule {task.id}"))
