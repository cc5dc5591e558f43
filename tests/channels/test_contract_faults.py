"""On every platform, no fault loses a message or answers one twice."""

import sys
import time

import pytest

from hydra_gateway.base.health import Health
from tests.rig.model import Reply
from tests.support.stage import PLATFORMS
from tests.support.waits import eventually

_WITHOUT_A_MODULE = """import runpy, sys
_, module, *sys.argv = sys.argv
sys.modules[module] = None
runpy.run_path(sys.argv[0], run_name="__main__")"""


async def answers(stage):
    """All of them. Messages are answered in order, so a repeat would come before this last one."""
    await stage.owner.says("bye", expecting="re: bye")
    await stage.settled()
    return [text for text in stage.owner.transcript if text.startswith("re: ")][:-1]


@pytest.mark.slow
async def test_a_429_is_waited_out(stage):
    await stage.start()
    stage.platform.rate_limit_next_write(1)
    began = time.monotonic()

    await stage.owner.says("one", expecting="re: one")

    assert time.monotonic() - began >= 1
    assert await answers(stage) == ["re: one"]


@pytest.mark.slow
async def test_a_dropped_connection_loses_nothing(stage):
    await stage.start()
    await stage.owner.says("one")
    await stage.settled()

    await stage.platform.disconnect()
    await stage.owner.says("two", expecting="re: two")

    assert await answers(stage) == ["re: one", "re: two"]


async def test_what_was_sent_while_hydra_was_down_is_answered_in_order(stage, model):
    await stage.start()
    await stage.owner.says("one")
    await stage.stop()

    stage.owner.send("two")
    stage.owner.send("three")
    await stage.start()

    await stage.owner.sees("re: three")
    assert await answers(stage) == ["re: one", "re: two", "re: three"]
    assert len(model.requests) == 4


async def test_an_owners_very_first_message_may_come_while_hydra_is_down(stage):
    await stage.start()
    await stage.stop()

    stage.owner.send("one")
    await stage.start()

    await stage.owner.sees("re: one")


@pytest.mark.slow
async def test_an_outage_delays_both_directions_and_loses_neither(stage, model):
    await stage.start()
    await stage.owner.says("one")
    model.gate.clear()
    stage.owner.send("two")
    await eventually(lambda: len(model.requests) == 2)

    await stage.platform.unplug()
    model.gate.set()
    stage.owner.send("three")
    await eventually(lambda: "Not sent" in stage.log)
    await stage.platform.listen()

    await stage.owner.sees("re: three")
    assert await answers(stage) == ["re: one", "re: two", "re: three"]
    assert len(model.requests) == 4
    assert not any(secret in stage.log for secret in stage.platform.secrets)


@pytest.mark.slow
async def test_a_hard_kill_in_the_middle_of_an_answer_loses_nothing(stage, model):
    echo, model.script = model.script, lambda request: Reply("half an answer", hang_after=2)
    await stage.spawn()
    await stage.connected()
    stage.owner.send("one")
    await stage.owner.sees("half")
    # A part that is in flight at a kill may be sent again, so wait until this one is on record.
    await eventually(lambda: stage.query("SELECT 1 FROM outbox WHERE text LIKE 'half%'"))

    await stage.kill()
    stage.owner.send("two")
    model.script = echo
    await stage.spawn()
    await stage.connected()

    await stage.owner.sees("re: two")
    assert await answers(stage) == ["re: one", "re: two"]
    assert not any("half" in text for text in stage.owner.transcript)


@pytest.mark.slow
async def test_a_start_on_half_written_source_leaves_messages_for_the_next(stage):
    """As when Hydra is started during a pull or an edit."""
    module = "hydra_gateway.core.turns.queue"
    await stage.start()
    await stage.owner.says("one")
    await stage.stop()
    stage.owner.send("two")

    await stage.spawn(sys.executable, "-c", _WITHOUT_A_MODULE, module)
    await eventually(lambda: not stage.process.alive)
    assert module in (stage.root / "output").read_text()
    assert stage.owner.transcript == ["re: one"]

    await stage.start()
    await stage.owner.sees("re: two")
    assert await answers(stage) == ["re: one", "re: two"]


@pytest.mark.parametrize("fault", ["down", "bad token"])
@pytest.mark.parametrize("broken", PLATFORMS)
async def test_a_broken_platform_holds_up_no_other(everywhere, broken, fault):
    platform, others = everywhere.platforms[broken], [n for n in PLATFORMS if n != broken]
    if fault == "down":
        await platform.unplug()
    else:
        tokens = {name: value for name, value in platform.env.items() if name.endswith("TOKEN")}
        everywhere.env |= {name: f"{token}x" for name, token in tokens.items()}

    await everywhere.start(*others)

    health = everywhere.parts[Health].channels[broken]
    await eventually(lambda: health.trouble not in (None, "connecting"))
    for owner in map(everywhere.owner.on, others):
        await owner.says("hi", expecting="re: hi")
        if fault == "bad token":
            await owner.sees(f"{broken.upper()}_")
    if fault == "down":
        await platform.listen()
        await everywhere.connected(broken)
        await everywhere.owner.on(broken).says("back", expecting="re: back")
