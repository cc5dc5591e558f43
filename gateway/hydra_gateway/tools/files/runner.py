"""The first stage of a turn that has attachments: what is said in them decides its route."""

from dataclasses import dataclass, replace

from hydra_channels.escapes import escape
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.details import FileKinds
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Turn, TurnRecords
from hydra_gateway.core.turns.route_choice import verdict_for
from hydra_gateway.core.turns.runner import HandOver
from hydra_gateway.tools.files.attachments import Attachments


@dataclass(frozen=True)
class AttachmentRunner:
    attachments: Attachments
    records: TurnRecords

    async def run(self, turn: Turn, progress: Progress) -> None:
        received = await self.attachments.receive(turn)
        found = FileKinds(
            image=any(file.is_image for file in received.files),
            binary=any(not file.is_image and file.text is None for file in received.files),
        )
        route = turn.route if turn.route is not Route.UNPACK else None
        text, details = turn.text, replace(turn.details, received=found)
        if received.heard:
            text = "\n\n".join(filter(None, (text, received.heard)))
            spoken = replace(turn, text=text, details=details, route=route)
            if verdict_for(spoken, turn.role, self.records).route is Route.CODE:
                details = replace(details, spoken=len(received.heard))
            else:
                progress.tell(as_heard(received.heard))
        progress.note(text=text, details=details)
        raise HandOver(route)


def as_heard(words: str) -> str:
    return f"Heard: “{escape(words)}”"
