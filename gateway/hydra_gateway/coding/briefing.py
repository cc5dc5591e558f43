"""The text of a prompt: the sender's words, after whatever the agent has not been told yet."""

from collections.abc import Sequence
from pathlib import Path

from hydra_gateway.coding.permissions import PERMISSION
from hydra_gateway.decisions import NO, Decision
from hydra_gateway.turns.records import Exchange, Turn

CONTEXT_CHARACTERS = 16_000
_LONGEST_INSTRUCTIONS = 64_000
_MANNER = (
    "The user is reading this in a chat app, probably on a phone. "
    "End with a short account of what you did."
)


def project_instructions(directory: Path) -> str:
    """OpenCode drops AGENTS.md along with the project's configuration, so Hydra passes it on."""
    for name in ("AGENTS.md", "CLAUDE.md"):
        file = (directory / name).resolve()
        if file.is_file() and file.is_relative_to(directory):
            with file.open(encoding="utf-8-sig", errors="replace") as source:
                text = source.read(_LONGEST_INSTRUCTIONS)
            return f"{_MANNER}\n\nThe project's instructions, from {name}:\n{text}"
    return _MANNER


def prompt_text(
    turn: Turn, instructions: str, unseen: Sequence[Exchange], answers: Sequence[Decision]
) -> str:
    sections = [instructions]
    # The words of a lower role must not steer an agent that acts with a higher one's rights.
    if unseen := [past for past in unseen if past.role >= turn.role]:
        told = "\n".join(f"User: {past.text}\nAssistant: {past.answer}" for past in unseen)
        sections.append(f"Earlier in this conversation:\n{told}")
    if turn.begun:
        sections.append(
            "Your work on the message below was interrupted. See what is already done before you "
            "go on, and do not repeat it."
        )
        sections += (
            _verdict(each) for each in answers if each.kind == PERMISSION and not each.used
        )
    # Never first: an agent takes a prompt that starts with a slash for a command.
    sections.append(f"The user's message:\n{turn.text or '(a picture, with no words)'}")
    return "\n\n".join(filter(None, sections))


def _verdict(decision: Decision) -> str:
    asked = f"Your last tool call did not run, because the user had to be asked:\n{decision.text}\n"
    if decision.answer == NO:
        return f"{asked}They refused. Do not try it again."
    return f"{asked}They allowed it. Make exactly that call again now."
