"""What differs when scripts/start.sh stands for `hydra-bot`."""

import os
import re
import shlex

START_SCRIPT = "HYDRA_START_SCRIPT"
"""Set by scripts/start.sh, which can install what the settings turn out to need."""


def as_typed_here(advice: str) -> str:
    """Advice with the start script in place of `hydra-bot`, which a checkout lacks on PATH."""
    if not (script := os.environ.get(START_SCRIPT)):
        return advice
    return re.sub(r"(?<!\S)hydra-bot(?= [a-z])", lambda _: shlex.quote(script), advice)
