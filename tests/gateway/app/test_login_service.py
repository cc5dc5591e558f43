"""The service, under stand-ins for launchctl and systemctl that really run it."""

import os
import plistlib
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from hydra_gateway.app.login_service import installer, launch_plan
from hydra_gateway.app.login_service.supervised import trim_output
from hydra_gateway.app.login_service.supervisor import ServiceError
from tests.support.coding import require
from tests.support.service import Machine, program
from tests.support.waits import eventually


@pytest.fixture
async def mac(unstarted):
    yield (machine := Machine(unstarted, "launchd"))
    await machine.shut_down()


@pytest.fixture
async def linux(unstarted):
    if os.uname().sysname == "Darwin":
        pytest.skip("a Mac always uses launchd")
    yield (machine := Machine(unstarted, "systemd"))
    await machine.shut_down()


@pytest.fixture
def deaf_address():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def move_to_file(bot, file, *names):
    file.parent.mkdir(exist_ok=True)
    file.write_text("".join(f"{name}={bot.env.pop(name)}\n" for name in names))


async def restarts_in_place(machine):
    endings = machine.endings
    await machine.bot.owner.says("/restart", expecting="Hydra is back")
    assert machine.endings == endings


def render(kind, environment, env_file=None):
    job = launch_plan.plan(environment, env_file).job
    return installer.supervisor_for(environment, kind).render(job)


@pytest.mark.slow
async def test_on_a_mac_it_finds_its_settings_agent_and_node_and_outlives_a_crash(mac):
    bot, checkout = mac.bot, mac.bot.root / "my checkout"
    mac.brew_an_agent()
    bot.env |= {"HYDRA_AGENT": "brewed-agent", "HYDRA_AGENT_ENV": "AGENT_FLAVOUR"}
    bot.env["AGENT_FLAVOUR"] = 'hops # and "malt"'
    move_to_file(bot, checkout / ".env", "TELEGRAM_BOT_TOKEN", "HYDRA_AGENT")
    (mac.state / "disabled").touch()

    status, output = await bot.run("--env-file", ".env", "service", "install", cwd=checkout)

    assert status == 0, output
    assert "Hydra is running" in output
    assert "HYDRA_CHAT_API_KEY" in output
    for secret in (bot.telegram.token, bot.model.api_key, "malt"):
        assert secret not in output + mac.file.read_text()
    assert (bot.home / ".env").stat().st_mode & 0o777 == 0o600
    assert psutil.Process(mac.pid).cwd() == "/"
    await bot.owner.says("/code hello", expecting='brewed with hops # and "malt"')
    await eventually(lambda: not bot.query("SELECT 1 FROM turns WHERE state = 'running'"))
    await bot.settled()

    (mac.brew / "node-from-brew").unlink()
    os.kill(crashed := mac.pid, signal.SIGKILL)
    await eventually(lambda: mac.pid not in (0, crashed))
    assert await bot.owner.says("hello") == "re: hello"
    assert "needs node-from-brew" in await bot.owner.says("/status")
    assert "needs node-from-brew" in (await bot.run("status"))[1]
    (mac.brew / "brewed-agent").unlink()
    assert await bot.run("service", "restart") == (0, "Hydra is running.\n")
    assert mac.endings == [-signal.SIGKILL, 0]
    assert "brewed-agent is not installed" in await bot.owner.says("/status")
    await restarts_in_place(mac)
    assert "is connected" not in (bot.home / "logs" / "service.log").read_text()

    # Over a running service, whose bootout returns early, and with a setting that cannot work.
    (checkout / ".env").write_text("TELEGRAM_BOT_TOKEN=1:revoked-since-then\n")
    status, output = await bot.run("service", "install", "--env-file", checkout / ".env")
    assert status == 1
    assert "TELEGRAM_BOT_TOKEN" in output
    await eventually(lambda: mac.has_given_up)
    assert mac.endings == [-signal.SIGKILL, 0, 0, 0]

    assert installer.uninstall(installer.supervisor_for(bot.env))
    assert not mac.file.exists()
    assert not (mac.state / "loaded").exists()
    assert (bot.home / "hydra.db").exists()
    assert bot.children() == []
    assert not installer.uninstall(installer.supervisor_for(bot.env))


@pytest.mark.slow
async def test_under_systemd_no_token_is_one_failure_and_a_restart_takes_up_the_fix(
    linux, deaf_address
):
    bot = linux.bot
    token = bot.env.pop("TELEGRAM_BOT_TOKEN")
    # The stand-in serves as a proxy too, and nothing answers at the address behind it.
    bot.env |= {
        "HTTP_PROXY": bot.telegram.url.replace("://", "://me:hunter22@"),
        "NO_PROXY": bot.model.base_url.removesuffix("/v1"),
        "TELEGRAM_API_URL": deaf_address,
    }

    status, output = await bot.run("service", "install")

    assert status == 1
    assert output.count("No bot token is set") == 1
    await eventually(lambda: linux.has_given_up)
    assert linux.endings == [os.EX_CONFIG]
    assert (linux.state / "enabled").exists()
    assert "hunter22" not in linux.file.read_text()

    with (bot.home / ".env").open("a") as file:
        print(f"TELEGRAM_BOT_TOKEN={token}", file=file)
    assert await bot.run("service", "restart") == (0, "Hydra is running.\n")
    assert await bot.owner.says("hello") == "re: hello"
    await restarts_in_place(linux)

    assert await bot.run("service", "uninstall") == (0, "The service is stopped and removed.\n")
    assert linux.endings == [os.EX_CONFIG, 0]
    assert not (linux.state / "enabled").exists()
    assert not linux.file.exists()


