"""The first stage of a turn that has attachments: what is said in them decides its route."""

from dataclasses import dataclass

from hydra_channels.quoting import escape
from hydra_gateway.files.receiving import Files
from hydra_gateway.routing import Route
from hydra_gateway.turns.progress import Progress
from hydra_gateway.turns.records import RECEIVED, Turn
from hydra_gateway.turns.runner import HandOver


@dataclass(frozen=True)
class Unpacking:
    files: Files

    async def run(self, turn: Turn, progress: Progress) -> None:
        received = await self.files.receive(turn)
        found = {
            "image": any(file.is_image for file in received.files),
            "binary": any(not file.is_image and file.text is None for file in received.files),
        }
        text = turn.text
        if received.heard:
            progress.tell(f"Heard: “{escape(received.heard)}”")
            text = "\n\n".join(filter(None, (text, received.heard)))
        progress.note(text=text, details={**turn.details, RECEIVED: found})
        raise HandOver(turn.route if turn.route is not Route.UNPACK else None)
