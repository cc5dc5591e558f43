import io
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from PIL import Image

from hydra_gateway.base.identity import Role
from hydra_gateway.base.timing import DAY
from hydra_gateway.core.routing import Route
from hydra_gateway.core.turns.records import State, Turn, TurnRecords
from hydra_gateway.features.budgets.gate import MOST_HELD
from tests.rig.claude import Claude
from tests.rig.model import Reply
from tests.support.coding import bash, steps
from tests.support.waits import eventually

NOON = datetime(2031, 3, 4, 12, tzinfo=UTC).timestamp()


@pytest.fixture
def unstarted(unstarted):
    """At noon, so that no test meets a midnight by chance."""
    unstarted.env["HYDRA_TIMEZONE"] = "UTC"
    unstarted.skew = NOON - unstarted.timing.now()
    return unstarted


@pytest.fixture
def priced(model):
    """The server says that each answer costs a dollar."""
    charge(model, 1.0)


def charge(model, dollars):
    echo = model.script
    model.script = lambda request: replace(echo(request), cost=dollars)


def cards(person):
    return [m for m in person.messages if any(label.startswith("Raise") for label in m.labels)]


async def spend(person, count):
    for number in range(count):
        await person.says(f"/fast turn {number}", expecting="re: ")


async def test_one_warning_then_a_stop_then_the_messages_go_on_in_order(priced, unstarted, model):
    unstarted.env["HYDRA_DAILY_BUDGET"] = "5"
    bot = await unstarted.start()
    await spend(bot.owner, 3)
    await bot.settled()
    assert "budget" not in bot.owner.everything_shown
    await spend(bot.owner, 2)
    await bot.owner.sees("running low: $4.00 of $5.00")

    await bot.owner.says("hi", expecting="used up: $5.00 of $5.00")
    await bot.owner.says("hello", expecting="This message waits")
    await bot.owner.says("thanks", expecting="This message waits")
    await bot.owner.taps("Remove")
    await bot.restart()
    assert len(model.requests) == 5
    assert len(cards(bot.owner)) == 1
    assert "budget: $5.00 of $5.00" in await bot.owner.says("/status")

    await bot.owner.taps("Raise to $10.00 today", expecting="re: hello")
    await spend(bot.owner, 2)
    await bot.settled()
    asked = [request.body["messages"][-1]["content"] for request in model.requests]
    assert asked[5:] == ["hi", "hello", "turn 0", "turn 1"]
    assert sum("See /budget" in text for text in bot.owner.transcript) == 1

    bot.skew += DAY
    assert "Today: $0.00 of $5.00" in await bot.owner.says("/budget")


async def test_a_no_holds_for_the_day_until_the_budget_changes(priced, bot, model):
    await bot.owner.says("/budget 1")
    await spend(bot.owner, 1)
    await bot.owner.says("hi", expecting="New work waits")
    await bot.owner.taps("No", expecting="/budget changes it")
    await bot.owner.says("hello", expecting="/budget changes it")
    assert (len(model.requests), cards(bot.owner)) == (1, [])

    await bot.owner.says("/budget 2")
    await spend(bot.owner, 1)
    await bot.owner.says("thanks", expecting="New work waits")
    await bot.owner.says("/budget off", expecting="re: thanks")
    await bot.owner.sees("The budget has been changed")


async def test_a_held_message_goes_on_the_next_day(priced, bot):
    await bot.owner.says("/budget 1")
    await spend(bot.owner, 1)
    await bot.owner.says("hi", expecting="New work waits")
    bot.skew += DAY / 2
    await bot.restart()

    await bot.owner.sees("re: hi")
    await bot.owner.taps("Raise to $2.00 today", expecting="expired")


async def test_unknown_cost_is_shown_as_unknown_and_capped_in_turns(bot, model):
    assert "the cap is 2 turns" in await bot.owner.says("/budget $0.10")
    model.fail_next(1, 404)
    await bot.owner.says("/fast refused")
    await spend(bot.owner, 2)
    await bot.owner.says("hi", expecting="New work waits")
    await bot.owner.card("Raise to 4 turns today", "2 of 2 turns of unknown cost")
    assert "3 turns" in await bot.owner.says("/status")

    await bot.owner.says("/budget 100 turns", expecting="re: hi")


async def test_a_guest_has_a_cap_however_many_messages_start_at_once(bot, model):
    await bot.admit(bot.friend, "guest")
    assert "50 turns a day" in await bot.friend.says("/budget")
    assert "Only an owner" in await bot.friend.says("/budget guests off")
    await bot.owner.says("/budget guests 3 turns")
    model.gate.clear()
    for number in range(8):
        bot.friend.send(f"/fast {number}")
    await eventually(lambda: sum("waits" in t for t in bot.friend.transcript) == 5)
    model.gate.set()
    await bot.friend.sees("re: 2")
    await bot.owner.says("hi", expecting="re: hi")
    assert len(model.requests) == 4

    (card,) = cards(bot.owner)
    bot.friend.press_data(card.buttons["Raise to 6 turns today"], card)
    await bot.friend.gets("not yours")
    await bot.owner.says("/ok", expecting="Say which")
    await bot.owner.taps("Raise to 6 turns today")
    await bot.owner.card("Raise to 9 turns today")
    await bot.friend.sees("re: 5")
    assert len(model.requests) == 7


