"""The card of a coding turn that was cut off."""

import pytest

from tests.rig.model import Reply
from tests.support.coding import edit, read, steps, write

DIE = Reply(tool_calls=[("die", {})])


@pytest.fixture
async def cut_off(quick_coder, model):
    """One turn has finished, and the agent has died in the next."""
    model.script = steps(edit("app.py", "1", "2"), "Raised.")
    await quick_coder.owner.says("/code raise the price", expecting="Done.")
    model.script = steps(write("half.py", "def"), edit("app.py", "2", "3"), DIE)
    quick_coder.owner.send("/code go further")
    assert (await quick_coder.owner.card("Resume")).labels == ["Resume", "Diff", "Discard"]
    return quick_coder


def files(bot):
    return {file.name: file.read_text() for file in bot.worktree.glob("*.py")}


@pytest.mark.slow
async def test_diff_leaves_it_open_and_discard_undoes_that_turn_for_redo(cut_off, model):
    owner, half_done = cut_off.owner, files(cut_off)
    card = await owner.card("Discard")
    await cut_off.admit(cut_off.friend)
    for label in ("Diff", "Discard"):
        cut_off.friend.press_data(card.buttons[label], on=card)
        await cut_off.friend.gets("not yours")

    owner.press_data(card.buttons["Diff"], on=card)
    assert "half.py" in await owner.gets("2 files")
    await owner.taps("Discard", expecting="Rolled back 2 files")

    assert files(cut_off) == {"app.py": "price = 2\n"}
    await owner.sees("→ Discard")
    owner.press_data(card.buttons["Discard"], on=card)
    await owner.gets("already been settled")
    await owner.taps("Redo", expecting="Brought back 2 files")
    assert files(cut_off) == half_done


@pytest.mark.slow
async def test_a_follow_up_that_was_held_runs_after_the_discard(cut_off, model):
    model.script = steps(read("half.py"), write("next.py", "x"), "Went on.")
    cut_off.owner.send("/code and then this", date=1)
    await cut_off.owner.sees("Queued until you answer")

    await cut_off.owner.taps("Discard", expecting="Done. 1 file")

    assert files(cut_off) == {"app.py": "price = 2\n", "next.py": "x"}
    assert "rolled back" in model.requests[-1].text
    assert "no such file" in model.requests[-1].text


@pytest.mark.slow
async def test_a_typed_no_keeps_the_edits_and_so_does_discarding_a_later_turn(cut_off, model):
    await cut_off.settled()
    await cut_off.owner.says("/no", expecting="→ Leave it")
    model.script = steps(DIE)
    cut_off.owner.send("/code only look")

    await cut_off.owner.taps("Discard", expecting="changed no file")

    assert files(cut_off) == {"app.py": "price = 3\n", "half.py": "def"}


@pytest.mark.slow
async def test_steering_just_after_a_discard_loses_neither(cut_off, model):
    owner = cut_off.owner
    model.script = steps(write("next.py", "x"), "Went on.")

    card = await owner.card("Discard")
    owner.press_data(card.buttons["Discard"], on=card)
    owner.send("/steer add a file called next.py instead")

    await owner.sees("Rolled back 2 files")
    await owner.sees("Went on.")
    assert files(cut_off) == {"app.py": "price = 2\n", "next.py": "x"}