@pytest.mark.slow
async def test_either_file_can_be_printed_and_nothing_changes(mac):
    bot = mac.bot
    move_to_file(bot, bot.root / ".env", "TELEGRAM_BOT_TOKEN")
    before = set(bot.root.rglob("*"))

    _, printed = await bot.run(
        "service", "install", "--print", "launchd", "--env-file", bot.root / ".env"
    )
    _, unit = await bot.run("service", "install", "--print", "systemd")

    plist = plistlib.loads(printed[printed.index("<?xml") : printed.index("</plist>") + 8].encode())
    assert set(bot.root.rglob("*")) == before
    assert plist["KeepAlive"] == {"SuccessfulExit": False}
    assert os.access(plist["ProgramArguments"][0], os.X_OK)
    assert "/opt/homebrew/bin" in plist["EnvironmentVariables"]["PATH"].split(":")
    assert "RestartPreventExitStatus=78" in unit
    assert "will not see this shell's" in unit
    assert bot.model.api_key not in printed + unit


def test_systemd_itself_accepts_the_unit_whatever_the_paths_hold(tmp_path, monkeypatch):
    if os.uname().sysname == "Darwin":
        pytest.skip("a Mac has no systemd")
    odd = tmp_path / 'a 100%h $HOME "é\\x'
    (odd / "projects").mkdir(parents=True)
    (odd / ".env").write_text("HYDRA_WORKDIR=projects\n")
    monkeypatch.chdir(odd)
    environment = {"HOME": str(tmp_path), "HYDRA_HOME": "state", "PATH": f".:{odd}"}
    systemd = installer.supervisor_for(environment, "systemd")
    program(systemd.file, render("systemd", environment, Path(".env"))).chmod(0o644)

    def verify(**more):
        command = [require("systemd-analyze"), "--user", "--man=no", "verify", systemd.file]
        variables = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), **more}
        return subprocess.run(command, env=variables, capture_output=True, text=True, check=True)

    assert verify().stderr == ""
    understood = verify(SYSTEMD_LOG_LEVEL="debug").stdout
    assert f"WorkingDirectory: {odd}\n" in understood
    assert f"Environment: HYDRA_HOME={odd}/state\n" in understood
    assert f"Environment: PATH={odd}:/opt/homebrew/bin:" in understood
    assert systemd.installed_home() == odd / "state"


def test_node_is_still_found_once_a_version_managers_link_has_gone(tmp_path):
    node = program(tmp_path / "v22" / "bin" / "node", "")
    (tmp_path / "shell-123").symlink_to(tmp_path / "v22")
    plan = launch_plan.plan({"HOME": str(tmp_path), "PATH": f"{tmp_path}/shell-123/bin"}, None)

    assert str(node.parent.resolve()) in plan.job.variables["PATH"].split(":")


async def test_what_cannot_work_is_refused_before_anything_is_written(linux):
    bot = linux.bot

    def refusal(**changes):
        with pytest.raises(ServiceError) as refused:
            plan = launch_plan.plan(environment := bot.env | changes, None)
            installer.install(installer.supervisor_for(environment), plan)
        assert not linux.file.exists()
        return str(refused.value)

    assert "There is no systemctl" in refusal(PATH=str(linux.brew))
    assert "cannot hold" in refusal(HYDRA_HOME=f"{bot.root}/x\nExecStart=/bin/true")
    bot.home.mkdir()
    with FileLock(bot.home / "hydra.lock"):
        assert "already running" in refusal()
    (linux.state / "pid").write_text(str(os.getppid()))
    assert "half way" in refusal()
    (linux.state / "no-session").touch()
    assert "not through su or sudo" in refusal()
    (bot.home / ".env").write_text("HYDRA_CHAT_API_KEY=another-key\n")
    assert "disagree on HYDRA_CHAT_API_KEY," in refusal()
    assert (bot.home / ".env").read_text() == "HYDRA_CHAT_API_KEY=another-key\n"
    with pytest.raises(ServiceError, match="not installed"):
        installer.restart(installer.supervisor_for(bot.env))


@pytest.mark.slow
async def test_over_ssh_with_nobody_at_the_mac_it_waits_for_a_login(mac):
    (mac.state / "no-session").touch()

    with pytest.raises(ServiceError, match="starts when you log in"):
        installer.install(
            installer.supervisor_for(mac.bot.env), launch_plan.plan(mac.bot.env, None)
        )

    assert mac.file.exists()


def test_launchds_output_file_is_cut_while_launchd_holds_it_open(tmp_path):
    (tmp_path / "logs").mkdir()
    with (file := tmp_path / "logs" / "service.log").open("a", buffering=1) as held:
        held.write("an old crash\n" * 50_000 + "the last crash\n")
        trim_output(tmp_path)
        held.write("a new one\n")

    assert file.stat().st_size < 64 * 2**10
    assert file.read_text().endswith("an old crash\nthe last crash\na new one\n")