async def test_forgetting_does_not_give_the_budget_back(priced, bot):
    await bot.admit(bot.friend)
    await bot.owner.says("/budget telegram 2002 1")
    await spend(bot.friend, 1)
    await bot.friend.forgets()

    await bot.friend.says("hi", expecting="Your budget is used up: $1.00 of $1.00")
    await spend(bot.owner, 2)
    assert "1 turn, $1.00" in await bot.friend.says("/usage", expecting="Today")


async def test_linked_accounts_spend_from_one_budget(everywhere, model):
    await everywhere.start()
    here, there = everywhere.friend.on("telegram"), everywhere.friend.on("slack")
    for account in (here, there):
        await everywhere.admit(account)
    await everywhere.owner.on("telegram").says("/budget telegram:2002 2 turns", "is now")
    await there.says("hi", "re: hi")
    await here.says("/link " + (await there.says("/link")).split("code is ")[1][:8], "Linked")
    await here.says("hello", "re: hello")

    await there.says("thanks", "2 of 2 turns")
    assert len(model.requests) == 2


async def test_a_task_at_its_budget_asks_once_and_holds_up_nothing_else(priced, bot, model):
    await bot.owner.says("/schedule */5 * * * * /fast tick")
    assert "no task 9" in await bot.owner.says("/budget task 9 1")
    await bot.owner.says("/budget task 1 1")
    for slot in range(1, 5):
        bot.skew += 300
        await bot.restart()
        await eventually(lambda n=slot: len(bot.query("SELECT id FROM slots")) == n)
        await bot.owner.sees("re: tick")
    await bot.owner.card("No", "for task 1 is used up")
    await bot.owner.says("hi", expecting="re: hi")
    assert (len(model.requests), len(cards(bot.owner))) == (2, 1)

    await bot.owner.taps("Raise to $2.00 today", expecting="re: tick")


async def test_the_author_of_a_held_task_is_told_once_even_after_a_no(priced, bot):
    await bot.admit(bot.friend)
    await bot.owner.says("/budget 0")
    await bot.friend.says("/schedule @daily /fast tick")
    await bot.friend.says("/task 1 run", expecting="Task 1 cannot run yet. The budget is used up.")
    await bot.owner.taps("No")
    await bot.friend.says("/schedule @daily /fast tock", expecting="task 2")
    await bot.friend.says("/task 2 run", expecting="Task 2 cannot run yet")
    await bot.settled()
    assert sum("cannot run yet" in text for text in bot.friend.transcript) == 2


async def test_a_message_that_is_held_for_another_day_says_so(bot):
    await bot.admit(bot.friend)
    await bot.owner.says("/budget 0")
    await bot.friend.says("hi", expecting="This message waits")
    bot.friend.mark_read()
    bot.skew += DAY
    await bot.restart()
    await bot.friend.gets("This message waits")


async def test_a_new_budget_for_guests_replaces_a_raise_and_a_question(bot, model):
    await bot.admit(bot.friend, "guest")
    await bot.owner.says("/budget guests 2 turns")
    await spend(bot.friend, 2)
    await bot.friend.says("hi", expecting="This message waits")
    await bot.owner.taps("Raise to 4 turns today")
    await bot.friend.sees("re: hi")

    await bot.owner.says("/budget guests 1 turn", expecting="is now")
    await bot.friend.says("hello", expecting="3 of 1 turn")
    await bot.owner.says("/budget guests off", expecting="is now")
    await bot.owner.sees("The budget has been changed")
    await bot.friend.sees("re: hello")


async def test_held_messages_do_not_close_a_group_to_others(bot):
    await bot.admit(bot.friend, "guest")
    await bot.owner.says("/budget guests 0 turns")
    chats = bot.telegram.chats

    def shown(words):
        return sum(words in text for text in chats.transcript(-500))

    chats.say(-500, "/enable", user_id=1001)
    for number in range(MOST_HELD + 2):
        chats.say(-500, f"/fast {number}", user_id=2002)
    await eventually(lambda: shown("this one was not taken") == 2)
    assert len(bot.query("SELECT id FROM turns WHERE state = 'queued'")) == MOST_HELD


