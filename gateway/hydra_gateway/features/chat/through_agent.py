"""Chat through the coding agent's tool-less mode, for when no chat server is set."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hydra_gateway.base.identity import Role
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.chat.provider import ChatError, ChatRequest, Remedy
from hydra_gateway.tools.agents.events import AgentError, AgentUnavailable, Mode
from hydra_gateway.tools.agents.model_consent import ModelConsent
from hydra_gateway.tools.agents.pool import Agent
from hydra_gateway.tools.agents.relay import ProgressWatcher, refuse, relay
from hydra_gateway.tools.files.attachments import SavedFile

_SET_A_SERVER = "For chat, set HYDRA_CHAT_BASE_URL and HYDRA_CHAT_MODEL."


class ThroughAgent:
    has_tools = False
    role = Role.GUEST
    available = True

    def __init__(
        self, agent: Agent, consent: ModelConsent, redactor: Redactor, folder: Path
    ) -> None:
        self.name = f"{agent.name}, without tools"
        self._agent, self._consent, self._folder = agent, consent, folder
        self._redactor = redactor

    async def stream(self, request: ChatRequest, progress: Progress) -> AsyncGenerator[str, None]:
        """Answer from a session of its own, so that Hydra's history is the only one."""
        try:
            async with self._agent.lease() as agent:
                mode = Mode.CHAT if agent.offers(Mode.CHAT) else Mode.WORK
                if mode is Mode.WORK and progress.turn.role < Role.OWNER:
                    raise AgentUnavailable(
                        f"{agent.name} cannot have its file tools turned off, so it answers chat "
                        "only for owners."
                    )
                async with (
                    agent.temporary_session(self._folder) as session,
                    _saved(request) as files,
                ):
                    if request.model:
                        await agent.set_model(session, request.model)
                    await self._consent.confirm(agent, session, progress)
                    request.before_sending()
                    events = agent.prompt(session, mode, _as_text(request), files)
                    words = relay(
                        events, ProgressWatcher(progress), self._redactor, self._folder, refuse
                    )
                    async with aclosing(words):
                        async for piece in words:
                            yield piece
        except AgentUnavailable as error:
            raise ChatError(Remedy.STOP, f"{error}\n{_SET_A_SERVER}") from None
        except AgentError as error:
            raise ChatError(Remedy.STOP, str(error)) from None

    async def close(self) -> None:
        """Does nothing: the pool closes the agent."""


@asynccontextmanager
async def _saved(request: ChatRequest) -> AsyncIterator[list[SavedFile]]:
    """The request's pictures as temporary files, which is how an agent takes them."""
    pictures = [picture for message in request.messages for picture in message.images]
    files = []
    with TemporaryDirectory(prefix="hydra-") as folder:
        for number, (media_type, data) in enumerate(pictures, start=1):
            path = Path(folder, f"picture-{number}.{media_type.partition('/')[2]}")
            await asyncio.to_thread(path.write_bytes, data)
            files.append(SavedFile(path.name, media_type, path, is_image=True, text=None))
        yield files


def _as_text(request: ChatRequest) -> str:
    *earlier, latest = request.messages
    past = "".join(f"<{who}>\n{text}\n</{who}>\n" for who, text, _ in earlier)
    context = f"The conversation so far:\n{past}\n" if past else ""
    return f"{request.system}\n\n{context}The user's message:\n{latest.text}"
