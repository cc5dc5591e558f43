"""How long a new session waits for its project's setup, and how much disk it takes.

python -m tests.benchmarks.new_session [--with npm pnpm yarn bun uv] [--project REPOSITORY]

It downloads packages with the tools on PATH. Their caches are full, and the agent is running,
before the first session is timed.
"""

import argparse
import asyncio
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from hydra_gateway.tools.sandbox.toolchains import CERTIFICATE_VARIABLES
from tests.benchmarks.coding import hydra_turn, running
from tests.support.coding import bash, commit, git, make_repository, steps, tool_results

NODE = {
    "@mui/material": "5.16.7", "date-fns": "3.6.0", "eslint": "8.57.0", "express": "4.19.2",
    "jest": "29.7.0", "lodash": "4.17.21", "react": "18.3.1", "react-dom": "18.3.1",
    "rxjs": "7.8.1", "typescript": "5.5.4", "vite": "5.4.8",
}  # fmt: skip
PYTHON = ["ansible-core==2.17.4", "django==5.1.1", "boto3==1.35.30", "sympy==1.13.3"]
FILES = {
    ".gitignore": "node_modules\n",
    "package.json": json.dumps({"name": "shop", "dependencies": NODE}),
    "pyproject.toml": f'[project]\nname = "shop"\nversion = "1"\ndependencies = {PYTHON}\n',
}
# What makes the lock file, and the setup that Hydra proposes for it.
TOOLS = {
    "npm": ("npm install", "npm ci"),
    "pnpm": ("pnpm install", "pnpm install --frozen-lockfile"),
    "yarn": ("yarn install", "yarn install --frozen-lockfile"),
    "bun": ("bun install", "bun install --frozen-lockfile"),
    "uv": ("uv sync", "uv sync --frozen"),
}
COUNT = "find node_modules .venv -type f 2>/dev/null | wc -l"


def megabytes(folder):
    return int(subprocess.run(["du", "-sk", folder], capture_output=True).stdout.split()[0]) / 1024


def give_tool(bot, tool):
    """With the registry and the certificates that it has here, and caches of its own."""
    folders = (str(Path(found).parent) for found in map(shutil.which, (tool, "npm")) if found)
    bot.env["PATH"] = os.pathsep.join((*folders, bot.env["PATH"]))
    passed = {n: os.environ[n] for n in (*CERTIFICATE_VARIABLES, "UV_INDEX_URL") if n in os.environ}
    bot.env |= passed
    bot.env["HYDRA_AGENT_ENV"] += "".join(f",{name}" for name in passed)
    settings = subprocess.check_output(["npm", "config", "get", "registry", "cafile"], text=True)
    lines = (line for line in settings.splitlines(keepends=True) if not line.endswith("=null\n"))
    Path(bot.env["HOME"], ".npmrc").write_text("".join(lines) + "audit=false\n")


async def session(bot, title):
    """The seconds until the model is asked, the megabytes added, and the packages' files."""
    disk, asked, began = megabytes(bot.home), len(bot.model.requests), time.monotonic()
    bot.model.script = steps(bash(COUNT), "finished")
    await hydra_turn(bot, f"/new {title}", "finished", patience=600)
    assert "The setup," not in bot.owner.everything_shown, bot.owner.everything_shown
    files = int(tool_results(bot.model)[-1])
    return bot.model.requests[asked].at - began, megabytes(bot.home) - disk, files


async def measure(root, tool, project):
    lock, setup = TOOLS[tool]
    if project:
        git(root, "clone", "--quiet", project, repository := root / "shop")
    else:
        repository = make_repository(root / "shop", FILES)
    async with running(root / "bot", repository, lambda bot: give_tool(bot, tool)) as bot:
        locking = await asyncio.create_subprocess_shell(
            lock, cwd=repository, env=bot.env, stdout=-1, stderr=-2
        )
        said, _ = await locking.communicate()
        assert not locking.returncode, said.decode()
        if git(repository, "status", "--short"):
            commit(repository, {})
        await session(bot, "warm up")
        bare, _, _ = await session(bot, "no setup")
        await bot.owner.says(f"/project setup {setup}")
        (first, large, files), (second, small, same) = [await session(bot, n) for n in "ab"]
        assert same == files > 0, (files, same)
        print(
            f"| {tool} | {files:,} | {first:.1f} s | {second:.1f} s | {second / first:.2f} "
            f"| {bare:.1f} s | {large:.0f} MB | {small:.1f} MB |",
            flush=True,
        )


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--with", dest="tools", nargs="+", choices=TOOLS)
    parser.add_argument("--project", type=os.path.abspath, help="in place of a made-up one")
    asked = parser.parse_args()
    print("| Setup | Files | First | Second | Ratio | With no setup | Disk, first | Second |")
    print("|---|---:|---:|---:|---:|---:|---:|---:|")
    for tool in asked.tools or filter(shutil.which, TOOLS):
        with tempfile.TemporaryDirectory() as root:
            await measure(Path(root).resolve(), tool, asked.project)


if __name__ == "__main__":
    asyncio.run(main())
