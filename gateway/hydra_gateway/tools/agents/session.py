"""One of an agent's sessions, as far as Hydra knows it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra_gateway.tools.agents.folder_setup import NO_SETUP, FolderSetup
from hydra_gateway.tools.agents.toolbox import Tools

if TYPE_CHECKING:  # It imports the ACP library, which is slow.
    from hydra_gateway.tools.agents.mcp_server import Endpoint


@dataclass
class Session:
    id: str
    directory: Path
    model: str = ""
    models: tuple[str, ...] = ()
    model_option: str = ""
    """The id of the agent's setting that chooses among `models`."""
    effort: str = ""
    efforts: tuple[str, ...] = ()
    """The levels that its present model has."""
    effort_option: str = ""
    mode: str = ""
    told: set[str] = field(default_factory=set)
    """The lessons that it is known to hold."""
    instructions: str = ""
    """The project instructions that it is known to hold."""
    context_tokens: int = 0
    context_size: int = 0
    tools: Tools = field(default_factory=dict)
    """What the `hydra` server offers its prompts."""
    endpoint: "Endpoint | None" = None
    """Its own. OpenCode's sessions borrow one for each prompt instead."""
    setup: FolderSetup = NO_SETUP
    """What it was opened with."""

    @property
    def percent_full(self) -> int:
        return min(100, 100 * self.context_tokens // self.context_size) if self.context_size else 0

    def forget_what_it_was_told(self) -> None:
        """After it has summarised its past."""
        self.instructions, self.told = "", set()

    def take_options(self, options: Iterable[Any] | None) -> None:
        """From ACP's `configOptions`, which always lists them all."""
        if options:
            self.effort, self.efforts = "", ()
        for option in options or ():
            groups = (getattr(each, "options", [each]) for each in getattr(option, "options", ()))
            values = tuple(choice.value for group in groups for choice in group)
            current = str(option.current_value)
            if "model" in (option.id, option.category):
                self.model, self.models, self.model_option = current, values, option.id
            elif option.category == "thought_level":
                self.effort, self.efforts, self.effort_option = current, values, option.id
            elif option.id == "mode":
                self.mode = current
