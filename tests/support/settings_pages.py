"""Writes .env.example and docs/reference/settings.md: python -m tests.support.settings_pages"""

import ast
import inspect
import itertools
from pathlib import Path

from hydra_gateway.base.settings.declarations import Settings
from hydra_gateway.base.settings.loader import DECLARATIONS

ROOT = Path(__file__).parents[2]
EXAMPLE, PAGE = ROOT / ".env.example", ROOT / "docs/reference/settings.md"
_HEADING = "## Every setting\n"
_EXAMPLE_HEAD = """# Copy this to .env beside it, or to ~/.hydra/.env. Blank means unset.
# The environment wins over --env-file, which wins over $HYDRA_HOME/.env.
"""
_TABLE_HEAD = """
Generated from the declarations by `python -m tests.support.settings_pages`.

| Setting | Meaning |
|---|---|
"""
_HOME = ("Hydra itself", "HYDRA_HOME", "The database, worktrees and logs. Default: ~/.hydra")


def declared():
    """Each setting's section, name and meaning: its comment above, and its docstring below."""
    source, section = inspect.getsource(Settings), ""
    for field, below in itertools.pairwise(ast.parse(source).body[0].body):
        if isinstance(field, ast.AnnAssign) and field.target.id in DECLARATIONS:
            above = source.splitlines()[field.lineno - 2].strip()
            section = above.removeprefix("# ") if above.startswith("#") else section
            default = getattr(Settings, field.target.id)
            shown = " ".join(default) if isinstance(default, tuple) else str(default).lower()
            meaning = below.value.value + (f" Default: {shown}" if default else "")
            yield section, DECLARATIONS[field.target.id].name, meaning
    yield _HOME


def render():
    example, table = _EXAMPLE_HEAD, _TABLE_HEAD
    for section, settings in itertools.groupby(declared(), key=lambda each: each[0]):
        example += f"\n# --- {section} ---\n\n"
        table += f"| **{section}** | |\n"
        for _, name, meaning in settings:
            example += f"# {meaning}\n{name}=\n"
            table += f"| `{name}` | {meaning} |\n"
    return {EXAMPLE: example, PAGE: PAGE.read_text().partition(_HEADING)[0] + _HEADING + table}


if __name__ == "__main__":
    for file, text in render().items():
        file.write_text(text)
