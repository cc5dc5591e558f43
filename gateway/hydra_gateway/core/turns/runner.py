"""What a kind of turn has to provide, and the ways in which it can end."""

from typing import TYPE_CHECKING, Protocol

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.core.routing import Route

if TYPE_CHECKING:  # `progress` imports this module.
    from hydra_gateway.core.decisions import Option
    from hydra_gateway.core.delivery.post import Reply
    from hydra_gateway.core.turns.progress import Progress
    from hydra_gateway.core.turns.records import Turn

ROLE_NEEDED = {
    Route.CHAT: Role.GUEST,
    Route.VISION: Role.GUEST,
    Route.CODE: Role.MEMBER,
    Route.COMPUTER: Role.OWNER,
    Route.WORKFLOW: Role.OWNER,
    Route.UNPACK: Role.GUEST,
    Route.COMMAND: Role.GUEST,  # Each command has a role of its own.
}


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
        """Return a result card, if there is more to say than the streamed text."""


class Runners(dict[Route, Runner]):
    def __init__(self) -> None:
        """Filled in while Hydra is wired, before any turn starts."""
