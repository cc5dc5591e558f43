"""Commands that let Hydra into a group, and out again."""

from hydra_channels.protocol import unprompted_in
from hydra_gateway.access.roles import Access
from hydra_gateway.commands.declaration import Request, command
from hydra_gateway.identity import Role, channel_of, local_id, place_of, qualified
from hydra_gateway.store.facts import Facts
from hydra_gateway.turns.queue import Turns

_ONLY_IN_A_GROUP = "Send that in the group or channel itself."


@command("enable", "[all]", summary="Answer in this group", role=Role.OWNER)
def enable(request: Request, access: Access, facts: Facts) -> str:
    """It covers all of the group's topics and threads, and lets nobody new in. With `all`, the
    Telegram topic that you send it in needs no mention, so voice notes work there."""
    if not (place := place_of(request.address)):
        return _ONLY_IN_A_GROUP
    hears_all, here = request.leading(["all"])[0], local_id(request.address)
    if hears_all and place == request.address:
        return "Send `/enable all` in a topic or thread. A whole group always needs a mention."
    access.set_enabled(place, request.sender, enabled=True)
    others = [each for each in facts.get(_unprompted(place)) or () if each != here]
    facts.set(_unprompted(place), [*others, here] if hears_all else others)
    if hears_all:
        return "Enabled. Here, people with access need not mention me."
    return "Enabled. I answer people with access who mention me, reply to me or send a command."


@command("disable", summary="Fall silent in this group", role=Role.OWNER)
def disable(request: Request, access: Access, turns: Turns, facts: Facts) -> str:
    if not (place := place_of(request.address)):
        return _ONLY_IN_A_GROUP
    access.set_enabled(place, request.sender, enabled=False)
    facts.set(_unprompted(place), [])
    turns.stop_where(lambda turn: place_of(turn.address) == place)
    return "Disabled. /enable brings me back."


def _unprompted(place: str) -> str:
    return qualified(channel_of(place), unprompted_in(local_id(place)))
