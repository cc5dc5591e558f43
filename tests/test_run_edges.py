"""Runs that share their worktree, wait a long time, or are started and steered in unusual ways."""

import shutil
from dataclasses import replace

import pytest

from hydra_gateway.tools.files.attachments import Attachments
from hydra_gateway.workflows.build.answers import Work
from hydra_gateway.workflows.engine.outputs import parse
from hydra_gateway.workflows.first_word import opening
from hydra_gateway.workflows.limits import Limits, Used
from tests import test_build
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.coding import bash, git, write
from tests.support.drafting import parts, writes
from tests.support.people import PATIENCE, labels
from tests.support.workflows import answer, cast, prompts, times_asked

DIE = Reply(tool_calls=[("die", {})])
NO_REVIEW = {"draft-reviewer": Reply("Certainly!")}


async def drafted_but_not_reviewed(bot, model):
    model.script = cast(parts() | NO_REVIEW)
    await bot.owner.says("/check true")
    bot.owner.send("/draft raise it")
    await bot.owner.card("Try again")
    model.script = cast(parts())


async def test_a_paste_in_two_pieces_is_one_request_with_its_closing_terms(quick_coder, model):
    owner, model.script = quick_coder.owner, cast(parts())
    owner.send(f"/draft {'word ' * 817}")
    owner.send("the end\n/run budget 9 calls")
    await owner.sees("accepted")
    asked = prompts(model, "draft-classifier")[0].text
    assert "the end" in asked and "/run budget" not in asked
    assert "4 of 9 calls" in await owner.says("/run 1", expecting="Done.")


async def test_an_album_reaches_a_run_which_can_outlast_it(quick_coder, model):
    owner, chats = quick_coder.owner, quick_coder.telegram.chats
    model.script = cast(parts() | NO_REVIEW)
    for name, caption in (("a.log", "/draft mend this"), ("b.log", "")):
        chats.send_document(1001, name, b"KeyError", "text/plain", caption, media_group_id="logs")
    await owner.card("Try again")
    assert all(name in prompts(model, "draft-code")[0].text for name in ("a.log", "b.log"))

    chats.files.clear()
    quick_coder.parts[Attachments].discard([1])
    model.script = cast(parts())
    await owner.taps("Try again", expecting="accepted")
    await owner.sees("without its attachments")


async def test_a_parked_run_outlives_a_cleaning_a_deletion_and_other_work(quick_coder, model):
    bot, owner = quick_coder, quick_coder.owner
    await drafted_but_not_reviewed(bot, model)
    await owner.says("/merge", expecting="Merged")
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


async def test_a_run_whose_work_was_rolled_back_asks_before_it_goes_on(quick_coder, model):
    owner = quick_coder.owner
    await drafted_but_not_reviewed(quick_coder, model)
    await owner.says("/rollback", expecting="Rolled back")
    await owner.taps("Try again", expecting="no longer in its worktree")
    await owner.says("/redo", expecting="Brought back")
    card = await owner.taps("Go on", expecting="accepted")
    assert "1 file" in card and "Other work" not in card and "last check" not in card


async def test_a_second_draft_waits_for_the_first_and_then_goes_on_by_itself(quick_coder, model):
    owner = quick_coder.owner
    await drafted_but_not_reviewed(quick_coder, model)
    model.script = cast(parts(code=writes("tax.py", "rate = 1\n")))
    owner.send("/draft add a tax")
    await owner.card("Don't wait", "Run 1 (draft) is at work")
    await owner.taps("Try again")
    assert "1 file, +1 -0" in await owner.sees("Run 2 (draft) · Drafted")
    assert "Other work" not in await owner.sees("Run 1 (draft) · Drafted")


