"""Commands that let Hydra into a group, and out again."""

from hydra_gateway.access.roles import Access
from hydra_gateway.commands.declaration import Request, command
from hydra_gateway.identity import Role, place_of
from hydra_gateway.turns.queue import Turns

_ONLY_IN_A_GROUP = "Send that in the group or channel itself."


@command("enable", summary="Answer in this group", role=Role.OWNER)
def enable(request: Request, access: Access) -> str:
    """It covers all of the group's topics and threads, and lets nobody new in."""
    if not (place := place_of(request.address)):
        return _ONLY_IN_A_GROUP
    access.set_enabled(place, request.sender, enabled=True)
    return "Enabled. I answer people with access who mention me, reply to me or send a command."


@command("disable", summary="Fall silent in this group", role=Role.OWNER)
def disable(request: Request, access: Access, turns: Turns) -> str:
    if not (place := place_of(request.address)):
        return _ONLY_IN_A_GROUP
    access.set_enabled(place, request.sender, enabled=False)
    turns.stop_where(lambda turn: place_of(turn.address) == place)
    return "Disabled. /enable brings me back."
