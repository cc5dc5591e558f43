"""What a kind of turn has to provide, and the ways in which it can end."""

from typing import TYPE_CHECKING, Protocol

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.core.routing import Route

if TYPE_CHECKING:  # `progress` imports this module.
    from hydra_gateway.core.decisions import Option
    from hydra_gateway.core.delivery.post import Reply
    from hydra_gateway.core.turns.progress import Progress
    from hydra_gateway.core.turns.records import Turn


@frozen
class RouteRules:
    """How the queue treats a route's turns."""

    role: Role
    """The lowest role that may use the route."""
    is_answer: bool = False
    """Its text is the result, and notifies. Other routes show their progress silently."""
    announces_end: bool = False
    """If it was long or said nothing, a message says that it is done."""
    per_session: bool = False
    """Its turns build on each other, so each session has a queue of its own for them."""
    can_be_steered: bool = True


ROUTES = {
    Route.CHAT: RouteRules(Role.GUEST, is_answer=True),
    Route.VISION: RouteRules(Role.GUEST, is_answer=True),
    Route.CODE: RouteRules(Role.MEMBER, announces_end=True, per_session=True),
    Route.COMPUTER: RouteRules(Role.OWNER, announces_end=True),
    Route.WORKFLOW: RouteRules(Role.OWNER),
    Route.UNPACK: RouteRules(Role.GUEST),
    Route.COMMAND: RouteRules(Role.GUEST, can_be_steered=False),  # Each has a role of its own.
}


Queue = int | str | None
"""A session's id, the `start` of one that is to come, or None for the conversation's own."""


def queue_of(turn: "Turn") -> Queue:
    waits_its_turn = turn.route is Route.COMMAND and not turn.aside
    if not (turn.session_id or waits_its_turn or (turn.route and ROUTES[turn.route].per_session)):
        return None
    target = turn.details.target
    return turn.session_id or (target.session or target.start if target else "")


class Interrupted(TurnError):
    """The work was cut off and can be resumed. `options` replace the usual ways to go on."""

    def __init__(
        self, explanation: str, options: tuple["Option", ...] = (), **details: object
    ) -> None:
        super().__init__(explanation)
        self.options, self.details = options, details


class HandOver(Exception):
    """The turn starts again on that route, or with None wherever the router sends it."""

    def __init__(self, route: Route | None) -> None:
        self.route = route


class Parked(Exception):
    """The turn waits for a decision, and is run again once that is answered."""


class Runner(Protocol):
    async def run(self, turn: "Turn", progress: "Progress") -> "Reply | None":
        """Run a turn. Return a result card, if there is more to say than the streamed text."""
