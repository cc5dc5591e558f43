"""What goes wrong on the wire between Hydra and an agent."""

from dataclasses import replace

import pytest

from tests.rig.loopback import until
from tests.support.coding import bash, edit, steps, write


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
