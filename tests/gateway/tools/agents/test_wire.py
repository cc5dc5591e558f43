"""What goes wrong on the wire between Hydra and an agent."""

import contextlib
import os
import socket
from dataclasses import replace

import pytest

from tests.rig.loopback import until
from tests.support.coding import AGENTS, bash, edit, steps, write
from tests.support.waits import eventually


@pytest.mark.usefixtures("no_sandbox")
async def test_a_lost_request_is_found_and_judged_like_any_other(unstarted, shop, model):
    lossy = unstarted.root / "opencode"
    lossy.write_text('#!/bin/sh\nopencode "$@" | grep --line-buffered -v request_permission\n')
    lossy.chmod(0o755)
    unstarted.env["HYDRA_AGENT"] = str(lossy)
    unstarted.timing = replace(unstarted.timing, agent_probe=0.1, agent_lost=0.1)
    owner, outside = (await unstarted.start()).owner, unstarted.root / "outside"
    model.script = steps(edit("app.py", "1", "2"), write(outside, "x"), bash("touch ran"), "ok")

    owner.send("/code raise it")
    await owner.card("Deny", showing=str(outside))
    await owner.taps("Deny")
    await owner.card("Allow once", showing="touch ran")
    await owner.taps("Allow once", expecting="Done. 2 files")
    assert not outside.exists()


@pytest.mark.slow
async def test_an_endless_line_ends_the_agent(unstarted, quick_shop):
    unstarted.env["HYDRA_AGENT"] = "cat /dev/zero"
    owner = (await unstarted.start()).owner
    await owner.says("/code hello", expecting="did not start")
    assert await until(lambda: not unstarted.children(), 20)


async def test_opencode_starts_although_its_port_is_taken_at_the_last_moment(
    unstarted, shop, model
):
    (folder := unstarted.root / "bin").mkdir()
    port, taken = folder / "port", folder / "taken"
    (folder / "opencode").write_text(
        f'#!/bin/sh\necho "$5" >> {port}\nuntil [ -e {taken} ]; do sleep .02; done\n'
        f'exec {AGENTS}/opencode "$@"\n'
    )
    (folder / "opencode").chmod(0o755)
    unstarted.env["PATH"] = f"{folder}{os.pathsep}{unstarted.env['PATH']}"
    owner, model.script = (await unstarted.start()).owner, steps("Here.")

    owner.send("/code hello")
    first = await eventually(lambda: port.exists() and port.read_text())
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # Something else may have taken it by now.
            held.enter_context(socket.create_server(("127.0.0.1", int(first))))
        taken.touch()
        assert (await owner.gets()).startswith("Here.")
    assert len(port.read_text().split()) >= 2
    assert len(unstarted.running("acp")) == 1


async def test_why_an_agent_did_not_start_is_told_without_its_colours(unstarted, quick_shop):
    unstarted.env["HYDRA_AGENT"] = r"""sh -c 'printf "\033[91mError:\033[0m no config\n" >&2'"""
    owner = (await unstarted.start()).owner
    assert "did not start: Error: no config" in await owner.says("/code hello")
