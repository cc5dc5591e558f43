"""Finding a child's processes when their environment cannot be read, as on macOS."""

import asyncio
import os
import shlex
import subprocess
import sys
import time
from subprocess import PIPE

import psutil
import pytest

from hydra_gateway.base import processes
from hydra_gateway.base.processes import Children, seatbelt_name
from hydra_gateway.tools.agents.shell_guard import ShellGuard
from tests.support.coding import SETSID, require
from tests.support.waits import eventually, is_running

ENVIRONMENT = {"PATH": os.defpath}
LEAVES_AN_ORPHAN = "sleep 300 >/dev/null & echo $!"


@pytest.fixture(autouse=True, params=["hidden", "raises"])
def unreadable_environments(request, monkeypatch):
    """The kernel leaves it out for Apple's programs, and psutil 7.2.2 can raise instead."""

    def environ(self):
        if request.param == "raises":
            raise SystemError("returned a result with an exception set")
        return {}

    monkeypatch.setattr(psutil.Process, "environ", environ)


@pytest.fixture
def children(tmp_path):
    return Children(tmp_path / "children")


@pytest.fixture
def stranger():
    with subprocess.Popen(["sleep", "300"], start_new_session=True) as process:
        yield psutil.Process(process.pid)
        process.kill()


async def orphan_of(children, folder, *command):
    child = await children.start(command, ENVIRONMENT, folder, stdout=PIPE)
    return child, int((await child.process.communicate())[0])


async def test_stopping_a_child_that_has_gone_ends_what_it_left(children, tmp_path, stranger):
    child, orphan = await orphan_of(children, tmp_path, "sh", "-c", LEAVES_AN_ORPHAN)
    assert [each.pid for each in child.family()] == [orphan]
    assert children.include_any([psutil.Process(orphan)])
    assert not children.include_any([stranger, psutil.Process()])

    await child.stop()

    await eventually(lambda: not is_running(orphan))
    assert is_running(stranger.pid)
    assert not list((tmp_path / "children").iterdir())


async def test_the_next_start_ends_what_an_agents_command_left(children, tmp_path):
    guard = ShellGuard(tmp_path / "guard")
    guard.install()
    guard.grant("call", LEAVES_AN_ORPHAN)
    detached = "import subprocess, sys; subprocess.run(sys.argv[1:], start_new_session=True)"
    agent = (sys.executable, "-c", detached, str(guard.shell), "-c", LEAVES_AN_ORPHAN)
    _, orphan = await orphan_of(children, tmp_path, *agent)

    await asyncio.to_thread(Children(tmp_path / "children").reap)

    await eventually(lambda: not is_running(orphan))


@pytest.mark.parametrize("shell", ["bash -c", "bash -lc", "zsh -c", "zsh -lc"])
async def test_a_job_that_any_agents_shell_left_is_ended(children, tmp_path, shell):
    """A script starts the agent, which gives a command a session and a socket, as Node.js does."""
    require(shell.split()[0])
    (guard := ShellGuard(tmp_path / "a $guard")).install()
    (tmp_path / ".zshenv").write_text("export OWN=kept")
    agent = (
        "import socket, subprocess, sys; ends = socket.socketpair();"
        "subprocess.run(sys.argv[1:], stdin=ends[0], start_new_session=True)"
    )
    launcher = tmp_path / "agent.sh"
    launcher.write_text(f'exec {shlex.join((sys.executable, "-c", agent))} {shell} "$1"')
    line = 'sleep 300 >/dev/null & echo $! "$BASH_ENV$ZDOTDIR$OWN"'
    environment = ENVIRONMENT | {"HOME": str(tmp_path)} | guard.variables({})
    child = await children.start(("bash", str(launcher), line), environment, tmp_path, stdout=PIPE)
    orphan, *variables = (await child.process.communicate())[0].decode().splitlines()[-1].split()

    await child.stop()

    await eventually(lambda: not is_running(int(orphan)))
    assert variables == (["kept"] if "zsh" in shell else [])


async def test_one_in_a_session_of_its_own_is_found_before_its_parent_ends(children, tmp_path):
    line = f"{SETSID} sh -c 'echo $$; exec sleep 300' & wait"
    child = await children.start(("sh", "-c", line), ENVIRONMENT, tmp_path, stdout=PIPE)
    detached = int(await child.process.stdout.readline())

    await child.stop()

    await eventually(lambda: not is_running(detached))


def test_a_session_whose_id_was_used_again_is_spared(children, tmp_path, stranger):
    (tmp_path / "children").mkdir()
    (note := tmp_path / f"children/{'0' * 32}.{stranger.pid}").touch()
    os.utime(note, (time.time() - 10,) * 2)

    children.reap()

    assert is_running(stranger.pid) and not note.exists()


async def test_a_process_is_known_by_its_seatbelt_profile(
    children, tmp_path, stranger, monkeypatch
):
    """Whatever is in no sandbox is allowed every name."""
    profiles = {}

    def sandbox_check(pid, operation, kind, name):
        assert (operation, kind & 0xFF) == (b"mach-lookup", 2)
        return int(pid in profiles and name.decode() != profiles[pid])

    monkeypatch.setattr(processes, "_sandbox_check", lambda: sandbox_check)
    child = await children.start(("true",), ENVIRONMENT, tmp_path, mark="a" * 32)
    await child.process.wait()
    assert child.family() == []
    profiles[stranger.pid] = seatbelt_name("b" * 32)
    assert child.family() == []
    profiles[stranger.pid] = seatbelt_name("a" * 32)

    assert child.family() == [stranger]
