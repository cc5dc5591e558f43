"""Claude Code, Codex, Gemini CLI and the Copilot CLI, each set to use the scripted model."""

import json
import os
from pathlib import Path

from tests.support.coding import give_copilot, require

_CODEX = """model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{}/v1"
wire_api = "responses"
"""
_GEMINI = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
    "model": {"name": "gemini-2.5-pro"},
}


def give_agent(bot, name, url):
    """`url` is that of `OtherApis`. TEST_AGENTS_PATH has the programs, and a Node for them."""
    home, programs = Path(bot.env["HOME"]), (str(require(n).parent) for n in ("rg", "git"))
    bot.env["PATH"] = os.pathsep.join((os.environ["TEST_AGENTS_PATH"], *programs, os.defpath))
    # Whatever else one of them calls goes to the stand-in, which knows nothing of it.
    passed = {"HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
    if name == "claude":
        passed |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "sk-ant-scripted"}
        passed |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}
    elif name == "codex":
        (home / ".codex").mkdir()
        (home / ".codex" / "config.toml").write_text(_CODEX.format(url))
    elif name == "gemini":
        passed |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "scripted-key"}
        passed["GEMINI_CLI_TRUST_WORKSPACE"] = "true"  # Or it starts no MCP server.
        (home / ".gemini").mkdir()
        (home / ".gemini" / "settings.json").write_text(json.dumps(_GEMINI))
    bot.env |= passed | {"HYDRA_AGENT": name, "HYDRA_AGENT_ENV": ",".join(passed)}
    if name == "copilot":
        give_copilot(bot)
