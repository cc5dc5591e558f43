"""Running a command that takes time as a turn, so that it is stored, shown and stoppable."""

from dataclasses import replace
from typing import cast

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.commands.declaration import COMMANDS, Answer, Command, Request, UsageError
from hydra_gateway.commands.injection import CommandParts
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.core.turns.details import TurnDetails
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.coding.lifecycle.workplace_setup import WorkplaceSetup
from hydra_gateway.features.coding.sessions.workplaces import Workplaces, WorktreeGivenUp


@frozen
class CommandRunner:
    parts: CommandParts
    links: Links
    workplaces: Workplaces
    workplace_setup: WorkplaceSetup

    async def run(self, turn: Turn, progress: Progress) -> Reply | None:
        command = COMMANDS[turn.details.command]
        who = (turn.conversation, turn.address, turn.sender, turn.role)
        request = Request(
            *who,
            turn.text,
            turn.sent_at,
            turn.details.pressed,
            vouched=turn.vouched,
            details=TurnDetails(target=turn.details.target),
            accounts=sorted(self.links.accounts(turn.sender)),
        )
        if refusal := command.refusal(request):
            raise TurnError(refusal)
        try:
            answer = await self._call(command, request, progress)
        except UsageError:
            raise command.misuse from None
        return Reply(answer) if isinstance(answer, str) else answer

    async def _call(self, command: Command, request: Request, progress: Progress) -> Answer:
        try:
            return cast(Answer, await self.parts.call(command.handler, request, progress))
        except WorktreeGivenUp as given_up:
            place = given_up.place
            progress.note(details=replace(progress.turn.details, session=place.session.id))
            if not command.reads_files:
                return str(given_up)
        async with self.workplaces.holding(place):
            await self.workplace_setup.prepare(place, progress)
        return cast(Answer, await self.parts.call(command.handler, request, progress))
