"""The real OpenCode, a real repository, and a model that follows a script."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hydra_gateway.tools.workspace.worktree import Worktree
from tests.rig.model import Reply, content_of
from tests.support.waits import eventually

AGENTS = Path(sys.prefix) / "agents" / "node_modules" / ".bin"
GIT_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_PARAMETERS": "'safe.directory=*'",  # Some tests give theirs to another user.
    **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")},
}

# A test's OpenCode lives for seconds, too few to earn back optimised code or collected garbage.
_SHORT_LIFE = {
    "BUN_GC_TIMER_DISABLE": "1",
    "BUN_JSC_largeHeapSize": "400000000",
    "BUN_JSC_useFTLJIT": "0",
    "BUN_JSC_thresholdForJITAfterWarmUp": "3000",
    "BUN_JSC_thresholdForJITSoon": "600",
    "BUN_JSC_thresholdForOptimizeAfterWarmUp": "20000",
    "BUN_JSC_thresholdForOptimizeAfterLongWarmUp": "20000",
    "BUN_JSC_thresholdForOptimizeSoon": "20000",
}
_CATALOGUE = "OPENCODE_MODELS_PATH"
_LINUX_ONLY = ("bwrap", "prlimit", "systemd-analyze", "unshare", "Xvfb")
SETSID = "perl -MPOSIX -e 'setsid; exec @ARGV'"  # macOS has no such program.


def require(program, path=None):
    if sys.platform != "linux" and program in _LINUX_ONLY:
        pytest.skip(f"{program} is for Linux")
    if found := shutil.which(program, path=path):
        return Path(found)
    reason = f"{program} is not installed"
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


def require_agent(program, folder):
    leave_out_of_quick_runs("a real agent")
    return require(program, folder)


def leave_out_of_quick_runs(what):
    if os.environ.get("TEST_QUICK"):
        pytest.skip(f"--quick leaves out the tests that need {what}")


def git(folder, *arguments):
    command = ["git", *arguments]
    done = subprocess.run(command, cwd=folder, env=GIT_ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def branches(folder):
    """What `git branch` prints. That command fails while a worktree is being made or removed."""
    return git(folder, "for-each-ref", "--format=%(HEAD) %(refname:short)", "refs/heads")


def make_repository(folder, files):
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet", "--initial-branch=main")
    commit(folder, files)
    return folder


def commit(folder, files, message="Change"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", message)


def give_opencode(bot, **overrides):
    """Set OpenCode up as its user would, in their own global configuration."""
    require_agent("opencode", AGENTS)
    # Without rg on its PATH, OpenCode would try to download one.
    programs = dict.fromkeys(str(require(name).parent) for name in ("rg", "git", "node"))
    bot.env["PATH"] = os.pathsep.join((str(AGENTS), *programs, os.defpath))
    passed = {"OPENCODE_DISABLE_MODELS_FETCH": "1", **_SHORT_LIFE}
    bot.env |= passed | {"HYDRA_AGENT_ENV": ",".join((*passed, _CATALOGUE))}
    model = {
        "tool_call": True,
        "attachment": True,
        "modalities": {"input": ["text", "image"], "output": ["text"]},
        "limit": {"context": 1_000_000, "output": 4000},
        "cost": {"input": 3, "output": 15},
    }
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": bot.model.base_url, "apiKey": "test"},
        "models": {"m1": model, "m2": model},
    }
    config = {"enabled_providers": ["fake"], "model": "fake/m1", "provider": {"fake": provider}}
    folder = Path(bot.env["HOME"]) / ".config" / "opencode"
    # With these two in place, OpenCode does not ask npm for its plugin library.
    (folder / "node_modules").mkdir(parents=True, exist_ok=True)
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (folder / "package-lock.json").write_text(json.dumps(lock))
    chosen = {key: value for key, value in (config | overrides).items() if value is not None}
    (folder / "opencode.json").write_text(json.dumps(chosen))
    # Reading its catalogue of every provider's models is a third of OpenCode's start.
    bot.env.pop(_CATALOGUE, None)
    if "enabled_providers" not in overrides:
        (folder / "no-models.json").write_text("{}")
        bot.env[_CATALOGUE] = str(folder / "no-models.json")


def take_no_shortcuts(bot):
    """After `give_opencode`, for measuring: it then starts as slowly as a user's does."""
    for name in (*_SHORT_LIFE, _CATALOGUE):
        bot.env.pop(name, None)


def give_copilot(bot):
    """The real Copilot CLI, offline, with the scripted model as its provider."""
    folder = Path(sys.prefix) / "second-agent" / "node_modules" / ".bin"
    require_agent("copilot", folder)
    offline = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_BASE_URL": bot.model.base_url,
        "COPILOT_MODEL": "second-model",
    }
    bot.env |= offline
    bot.env["HYDRA_AGENT_ENV"] += "," + ",".join(offline)
    bot.env["PATH"] += f"{os.pathsep}{folder}"


def plugin(marker):
    """An OpenCode plugin that leaves a file behind when it loads."""
    return f"require('fs').writeFileSync({str(marker)!r}, 'x'); export default {{}}\n"


def tool(name, /, **arguments):
    return Reply(tool_calls=[(name, arguments)])


def bash(command, **more):
    return Reply(tool_calls=[("bash", {"command": command, **more})])


def write(path, content):
    return Reply(tool_calls=[("write", {"filePath": str(path), "content": content})])


def edit(path, old, new):
    return Reply(tool_calls=[("edit", {"filePath": path, "oldString": old, "newString": new})])


def read(path):
    return Reply(tool_calls=[("read", {"filePath": str(path)})])


def steps(*replies):
    """A script that gives these replies, one for each tool result since the last user message."""

    def script(request):
        roles = [message["role"] for message in request.body["messages"]]
        done = roles[len(roles) - roles[::-1].index("user") :].count("tool")
        reply = replies[min(done, len(replies) - 1)]
        return Reply(reply) if isinstance(reply, str) else reply

    return script


def tool_results(model):
    return [content_of(m) for m in model.requests[-1].body["messages"] if m["role"] == "tool"]


async def told(bot, *calls, saying="/code go on", person=None, answer="Over."):
    """Run a turn that makes these calls. Returns what the model is told of each."""
    bot.model.script = steps(*calls, answer)
    await (person or bot.owner).says(saying, expecting="Over.")
    await eventually(lambda: not bot.query("SELECT 1 FROM turns WHERE state = 'running'"))
    return tool_results(bot.model)[-len(calls) :]


def last_prompt(model):
    users = [m for m in model.requests[-1].body["messages"] if m["role"] == "user"]
    return content_of(users[-1])


def worktree_of(repository, name="work"):
    environment = {"PATH": os.environ["PATH"], "HOME": str(repository.parent)}
    worktree = Worktree(
        repository, repository.parent / "trees" / name, f"hydra/{name}", environment
    )
    worktree.create("HEAD")
    return worktree


def add_submodule(repository, source, path):
    local = ("-c", "protocol.file.allow=always", "submodule", "--quiet")
    git(repository, *local, "add", source, path)
    git(repository, *local, "update", "--init", "--recursive")
    commit(repository, {})
