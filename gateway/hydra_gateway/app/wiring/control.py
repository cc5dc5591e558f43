"""Wires the socket, and what keeps Hydra going while nobody watches."""

from functools import partial

from hydra_gateway.app.control_socket.console import Console
from hydra_gateway.app.control_socket.handlers import probe_desktop, restart, status
from hydra_gateway.app.control_socket.notices import NoticeSender
from hydra_gateway.app.control_socket.server import Handler, Requests, Server
from hydra_gateway.app.control_socket.socket_policy import (
    forbid_foreign_answers,
    forbid_foreign_steering,
)
from hydra_gateway.app.control_socket.terminal_chat import chat, refuse_a_second_chat
from hydra_gateway.app.lifetime import Lifetime
from hydra_gateway.app.sleep import SleepInhibitor, reconnect_after_sleep
from hydra_gateway.base.health import Health
from hydra_gateway.base.services import Services
from hydra_gateway.base.settings import Settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.commands.restart import Restarts
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.ledger import Ledger
from hydra_gateway.core.turns.runner import Runners
from hydra_gateway.features.desktop.runner import DesktopRunner
from hydra_gateway.features.schedule.results import CardSavingRunner
from hydra_gateway.intake.admission import Admission
from hydra_gateway.workflows.hooks import Hooks
from hydra_gateway.workflows.records import RunRecords


def wire(parts: Services) -> None:
    settings, ledger, lifetime = parts[Settings], parts[Ledger], parts[Lifetime]
    parts.build(Restarts, Requests, Server, NoticeSender, SleepInhibitor)
    parts[Requests].update(
        status=Handler(partial(status, parts), open_to_agents=True),
        desktop=Handler(partial(probe_desktop, settings, parts[DesktopRunner])),
        chat=Handler(refuse_a_second_chat),
        send=Handler(parts[NoticeSender].send),
        restart=Handler(partial(restart, parts[Restarts])),
    )
    for route in (Route.CODE, Route.COMPUTER, Route.COMMAND):
        parts[Runners][route] = CardSavingRunner(parts[Runners][route], ledger)
    lifetime.closes(parts[Server].close)
    lifetime.runs(parts[Server].run)
    lifetime.runs(partial(reconnect_after_sleep, parts[Health], parts[Timing]))
    if settings.keep_awake:
        lifetime.runs(parts[SleepInhibitor].run)


def wire_console(parts: Services, console: Console) -> None:
    """For the daemon alone. A terminal that runs Hydra by itself needs no socket to reach it."""
    ledger = parts[Ledger]
    parts[Requests]["chat"] = Handler(partial(chat, console, parts[Admission], ledger))
    ledger.decisions.on_answer(None, partial(forbid_foreign_answers, ledger, parts[RunRecords]))
    parts[Hooks].vetoes.append(partial(forbid_foreign_steering, ledger))
