"""The analyst with its real child process, and no daemon round it."""

import os
from contextlib import asynccontextmanager

from hydra_gateway.base.processes import Children
from hydra_gateway.base.settings.loader import load_settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.tools.analysis.workers import Workers


@asynccontextmanager
async def analyst_at(home, timing=None, **variables):
    home.mkdir(parents=True, exist_ok=True)
    given = {"HYDRA_HOME": str(home), "HOME": str(home), "PATH": os.environ["PATH"], **variables}
    workers = Workers(load_settings(given), Children(home / "children"), timing or Timing())
    try:
        yield Analyst(workers)
    finally:
        await workers.close()


def put(folder, files):
    """Write text or bytes, and delete what is given None."""
    for name, content in files.items():
        file = folder / name
        if content is None:
            file.unlink()
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
