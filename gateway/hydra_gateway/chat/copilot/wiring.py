"""Builds Copilot's parts."""

from hydra_gateway.chat.copilot.credentials import Credentials
from hydra_gateway.chat.copilot.device_flow import DeviceFlow
from hydra_gateway.chat.copilot.provider import Copilot
from hydra_gateway.chat.copilot.relayed_login import RelayedLogin
from hydra_gateway.chat.copilot.runtime import Runtime
from hydra_gateway.chat.copilot.signing_in import SigningIn
from hydra_gateway.chat.copilot.through_opencode import ThroughOpenCode
from hydra_gateway.chat.provider import Provider
from hydra_gateway.services import Services


def wire_copilot(parts: Services) -> Provider:
    """The caller closes it."""
    parts.build(DeviceFlow, Credentials, RelayedLogin, Runtime, ThroughOpenCode, SigningIn, Copilot)
    return parts[Copilot]
