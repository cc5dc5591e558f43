"""Why a model stopped. Only an ending that is known to be whole passes without a word."""

from hydra_channels.escapes import escape, shorten
from hydra_gateway.features.chat.provider import ChatError, Remedy

OUT_OF_ROOM = "\n\n*The model ran out of room. Say “continue” for more.*"
_FILTERED = "\n\n*The provider's content filter stopped this answer.*"
_WHOLE = (
    *("stop", "tool_calls", "function_call"),  # OpenAI
    *("end_turn", "stop_sequence", "tool_use"),  # Anthropic
    *("eos", "eos_token", "complete", "end", "tool_call"),
)
_NOTES = {
    **dict.fromkeys(("length", "model_length", "max_tokens"), OUT_OF_ROOM),
    "model_context_window_exceeded": OUT_OF_ROOM,
    **dict.fromkeys(("content_filter", "content_filtered", "sensitive", "safety"), _FILTERED),
    **dict.fromkeys(("recitation", "blocklist", "prohibited_content", "spii"), _FILTERED),
    "refusal": "\n\n*The model declined to go on.*",
}
_FAILED = ("error", "abort", "network_error", "insufficient_system_resource")


def note_on_ending(reason: str) -> str:
    """What to add to an answer that stopped for this reason. Raises if the server failed."""
    kind = reason.partition(":")[0].lower()  # Gemini adds details after a colon.
    if kind in _FAILED:
        raise ChatError(Remedy.WAIT, f"The chat server gave up on the answer ({reason}).")
    if kind in _WHOLE:
        return ""
    return _NOTES.get(kind) or f"\n\n*The model stopped early ({escape(shorten(reason, 60))}).*"
