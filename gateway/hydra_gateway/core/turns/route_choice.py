"""A stored turn's route: the router's verdict, within what its files and its sender allow."""

from hydra_gateway.base.identity import Role
from hydra_gateway.core.routing import Route, Verdict, route
from hydra_gateway.core.turns.records import Turn, TurnRecords
from hydra_gateway.core.turns.runner import ROUTES


def verdict_for(turn: Turn, role: Role, records: TurnRecords) -> Verdict:
    if turn.route:
        return Verdict(turn.route, "already chosen", turn.unsure)
    if turn.needs_unpacking:
        return Verdict(Route.UNPACK, "has attachments")
    previous = None if turn.task_id else records.last_route(turn.conversation)
    # Words that come with a file are mostly about it, and reading it needs no worktree. What was
    # posted earlier in a thread says nothing of the kind.
    has_file = (turn.has("image") or turn.has("document")) and not turn.details.thread
    verdict = route(_without_file_names(turn), previous, has_image=has_file)
    if verdict.route is Route.VISION and not turn.has("image"):
        verdict = Verdict(Route.CHAT, "has a document", unsure=True)
    if turn.has("binary"):
        verdict = Verdict(Route.CODE, "has a file that only the agent can open")
    if role < ROUTES[verdict.route].role:
        return Verdict(Route.VISION if turn.has("image") else Route.CHAT, "all this role may use")
    return verdict


def _without_file_names(turn: Turn) -> str:
    """The router would take the name of an attached file for that of one in a project."""
    text = turn.text
    for name in (each.name for each in turn.attachments if "." in each.name):
        text = text.replace(name, "this")
    return text
