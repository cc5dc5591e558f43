"""Commands that let people and groups in, and out again."""

from hydra_channels.escapes import code, escape
from hydra_channels.protocol import unprompted_in
from hydra_gateway.base.identity import Role, channel_of, local_id, place_of, qualified
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import Timing
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command
from hydra_gateway.core.access.links import Links
from hydra_gateway.core.access.pairing import Pairing
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.features.schedule.tasks import Schedules

_MOST_LISTED = 20
_ONLY_IN_A_GROUP = "Send that in the group or channel itself."


@command(
    "approve",
    "<channel> <code> [guest]",
    summary="Let someone in",
    role=Role.OWNER,
    private=True,
    widens_access=lambda words: True,
)
def approve(request: Request, pairing: Pairing, access: Access, turns: Turns) -> str:
    """They become a member, or with `guest` a guest. Their id works in place of the code, and
    changes the role of someone who is already in."""
    channel, given, *rest = request.words(2, 3)
    if (word := rest[0].lower() if rest else "member") not in ("guest", "member"):
        raise UsageError
    channel, role = channel.lower(), Role[word.upper()]
    by_code = (
        each.sender
        for each in pairing.pending()
        if channel_of(each.sender) == channel
        and given.upper() in (each.code, local_id(each.sender))
    )
    sender = next(by_code, None)
    if not sender and access.name(qualified(channel, given.upper())):
        sender = qualified(channel, given.upper())
    if not sender:
        return (
            f"Nobody on {escape(channel)} is waiting with the code {code(given)}. "
            "A code lasts an hour; /pending lists them."
        )
    pairing.approve(sender, role, request.sender)
    turns.stop_where(lambda turn: turn.sender == sender and turn.role > access.role(sender))
    return f"{code(access.name(sender))} (id {local_id(sender)}) is now a {role.word}."


@command("revoke", "<channel> <userId>", summary="Take someone's access away", role=Role.OWNER)
def revoke(
    request: Request, access: Access, turns: Turns, links: Links, schedules: Schedules
) -> str:
    """Whatever they have running or queued stops too, and their tasks are removed."""
    channel, user = request.words(2)
    sender = qualified(channel.lower(), user.upper())
    if access.role(sender) is Role.OWNER:
        return "That is an owner. To remove one, change `HYDRA_OWNER_IDS` and start Hydra again."
    if not access.revoke(sender, request.sender):
        return f"{code(sender)} has no access to take away."
    schedules.remove_all_of(sender)
    turns.stop_where(lambda turn: turn.sender == sender)
    links.leave(sender)
    return f"{code(sender)} no longer has access."


@command(
    "pending",
    "[channel]",
    summary="List who is asking for access",
    role=Role.OWNER,
    private=True,
    as_task=AsTask.ALWAYS,
)
def pending(request: Request, pairing: Pairing, timing: Timing) -> str:
    only = [word.lower() for word in request.words(most=1)]
    waiting = [each for each in pairing.pending() if not only or channel_of(each.sender) in only]
    lines = [
        f"{code(each.name)} (id {local_id(each.sender)}, "
        f"{duration(each.expires_at - timing.now())} left)\n"
        f"`/approve {channel_of(each.sender)} {each.code}`"
        for each in waiting[:_MOST_LISTED]
    ]
    if len(waiting) > _MOST_LISTED:
        lines.append(
            f"And {len(waiting) - _MOST_LISTED} more who asked earlier. Their codes still work."
        )
    return "\n\n".join(lines) or "Nobody is waiting."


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


@command("disable", summary="Stop answering in this group", role=Role.OWNER)
def disable(request: Request, access: Access, turns: Turns, facts: Facts) -> str:
    if not (place := place_of(request.address)):
        return _ONLY_IN_A_GROUP
    access.set_enabled(place, request.sender, enabled=False)
    facts.set(_unprompted(place), [])
    turns.stop_where(lambda turn: place_of(turn.address) == place)
    return "Disabled. I stay silent here until an owner sends /enable."


def _unprompted(place: str) -> str:
    return qualified(channel_of(place), unprompted_in(local_id(place)))
