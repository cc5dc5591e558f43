import pytest

from tests.rig.model import Reply
from tests.support.coding import last_prompt
from tests.support.groups import GROUP, in_group
from tests.support.waits import eventually

RULE = "never upgrade Django past 5.2"


async def test_a_note_is_kept_as_typed_until_it_is_dropped(bot, model):
    note = "Say “Tea” — *not* `coffee`,\n  <twice> _ever_"
    await bot.owner.says(f"/remember {note}")
    await bot.owner.says(f"/remember {note}")
    await bot.restart()
    await bot.owner.says("/new")
    await bot.owner.says("hi")
    assert model.requests[-1].text.count(note) == 1
    assert "*not* `coffee`" in await bot.owner.says("/memory")

    await bot.owner.taps("Drop 1", expecting="Dropped")
    await bot.owner.taps("Drop 1", expecting="no such note")
    await bot.owner.says("hello")
    assert "Tea" not in model.requests[-1].text
    assert "No notes" in await bot.owner.says("/memory")


async def test_notes_are_bounded_and_bad_input_changes_nothing(bot):
    assert "Use it like this" in await bot.owner.says("/remember")
    assert "shorter" in await bot.owner.says("/remember " + "x" * 2001)
    for letter in "abc":
        await bot.owner.says("/remember " + letter * 2000, expecting="Noted")
    assert "no room" in await bot.owner.says("/remember one more")
    assert "Use it like this" in await bot.owner.says("/memory drop all")
    assert "Nothing was deleted" in await bot.owner.says("/forget the first one")
    assert bot.query("SELECT count(*) FROM notes") == [(3,)]


async def test_a_reply_chain_shares_its_groups_notes_and_topics_do_not(team, model):
    noted = await in_group(team.owner, "/remember tea")
    answer = await in_group(team.owner, "hi", reply_to=noted.raw | {"message_thread_id": 42})
    assert "- tea" in model.requests[-1].text
    assert not answer.raw.get("message_thread_id")

    first, second = (team.telegram.chats.open_topic(GROUP) for _ in range(2))
    await in_group(team.owner, "/remember cocoa", topic=first)
    for topic in (first, second):
        answer = await in_group(team.owner, "/fast hi", topic=topic)
        assert answer.raw["message_thread_id"] == topic
        assert ("cocoa" in model.requests[-1].text) == (topic == first)
        assert "- tea" not in model.requests[-1].text


@pytest.mark.parametrize("announce", [True, False])
async def test_notes_follow_a_group_to_its_new_id(team, model, announce):
    chats = team.telegram.chats
    await in_group(team.owner, "/remember tea")
    model.gate.clear()
    chats.say(GROUP, "/fast pending", user_id=team.owner.number)
    await eventually(lambda: model.requests)
    chats.migrate(GROUP, -100500, announce=announce)
    model.gate.set()
    await eventually(lambda: "re: pending" in chats.transcript(-100500))

    await in_group(team.owner, "/fast hi", "re: hi", group=-100500)
    assert "- tea" in model.requests[-1].text


async def test_naming_someone_in_link_gives_nothing_of_theirs(team, model):
    await team.owner.says("/remember my locker is 7731")
    await team.owner.says("/fast my dog is Biscuit")
    for attempt in ("/link 1001", "/link telegram:1001"):
        await team.friend.says(attempt, expecting="not a valid code")
    await team.friend.says("hi")
    assert "7731" not in model.requests[-1].text
    assert "Biscuit" not in model.requests[-1].text
    assert "Nothing here" in await team.friend.says("/search Biscuit")

    team.friend.press_data(*await _drop_button(team.owner))
    assert "no such note" in await team.friend.gets()


async def _drop_button(person):
    await person.says("/memory")
    card = await person.card("Drop 1")
    return card.buttons["Drop 1"], card


async def test_linked_accounts_share_notes_but_not_the_right_to_delete(everywhere, model):
    await everywhere.start()
    here, there = everywhere.owner.on("telegram"), everywhere.friend.on("slack")
    await everywhere.admit(there, "guest")
    await here.says("/remember tea")
    await there.says("/link " + (await here.says("/link")).split("code is ")[1][:8], "Linked")

    await there.says("hi")
    assert "- tea" in model.requests[-1].text
    assert "0 notes and 1 message" in await there.forgets()
    assert "tea" in await here.says("/memory", "tea")


