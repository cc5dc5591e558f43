"""What the loop needs from whoever runs it, and what it hands back."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from hydra_computer_use.pictures import Picture
from hydra_computer_use.safety import Concern


class OutOfVision(Exception):
    """No more pictures can be sent to the model. The text is plain."""


class Approval(Enum):
    REFUSED = auto()
    ONCE = auto()
    FOR_THE_TASK = auto()
    """Also later steps whose concern has the same scope."""


class Host(Protocol):
    """What the loop needs from its caller.

    An exception that is not named here passes through the loop, and ends it.
    """

    @property
    def can_look(self) -> bool: ...

    async def ask(self, rules: str, question: str, jpeg: bytes | None) -> str:
        """The model's reply. Raises OutOfVision if the picture cannot be paid for."""

    async def approve(self, concern: Concern) -> Approval: ...

    def begin(self) -> None:
        """Called before each step that changes something."""

    def report(self, number: int, line: str) -> None:
        """Show a line of progress, in plain text. A later one with the same number replaces it."""


class Result(Enum):
    DONE = auto()
    UNCONFIRMED = auto()
    """The model says done, but its last step failed or left no trace."""
    FAILED = auto()


@dataclass(frozen=True)
class TaskResult:
    result: Result
    message: str
    """Plain text, which may come from the screen."""
    vision_calls: int = 0
    pictures: tuple[Picture, ...] = ()
    no_picture: str = ""
    """Why there is no picture."""