@pytest.mark.parametrize("ending", ["/stop", "/forget", "shutdown"])
async def test_tokens_reported_before_a_turn_is_cut_off_are_counted(unstarted, ending):
    async with Claude() as claude:
        claude.script = lambda body: Reply("one two three four five", hang_after=2)
        unstarted.env = {k: v for k, v in unstarted.env.items() if "_CHAT_" not in k}
        unstarted.env |= {"ANTHROPIC_API_KEY": claude.api_key, "ANTHROPIC_BASE_URL": claude.url}
        bot = await unstarted.start()
        bot.owner.send("hi")
        await bot.owner.card("Stop", "one")
        if ending == "/forget":
            await bot.owner.forgets()
        else:
            await (bot.stop() if ending == "shutdown" else bot.owner.says(ending))

        spent = "SELECT turns, unpriced FROM spending WHERE tokens_in > 0"
        await eventually(lambda: bot.query(spent))
        assert bot.query(spent) == [(1, 0)]


async def test_a_coding_turn_cut_off_by_a_crash_counts_and_may_be_resumed(bot):
    await bot.owner.says("/budget 1 turn")
    who = ("telegram:1001",) * 3
    turn = Turn(*who, Role.OWNER, "fix it", NOON, route=Route.CODE, state=State.RUNNING, begun=True)
    bot.parts[TurnRecords].add(turn)
    await bot.restart()
    await bot.owner.card("Resume")
    assert "1 of 1 turn" in await bot.owner.says("/budget", expecting="Budget overall")
    await bot.owner.taps("Resume")
    await eventually(lambda: bot.query("SELECT 1 FROM turns WHERE state = 'failed'"))
    assert cards(bot.owner) == []


@pytest.mark.parametrize(
    "words", ["five", "-1", "1e9", "nan", "5 6", "2.5 turns", "task", "task x 1", "fax 1 2"]
)
async def test_an_unclear_budget_changes_nothing(bot, words):
    assert "Use it like this" in await bot.owner.says(f"/budget {words}")
    assert bot.query("SELECT * FROM budgets") == []


async def test_a_budget_set_in_chat_overrides_the_setting_until_default(unstarted):
    unstarted.env["HYDRA_DAILY_BUDGET"] = "5"
    bot = await unstarted.start()
    assert "I know nobody" in await bot.owner.says("/budget telegram 777 1")
    await bot.owner.says("/budget 2,50")
    await bot.restart()
    assert "overall: $2.50 a day" in await bot.owner.says("/budget")
    await bot.owner.says("/budget default")
    assert "overall: $5.00 a day" in await bot.owner.says("/budget")


async def test_a_bad_setting_refuses_model_turns_rather_than_lift_the_limit(unstarted, model):
    unstarted.env["HYDRA_DAILY_BUDGET"] = "five"
    bot = await unstarted.start()
    await bot.owner.sees("HYDRA_DAILY_BUDGET")
    for message in ("hi", "/code fix it", "/second is it right"):
        await bot.owner.says(message, expecting="HYDRA_DAILY_BUDGET")
    await bot.owner.says("/remember tea", expecting="Noted")
    assert model.requests == []


async def test_usage_is_a_few_lines_and_a_chart(bot, model):
    assert "0 turns, $0.00" in await bot.owner.says("/usage")
    await spend(bot.owner, 1)
    assert "1 turn, cost unknown" in await bot.owner.says("/usage", expecting="Today")
    bot.skew += DAY
    charge(model, 0.25)
    await bot.admit(bot.friend)
    await spend(bot.owner, 2)
    await spend(bot.friend, 1)

    usage = await bot.owner.says("/usage", expecting="Today")

    tokens = sum(request.size // 4 for request in model.requests[1:])
    assert f"Today: 3 turns, $0.75. Tokens: {tokens:,} in" in usage
    assert "telegram:2002: 1 turn, $0.25" in usage
    assert "4 turns, $0.75 plus 1 turn of unknown cost" in usage
    assert Image.open(io.BytesIO(bot.owner.files()["usage.png"])).format == "PNG"


async def test_a_coding_turn_that_waits_counts_once_and_may_finish(shop, unstarted, model):
    unstarted.timing = replace(unstarted.timing, decision_hold=0.01)
    bot = await unstarted.start()
    model.script = steps(bash("touch migrated", unconfined=True), "migrated it")
    assert "$5.00 a day" in await bot.owner.says("/budget 5")
    bot.owner.send("migrate the API client to httpx")
    await bot.owner.card("Allow once")
    await eventually(lambda: bot.query("SELECT 1 FROM turns WHERE state = 'waiting'"))
    await bot.owner.says("/budget 1 turn", expecting="is now")
    await bot.owner.taps("Allow once", expecting="Done. 1 file")

    ((cost, tokens),) = bot.query("SELECT cost, tokens_in FROM turns")
    assert cost > 0
    recorded = bot.query("SELECT dollars, tokens_in, turns, unpriced FROM spending")
    assert recorded == [(pytest.approx(cost), tokens, 1, 0)]
    await bot.owner.says("/second is it right", expecting="New work waits")