async def test_forget_covers_what_an_account_said_before_it_was_linked(everywhere):
    await everywhere.start()
    here, there = everywhere.friend.on("telegram"), everywhere.friend.on("slack")
    for account in (here, there):
        await everywhere.admit(account)
    await here.says("/remember tea", "Noted")
    await here.says("hi", "re: hi")
    await here.says("/link " + (await there.says("/link")).split("code is ")[1][:8], "Linked")
    await here.says("hello", "re: hello")

    assert "1 note and 2 messages" in await here.forgets()
    await here.says("/unlink", "Unlinked")
    await here.says("/memory", "No notes here")


async def test_a_note_still_applies_to_its_author_after_a_promotion(bot, model):
    await bot.admit(bot.friend, "guest")
    await bot.friend.says("/remember tea")
    await bot.owner.says("/approve telegram 2002", expecting="is now a member")
    await bot.friend.says("hi", expecting="re: hi")
    assert "- tea" in model.requests[-1].text


async def test_notes_reach_only_their_own_role_and_those_below(team, model):
    await in_group(team.owner, "/remember be brief")
    await in_group(team.friend, "/remember push to main")
    await in_group(team.owner, "/fast hi")
    assert "be brief" in model.requests[-1].text
    assert "push to main" not in model.requests[-1].text
    await in_group(team.friend, "/fast hi")
    assert "- be brief\n- push to main" in model.requests[-1].text

    assert (await in_group(team.friend, "/memory")).labels == ["Drop 2"]
    await in_group(team.friend, "/memory drop 1", "no such note")
    listed = await in_group(team.owner, "/memory")
    assert listed.labels == ["Drop 1", "Drop 2"]
    assert "member)" in listed.text

    await team.admit(team.stranger, "guest")
    await team.owner.says("/revoke telegram 2002")
    await in_group(team.stranger, "/fast hi")
    assert "push to main" not in model.requests[-1].text


@pytest.mark.slow
async def test_trimming_a_long_history_keeps_the_notes(bot, model):
    def script(request):
        too_long = len(request.text) > 20_000
        return Reply("maximum context length exceeded", status=400) if too_long else Reply("fine")

    model.script = script
    await bot.owner.says("/remember tea")
    for number in range(30):
        assert await bot.owner.says(f"/fast turn{number}. " + "x" * 1000) == "fine"
    assert "turn0." not in model.requests[-1].text
    assert "- tea" in model.requests[-1].text

    model.script = lambda request: Reply(status=500)
    assert "1 note and 30 messages" in await bot.owner.forgets()


async def test_the_agent_is_told_of_notes_when_they_change_and_forgets_with_hydra(coder, model):
    model.script = lambda request: Reply("all done")
    await coder.owner.says(f"/remember {RULE}")
    await coder.owner.says("/code update the quokka", expecting="all done")
    assert RULE in last_prompt(model)
    await coder.owner.says("/code go on", expecting="all done")
    assert RULE not in last_prompt(model)

    await coder.owner.says("/memory drop 1", expecting="Dropped")
    await coder.owner.says("/code and on", expecting="all done")
    assert "are withdrawn. There are none now" in last_prompt(model)

    worktree = coder.worktree
    (worktree / "unsaved.py").write_text("kept")
    await coder.owner.forgets("starts afresh")
    await coder.owner.says("/sessions", expecting="Untitled work")
    await coder.owner.says("/sessions 1", expecting="Untitled work")
    await coder.owner.says("/code where are we", expecting="all done")
    assert RULE not in model.requests[-1].text
    assert "update the quokka" not in model.requests[-1].text
    assert (worktree / "unsaved.py").read_text() == "kept"


async def test_a_note_applies_to_the_night_job(bot, model):
    await bot.owner.says("/schedule 0 2 * * * /fast update dependencies")
    await bot.owner.says(f"/remember {RULE}")
    assert RULE in await bot.owner.says("/memory")
    ((due_at,),) = bot.query("SELECT due_at FROM tasks")
    bot.skew += due_at - bot.timing.now()
    await bot.restart()

    await bot.owner.sees("re: update dependencies")
    assert RULE in model.requests[-1].text
