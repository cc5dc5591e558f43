"""The model-written messages that are kept beside this file."""

from pathlib import Path


def load(name: str) -> list[list[str]]:
    """Rows of tab-separated fields, in which \\n stands for a line break."""
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.replace("\\n", "\n").split("\t") for line in lines if not line.startswith("#")]
