"""A real sandbox round a folder, servers outside it, and turns that work in one."""

import os
import sys
import threading
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from socketserver import ThreadingTCPServer

import pytest

from hydra_gateway.base.processes import Children
from hydra_gateway.tools.sandbox.policy import Policy
from hydra_gateway.tools.sandbox.probe import backend_for
from hydra_gateway.tools.sandbox.sandbox import Sandbox
from tests.support.coding import bash, require, steps, tool_results
from tests.support.waits import eventually

SYSTEM_PATH = f"{os.defpath}:/opt/homebrew/bin:/usr/local/bin"


@asynccontextmanager
async def sandbox_in(root, **policy):
    """It works in `root/work`. The rest of `root` is outside it."""
    require("sandbox-exec" if sys.platform == "darwin" else "bwrap")
    root = root.resolve()
    (root / "work").mkdir(exist_ok=True)
    given = {"hidden": (root,), "environment": {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8"}} | policy
    sandbox = Sandbox(backend_for(SYSTEM_PATH), Policy(root / "work", **given), root / "scratch")
    async with AsyncExitStack() as cleanup:
        await sandbox.start(Children(root / "children"), cleanup)
        yield sandbox


class _Served(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"served")

    def log_message(self, *arguments):
        pass


class _Files(SimpleHTTPRequestHandler):
    log_message = _Served.log_message


@contextmanager
def web_server(address="127.0.0.1", folder=None):
    """One of the user's own, outside any sandbox. Gives its port."""
    if address != "127.0.0.1" and sys.platform == "darwin":
        pytest.skip("a Mac's loopback has only 127.0.0.1")
    handler = partial(_Files, directory=folder) if folder else _Served
    # Not HTTPServer, which looks up its own name. That can take half a minute on a Mac.
    with ThreadingTCPServer((address, 0), handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def questions(bot):
    return bot.query("SELECT kind FROM decisions WHERE kind != 'pairing'")


async def run(bot, *calls, person=None):
    """What the model is told of each call."""
    bot.model.script = steps(*(bash(c) if isinstance(c, str) else c for c in calls), "Over.")
    await (person or bot.owner).says("/code go on", expecting="Over.")
    await eventually(lambda: not bot.query("SELECT 1 FROM turns WHERE state = 'running'"))
    return tool_results(bot.model)[-len(calls) :]
