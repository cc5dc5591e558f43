"""A message as JSON, for a terminal that is in another process than the gateway."""

from typing import Any

from hydra_channels.protocol import Button, Outgoing
from hydra_channels.styled import Span, Style, Styled
from hydra_channels.terminal.channel import body_of

_LONGEST = 1_000_000


def to_wire(message: Outgoing) -> dict[str, object]:
    if len((body := body_of(message)).text) > _LONGEST:  # Only a file can be.
        body = body.cut(0, _LONGEST).then(Styled("(The rest is too long to show here.)"))
    buttons = [(each.label, each.command) for each in message.buttons]
    return {"text": body.text, "spans": body.spans, "buttons": buttons, "growing": message.growing}


def from_wire(fields: dict[str, Any]) -> Outgoing:
    spans = (
        Span(start, end, Style(style), detail) for start, end, style, detail in fields["spans"]
    )
    buttons = tuple(Button(*each) for each in fields["buttons"])
    return Outgoing(Styled(fields["text"], tuple(spans)), buttons, growing=fields["growing"])
