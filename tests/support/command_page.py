"""Writes docs/reference/commands.md: python -m tests.support.command_page"""

import inspect
from pathlib import Path

from hydra_gateway.base.identity import Role
from hydra_gateway.commands.declaration import AsTask, commands_for

PAGE = Path(__file__).parents[2] / "docs/reference/commands.md"
_HEAD = """# Commands

Generated from the declarations by `python -m tests.support.command_page`. A role includes those
above it. "DM" marks a command that works only in a direct message, and "task" one that can be
scheduled.

| Command | Role | Does |
|---|---|---|
"""


def render():
    rows = []
    for command in sorted(commands_for(Role.OWNER), key=lambda each: each.name):
        details = " ".join((inspect.getdoc(command.handler) or "").split())
        role = command.role.word + (", DM" if command.private else "")
        role += "" if command.as_task is AsTask.NEVER else ", task"
        cells = (f"`{command.synopsis}`", role, f"{command.summary}. {details}".strip())
        rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n")
    return _HEAD + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(render())
