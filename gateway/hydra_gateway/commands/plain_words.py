"""Plain English that certainly means a command. The chat model's tools take all other wording."""

import re
import time

from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import Request
from hydra_gateway.commands.parser import Invocation
from hydra_gateway.features.schedule.reminders import as_schedule

# One statement about the sender. "Remember that bug?" and "…, and fix the build" are not notes.
_NOTE = re.compile(
    r"(?:please )?remember(?::| that:?| ?,)? ((?:i|we|my|our)\b(?:[^\n?,;.!]|\.\w){1,300})[.!]?",
    re.IGNORECASE,
)
_MORE_THAN_A_NOTE = re.compile(
    r"\b(?:and|so|then|but|when|please|remind|tomorrow|tonight|at \d+\w*|\w+ to)\b", re.IGNORECASE
)


def command_meant(request: Request) -> Invocation | None:
    if request.task_id or request.quoted or request.attachments or request.details.piece:
        return None
    if (note := _NOTE.fullmatch(request.text.strip())) and not _MORE_THAN_A_NOTE.search(note[1]):
        return Invocation("remember", note[1])
    if request.role >= Role.MEMBER and (arguments := as_schedule(request.text, time.time())):
        return Invocation("schedule", arguments)
    return None
