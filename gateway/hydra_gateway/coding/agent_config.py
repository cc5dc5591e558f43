"""Files in a project that make an agent run code as soon as it opens the folder.

OpenCode loads a project's plugins even when told to ignore the project's configuration.
"""

import hashlib
from pathlib import Path

from hydra_channels.quoting import code
from hydra_gateway.decisions import NO, Option, Question
from hydra_gateway.store.facts import Facts
from hydra_gateway.turns.progress import Progress
from hydra_gateway.turns.runner import TurnError

_CONFIG_FILES = ("opencode.json", "opencode.jsonc")
_STEERING_NAMES = frozenset((".git", ".opencode", *_CONFIG_FILES))


def steers_tools(relative: Path) -> bool:
    """Whether writing here could get code run. Letter case is ignored, as macOS ignores it."""
    return any(part.lower() in _STEERING_NAMES for part in relative.parts)


async def confirm_plugins(directory: Path, facts: Facts, progress: Progress) -> None:
    """Ask an owner before plugins load, and again whenever they have changed."""
    if not (found := _plugin_files(directory)):
        return
    digest = hashlib.sha256()
    for file in found:
        digest.update(hashlib.sha256(bytes(file) + b"\0" + file.read_bytes()).digest())
    fact, fingerprint = f"plugins in {directory}", digest.hexdigest()
    if facts.get(fact) == fingerprint:
        return
    listed = "\n".join(f"- {code(str(file))}" for file in found[:10])
    text = f"This project has OpenCode plugins, which run code as soon as it opens:\n{listed}"
    options = (Option("yes", "Trust them"), Option(NO, "Don't start"))
    if (await progress.ask(Question("plugins", text, options, fingerprint))).answer == NO:
        raise TurnError("The agent was not started. Remove those files to work here without them.")
    facts.set(fact, fingerprint)


def _plugin_files(directory: Path) -> list[Path]:
    upwards = [directory, *directory.parents]
    top = next((index for index, each in enumerate(upwards) if (each / ".git").exists()), 0)
    found: list[Path] = []
    for folder in upwards[: top + 1]:
        hidden = folder / ".opencode"
        found += (*hidden.glob("plugin/*"), *hidden.glob("plugins/*"))
        for config in (place / name for place in (folder, hidden) for name in _CONFIG_FILES):
            # An escape such as \u0070 could spell the key too.
            if config.is_file() and any(
                sign in config.read_bytes() for sign in (b"plugin", b"\\u")
            ):
                found.append(config)
    return sorted(file for file in found if file.is_file())
