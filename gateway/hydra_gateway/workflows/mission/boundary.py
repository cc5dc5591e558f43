"""What a message goes through on leaving its sender: a check of its type, and redaction."""

import re
from collections.abc import Callable, Collection
from typing import Any

from pydantic import ValidationError

from hydra_channels.escapes import code, escape
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import MASK
from hydra_gateway.core.delivery.outbox import well_formed
from hydra_gateway.tools.agents.answer_tool import complaints
from hydra_gateway.workflows.engine.ask_step import StepFailed
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.mission.messages import TYPES, Envelope, Message

# The guard reads line by line, and so would flag only a key's first.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{0,50}-----|\Z)", re.DOTALL
)


class Refused(StepFailed):
    def __init__(self, sender: str, kind: str, why: str) -> None:
        super().__init__(
            f"{escape(sender)} gave no valid {code(kind)} message, so nothing was passed on. {why}"
        )


async def send(run: Run, key: str, sender: str, kind: str, message: Message) -> Envelope:
    async def seal() -> Envelope:
        body, redactions = await clean(run, message.model_dump(mode="json"))
        envelope = _valid(Envelope(sender=sender, type=kind, body=body, redactions=redactions))
        about = {"sender": sender, "type": kind, "redactions": redactions}
        run.note("message", key, body["summary"], **about)
        return envelope

    return await run.do(key, seal, Envelope)


async def clean(run: Run, value: Any) -> tuple[Any, int]:
    """JSON without the secrets in its strings, and how many masks it now holds."""
    texts: list[str] = []
    _map_strings(value, texts.append)
    texts = [_PRIVATE_KEY.sub(MASK, well_formed(run.uses.redactor.clean(t))) for t in texts]
    cleaned = await _without_secrets(run, "\n".join(texts).split("\n"))
    lines = iter(cleaned)
    whole = ("\n".join([next(lines) for _ in text.split("\n")]) for text in texts)
    return _map_strings(value, lambda _: next(whole)), sum(t.count(MASK) for t in cleaned)


async def _without_secrets(run: Run, lines: list[str]) -> list[str]:
    """A word that is a secret by itself goes alone. Otherwise its whole line goes."""
    if not (flagged := await _flagged(run, lines)):
        return lines
    words = list({word for at in flagged for word in lines[at].split()})
    secrets = {words[at] for at in await _flagged(run, words)}
    for at in flagged:
        lines[at] = re.sub(r"\S+", lambda w: MASK if w[0] in secrets else w[0], lines[at])
    while flagged := await _flagged(run, lines):  # One scan reports only so many.
        lines = [MASK if at in flagged else line for at, line in enumerate(lines)]
    return lines


async def _flagged(run: Run, lines: list[str]) -> set[int]:
    report = await run.uses.analyst.guard_text("\n".join(lines))
    if report.skipped:
        raise TurnError("A message was too long to scan for secrets, so it was not passed on.")
    return {finding.line_number - 1 for finding in report.secrets}


def receive(envelope: Envelope, accepts: Collection[str], receiver: str) -> Envelope:
    """Validate a message on arrival too, since it may have been stored before an upgrade."""
    if envelope.type not in accepts:
        raise Refused(envelope.sender, envelope.type, f"{escape(receiver)} does not accept one.")
    return _valid(envelope)


def _valid(envelope: Envelope) -> Envelope:
    try:
        TYPES[envelope.type].model_validate(envelope.body)
    except ValidationError as error:
        raise Refused(envelope.sender, envelope.type, escape(complaints(error))) from None
    return envelope


def _map_strings(value: Any, change: Callable[[str], object]) -> Any:
    if isinstance(value, dict):
        return {name: _map_strings(each, change) for name, each in value.items()}
    if isinstance(value, list):
        return [_map_strings(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
