"""The codes for colours and the cursor, which many programs print into a pipe too."""

import re

TERMINAL_CODE = r"\x1b\[[0-?]*[ -/]*[@-~]"


def without_colours(printed: str) -> str:
    return re.sub(TERMINAL_CODE, "", printed)
