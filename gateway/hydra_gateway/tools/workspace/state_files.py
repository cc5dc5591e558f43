"""Small files in which Hydra notes things about a worktree, out of any agent's reach."""

import json
from pathlib import Path
from typing import Any


def read_state(file: Path, default: Any = None) -> Any:
    return json.loads(file.read_text()) if file.exists() else default


def write_state(file: Path, value: object) -> None:
    """Whole or not at all."""
    file.parent.mkdir(parents=True, exist_ok=True)
    (unfinished := file.with_name(f"{file.name}.new")).write_text(json.dumps(value))
    unfinished.replace(file)
