"""Wires the turns whose start is a sign that an agent will be needed."""

from collections.abc import Callable

from hydra_gateway.coding.anticipating import Anticipating, Heralded
from hydra_gateway.routing import Route
from hydra_gateway.services import Services
from hydra_gateway.turns.records import Turn
from hydra_gateway.turns.runner import Runners
from hydra_gateway.workflows.control import RUN
from hydra_gateway.workflows.records import RunRecords


def wire(parts: Services) -> None:
    parts.build(Anticipating)
    anticipating, runners = parts[Anticipating], parts[Runners]

    def begins_a_run(turn: Turn) -> bool:
        record = parts[RunRecords].get(turn.details[RUN])
        return bool(record and record.first_turn == turn.id)

    def reads_the_diff(turn: Turn) -> bool:
        asked = turn.details["command"] == "diff" and not turn.task_id
        return asked and anticipating.was_coding(turn.conversation)

    signs: dict[Route, Callable[[Turn], bool]] = {
        Route.CODE: lambda turn: True,
        Route.WORKFLOW: begins_a_run,
        Route.UNPACK: anticipating.continues_coding,
        Route.COMMAND: reads_the_diff,
    }
    for route, is_sign in signs.items():
        runners[route] = Heralded(runners[route], is_sign, anticipating)
