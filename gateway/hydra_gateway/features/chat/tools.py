"""What the chat model can do besides answering."""

from collections.abc import Sequence

from hydra_gateway.core.routing import Route
from hydra_gateway.features.chat.provider import Tool, ToolCall

HAND_OVER = "hand_over"
DESTINATIONS = {
    Route.CODE: "work on, or a question about, the user's own code, files or repository",
    Route.COMPUTER: "seeing or operating the user's desktop, its apps or its settings",
}


def hand_over(routes: Sequence[Route]) -> Tool:
    return Tool(
        HAND_OVER,
        "Pass the user's message on, instead of answering it.",
        {"to": ("string", "")},
        {route: DESTINATIONS[route] for route in routes},
    )


def destination(call: ToolCall, routes: Sequence[Route]) -> Route:
    """The route that a call chose. Garbled JSON still means that this is not for chat."""
    return next((route for route in routes if f'"{route}"' in call.arguments), routes[0])
