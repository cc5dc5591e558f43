"""A user's machine with a stand-in for launchd or systemd, and an agent installed by Homebrew."""

import shlex
import sys
from pathlib import Path

from tests.rig.loopback import until
from tests.support.coding import require

SUPERVISOR = Path(__file__).with_name("supervisor.py")
PROGRAMS = {"launchd": ("launchctl",), "systemd": ("systemctl", "loginctl")}
# It names a node that no system folder has, so only the service's PATH can supply one.
AGENT = """#!/usr/bin/env node-from-brew
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const results = {
  initialize: { protocolVersion: 1, agentCapabilities: {} },
  "session/new": { sessionId: "s" },
  "session/prompt": { stopReason: "end_turn" },
};
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const content = { type: "text", text: `brewed with ${process.env.AGENT_FLAVOUR}` };
  const update = { sessionUpdate: "agent_message_chunk", content };
  const params = { sessionId: "s", update };
  if (method === "session/prompt") send({ method: "session/update", params });
  if (id !== undefined) send({ id, result: results[method] ?? {} });
});
"""


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


class Machine:
    def __init__(self, bot, kind):
        self.bot, self.state = bot, bot.root / "supervisor"
        self.brew = bot.root / "opt" / "homebrew" / "bin"
        self.state.mkdir()
        for name in PROGRAMS[kind]:
            command = shlex.join(map(str, (sys.executable, "-IS", SUPERVISOR, self.state, name)))
            program(bot.root / "bin" / name, f'#!/bin/sh\nexec {command} "$@"\n')
        # With no system folder on it, the real launchctl and systemctl are out of reach.
        bot.env["PATH"] = f"{bot.root / 'bin'}:{self.brew}"
        files = {
            "launchd": "Library/LaunchAgents/com.hydra.gateway.plist",
            "systemd": ".config/systemd/user/hydra.service",
        }
        self.file = Path(bot.env["HOME"], files[kind])

    def brew_an_agent(self):
        program(self.brew / "brewed-agent", AGENT)
        (self.brew / "node-from-brew").symlink_to(require("node"))

    @property
    def pid(self):
        try:
            return int((self.state / "pid").read_text() or 0)
        except FileNotFoundError:
            return 0

    @property
    def endings(self):
        """The exit status of each run so far."""
        file = self.state / "endings"
        return [int(line) for line in file.read_text().split()] if file.exists() else []

    @property
    def has_given_up(self):
        return (self.state / "idle").exists()

    async def shut_down(self):
        (self.state / "stopping").touch()
        assert await until(lambda: not (self.state / "loaded").exists(), 40)
