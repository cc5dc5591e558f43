"""The tutorial, with its commands, messages and answers taken from the page itself."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.bot import EXECUTABLE
from tests.support.coding import bash, edit, git, give_opencode, read, require, steps

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)


@pytest.fixture
def clone(unstarted):
    """A checkout with the real scripts, whose installer does nothing since Hydra is installed."""
    clone = unstarted.root / "clone"
    shutil.copytree(ROOT / "scripts", clone / "scripts")
    shutil.copy(ROOT / "pyproject.toml", clone)
    (clone / ".venv/installed").mkdir(parents=True)
    (programs := clone / ".venv/bin").mkdir()
    (programs / "python").symlink_to(sys.executable)
    (programs / "hydra-bot").symlink_to(EXECUTABLE)
    (tools := unstarted.root / "tools").mkdir()
    (tools / "uv").symlink_to(require("true"))

    unstarted.env = {name: unstarted.env[name] for name in ("HOME", "LANG", "HYDRA_HOME")}
    give_opencode(unstarted)
    unstarted.env["PATH"] = f"{tools}:{unstarted.env['PATH']}"
    # Or git would make up an author where the machine's name allows it.
    Path(unstarted.env["HOME"], ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    return clone


async def test_the_tutorial_ends_in_a_merged_change(unstarted, clone, model):
    model.script = steps(
        read("cart.py"),
        edit("cart.py", "price - coupon", "max(price - coupon, 0)"),
        bash("python3 -m unittest"),
        "The total now stops at zero.",
    )
    prepare, start, confirm = (text for kind, text in BLOCKS if kind == "sh")
    dialogue = "".join(text for kind, text in BLOCKS if kind == "text").splitlines()
    typed = "".join(f"{line[2:]}\n" for line in dialogue if line.startswith("> "))

    async def shell(script, typed=""):
        return await unstarted.run("-ec", script, typed=typed, executable="bash", cwd=clone)

    assert await shell(prepare) == (0, "")
    assert "FAILED" in (await shell(confirm))[1]
    status, output = await shell(start, typed)

    assert status == 0, output
    assert "<html" not in output
    rest = output
    for line in dialogue:
        if not line.startswith("> "):
            found = re.search(".*".join(map(re.escape, line.split("…"))), rest)
            assert found, f"{line!r} is missing or out of order in:\n{output}"
            rest = rest[found.end() :]
    status, output = await shell(confirm)
    assert status == 0, output
    assert "max(price" in git(Path(unstarted.env["HOME"], "shop"), "show", "main:cart.py")
