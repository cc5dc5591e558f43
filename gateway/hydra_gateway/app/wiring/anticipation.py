"""Wires the turns whose start is a sign that an agent will be needed."""

from collections.abc import Callable

from hydra_gateway.base.services import Services
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.core.turns.runner import Runners
from hydra_gateway.features.coding.prewarm import AgentPrewarmer, PrewarmingRunner
from hydra_gateway.workflows.lifecycle import RUN
from hydra_gateway.workflows.records import RunRecords


def wire(parts: Services) -> None:
    parts.build(AgentPrewarmer)
    prewarmer, runners = parts[AgentPrewarmer], parts[Runners]

    def begins_a_run(turn: Turn) -> bool:
        record = parts[RunRecords].get(turn.details[RUN])
        return bool(record and record.first_turn == turn.id)

    def reads_the_diff(turn: Turn) -> bool:
        asked = turn.details["command"] == "diff" and not turn.task_id
        return asked and prewarmer.was_coding(turn.conversation)

    signs: dict[Route, Callable[[Turn], bool]] = {
        Route.CODE: lambda turn: True,
        Route.WORKFLOW: begins_a_run,
        Route.UNPACK: prewarmer.continues_coding,
        Route.COMMAND: reads_the_diff,
    }
    for route, is_sign in signs.items():
        runners[route] = PrewarmingRunner(runners[route], is_sign, prewarmer)
