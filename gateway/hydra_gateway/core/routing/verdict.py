"""What the router answers."""

from enum import StrEnum

from hydra_channels.frozen import frozen


class Route(StrEnum):
    CHAT = "chat"
    CODE = "code"
    VISION = "vision"
    COMPUTER = "computer"
    COMMAND = "command"
    """A command that takes time. The router never chooses this, nor those below."""
    WORKFLOW = "workflow"
    UNPACK = "unpack"
    """Attachments are being fetched, after which the turn is routed."""


@frozen
class Verdict:
    route: Route
    reason: str
    unsure: bool = False
    """Whether a chat verdict may be wrong. The chat model may then hand the message over."""
