"""Shell commands that an owner lets a task or a run use without asking."""

from collections.abc import Iterable

from hydra_gateway.coding.shell_syntax import simple_commands
from hydra_gateway.turns.runner import TurnError
from hydra_gateway.workspace.shell import as_meant

MOST_GRANTED = 4000
"""Characters, over all the commands of one task or run."""


def commands_to_grant(typed: str) -> list[str]:
    """Spelled as the agent's commands will be when the two are compared."""
    if not (commands := simple_commands(as_meant(typed))):
        raise TurnError(
            "Only plain commands can be granted, with no redirect, variable or substitution. "
            "Put those in a script, and grant that."
        )
    return commands


def is_too_much(granted: Iterable[str]) -> bool:
    return sum(map(len, granted)) > MOST_GRANTED
