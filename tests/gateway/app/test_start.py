"""What Hydra loads at its start, and what only when it is needed."""

import sys

import pytest

from tests.support.waits import eventually

LISTING = (
    "import sys, atexit; atexit.register(lambda: print(*sys.modules));"
    "from hydra_gateway.cli.__main__ import main; main()"
)
CODING = "hydra_gateway.features.coding.runner"
CODING_NEVER_LOADS = f"""
import sys, threading
def hang(event, arguments):
    if event == "import" and arguments[0] == "{CODING}":
        threading.Event().wait()
sys.addaudithook(hang)
del sys.argv[0]
from hydra_gateway.cli.__main__ import main
main()
"""


async def loaded_by(bot, typed):
    status, output = await bot.run("-c", LISTING, "chat", typed=typed, executable=sys.executable)
    assert status == 0, output
    return output


@pytest.mark.slow
async def test_a_chat_turn_a_note_and_status_load_neither_coding_nor_workflows(unstarted, model):
    output = await loaded_by(unstarted, "hi\n/remember I use pnpm\n/status\n")

    assert len(model.requests) == 1 and unstarted.query("SELECT text FROM notes")
    assert "Your role: owner" in output
    heavy = {CODING, "hydra_gateway.workflows.lifecycle", "hydra_computer_use", "pydantic"}
    assert not heavy & set(output.split())


@pytest.mark.slow
async def test_the_first_command_that_needs_coding_loads_it(unstarted):
    output = await loaded_by(unstarted, "/worktrees\n/status\n")

    assert output.index("orktree") < output.index("Your role: owner")
    assert CODING in output.split()


@pytest.mark.slow
async def test_a_command_whose_code_is_loading_holds_up_only_its_chat_and_outlives_a_kill(
    unstarted, model
):
    unstarted.env["HYDRA_OWNER_IDS"] += ",telegram:2002"
    bot = await unstarted.spawn(sys.executable, "-c", CODING_NEVER_LOADS)
    bot.owner.send("/project")
    bot.owner.send("first")
    assert await bot.person(2002).says("second") == "re: second"
    await eventually(lambda: not bot.telegram.chats.pending)
    await eventually(lambda: bot.query("SELECT state FROM turns") == [("done",)])
    assert not bot.owner.transcript
    await bot.kill()

    await bot.spawn()
    await bot.owner.sees("re: first")
    await bot.settled()

    assert bot.owner.transcript == ["scratch (no git)", "re: first"]
    assert len(model.requests) == 2
