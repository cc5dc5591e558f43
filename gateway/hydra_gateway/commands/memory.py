"""Commands for notes and history."""

from datetime import datetime

from hydra_channels.escapes import escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command, number
from hydra_gateway.core.access.roles import Access
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.features.memory.authority import Authority
from hydra_gateway.features.memory.forget import HistoryDeleter
from hydra_gateway.features.memory.notes import Note, Notes
from hydra_gateway.features.memory.scrubber import DatabaseScrubber
from hydra_gateway.features.memory.search import Hit, Search
from hydra_gateway.features.schedule.zones import Zones

_MOST_BUTTONS = 20
_MOST_HITS = 8


@command(
    "remember",
    "<note>",
    summary="Keep a note for every later answer",
    role=Role.GUEST,
    as_task=AsTask.ALWAYS,
)
def remember(request: Request, notes: Notes) -> str:
    """It holds in this conversation, for chat, the agent and scheduled tasks."""
    if not (note := request.text.strip()):
        raise UsageError
    notes.add(request.conversation, request.sender, request.role, note)
    if request.is_direct or request.role is Role.OWNER:
        return "Noted. /memory lists your notes."
    askers = "a member or a guest" if request.role is Role.MEMBER else "a guest"
    return f"Noted. It applies when {askers} asks here. /memory lists the notes."


@command(
    "memory",
    "[drop <number>]",
    summary="List the notes, or drop one",
    role=Role.GUEST,
    as_task=AsTask.BARE,
)
def memory(
    request: Request, notes: Notes, access: Access, scrubber: DatabaseScrubber
) -> Reply | str:
    """Only an owner can drop someone else's."""
    match [word.lower() for word in request.words(most=2)]:
        case ["drop", which]:
            if not notes.drop(_authority(request), number(which)):
                return "You have no such note here. /memory lists them."
            scrubber.ask()
            return f"Dropped note {number(which)}."
        case [_, *_]:
            raise UsageError

    def line(note: Note) -> str:
        name = access.name(note.author) or note.author
        by = "" if note.author == request.sender else f" ({escape(name)}, {note.role.word})"
        return f"**{note.id}:** {escape(note.text)}{by}"

    here, own = notes.of(request.conversation), sorted(notes.droppable(_authority(request)))
    lines = [line(note) for note in here] or ["No notes here. Add one with `/remember <note>`."]
    if len(own) > _MOST_BUTTONS:
        lines.append("Drop an older one with `/memory drop <number>`.")
    buttons = (Button(f"Drop {each}", f"/memory drop {each}") for each in own[-_MOST_BUTTONS:])
    return Reply("\n\n".join(lines), tuple(buttons))


@command("forget", summary="Delete the notes and history here, for good", role=Role.GUEST)
def forget(request: Request, history_deleter: HistoryDeleter) -> str | None:
    """It asks first, and stops what is running. Anyone but an owner deletes only their own.
    Worktrees and scheduled tasks stay."""
    if request.text.strip():
        return "Nothing was deleted. /forget by itself deletes everything; /memory drops one note."
    history_deleter.ask(_authority(request), request.address)
    return None


@command(
    "search",
    "<words>",
    summary="Search this conversation's past",
    role=Role.GUEST,
    as_task=AsTask.ALWAYS,
)
def search(request: Request, index: Search, zones: Zones) -> str:
    """It finds the notes, messages and answers that have all of the words. Put a phrase in
    quotes."""
    if not request.text.strip():
        raise UsageError

    def entry(hit: Hit) -> str:
        when = f"{datetime.fromtimestamp(hit.at, zones.of(request.sender)):%Y-%m-%d %H:%M}"
        answer = f"\n→ {escape(hit.answer)}" if hit.answer else ""
        return f"**{'Note, ' if hit.is_note else ''}{when}:** {escape(hit.asked)}{answer}"

    hits = index.find(request.conversation, request.text.strip(), _MOST_HITS + 1)
    entries = [entry(hit) for hit in hits[:_MOST_HITS]]
    if len(hits) > _MOST_HITS:
        entries.append("There are more. Add a word to narrow it down.")
    return "\n\n".join(entries) or f"Nothing here matches “{escape(shorten(request.text, 60))}”."


def _authority(request: Request) -> Authority:
    return Authority(request.conversation, request.sender, request.role, request.accounts)
