"""Wires campaigns, and the export of traces."""

from hydra_gateway.app.lifetime import Lifetime
from hydra_gateway.base.health import Health
from hydra_gateway.base.services import Services
from hydra_gateway.base.settings import Settings
from hydra_gateway.workflows.hooks import Hooks
from hydra_gateway.workflows.mission.campaigns import Campaigns


def wire(parts: Services) -> None:
    parts.build(Campaigns)
    settings = parts[Settings]
    if settings.otel_url and settings.variables.get("OTEL_SDK_DISABLED", "").lower() != "true":
        from hydra_gateway.workflows.telemetry import Telemetry

        telemetry = parts.call(Telemetry)
        parts[Hooks].endings.append(telemetry.ended)
        parts[Health].reporters.append(telemetry.status)
        parts[Lifetime].runs(telemetry.keep_sending)
