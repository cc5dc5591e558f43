"""Classifying Copilot's errors."""

import re

from hydra_gateway.features.chat.errors import classify_error
from hydra_gateway.features.chat.provider import ChatError, Remedy

_NO_SUCH_MODEL = re.compile(r"model_not_supported|model.{0,80}not (available|supported)", re.I)
_USED_UP = re.compile(r"quota|(weekly|monthly)[ _]rate[ _]limit", re.I)
_STATUS = re.compile(r"(?<=: )[45]\d\d(?= [A-Z])")


class TokenRefused(ChatError):
    def __init__(self) -> None:
        super().__init__(Remedy.REFRESH, "GitHub refused the Copilot token.")


class ModelMissing(ChatError):
    def __init__(self) -> None:
        super().__init__(Remedy.STOP, "Your Copilot plan lacks that model.")


def classify_refusal(status: int | None, reason: str) -> ChatError:
    reason = reason.rpartition("failed with message: ")[2]
    if not status and (found := _STATUS.search(reason)):
        status = int(found[0])
    if status == 401:
        return TokenRefused()
    if status == 402 or _USED_UP.search(reason):
        return ChatError(Remedy.STOP, f"Copilot's quota is used up ({reason}).")
    if _NO_SUCH_MODEL.search(reason) and "vision" not in reason:
        return ModelMissing()
    if "Auto-mode unavailable" in reason:  # The runtime keeps GitHub's own reason to itself.
        advice = "See your plan and its usage at https://github.com/settings/copilot, or try later."
        return ChatError(Remedy.STOP, "GitHub gave Copilot no model to use.", advice=advice)
    if status == 403:
        advice = "Check that this account has Copilot, and that its policy allows the Copilot CLI."
        return ChatError(Remedy.STOP, f"Copilot refused this account ({reason}).", advice=advice)
    if status:
        return classify_error(status, reason)
    remedy = Remedy.WAIT if "error sending request" in reason else Remedy.STOP
    return ChatError(remedy, f"Copilot failed: {reason}")
