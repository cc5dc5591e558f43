"""Builds Copilot's parts."""

from hydra_gateway.base.services import Services
from hydra_gateway.features.chat.copilot.credentials import Credentials
from hydra_gateway.features.chat.copilot.device_flow import DeviceFlow
from hydra_gateway.features.chat.copilot.provider import Copilot
from hydra_gateway.features.chat.copilot.relayed_login import RelayedLogin
from hydra_gateway.features.chat.copilot.runtime import Runtime
from hydra_gateway.features.chat.copilot.sign_in import SignIn
from hydra_gateway.features.chat.copilot.through_opencode import ThroughOpenCode
from hydra_gateway.features.chat.provider import Provider


def wire_copilot(parts: Services) -> Provider:
    """The caller closes it."""
    parts.build(DeviceFlow, Credentials, RelayedLogin, Runtime, ThroughOpenCode, SignIn, Copilot)
    return parts[Copilot]
