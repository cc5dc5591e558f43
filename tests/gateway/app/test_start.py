"""What Hydra loads at its start, and what only when it is needed."""

import sys

LISTING = (
    "import sys, atexit; atexit.register(lambda: print(*sys.modules));"
    "from hydra_gateway.cli.__main__ import main; main()"
)
CODING = "hydra_gateway.features.coding.runner"


async def loaded_by(bot, typed):
    status, output = await bot.run("-c", LISTING, "chat", typed=typed, executable=sys.executable)
    assert status == 0, output
    return output


async def test_a_chat_turn_and_a_note_load_neither_coding_nor_workflows(unstarted, model):
    output = await loaded_by(unstarted, "hi\n/remember I use pnpm\n")

    assert len(model.requests) == 1 and unstarted.query("SELECT text FROM notes")
    heavy = {CODING, "hydra_gateway.workflows.lifecycle", "hydra_computer_use", "pydantic"}
    assert not heavy & set(output.split())


async def test_the_first_command_that_needs_coding_loads_it(unstarted):
    output = await loaded_by(unstarted, "/status\n")

    assert "Your role: owner" in output and CODING in output.split()
