"""Hydra's side of ACP: the calls that an agent makes to it, and a prompt's content blocks."""

import asyncio
import base64
from collections.abc import Sequence
from typing import Any

from acp.connection import StreamDirection, StreamEvent
from acp.schema import (
    AcceptElicitationResponse,
    AgentMessageChunk,
    AllowedOutcome,
    AvailableCommandsUpdate,
    DeclineElicitationResponse,
    DeniedOutcome,
    ImageContentBlock,
    PermissionOption,
    RequestPermissionResponse,
    ResourceContentBlock,
    TextContentBlock,
    ToolCallUpdate,
    UserMessageChunk,
)

from hydra_gateway.tools.agents.elicitation import fill_in
from hydra_gateway.tools.agents.events import Counted
from hydra_gateway.tools.agents.project_config import AgentCommand
from hydra_gateway.tools.agents.prompt import Prompt
from hydra_gateway.tools.files.attachments import SavedFile

_INPUT_TOKENS = ("inputTokens", "cachedReadTokens", "cachedWriteTokens")
_SPEAKERS: dict[type, str] = {UserMessageChunk: "User", AgentMessageChunk: "Assistant"}


def content_blocks(text: str, files: Sequence[SavedFile]) -> list[Any]:
    blocks: list[Any] = []
    for file in files:
        text += f"\n\nAttached: {file.name}, saved at {file.original or file.path}"
        if file.is_image:
            data = base64.b64encode(file.path.read_bytes()).decode()
            blocks.append(ImageContentBlock(type="image", data=data, mime_type=file.media_type))
        elif file.text is not None:  # A model's server may refuse a request with any other kind.
            link = {"name": file.name, "uri": file.path.as_uri(), "mime_type": "text/plain"}
            blocks.append(ResourceContentBlock.model_validate({"type": "resource_link", **link}))
    return [TextContentBlock(type="text", text=text), *blocks]


class Client:
    def __init__(self) -> None:
        self.prompts: dict[str, Prompt] = {}
        self.replays: dict[str, list[tuple[str, str]]] = {}
        self.counted: dict[str, Counted] = {}
        self.commands: dict[str, dict[str, AgentCommand]] = {}
        self.listed = asyncio.Condition()
        self._prompted: dict[object, str] = {}

    def observe(self, event: StreamEvent) -> None:
        """Read token counts from a prompt's raw result, since the SDK drops them."""
        message = event.message
        if message.get("method") == "session/prompt":
            self._prompted[message["id"]] = message["params"]["sessionId"]
        elif event.direction is StreamDirection.INCOMING and "method" not in message:
            session = self._prompted.pop(message.get("id"), None)
            if session and (usage := (message.get("result") or {}).get("usage")):
                read = sum(usage.get(key) or 0 for key in _INPUT_TOKENS)
                self.counted[session] = Counted(read, usage.get("outputTokens") or 0)

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        if isinstance(update, AvailableCommandsUpdate):
            self.commands[session_id] = {
                each.name: AgentCommand(each.description, takes_words=bool(each.input))
                for each in update.available_commands
            }
            async with self.listed:
                self.listed.notify_all()
        elif prompt := self.prompts.get(session_id):
            prompt.update(update)
        elif session_id in self.replays and (speaker := _SPEAKERS.get(type(update))):
            self.replays[session_id].append((speaker, getattr(update.content, "text", "")))

    async def create_elicitation(self, message: str, mode: Any, **_: Any) -> Any:
        prompt = self.prompts.get(getattr(mode, "session_id", ""))
        if prompt and (form := getattr(mode, "requested_schema", None)):
            schema = form.model_dump(mode="json", by_alias=True, exclude_none=True)
            if (values := await fill_in(message, schema, prompt.ask)) is not None:
                return AcceptElicitationResponse(action="accept", content=values)
        return DeclineElicitationResponse(action="decline")

    async def request_permission(
        self,
        session_id: str,
        tool_call: ToolCallUpdate,
        options: list[PermissionOption],
        **_: Any,
    ) -> RequestPermissionResponse:
        prompt = self.prompts.get(session_id)
        allowed = await prompt.answer(tool_call) if prompt else None
        # Never "always": an agent would apply that to every session in the folder.
        wanted = {True: "allow_once", False: "reject_once", None: None}[allowed]
        for option in options:
            if option.kind == wanted:
                chosen = AllowedOutcome(outcome="selected", option_id=option.option_id)
                return RequestPermissionResponse(outcome=chosen)
        return RequestPermissionResponse(outcome=DeniedOutcome(outcome="cancelled"))
