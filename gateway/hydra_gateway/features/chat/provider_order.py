"""Which providers answer whom, and in what order."""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from hydra_channels.escapes import escape
from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.base.settings.parsers import PROVIDERS
from hydra_gateway.features.chat.provider import Provider

_PARTS = {"openai": Part.CHAT, "copilot": Part.COPILOT, "claude": Part.CLAUDE}
_CHOSEN_BY = {
    "openai": ("HYDRA_CHAT_",),
    "copilot": ("COPILOT_GITHUB_TOKEN",),
    "claude": ("ANTHROPIC_API_KEY",),
}
_HOW_TO_SET_UP = {
    "openai": "No chat server is set. Set HYDRA_CHAT_BASE_URL and HYDRA_CHAT_MODEL.",
    "copilot": "Copilot is not logged in. Send /copilot-login in a direct message.",
    "claude": "Claude's API has no key. Set ANTHROPIC_API_KEY.",
}


@frozen
class Choice:
    label: str
    provider: Provider | None
    """None if it cannot be asked, and then `problem` says why."""
    problem: str = ""
    paid: bool = False
    vision_model: str = ""

    @property
    def title(self) -> str:
        about = [self.provider.name if self.provider else "off", *(["paid"] if self.paid else [])]
        return f"{self.label} ({', '.join(about)})"


class ProviderOrder:
    def __init__(self, providers: Mapping[str, Provider], settings: Settings) -> None:
        """`providers` are by their names in HYDRA_CHAT_PROVIDERS, and lack any with no settings."""
        self._providers, self._settings = providers, settings
        self._problems = {name: settings.problem_with(part) for name, part in _PARTS.items()}
        unreadable_switch = "HYDRA_USE_COPILOT" in (self._problems["copilot"] or "")
        self._wants_copilot = settings.use_copilot or unreadable_switch
        self._paid = {"claude"}
        if settings.chat_key and not _is_nearby(settings.chat_url):
            self._paid.add("openai")

    def serving(self, role: Role) -> list[Choice]:
        """The providers for a role, never none. There are several only if the user listed them."""
        if problem := self._settings.problem_with(Part.MODELS):
            raise TurnError(escape(problem))
        listed = self._settings.chat_providers
        order = listed or self._default_order()
        names = [name for name in order if role >= self._role_needed(name)]
        if not names:
            raise TurnError(
                "Chat here uses Copilot, which serves owners only. "
                "An owner can add another provider to `HYDRA_CHAT_PROVIDERS`."
            )
        if listed and names[0] != listed[0]:
            # A key listed as a last resort must not become every guest's first.
            names.sort(key=lambda name: name in self._paid)
        return [self._choice(name) for name in (names if listed else names[:1])]

    def report(self) -> str:
        """Which provider answers whom, in plain text."""
        owners, others = (self._described(role) for role in (Role.OWNER, Role.GUEST))
        return f"Chat: {owners}" + (f"; for others, {others}" if others != owners else "")

    def _described(self, role: Role) -> str:
        try:
            return ", then ".join(choice.title for choice in self.serving(role))
        except TurnError:
            return "off"

    def _default_order(self) -> list[str]:
        names = [name for name in PROVIDERS if self._is_set_up(name)]
        # A token alone may be in the environment for some other program.
        if self._wants_copilot or "COPILOT_GITHUB_TOKEN" not in self._settings.variables:
            names.sort(key=lambda name: name != "copilot")
        return names

    def _is_set_up(self, name: str) -> bool:
        """Whether it has settings, even wrong ones: a mistake is reported, and not skipped."""
        problem = self._problems.get(name) or ""
        mistaken = any(setting in problem for setting in _CHOSEN_BY.get(name, ()))
        return mistaken or (name == "copilot" and self._wants_copilot) or self._is_available(name)

    def _is_available(self, name: str) -> bool:
        return name in self._providers and self._providers[name].available

    def _role_needed(self, name: str) -> Role:
        if name in self._providers:
            return self._providers[name].role
        return Role.OWNER if name == "copilot" else Role.GUEST

    def _choice(self, name: str) -> Choice:
        if (problem := self._problems.get(name)) or not self._is_available(name):
            return Choice(name, None, problem or _HOW_TO_SET_UP[name])
        model = self._settings.vision_model
        if model and name != self._owner_of_vision_model():
            model = ""
        return Choice(name, self._providers[name], paid=name in self._paid, vision_model=model)

    def _owner_of_vision_model(self) -> str:
        """The one provider to which the vision model's name means something."""
        if listed := self._settings.chat_providers:
            return listed[0]
        return "copilot" if self._settings.use_copilot else next(filter(self._is_set_up, PROVIDERS))


def _is_nearby(url: str) -> bool:
    """Whether a server is on this machine or its network, where a key is not a bill."""
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost"))