async def test_a_late_permission_goes_on_and_a_failed_try_undoes_only_itself(
    unstarted, quick_shop, model
):
    unstarted.timing = replace(unstarted.timing, decision_hold=0.01)
    bot, owner = await unstarted.start(), unstarted.owner
    first = [write("half.py", "1"), bash("true")]
    model.script = cast(test_build.parts() | {"build-implementer": first})
    await owner.says("/check true")
    owner.send("/build quick raise it")
    await owner.taps("Approve")
    await owner.card("Allow once")
    assert await until(lambda: bot.query("SELECT 1 FROM turns WHERE state = 'waiting'"), PATIENCE)
    await owner.says("/run resume 1", expecting="waits for an answer")

    (bot.worktree / "theirs.py").write_text("x = 1\n")
    model.script = cast({"build-implementer": [write("junk.py", "1"), DIE]})
    await owner.taps("Allow once", expecting="Finished work is kept")
    assert {each.name for each in bot.worktree.glob("*.py")} == {"app.py", "half.py", "theirs.py"}

    model.script = cast(test_build.parts())
    await owner.taps("Try again", expecting="Built.")
    assert "was interrupted" in prompts(model, "build-implementer")[-1].text
    assert not git(bot.worktree, "status", "--porcelain")


async def test_a_scheduled_result_is_whole_in_the_inbox_and_a_failing_check_leads(
    quick_coder, model
):
    owner, model.script = quick_coder.owner, cast(parts())
    await owner.says("/schedule 0 2 * * * /draft conservative raise it")
    owner.send("/task 1 run")
    await owner.taps("Type a command", expecting="Type a command. Send it")
    await owner.says("false", expecting="The check fails. Drafted")
    owner.send("/inbox")
    assert "Merge" in labels(await owner.card("Diff", "Task 1 (/draft raise it) finished"))


async def test_the_terminal_steers_its_own_runs_and_no_others(quick_coder, model):
    bot, model.script = quick_coder, cast(test_build.parts())
    bot.owner.send("/build quick theirs")
    await bot.owner.card("Approve")
    theirs = ("/run budget $99", "/run 1 grant rm x", "/run “resume”", "/ok 1")
    own = ("/check true", "/build quick mine", "/run 2 budget $3", "/run 2 grant ls", "/ok 2")
    _, output = await bot.run("chat", typed="\n".join((*theirs, *own, "/cancel run 1.")))

    assert output.count("your chat app") == len(theirs)
    for words in ("and $3.00", "may run unasked: ls", "Run 2 (build quick) · Built", "cancelled"):
        assert words in output
    assert times_asked(model)["design/1/implement/1"] == 1


async def test_a_build_that_changed_nothing_says_so(quick_coder, model):
    owner = quick_coder.owner
    model.script = cast(test_build.parts() | {"build-implementer": answer(summary="Done")})
    await owner.says("/check true")
    owner.send("/build quick raise it")
    assert "Nothing was changed" in await owner.taps("Approve", expecting="Built.")


async def test_a_missing_agent_and_a_missing_model_are_both_named(unstarted, quick_shop):
    unstarted.env |= {"HYDRA_MODEL_FAST": "codex:gpt-5", "HYDRA_MODEL_STANDARD": "fake/nope"}
    owner = (await unstarted.start()).owner
    assert "Run 1 (draft)" in await owner.says("/draft raise it", expecting="has no model")
    assert "not installed" in await owner.sees("takes over")


@pytest.mark.parametrize("part", [1, 0.1])
def test_a_raise_leaves_room_for_more_than_one_step(part):
    used = Used(calls=1, minutes=1, dollars=0.01, unpriced=0)
    calls, minutes, dollars = Limits(1, 1, 0.01).raised(used, part).share(part)
    assert calls >= 5 and minutes >= 11 and dollars > 0.25


def test_null_counts_as_left_out():
    assert parse('{"summary": "x", "design_conflict": null}', Work) == Work(summary="x")


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("—Quick fix it", ("quick", "fix it", True)),
        ("“quick”: fix it", ("quick", "fix it", True)),
        ("quick - fix it", ("quick", "fix it", True)),
        ("quick sort is slow", ("quick", "sort is slow", False)),
        ("quick-sort is slow", (None, "quick-sort is slow", False)),
    ],
)
def test_a_first_word_is_read_as_phones_type_it(typed, read):
    assert opening(typed, ("feature", "quick")) == read
