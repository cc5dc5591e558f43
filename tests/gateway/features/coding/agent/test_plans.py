"""Plans, and what else a plain coding turn is told."""

import pytest

from hydra_gateway.base.identity import Role
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.features.coding.agent.plans import asks_for_a_plan
from hydra_gateway.features.memory.notebook import Kind
from tests.rig.model import Reply
from tests.support.coding import bash, last_prompt, steps, told, write
from tests.support.waits import eventually


@pytest.mark.slow
async def test_a_plan_is_revised_and_then_carried_out(quick_coder):
    bot, owner = quick_coder, quick_coder.owner
    results = await told(
        bot, bash("touch x"), write("y", ""), saying="/code raise it, but plan first"
    )
    assert results == ["refused", "refused"]
    assert (await owner.card("Go")).labels == ["Go", "Revise", "Cancel"]

    bot.model.script = steps("1. Change the tests too.")
    await owner.taps("Revise", expecting="What should change?")
    await owner.says("also the tests", "1. Change the tests too.")
    await bot.settled()
    await owner.card("Go")
    assert "only plan" in last_prompt(bot.model)
    await bot.restart()
    bot.model.script = steps(write("app.py", "price = 2\n"), "Raised.")
    await owner.says("go ahead", "Done. 1 file")

    assert "1. Change the tests too." in last_prompt(bot.model)
    assert "only plan" not in last_prompt(bot.model)
    assert len(bot.query("SELECT 1 FROM sessions")) == 1


@pytest.mark.slow
@pytest.mark.parametrize("by_button", [False, True])
@pytest.mark.parametrize("ending", ["fails", "is stopped"])
async def test_a_plan_whose_revision_comes_to_nothing_can_be_started(
    quick_coder, by_button, ending
):
    bot, owner = quick_coder, quick_coder.owner
    bot.model.script = steps("1. Raise it.")
    owner.send("/plan raise it")
    await owner.card("Go")

    bot.model.script = steps("" if ending == "fails" else Reply(tool_calls=[("wait", {})]))
    if by_button:
        await owner.taps("Revise", expecting="What should change?")
    owner.send("also the tests" if by_button else "/code also the tests")
    if ending == "is stopped":
        await eventually(lambda: "also the tests" in last_prompt(bot.model))
        await owner.taps("Stop")
    await owner.card("Go", showing="stands as it was")

    bot.model.script = steps(write("app.py", "price = 2\n"), "Raised.")
    await owner.taps("Go", "Done. 1 file")
    assert "1. Raise it." in last_prompt(bot.model)


@pytest.mark.slow
async def test_a_forgotten_plan_leaves_no_card(quick_coder):
    quick_coder.model.script = steps("1. Raise it.")
    quick_coder.owner.send("/plan raise it")
    await quick_coder.owner.card("Go")

    await quick_coder.owner.forgets()

    await eventually(lambda: not any("Go" in each.buttons for each in quick_coder.owner.messages))


@pytest.mark.slow
@pytest.mark.parametrize("as_a_reply", [False, True])
async def test_a_question_is_answered_and_leaves_the_plan_open(quick_coder, as_a_reply):
    bot, owner = quick_coder, quick_coder.owner
    await told(bot, saying="/plan raise it", answer="1. Edit app.py. Over.")
    card = await owner.card("Go")

    bot.model.script = steps(write("y", ""), "Because the price is there.")
    owner.reply("why that one?", to=card) if as_a_reply else owner.send("why that one?")
    await owner.card("Go", "still open")
    await bot.settled()
    assert "question about your plan" in last_prompt(bot.model)
    assert not (bot.worktree / "y").exists()
    assert not any("evise" in each for each in owner.transcript)

    bot.model.script = steps(write("app.py", "price = 2\n"), "Raised.")
    await owner.says("yes", "Done. 1 file")
    assert all(each in last_prompt(bot.model) for each in ("1. Edit app.py", "Because the price"))


@pytest.mark.slow
async def test_edits_made_while_planning_are_undone_and_a_further_message_revises(quick_coder):
    bot = quick_coder
    await told(bot)

    def acts_unasked(request):
        (bot.worktree / "app.py").write_text("price = 9\n")
        return Reply("1. Raise it.")

    bot.model.script = acts_unasked
    await bot.owner.says("/plan raise it", "which I have undone")
    assert (bot.worktree / "app.py").read_text() == "price = 1\n"

    assert await told(bot, write("y", ""), saying="/code and add y") == ["refused"]
    await bot.owner.sees("Being revised")
    await bot.owner.taps("Cancel")
    assert await told(bot, write("y", "")) == ["done"]


@pytest.mark.parametrize(
    ("text", "plans"),
    [
        ("Plan first: add dark mode", True),
        ("add dark mode. Plan it first, please", True),
        ("add dark mode (plan first)", True),
        ("don't plan first, just do it", False),
        ("show the free plan first", False),
        ("plan first names and last names as columns", False),
    ],
)
def test_the_words_that_ask_for_a_plan(text, plans):
    assert asks_for_a_plan(Turn("c", "c", "s", Role.OWNER, text, 0)) is plans


@pytest.mark.slow
async def test_a_turn_is_told_the_lessons_that_fit_it_once(quick_coder, quick_shop):
    for lesson in ("Coupons are rounded down.", "The logo is an SVG."):
        quick_coder.hydra.memory.notebook.add(str(quick_shop), Kind.LESSON, lesson)

    for _ in range(2):
        await told(quick_coder, saying="/code fix coupons")

    everything = quick_coder.model.requests[-1].text
    assert (everything.count("rounded down"), "logo" in everything) == (1, False)
