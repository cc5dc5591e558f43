"""Letting the chat model pass on a message that the router could not place."""

from collections.abc import Sequence

from hydra_gateway.core.routing import Route

_PURPOSES = {
    Route.CODE: "work on, or a question about, the user's own code, files or repository",
    Route.COMPUTER: "seeing or operating the user's desktop",
}
DESTINATIONS = tuple(_PURPOSES)
TOOL = {"name": "hand_over", "description": "Pass the user's message on, instead of answering it."}


def parameters(routes: Sequence[Route]) -> dict[str, object]:
    to = {"type": "string", "enum": list(routes)}
    return {"type": "object", "properties": {"to": to}, "required": ["to"]}


def chosen(arguments: str, routes: Sequence[Route]) -> Route:
    """The route that a tool call chose. Garbled JSON still means that this is not for chat."""
    return next((route for route in routes if f'"{route}"' in arguments), routes[0])


def instructions(routes: Sequence[Route], *, by_tool: bool) -> str:
    """The prompt for handing over. A model with no tools answers with the command to type."""
    return " ".join(
        f"If the message needs {_PURPOSES[route]}, "
        + (f'call hand_over with "{route}".' if by_tool else f"answer only: /{route}")
        for route in routes
    )


class TextHandOver:
    """Detects a hand-over written as a command, holding back text while it could be one."""

    def __init__(self, routes: Sequence[Route]) -> None:
        self._commands = {f"/{route}": route for route in routes}
        self._held = ""

    def feed(self, text: str) -> str:
        if not self._commands:
            return text
        self._held += text
        if any(command.startswith(self._bare()) for command in self._commands):
            return ""
        self._commands, text, self._held = {}, self._held, ""
        return text

    def finish(self) -> str | Route:
        return self._commands.get(self._bare(), self._held)

    def _bare(self) -> str:
        return self._held.strip(" \n`.")
