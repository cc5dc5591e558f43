"""Starting a run: from a paste, an album, a schedule or the terminal, and with no agent."""

import pytest

from hydra_gateway.tools.files.attachments import Attachments
from hydra_gateway.workflows.first_word import opening
from tests.rig.model import Reply
from tests.support.builds import build_parts
from tests.support.drafting import parts
from tests.support.workflows import cast, prompts, times_asked

NO_REVIEW = {"draft-reviewer": Reply("Certainly!")}


@pytest.mark.slow
async def test_a_paste_in_two_pieces_is_one_request_with_its_closing_terms(quick_coder, model):
    owner, model.script = quick_coder.owner, cast(parts())
    owner.send(f"/draft {'word ' * 817}")
    owner.send("the end\n/run budget 9 calls")
    await owner.sees("accepted")
    asked = prompts(model, "draft-code")[0].text
    assert "the end" in asked and "/run budget" not in asked
    assert "2 of 9 calls" in await owner.says("/run 1", expecting="Done.")


@pytest.mark.slow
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


@pytest.mark.slow
async def test_a_scheduled_result_is_whole_in_the_inbox_and_a_failing_check_leads(
    quick_coder, model
):
    owner, model.script = quick_coder.owner, cast(parts())
    await owner.says("/schedule 0 2 * * * /draft conservative raise it")
    owner.send("/task 1 run")
    await owner.taps("Type a command", expecting="Type a command. Send it")
    await owner.says("false", expecting="The check fails. The strong tier drafted")
    owner.send("/inbox")
    assert "Merge" in (await owner.card("Diff", "Task 1 (/draft raise it) finished")).labels


@pytest.mark.slow
async def test_the_terminal_steers_its_own_runs_and_no_others(quick_coder, model):
    bot, model.script = quick_coder, cast(build_parts())
    bot.owner.send("/build quick theirs")
    await bot.owner.card("Approve")
    theirs = ("/run budget $99", "/run 1 grant rm x", "/run “resume”", "/ok 1")
    own = ("/check true", "/build quick mine", "/run 2 budget $3", "/run 2 grant ls", "/ok 2")
    _, output = await bot.run("chat", typed="\n".join((*theirs, *own, "/cancel run 1.")))

    assert output.count("your chat app") == len(theirs)
    for words in (
        "and $3.00",
        "may run unasked: ls",
        "Run 2 (build quick) · It is",
        "cancelled",
    ):
        assert words in output
    assert times_asked(model)["design/1/implement/1"] == 1


@pytest.mark.slow
async def test_a_missing_agent_and_a_missing_model_are_both_named(unstarted, quick_shop):
    unstarted.env |= {"HYDRA_MODEL_FAST": "codex:gpt-5", "HYDRA_MODEL_STANDARD": "fake/nope"}
    owner = (await unstarted.start()).owner
    assert "Run 1 (draft)" in await owner.says("/draft raise it", expecting="has no model")
    assert "not installed" in await owner.sees("takes over")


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
