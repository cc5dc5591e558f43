"""Requests through GitHub's SDK. Importing this is slow, so `Runtime` does it off the loop."""

import asyncio
import json
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress

from copilot import CopilotClient, CopilotSession
from copilot.rpc import ModelsListRequest
from copilot.session import Attachment
from copilot.session_events import (
    AssistantMessageData,
    AssistantMessageDeltaData,
    AssistantUsageData,
    ModelCallFailureData,
    SessionErrorData,
    SessionEvent,
    SessionIdleData,
)

from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import Timing
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.features.chat.copilot.errors import classify_refusal
from hydra_gateway.features.chat.copilot.login import AUTO
from hydra_gateway.features.chat.copilot.runtime import responds
from hydra_gateway.features.chat.errors import reason_in
from hydra_gateway.features.chat.provider import ChatError, ChatRequest, Remedy
from hydra_gateway.features.chat.stop_reasons import note_on_ending

log = logging.getLogger(__name__)

_TIDYING_SECONDS = 5


async def list_models(client: CopilotClient, token: str, timing: Timing) -> list[str]:
    async with _sdk_call(timing):
        listed = await client.rpc.models.list(ModelsListRequest(git_hub_token=token))
    named = (m.id for m in listed.models if not m.policy or m.policy.state.value != "disabled")
    return list(dict.fromkeys((AUTO, *named)))


async def answer(
    client: CopilotClient, token: str, request: ChatRequest, progress: Progress, timing: Timing
) -> AsyncGenerator[str, None]:
    """Stream an answer from a session of its own, so that Hydra's history is the only one."""
    events = asyncio.Queue[SessionEvent]()
    pictures: list[Attachment] = [
        {"type": "blob", "mimeType": picture.media_type, "data": picture.base64}
        for message in request.messages
        for picture in message.images
    ]
    async with _sdk_call(timing):
        session = await client.create_session(
            model=request.model,
            github_token=token,
            system_message={"mode": "replace", "content": request.system},
            available_tools=[],
            disabled_mcp_servers=["github-mcp-server"],
            infinite_sessions={"enabled": False},
            enable_session_store=False,
            streaming=True,
            on_event=events.put_nowait,
        )
    try:
        request.before_sending()
        async with _sdk_call(timing):
            await session.send(_prompt(request), attachments=pictures)
        streamed, ending = False, "stop"
        while True:
            match data := (await _next_event(events, client, timing)).data:
                case AssistantMessageDeltaData():
                    streamed = True
                    yield data.delta_content
                case AssistantMessageData() if not streamed:
                    yield data.content
                case AssistantUsageData():
                    progress.spend(None, data.input_tokens or 0, data.output_tokens or 0)
                    is_filtered = data.content_filter_triggered
                    ending = "content_filter" if is_filtered else data.finish_reason or "stop"
                case ModelCallFailureData():
                    # Left alone the runtime tries again, unseen by the vision budget.
                    raise classify_refusal(
                        data.status_code or 503, _reason(data.error_message or "")
                    )
                case SessionErrorData():
                    raise classify_refusal(data.status_code, data.message)
                case SessionIdleData():
                    yield note_on_ending(ending)
                    return
    finally:
        await _discard(session, client)


async def _next_event(
    events: asyncio.Queue[SessionEvent], client: CopilotClient, timing: Timing
) -> SessionEvent:
    async with _sdk_call(timing):
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(timing.agent_probe):
                    return await events.get()
            if not await responds(client):
                raise ChatError(Remedy.WAIT, "Copilot's runtime stopped unexpectedly.")


@asynccontextmanager
async def _sdk_call(timing: Timing) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(timing.model_silence):
            yield
    except TimeoutError:
        reason = f"Copilot was silent for {duration(timing.model_silence)}. Try again."
        raise ChatError(Remedy.STOP, reason) from None
    except ChatError:
        raise
    except Exception as error:  # The SDK has no common class for its errors.
        raise classify_refusal(None, str(error) or type(error).__name__) from None


async def _discard(session: CopilotSession, client: CopilotClient) -> None:
    try:
        async with asyncio.timeout(_TIDYING_SECONDS):
            await session.abort()
            await session.disconnect()
            await client.delete_session(session.session_id)
    except Exception as error:
        log.warning("A Copilot session is left until its runtime's next start: %r", error)


def _prompt(request: ChatRequest) -> str:
    """The history and the message as one text, since a session cannot be given a history."""
    *earlier, latest = request.messages
    past = "".join(f"<{each.speaker}>\n{each.text}\n</{each.speaker}>\n" for each in earlier)
    return f"{past}\nThe user's new message:\n{latest.text}" if past else latest.text


def _reason(body: str) -> str:
    try:
        parsed = json.loads(body)
    except ValueError:
        return body
    code = parsed.get("code") if isinstance(parsed, dict) else None
    return reason_in(parsed) + (f" [{code}]" if code else "")
