"""`hydra-bot doctor` against the stand-ins: each fault is found, with its fix and no secret."""

import asyncio
import json
import os
import sqlite3
import sys
import time
from contextlib import closing
from dataclasses import replace

import pytest

from hydra_gateway.app.doctor.launchd import try_launchd
from hydra_gateway.app.doctor.run_all import run_checks
from hydra_gateway.app.login_service.installer import supervisor_for
from hydra_gateway.app.login_service.launch_plan import plan
from hydra_gateway.base.settings import load_settings
from hydra_gateway.base.store.database import Database
from hydra_gateway.features.chat.copilot.login import Login, Source, write_login
from hydra_gateway.features.desktop.runner import DesktopRunner
from tests.rig.claude import Claude
from tests.rig.github import GitHub
from tests.rig.github_login import GitHubLogin
from tests.rig.model import Reply
from tests.support.coding import require
from tests.support.service import Machine
from tests.support.slack import SlackPlatform
from tests.support.transcription import Transcription
from tests.support.waits import eventually

AGENT_WITHOUT_A_LOGIN = """
import json, sys
for request in map(json.loads, sys.stdin):
    answer = {"error": {"code": -32000, "message": "Authentication required"}}
    if request["method"] == "initialize":
        answer = {"result": {"protocolVersion": 1}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


async def findings(bot, env_file=None, seconds=60, **changes):
    """As `status: area: message`. A blank value unsets a setting."""
    found = run_checks(bot.env | changes, env_file, seconds)
    return [f"{status}: {area}: {message}" async for area, (status, message) in found]


async def faults(bot, *arguments, **changes):
    found = await findings(bot, *arguments, **changes)
    return [line.removeprefix("fault: ") for line in found if line.startswith("fault: ")]


def matches(lines, *expected):
    return len(lines) == len(expected) and all(map(str.__contains__, lines, expected))


def program(path, source):
    path.parent.mkdir(exist_ok=True)
    path.write_text(source)
    path.chmod(0o700)
    return str(path)


@pytest.mark.slow
async def test_a_running_hydra_passes_and_is_left_alone(everywhere):
    everywhere.platforms["discord"].new_group()
    hydra = await everywhere.start()
    await hydra.owner.says("hi", "re: hi")
    await hydra.settled()
    telegram, discord, slack = hydra.platforms.values()
    await eventually(lambda: discord.commands and slack.calls_to("users.conversations"))

    status, printed = await hydra.run("doctor", "--json")

    report = json.loads(printed)
    assert (status, report["faults"]) == (0, 0), printed
    passed = {each["area"] for each in report["findings"] if each["status"] == "ok"}
    assert passed >= {*hydra.platforms, "settings", "owners", "files", "database", "chat", "daemon"}
    assert "DISPLAY is not set" in report["findings"][-1]["message"] or sys.platform != "linux"
    assert len(telegram.server.calls_to("deleteWebhook")) == 1
    assert not any(call.status == 409 for call in telegram.server.calls)
    assert discord.socket.connections == 1
    await hydra.owner.says("still there?", "re: still there?")


@pytest.mark.slow
async def test_every_wrong_secret_is_named_and_none_is_shown(everywhere, tmp_path):
    async with Claude() as claude, GitHub(tmp_path) as github, Transcription() as voice:
        everywhere.env |= voice.env | {
            "HYDRA_CHAT_PROVIDERS": "openai,claude",
            "ANTHROPIC_API_KEY": claude.api_key,
            "ANTHROPIC_BASE_URL": claude.url,
            "GITHUB_TOKEN": github.token,
            "GITHUB_API_URL": github.url,
        }
        everywhere.platforms["discord"].new_group()
        assert await faults(everywhere) == []
        assert not everywhere.home.exists()
        github.scopes = "repo"
        assert any("scope workflow" in each for each in await findings(everywhere))
        github.scopes = "gist"
        assert matches(await faults(everywhere), "lacks the scope repo")

        names = [n for n in everywhere.env if n.endswith(("TOKEN", "KEY")) and "_APP_" not in n]
        everywhere.env |= {name: everywhere.env[name] + "-mistyped" for name in names}
        everywhere.model.script = lambda request: Reply("Bad key \x1b[2J", status=401)
        status, printed = await everywhere.run("doctor")

    failed = [line for line in printed.splitlines() if line.startswith("FAILED: ")]
    assert (status, printed.splitlines()[-1]) == (1, "The checks found 7 faults.")
    assert all(any(name in line for line in failed) for name in names), printed
    assert "mistyped" not in printed
    assert "\x1b" not in printed


@pytest.mark.slow
async def test_a_real_gitea_is_asked_about_its_token(unstarted, gitea):
    assert "ok: gitea: Hydra is logged in as acme." in await findings(unstarted)
    assert "does not accept GITEA_TOKEN" in (await faults(unstarted, GITEA_TOKEN="0" * 40))[0]


@pytest.mark.slow
async def test_settings_and_owners(unstarted, tmp_path):
    assert matches(await faults(unstarted, tmp_path / "absent"), "settings: " + str(tmp_path))
    assert matches(await faults(unstarted, TELEGRAM_BOT_TOKEN=""), "hydra-bot init")
    assert matches(await faults(unstarted, HYDRA_OWNER_IDS="discord:1"), "HYDRA_OWNER_IDS")
    assert matches(await faults(unstarted, HYDRA_CHAT_PROVIDERS="openai,claude"), "Set ANTHROPIC")
    assert matches(await faults(unstarted, HYDRA_VOICE_MODEL=str(tmp_path)), "HYDRA_VOICE_MODEL")

    wrong = {"TELEGRAM_BOT_TOKEN": "x", "HYDRA_WORKDIR": "/no/such", "HYDRA_CHAT_BASE_URL": "x"}
    assert matches(await faults(unstarted, **wrong), *(f"settings: {name}" for name in wrong))


@pytest.mark.slow
async def test_chat_is_tried_as_a_turn_would_use_it(unstarted, model):
    model.script = lambda r: Reply(
        "No such model", status=404 if "llava" in r.body["model"] else 200
    )
    async with Claude() as claude:
        unused = {"ANTHROPIC_API_KEY": claude.api_key, "ANTHROPIC_BASE_URL": claude.url}
        found = await faults(unstarted, HYDRA_VISION_MODEL="llava", **unused)
    assert matches(found, "HYDRA_VISION_MODEL")
    assert claude.requests == []

    model.gate.clear()
    assert any("silent" in line for line in await faults(unstarted, None, 1))

    await model.unplug()
    await unstarted.telegram.unplug()
    assert matches(await faults(unstarted), "TELEGRAM_API_URL", "HYDRA_CHAT_BASE_URL")


@pytest.mark.slow
async def test_files_that_others_can_read(unstarted, tmp_path):
    unstarted.home.mkdir()
    files = [unstarted.home / ".env", tmp_path / "my settings"]
    for path in files:
        path.touch()
    for path in (unstarted.home, *files):
        path.chmod(0o755)

    found = await faults(unstarted, files[1])

    fixes = (f"chmod 700 {unstarted.home}", f"chmod 600 {files[0]}", f"chmod 600 '{files[1]}'")
    assert matches(found, *fixes)
    assert matches(await faults(unstarted, HYDRA_HOME=str(files[0])), "HYDRA_HOME")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("SELECT 1", "ok: database"),
        ("UPDATE alembic_version SET version_num = '0001'", "next start upgrades"),
        ("UPDATE alembic_version SET version_num = '9999'", "newer Hydra"),
        ("DROP TABLE places", "lacks the table places"),
        (None, "hydra-bot restore"),
    ],
)
async def test_the_database_is_judged_and_not_touched(unstarted, change, expected):
    unstarted.home.mkdir(mode=0o700)
    Database(path := unstarted.home / "hydra.db").close()
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(change or "SELECT 1")
        (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'members'")
    if not change:
        with path.open("r+b") as file:
            file.seek((page[0] - 1) * 4096)
            file.write(b"\xff" * 100)
    before = path.read_bytes()

    assert matches([line for line in await findings(unstarted) if ": database: " in line], expected)
    assert (list(unstarted.home.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.slow
async def test_a_daemon_that_lacks_a_platform_is_a_fault(bot):
    await bot.owner.says("hi")
    async with SlackPlatform() as slack:
        assert matches(await faults(bot, **slack.env), "started without slack")

    bot.telegram.outage(60)
    await eventually(lambda: "trying again" in bot.log)
    assert matches(
        await faults(bot), "telegram: Telegram gave no usable answer", "not connected to telegram"
    )


async def test_a_service_that_is_installed_has_to_be_running(unstarted):
    service = supervisor_for(unstarted.env)
    service.file.parent.mkdir(parents=True)
    service.file.write_text(service.render(plan(unstarted.env, None).job))

    found = (await findings(unstarted))[-4:-1]

    assert matches(found, "ok: service", "TELEGRAM_BOT_TOKEN", "fault: daemon: The service is not")


@pytest.mark.slow
async def test_the_pointer_is_left_to_a_desktop_task(bot):
    async with bot.parts[DesktopRunner].desktop_in_use:
        assert "note: desktop: A desktop task is running" in (await findings(bot))[-1]


@pytest.mark.slow
async def test_a_copilot_login_is_tried_and_never_renewed(unstarted):
    async def said(**changes):
        return next(line for line in await findings(unstarted, **changes) if ": copilot: " in line)

    async with GitHubLogin() as github:
        unstarted.env["GITHUB_API_URL"] = github.url
        assert "fault: copilot: Copilot is not logged in" in await said(HYDRA_USE_COPILOT="on")
        assert "classic token" in await said(COPILOT_GITHUB_TOKEN="ghp_classic")
        assert "from COPILOT_GITHUB_TOKEN" in await said(COPILOT_GITHUB_TOKEN="ghu_revoked")

        unstarted.home.mkdir(mode=0o700)
        settings, token = load_settings(unstarted.env), github.issue()["access_token"]
        write_login(settings, Login(Source.APP, github.url, token))
        assert await said() == "ok: copilot: Hydra is logged in as octocat."
        write_login(settings, Login(Source.APP, github.url, token, "", time.time() - 1, "ghr_once"))
        assert "due for renewal" in await said()
        assert github.renewals == 0


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="macOS has its sandbox built in")
async def test_a_missing_sandbox_is_a_fault_with_its_cure_once_there_are_projects(unstarted):
    async def said(**changes):
        found = await findings(unstarted, PATH=str(unstarted.root), **changes)
        return next(line for line in found if ": sandbox: " in line)

    assert (await said()).startswith("note: sandbox: Install bubblewrap: sudo apt install")
    assert (await said(HYDRA_WORKDIR=str(unstarted.root))).startswith("fault: sandbox: Install")
    assert (await said(HYDRA_SANDBOX="off")).startswith("off: ")


@pytest.mark.slow
async def test_the_report_tries_launchd_the_sandbox_and_children_and_leaves_nothing(unstarted):
    require("sandbox-exec" if sys.platform == "darwin" else "bwrap")
    machine = Machine(unstarted, "launchd")
    unstarted.env["PATH"] += f":{os.defpath}"
    unstarted.env["HYDRA_HOME"] = unstarted.env["HOME"] + "/state"

    _, printed = await unstarted.run("doctor", "--report")

    lines = printed.splitlines()
    assert (lines[0], lines[-1]) == ("````text", "````") and lines[1].startswith("Hydra 0.")
    assert "~/state" in printed and unstarted.env["HOME"] not in printed
    for expected in (
        "ok: service: launchd starts a trial job",
        "These work in the sandbox: a here-document, mktemp, a terminal, multiprocessing",
        "ok: sandbox: Hydra can find, pause and end a background job in the sandbox.",
        "ok: processes: ",
        "note: desktop: Hydra is not running, so the desktop is tested from this terminal.",
    ):
        assert expected in printed, printed
    assert not (machine.state / "loaded").exists() and not machine.file.parent.exists()


@pytest.mark.slow
async def test_a_trial_job_that_launchd_cannot_run_or_load_is_explained(unstarted, tmp_path):
    machine = Machine(unstarted, "launchd")
    job = plan(unstarted.env, None).job
    (tmp_path / "hydra_gateway.py").write_text("raise PermissionError('Documents')")
    broken = replace(job, variables={"PYTHONPATH": str(tmp_path)})

    status, message = await asyncio.to_thread(try_launchd, unstarted.env, broken)

    assert (status, message.endswith("PermissionError: Documents")) == ("fault", True)
    assert not (machine.state / "loaded").exists()
    (machine.state / "no-session").touch()
    assert "not logged in at the screen" in try_launchd(unstarted.env, job).message


@pytest.mark.slow
async def test_programs_that_are_missing_old_or_not_logged_in(unstarted, tmp_path):
    (tmp_path / "work" / "shop" / ".git").mkdir(parents=True)
    unstarted.env |= {"PATH": str(tmp_path / "bin"), "HYDRA_WORKDIR": str(tmp_path / "work")}
    missing = ["git is not on PATH", "npm install -g opencode-ai", "sandbox: "]
    assert matches(await faults(unstarted), *missing)

    program(tmp_path / "bin" / "git", "#!/bin/sh\necho git version 2.30.2")
    program(tmp_path / "bin" / "claude-agent-acp", f"#!{sys.executable}{AGENT_WITHOUT_A_LOGIN}")
    program(tmp_path / "bin" / "gemini", "#!/bin/sh\nexit 1")
    found = await findings(unstarted, HYDRA_AGENT="claude")

    coding = [line for line in found if ": agents: " in line or "git 2" in line]
    assert matches(coding, "2.38", "Run claude in a terminal and log in", "note: agents: Gemini")
    assert not unstarted.children()


@pytest.mark.slow
async def test_a_doctor_that_is_told_to_stop_leaves_no_agent_behind(unstarted, tmp_path):
    hangs = f"#!{sys.executable}\nimport time; time.sleep(600)"  # macOS shows its environment.
    unstarted.env["HYDRA_AGENT"] = program(tmp_path / "hangs", hangs)
    running = asyncio.create_task(unstarted.run("doctor"))
    await eventually(unstarted.children)

    unstarted.children()[0].parent().terminate()

    assert (await running)[0] != 0
    assert not unstarted.children()


async def test_the_real_agent_opens_a_session_apart_from_the_daemons(unstarted, shop, model):
    found = await findings(unstarted)

    assert "ok: agents: OpenCode starts and opens a session, with the model fake/m1." in found
    assert not any(line.startswith("fault") for line in found)
    assert len(model.requests) == 1  # The chat server's own check.
    assert not unstarted.home.exists()
    assert not unstarted.children()


@pytest.mark.skipif(sys.platform != "linux", reason="It goes by DISPLAY")
async def test_the_desktop_is_probed_in_the_daemon_if_there_is_one(bot):
    bot.env["XDG_SESSION_TYPE"] = "wayland"  # The terminal's, and not the daemon's.

    async def said():
        return [finding async for _, finding in run_checks(bot.env, None, 60, desktop_only=True)]

    ((status, message),) = await said()
    assert (status, "DISPLAY is not set" in message) == ("fault", True)

    await bot.stop()
    assert matches([each.message for each in await said()], "not running", "Wayland")
