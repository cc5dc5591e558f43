"""The files in a project from which an agent takes plugins, hooks and permissions.

OpenCode loads a project's plugins even when told to ignore the project's configuration.
"""

import hashlib
from pathlib import Path

_OPENCODE_FILES = ("opencode.json", "opencode.jsonc")
AGENT_CONFIG = (
    *_OPENCODE_FILES,
    ".opencode",
    ".claude",
    ".codex",
    ".gemini",
    ".copilot",
    ".mcp.json",
    ".agents/skills",
    ".github/skills",
    ".github/agents",
    ".github/hooks",
    ".github/copilot",
    ".github/extensions",
    ".github/mcp.json",
    ".github/lsp.json",
)


def steers_tools(relative: Path) -> bool:
    """Whether writing here could get code run. Letter case is ignored, as macOS ignores it."""
    path = f"/{relative.as_posix().lower()}/"
    return any(f"/{name}/" in path for name in (".git", *AGENT_CONFIG))


def plugin_files(directory: Path) -> list[Path]:
    """What OpenCode would run on opening this folder."""
    upwards = [directory, *directory.parents]
    top = next((index for index, each in enumerate(upwards) if (each / ".git").exists()), 0)
    found: list[Path] = []
    for folder in upwards[: top + 1]:
        hidden = folder / ".opencode"
        found += (*hidden.glob("plugin/*"), *hidden.glob("plugins/*"))
        for config in (place / name for place in (folder, hidden) for name in _OPENCODE_FILES):
            # An escape such as \u0070 could spell the key too.
            if config.is_file() and any(s in config.read_bytes() for s in (b"plugin", b"\\u")):
                found.append(config)
    return sorted(file for file in found if file.is_file())


def fingerprint(files: list[Path]) -> str:
    each = (hashlib.sha256(bytes(file) + b"\0" + file.read_bytes()).digest() for file in files)
    return hashlib.sha256(b"".join(each)).hexdigest()
