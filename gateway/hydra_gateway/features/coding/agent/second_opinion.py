"""Another agent's view of the work, from a copy that is thrown away."""

import asyncio
from contextlib import aclosing

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.records import clipped
from hydra_gateway.features.coding.agent.permission_request import describe
from hydra_gateway.features.coding.agent.prompt_builder import PromptBuilder
from hydra_gateway.features.coding.sessions.agent_choice import AgentChoice
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.agents.events import Action, AgentError, Mode, ToolRequest
from hydra_gateway.tools.agents.model_consent import ModelConsent
from hydra_gateway.tools.agents.pool import Agents
from hydra_gateway.tools.agents.relay import ProgressWatcher, explained, relay
from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.copies import discard_copy, export_tree, new_copy_folder

_LONGEST_PATCH = 100_000
_TASK = (
    "Another agent did the work in this folder, and the user wants your own opinion of it. You can "
    "read the files but change nothing. Be specific and brief, and say so if you find no fault."
)


@frozen
class SecondOpinion:
    settings: Settings
    agents: Agents
    agent_choice: AgentChoice
    prompt_builder: PromptBuilder
    model_consent: ModelConsent
    redactor: Redactor

    async def give(self, place: Workplace, question: str, progress: Progress) -> str:
        """Streams the opinion, and returns who gave it."""
        turn, worktree = progress.turn, place.in_git()
        first = self.agent_choice.agent_for(turn)
        agent = next(
            (each for each in self.agents.offered_to(turn.role) if each is not first), first
        )
        who = agent.name + (
            ", in a fresh session, since there is no other" if agent is first else ""
        )
        progress.status(f"Asking {escape(agent.name)}…")
        copy = new_copy_folder(self.settings.home)

        async def decide(request: ToolRequest) -> bool:
            return request.action is Action.READ and describe(request, copy).ordinary

        try:
            now = await asyncio.to_thread(worktree.snapshot)
            await asyncio.to_thread(export_tree, worktree.checkout(), now.tree, copy)
            base = await asyncio.to_thread(place.base_of, now)
            patch = await asyncio.to_thread(
                diffs.readable_patch, worktree.checkout(), base, now.tree
            )
            change = f"The change so far:\n{clipped(patch, _LONGEST_PATCH)}"
            history = self.prompt_builder.catch_up(turn, place, 0)[0]
            notes, asked = (
                self.prompt_builder.notes_and_rules(turn, place),
                f"The user's question:\n{question}",
            )
            text = "\n\n".join(filter(None, (_TASK, notes, history, change, asked)))
            async with agent.lease() as connection, connection.temporary_session(copy) as session:
                await self.model_consent.confirm(connection, session, progress)
                events = connection.prompt(session, Mode.READ, text)
                async with aclosing(
                    relay(events, ProgressWatcher(progress), self.redactor, copy, decide)
                ) as words:
                    async for piece in words:
                        progress.say(piece)
        except AgentError as error:
            raise TurnError(explained(error, self.redactor)) from None
        finally:
            discard_copy(copy)
        return who
