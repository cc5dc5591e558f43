"""Which Python the scripts build their environment with, and what `start.sh` is told to say."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.service import program

SETUP = Path(__file__).parents[3] / "scripts" / "setup.sh"
# The real interpreter, claiming a version. As a maker of environments it leaves its own name.
PYTHON = """#!/bin/sh
if [ "$1" = -m ]; then mkdir -p "$3/bin" && cp "$0" "$3/bin/python" && exit; fi
exec '{real}' -c "import sys; sys.version_info = (3, {minor}, 0)
$2" "$3"
"""


@pytest.fixture
def make_venv(tmp_path):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "bin").mkdir()
    shutil.copy(SETUP, tmp_path / "scripts")
    for name in ("dirname", "ls", "rm", "mkdir", "cp"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))

    def make_venv(system, pythons):
        program(tmp_path / "bin/uname", f"#!/bin/sh\necho {system}")
        for name, minor in pythons.items():
            program(tmp_path / name, PYTHON.format(real=sys.executable, minor=minor))
        command = ("/bin/bash", "-euc", "source scripts/setup.sh; make_venv")
        env = {"PATH": str(tmp_path / "bin")}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.stderr if done.returncode else (tmp_path / ".venv/bin/python").read_text()

    return make_venv


@pytest.mark.parametrize(("system", "minor"), [("Darwin arm64", 14), ("Darwin x86_64", 13)])
def test_the_newest_python_that_has_wheels_is_chosen(make_venv, system, minor):
    pythons = {"bin/python3": 15, "bin/python3.14": 14, "bin/python3.13": 13}
    assert f"(3, {minor}, 0)" in make_venv(system, pythons)


@pytest.mark.parametrize("minor", [9, 15])
def test_with_no_such_python_it_says_which_to_get(make_venv, minor):
    assert "brew install python@3.14" in make_venv("Darwin arm64", {"bin/python3": minor})


def test_uv_is_held_to_the_same_versions(make_venv, tmp_path):
    uv = '#!/bin/sh\nmkdir -p "$6/bin" && echo "$5" >"$6/bin/python"'
    program(tmp_path / "bin/uv", uv)
    assert make_venv("Linux x86_64", {}) == "cpython>=3.11,<3.15\n"


@pytest.mark.parametrize(("has_worked", "minor"), [(False, 14), (True, 15)])
def test_a_too_new_environment_is_kept_if_it_has_worked(make_venv, tmp_path, has_worked, minor):
    (tmp_path / ".venv/installed").mkdir(parents=True)
    if has_worked:
        (tmp_path / ".venv/installed/base").touch()
    made = make_venv("Darwin arm64", {".venv/bin/python": 15, "bin/python3": 14})
    assert f"(3, {minor}, 0)" in made


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="macOS has its sandbox built in")
async def test_the_start_script_learns_how_to_get_bubblewrap(unstarted):
    unstarted.env["PATH"] = str(unstarted.root)
    assert "apt install bubblewrap" in (await unstarted.run("needs"))[1].splitlines()[3]

    unstarted.env["HYDRA_SANDBOX"] = "off"
    assert len((await unstarted.run("needs"))[1].splitlines()) == 3
