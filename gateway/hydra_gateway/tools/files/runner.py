"""The first stage of a turn with attachments or a thread: what is in them decides its route."""

from dataclasses import replace

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.details import FileKinds
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Turn, TurnRecords
from hydra_gateway.core.turns.route_choice import verdict_for
from hydra_gateway.core.turns.runner import HandOver
from hydra_gateway.tools.files.attachments import Attachments


@frozen
class AttachmentRunner:
    attachments: Attachments
    records: TurnRecords

    async def run(self, turn: Turn, progress: Progress) -> None:
        if turn.details.thread:
            from hydra_gateway.tools.files.threads import Threads

            turn = await Threads(self.attachments, self.records).bring(turn, progress)
        received = await self.attachments.receive(turn)
        others = [file for file in received.files if not file.is_image]
        documents = [file for file in others if file.text is not None or file.problem]
        found = FileKinds(
            image=len(others) < len(received.files),
            binary=len(documents) < len(others),
            document=bool(documents),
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
        progress.note(text=text, details=details, quoted=turn.quoted, attachments=turn.attachments)
        raise HandOver(route)


def as_heard(words: str) -> str:
    return f"Heard: “{escape(words)}”"
