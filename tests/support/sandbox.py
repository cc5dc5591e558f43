"""A real sandbox round a folder, for testing what lies below the coding turn."""

import os
import sys
from contextlib import AsyncExitStack, asynccontextmanager

from hydra_gateway.base.processes import Children
from hydra_gateway.tools.sandbox.policy import Policy
from hydra_gateway.tools.sandbox.probe import backend_for
from hydra_gateway.tools.sandbox.sandbox import Sandbox
from tests.support.coding import require


@asynccontextmanager
async def sandbox_in(root, **policy):
    """It works in `root/work`. The rest of `root` is outside it."""
    require("sandbox-exec" if sys.platform == "darwin" else "bwrap")
    root = root.resolve()
    (root / "work").mkdir(exist_ok=True)
    given = {"hidden": (root,), "environment": {"PATH": os.defpath, "LANG": "C.UTF-8"}} | policy
    sandbox = Sandbox(backend_for(os.defpath), Policy(root / "work", **given), root / "scratch")
    async with AsyncExitStack() as cleanup:
        await sandbox.start(Children(root / "children"), cleanup)
        yield sandbox
