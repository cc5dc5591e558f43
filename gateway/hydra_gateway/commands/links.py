"""Commands for one person on several apps."""

import asyncio

from hydra_channels.escapes import code, escape, shorten
from hydra_gateway.base.identity import Role, channel_of, local_id
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.text import duration
from hydra_gateway.commands.declaration import Request, command
from hydra_gateway.core.access.links import CODE_SECONDS, Links
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.decisions import Decisions
from hydra_gateway.core.delivery.outbox import Outbox
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.conversations import Conversations
from hydra_gateway.core.turns.progress import Progress
from hydra_gateway.core.turns.queue import Turns
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplace, Workplaces
from hydra_gateway.tools.workspace import diffs


@command(
    "link",
    "[<code>]",
    summary="Join this chat with yours on another app",
    role=Role.GUEST,
    private=True,
    widens_access=lambda words: True,
)
def link(request: Request, links: Links, access: Access, outbox: Outbox, turns: Turns) -> str:
    """Send it here, and then send the line that it gives from your other account. The two then
    share history, session and questions. Each keeps its own role."""
    if not (words := request.words(most=1)):
        secret = links.offer(request.sender)
        others = set(access.channels) - {channel_of(request.sender)}
        line = outbox.command_for(others, f"/link {secret}")
        return (
            f"Your link code is `{secret}`. From your account on "
            f"the other app, send me this within {duration(CODE_SECONDS)}:\n\n{line}\n\n"
            "Whoever sends it can read this conversation, so give it to nobody."
        )
    if not (other := links.redeem(words[0])):
        return "That is not a valid code. Send /link from your other account to get a new one."
    ours, theirs = links.accounts(request.sender), links.accounts(other)
    if other in ours:
        return "Send that from your account on another app. This code is used up now."
    if {channel_of(each) for each in ours} & {channel_of(each) for each in theirs}:
        return "Only accounts on different apps can be linked."
    turns.stop_where(lambda turn: turn.conversation == request.conversation)
    links.join(other, request.sender)
    outbox.post(other, _linked_with(request.sender, access))
    return _linked_with(other, access)


def _linked_with(account: str, access: Access) -> str:
    who = code(f"{access.name(account)} {local_id(account)}")
    return (
        f"Linked with {who} on {channel_of(account).capitalize()}. You now share one "
        "conversation. If that is not you, send /unlink."
    )


@command("unlink", summary="Separate this chat from your other apps", role=Role.GUEST, private=True)
def unlink(request: Request, links: Links, outbox: Outbox, turns: Turns) -> str:
    """The shared history stays with the account that gave out the code."""
    if not (others := links.accounts(request.sender) - {request.sender}):
        return "This account is not linked with another."
    links.leave(request.sender)
    turns.stop_where(
        lambda turn: (
            turn.conversation == request.conversation
            and links.home(turn.sender) != turn.conversation
        )
    )
    for other in others:
        outbox.post(other, f"Your {channel_of(request.sender).capitalize()} account has unlinked.")
    return "Unlinked."


@command("handoff", "<channel>", summary="Carry on in your chat on another app", role=Role.GUEST)
async def handoff(
    request: Request,
    progress: Progress,
    links: Links,
    access: Access,
    database: Database,
    records: TurnRecords,
    sessions: Sessions,
    workplaces: Workplaces,
    conversations: Conversations,
    decisions: Decisions,
    outbox: Outbox,
) -> str:
    """It sends the goal, the state of the work and the open questions there. Join the accounts with
    /link first."""
    channel = request.words(1)[0].lower()
    target = next((a for a in links.accounts(request.sender) if channel_of(a) == channel), None)
    if not target or channel not in access.channels:
        return f"You have no linked account on {code(channel)}. Send me /link in a direct message."
    if target == request.address:
        return "You are already in that chat."
    role, session = access.role(target, vouched=True), sessions.current(request.conversation)
    place = workplaces.of(session) if session else None
    if role is Role.STRANGER or (place and not place.project.is_open_to(min(role, request.role))):
        return f"Your account on {escape(channel)} has no access to this work."
    change = await asyncio.to_thread(_change_in, place) if place else ""
    turns = [t for t in records.open_in(request.conversation) if t.route is not Route.COMMAND]
    history = records.history(progress.turn, 16_000)
    if not (place or history or turns):
        return "There is nothing here to hand off yet."
    asks = [past.text for past in history] + [turn.text for turn in turns if not turn.begun]
    waiting = [each for turn in turns for each in decisions.of_turn(turn.id) if each.open]
    facts = {
        "Goal": place.session.title if place else shorten(asks[0], 300),
        "Asked since": "; ".join(shorten(text, 200) for text in asks[1:][-5:]),
        "Last answer": next((shorten(p.answer, 700) for p in history[::-1] if p.answer), ""),
        "Under way": "; ".join(f"{shorten(t.text, 60)} ({t.state})" for t in turns),
        "Open questions": str(len(waiting) or "none"),
    }
    lines = [f"**{name}:** {escape(fact)}" for name, fact in facts.items() if fact]
    lines[1:1] = [f"**Work:** {place.label}. {change}"] if place else []
    summary = "\n".join((f"Handed off from {channel_of(request.address).capitalize()}.", *lines))
    with database.transaction():
        if (home := links.home(target)) != request.conversation:
            here = conversations.get(request.conversation)
            carried = {
                name: getattr(here, name) for name in ("session_id", "project", "agent", "model")
            }
            conversations.change(home, **carried)
            author = min([request.role, *(past.role for past in history)])
            route = records.last_route(request.conversation) or (
                Route.CODE if place else Route.CHAT
            )
            opening = Turn(
                home, target, target, author, "Where were we?", request.sent_at, route=route
            )
            records.change(records.add(opening), state=State.DONE, answer=summary)
        outbox.post(target, summary)
        for turn in filter(request.may_change, turns):
            records.change(turn, copy_to=target)
        for decision in waiting:
            if decision.is_for(links.accounts(target), role):
                decisions.show(decision, target)
    return f"Sent to your {channel.capitalize()} chat. Carry on there."


def _change_in(place: Workplace) -> str:
    if not place.worktree or not place.worktree.exists:
        return ""
    changed = place.change().files
    failed = " Its last check failed." if place.session.failure else ""
    return (f"{diffs.totals(changed)}." if changed else "No changes yet.") + failed
