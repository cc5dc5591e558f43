"""The agents that Hydra knows how to start, and how to put each in its asking mode."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hydra_channels.frozen import frozen
from hydra_gateway.base.identity import Role
from hydra_gateway.base.settings import Settings
from hydra_gateway.tools.agents.events import Mode

OPENCODE, CLAUDE = "OpenCode", "Claude Code"
OPENCODE_MODES = {mode: f"hydra-{mode}" for mode in Mode}
COPILOT_PREFIX, HOSTED_PREFIX = "github-copilot/", "opencode/"
"""How OpenCode's names for the models of those two providers begin."""


@frozen
class Preset:
    name: str
    label: str
    command: tuple[str, ...]
    modes: Mapping[Mode, str]
    """The agent's own id for each mode that it can be held to; empty for the one it starts in."""
    package: str = ""
    resume: tuple[str, ...] = ()
    """Followed by a session's id, this continues it in a terminal."""
    login: str = ""
    """The command that signs it in."""

    @property
    def how_to_get(self) -> str:
        return (
            f"Get it with: npm install -g {self.package}" if self.package else "Check HYDRA_AGENT."
        )

    def serves(self, role: Role) -> bool:
        """Whether a role may use this agent.

        A member needs one whose shell can be switched off, and whose reading is checked.
        """
        return role is Role.OWNER or Mode.EDIT in self.modes


def _all_modes_as(mode_id: str) -> dict[Mode, str]:
    return dict.fromkeys((Mode.WORK, Mode.WARY, Mode.READ, Mode.CONSULT), mode_id)


_KNOWN = (
    Preset(
        "opencode",
        OPENCODE,
        ("opencode",),
        OPENCODE_MODES,
        "opencode-ai",
        ("opencode", "--session"),
        "opencode auth login",
    ),
    Preset(
        "claude",
        CLAUDE,
        ("claude-agent-acp",),
        _all_modes_as("default") | {Mode.SANDBOXED: "default"},
        "@agentclientprotocol/claude-agent-acp",
        ("claude", "--resume"),
        "claude auth login",
    ),
    Preset(
        "codex",
        "Codex",
        ("codex-acp",),
        _all_modes_as("read-only"),
        "@agentclientprotocol/codex-acp",
        ("codex", "resume"),
        "codex login",
    ),
    Preset(
        "copilot",
        "Copilot CLI",
        ("copilot", "--acp", "--no-auto-update"),
        _all_modes_as("https://agentclientprotocol.com/protocol/session-modes#agent"),
        "@github/copilot",
        ("copilot", "--resume"),
        "copilot login",
    ),
    Preset(
        "gemini",
        "Gemini CLI",
        ("gemini", "--acp"),
        _all_modes_as("default"),
        "@google/gemini-cli",
        ("gemini", "--resume"),
        "gemini",
    ),
)


def presets(settings: Settings) -> list[Preset]:
    """All the presets, starting with the one that HYDRA_AGENT names."""
    command, program = settings.agent, Path(settings.agent[0]).stem.lower()
    chosen = Preset("custom", Path(command[0]).name, command, _all_modes_as(""))
    for preset in _KNOWN:
        if [word.lower() for word in command] == [preset.name]:
            chosen = preset
        elif program == preset.command[0]:
            chosen = replace(preset, command=(command[0], *(command[1:] or preset.command[1:])))
    return [chosen, *(preset for preset in _KNOWN if preset.name != chosen.name)]


def find_program(preset: Preset, settings: Settings) -> Path | None:
    """The agent's program: on PATH, or else where the start script installs it."""
    installed = settings.home / "agent" / "node_modules" / ".bin"
    places = os.pathsep.join((settings.variables.get("PATH", os.defpath), str(installed)))
    found = shutil.which(Path(preset.command[0]).expanduser(), path=places)
    return Path(found).absolute() if found else None


def program_problem(preset: Preset, settings: Settings) -> str | None:
    """Why the agent cannot run, if so: its program or that script's interpreter is missing."""
    if not (program := find_program(preset, settings)):
        return f"{preset.label} is not installed. {preset.how_to_get}"
    try:
        with program.open("rb") as file:
            shebang = re.match(rb"#! ?(?:/usr/bin/env +(?:-S +)?)?([\w/][^\s=]*)\s", file.read(256))
    except OSError:
        return None
    needed = os.fsdecode(shebang[1]) if shebang else None
    if needed and not shutil.which(needed, path=settings.variables.get("PATH", os.defpath)):
        return (
            f"{preset.label} needs {needed}, which is not on PATH. Install it; "
            "if Hydra is a service, then run hydra-bot service install again."
        )
    return None
