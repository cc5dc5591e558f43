"""Runs that wait while other work goes on in their worktree."""

import shutil
from dataclasses import replace

import pytest

from tests.rig.model import Reply
from tests.support.builds import build_parts
from tests.support.coding import bash, git, write
from tests.support.drafting import parts, writes
from tests.support.waits import eventually
from tests.support.workflows import cast, prompts

DIE = Reply(tool_calls=[("die", {})])
NO_REVIEW = {"draft-reviewer": Reply("Certainly!")}


async def drafted_but_not_reviewed(bot, model):
    model.script = cast(parts() | NO_REVIEW)
    await bot.owner.says("/check true")
    bot.owner.send("/draft raise it")
    await bot.owner.card("Try again")
    model.script = cast(parts())


@pytest.mark.slow
async def test_a_parked_run_outlives_a_cleaning_a_deletion_and_other_work(quick_coder, model):
    bot, owner = quick_coder, quick_coder.owner
    await drafted_but_not_reviewed(bot, model)
    owner.send("/merge")  # No card has shown what the run wrote.
    await owner.taps("Merge all of it", expecting="Merged")
    assert "kept for Run 1" in await owner.says("/worktrees clean", expecting="shop")

    shutil.rmtree(folder := bot.worktree)
    model.script = cast(parts() | NO_REVIEW)
    await owner.taps("Try again", expecting="made again")
    await owner.card("Try again")
    assert (folder / "app.py").read_text() == "price = 2\n"

    (folder / "theirs.py").write_text("x = 1\n")
    model.script = cast(parts())
    card = await owner.taps("Try again", expecting="accepted")
    assert "1 file, +1 -1" in card and "Other work" in card and "since the last check" in card
    assert len(prompts(model, "draft-code")) == 1


@pytest.mark.slow
async def test_a_run_whose_work_was_rolled_back_asks_before_it_goes_on(quick_coder, model):
    owner = quick_coder.owner
    await drafted_but_not_reviewed(quick_coder, model)
    await owner.says("/rollback", expecting="Rolled back")
    await owner.taps("Try again", expecting="no longer in its worktree")
    await owner.says("/redo", expecting="Brought back")
    card = await owner.taps("Go on", expecting="accepted")
    assert "1 file" in card and "Other work" not in card and "last check" not in card


@pytest.mark.slow
async def test_a_second_draft_waits_for_the_first_and_then_goes_on_by_itself(quick_coder, model):
    owner = quick_coder.owner
    await drafted_but_not_reviewed(quick_coder, model)
    model.script = cast(parts(code=writes("tax.py", "rate = 1\n")))
    owner.send("/draft add a tax")
    await owner.card("Don't wait", "Run 1 (draft) is at work")
    await owner.taps("Try again")
    assert "1 file, +1 -0" in await owner.sees("Run 2 (draft) · The standard")
    assert "Other work" not in await owner.sees("Run 1 (draft) · The standard")


@pytest.mark.slow
async def test_a_late_permission_goes_on_and_a_failed_try_undoes_only_itself(
    unstarted, quick_shop, model
):
    unstarted.timing = replace(unstarted.timing, decision_hold=0.01)
    bot, owner = await unstarted.start(), unstarted.owner
    first = [write("half.py", "1"), bash("true")]
    model.script = cast(build_parts() | {"build-implementer": first})
    await owner.says("/check true")
    owner.send("/build quick raise it")
    await owner.taps("Approve")
    await owner.card("Allow once")
    await eventually(lambda: bot.query("SELECT 1 FROM turns WHERE state = 'waiting'"))
    await owner.says("/run resume 1", expecting="waits for an answer")

    (bot.worktree / "theirs.py").write_text("x = 1\n")
    model.script = cast({"build-implementer": [write("junk.py", "1"), DIE]})
    await owner.taps("Allow once", expecting="Finished work is kept")
    assert {each.name for each in bot.worktree.glob("*.py")} == {"app.py", "half.py", "theirs.py"}

    model.script = cast(build_parts())
    await owner.taps("Try again", expecting="It is built.")
    assert "was interrupted" in prompts(model, "build-implementer")[-1].text
    assert not git(bot.worktree, "status", "--porcelain")
