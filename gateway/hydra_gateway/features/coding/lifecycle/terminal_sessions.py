"""Going on with a session that was begun in a terminal.

An agent's session is tied to its folder, here the user's checkout. So Hydra starts one in a
worktree instead, with the same files and all that was said.
"""

import asyncio

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.features.coding.lifecycle.session_picker import SessionPicker
from hydra_gateway.features.coding.lifecycle.workplace_setup import WorkplaceSetup
from hydra_gateway.features.coding.sessions.agent_choice import AgentChoice
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.tools.agents.events import AgentError
from hydra_gateway.tools.agents.relay import explained

_LONGEST_TRANSCRIPT = 80_000


@frozen
class TerminalSessions:
    session_picker: SessionPicker
    workplace_setup: WorkplaceSetup
    agent_choice: AgentChoice
    sessions: Sessions
    workplaces: Workplaces
    redactor: Redactor

    async def available(self, progress: Progress) -> list[tuple[str, str]]:
        """The ids and titles of the project's agent sessions that Hydra did not start."""
        try:
            project = await self.session_picker.project(progress)
            await self.workplace_setup.confirm_plugins(project.path, progress)
            async with self.agent_choice.agent_for(progress.turn).lease() as connection:
                found = await connection.sessions_in(project.path)
        except (AgentError, TurnError) as error:
            progress.tell(f"Terminal sessions are left out. {explained(error, self.redactor)}")
            return []
        own = {each.agent_session for each in self.sessions.all()}
        return [(key, title) for key, title in found if key not in own]

    async def adopt(self, agent_session: str, progress: Progress) -> Workplace:
        if (title := dict(await self.available(progress)).get(agent_session)) is None:
            raise TurnError("There is no such session in this project. /sessions lists them.")
        project = await self.session_picker.project(progress)
        try:
            async with self.agent_choice.agent_for(progress.turn).lease() as connection:
                said = await connection.transcript(agent_session, project.path)
        except AgentError as error:
            raise TurnError(explained(error, self.redactor)) from None
        session = await self.session_picker.new_session(progress.turn, project, title)
        background = (
            f"This work began in a terminal, in {project.path}. Go on with it in this folder, "
            f"which has the same files. What was said:\n{clipped(said, _LONGEST_TRANSCRIPT)}"
        )
        place = self.workplaces.of(self.sessions.change(session, background=background))
        if (worktree := place.worktree) and session.base:
            async with self.workplaces.holding(place):
                await asyncio.to_thread(worktree.create, session.base)
                await asyncio.to_thread(worktree.copy_uncommitted)
        return place
