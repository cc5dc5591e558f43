"""Wires the socket, and what keeps Hydra going while nobody watches."""

from functools import partial

from hydra_gateway.commands.restarting import Restarts
from hydra_gateway.control.chatting import chat, refuse_a_second_chat
from hydra_gateway.control.console import Console
from hydra_gateway.control.probing import probe_desktop
from hydra_gateway.control.requests import Handler, Requests
from hydra_gateway.control.restraint import forbid_foreign_answers, forbid_foreign_steering
from hydra_gateway.control.sending import Sending
from hydra_gateway.control.server import Server
from hydra_gateway.control.status import restart, status
from hydra_gateway.daemon.lifetime import Lifetime
from hydra_gateway.daemon.sleep import KeepingAwake, notice_waking
from hydra_gateway.desktop.runner import DesktopTasks
from hydra_gateway.health import Health
from hydra_gateway.intake.admission import Admission
from hydra_gateway.routing import Route
from hydra_gateway.schedule.results import KeepingCards
from hydra_gateway.services import Services
from hydra_gateway.settings import Settings
from hydra_gateway.timing import Timing
from hydra_gateway.turns.ledger import Ledger
from hydra_gateway.turns.runner import Runners
from hydra_gateway.workflows.hooks import Hooks
from hydra_gateway.workflows.records import RunRecords


def wire(parts: Services) -> None:
    settings, ledger, lifetime = parts[Settings], parts[Ledger], parts[Lifetime]
    parts.build(Restarts, Requests, Server, Sending, KeepingAwake)
    parts[Requests].update(
        status=Handler(partial(status, parts), open_to_agents=True),
        desktop=Handler(partial(probe_desktop, settings, parts[DesktopTasks])),
        chat=Handler(refuse_a_second_chat),
        send=Handler(parts[Sending].send),
        restart=Handler(partial(restart, parts[Restarts])),
    )
    for route in (Route.CODE, Route.COMPUTER, Route.COMMAND):
        parts[Runners][route] = KeepingCards(parts[Runners][route], ledger)
    lifetime.closes(parts[Server].close)
    lifetime.runs(parts[Server].run)
    lifetime.runs(partial(notice_waking, parts[Health], parts[Timing]))
    if settings.keep_awake:
        lifetime.runs(parts[KeepingAwake].run)


def wire_console(parts: Services, console: Console) -> None:
    """For the daemon alone. A terminal that runs Hydra by itself needs no socket to reach it."""
    ledger = parts[Ledger]
    parts[Requests]["chat"] = Handler(partial(chat, console, parts[Admission], ledger))
    ledger.decisions.on_answer(None, partial(forbid_foreign_answers, ledger, parts[RunRecords]))
    parts[Hooks].vetoes.append(partial(forbid_foreign_steering, ledger))
