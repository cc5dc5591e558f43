"""Several tasks at once in one chat. The model holds back any task that has "slowly" in it."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from tests.rig.model import Reply, content_of
from tests.support import drafting
from tests.support.coding import (
    bash,
    branches,
    last_prompt,
    make_repository,
    steps,
    tool,
    tool_results,
    write,
)
from tests.support.platform import Upload
from tests.support.transcription import Transcription
from tests.support.waits import eventually
from tests.support.workflows import answer, cast, give_quick_agent


def script(request):
    """A task ends in the name of the file to write."""
    users = [content_of(m) for m in request.body["messages"] if m["role"] == "user"]
    if "The user's message" not in users[-1]:
        return Reply(f"chat: {users[-1]}")
    words = users[-1].rpartition("The user's message")[2].split()
    if "slowly" in words:
        return Reply("Thinking it over", tool_calls=[("wait", {})])
    if "look" in words:
        return Reply("It is one.")
    return steps(write(words[-1], "x"), f"Wrote {words[-1]}.")(request)


def two_projects(bot):
    for name in ("shop", "todo"):
        make_repository(bot.root / "projects" / name, {"README": name})
    bot.env["HYDRA_WORKDIR"] = str(bot.root / "projects")
    give_quick_agent(bot)
    bot.model.script = script


@pytest.fixture
async def bot(unstarted):
    two_projects(unstarted)
    await unstarted.start()
    await unstarted.owner.says("/project shop", expecting="works on shop")
    return unstarted


def written(bot):
    """By session, its project and the files that were written there."""
    rows = bot.query("SELECT project, directory FROM sessions ORDER BY id")
    return [(Path(p).name, sorted(f.name for f in Path(d).glob("*.py"))) for p, d in rows]


@pytest.mark.slow
async def test_a_message_stays_with_the_project_that_it_was_sent_to(bot):
    owner = bot.owner
    owner.send("/code work slowly")
    owner.send("/code separately write later.py")
    await owner.sees("Thinking")
    await owner.card("Start alongside")
    await owner.says("/project todo", expecting="works on todo")

    assert await owner.says("/stop!!") == "shop · work-slowly. Stopped. Going on with the queue."

    await owner.sees("shop · work-slowly. Done. 1 file")
    await owner.says("/code write own.py", expecting="todo · write-own-py. Done.")
    assert written(bot) == [("shop", ["later.py"]), ("todo", ["own.py"])]


@pytest.mark.slow
async def test_new_stops_nothing_and_chat_is_answered_meanwhile(bot):
    owner = bot.owner
    owner.send("/code work slowly")
    await owner.sees("Thinking")

    await owner.says(
        "/new in the todo app write dark.py", expecting="todo · todo-app-write-dark. Done"
    )
    await owner.says("what is the capital of France?", expecting="chat: what is the capital")
    owner.send("/new think slowly")
    await owner.card("Stop", "todo · think-slowly")

    inbox = await owner.says("/inbox", expecting="Spent")
    assert inbox.splitlines()[:3] == [
        "todo · todo-app-write-dark: ready to ship",
        "shop · work-slowly: working",
        "todo · think-slowly: working",
    ]
    await owner.says("/stop", expecting="Stop which?")
    await owner.taps("Stop todo · think-slowly", expecting="Stopped.")
    assert await owner.says("/stop。", expecting="Stopped.") == "shop · work-slowly. Stopped."


@pytest.mark.slow
async def test_a_reply_goes_to_its_session_whichever_is_current(stage):
    two_projects(stage)
    owner = (await stage.start()).owner
    await owner.says("/new for shop write a.py", expecting="Done.")
    card = await owner.card("Diff", "shop ·")
    await owner.says("/new for todo write b.py", expecting="Done.")
    await stage.restart()

    await owner.replies("thanks, too pale, c.py", "shop · shop-write-py. Done.", to=card)

    assert written(stage) == [("shop", ["a.py", "c.py"]), ("todo", ["b.py"])]


@pytest.mark.slow
async def test_stop_and_diff_go_by_the_message_replied_to(bot):
    owner = bot.owner
    await owner.says("/code write a.py", expecting="Done.")
    card = await owner.card("Diff")
    owner.send("/new first slowly")
    first = await owner.card("Stop", "first-slowly")
    owner.send("/new second slowly")
    await owner.card("Stop", "second-slowly")

    assert await owner.replies("/stop", "Stopped.", to=first) == "shop · first-slowly. Stopped."
    assert "a.py" in await owner.replies("/diff", "1 file", to=card)
    assert bot.query("SELECT text FROM turns WHERE state = 'running'") == [("second slowly",)]


@pytest.mark.slow
async def test_start_alongside_and_the_limit_of_the_machine(unstarted):
    two_projects(unstarted)
    unstarted.env["HYDRA_MAX_SESSIONS"] = "2"
    owner = (await unstarted.start()).owner
    owner.send("/new shop slowly")
    owner.send("/code beside it slowly")
    await owner.taps("Start alongside")
    await owner.card("Stop", "shop · beside-slowly")

    owner.send("/new write third.py")
    await owner.sees("Waiting for one of the 2 sessions at work")
    await owner.taps("Stop")

    await owner.sees("shop · write-third-py. Done.")
    assert [files for _, files in written(unstarted)] == [[], [], ["third.py"]]


@pytest.mark.slow
async def test_ten_sessions_at_once_keep_their_work_apart(unstarted):
    two_projects(unstarted)
    unstarted.env["HYDRA_MAX_SESSIONS"] = "10"
    owner = (await unstarted.start()).owner
    await owner.says("/project shop")
    for n in range(10):
        owner.send(f"/new write a{n}.py")
        owner.send(f"/code then b{n}.py")

    await eventually(lambda: str(owner.transcript).count("Done. 1 file") == 20)

    assert sorted(files for _, files in written(unstarted)) == [
        [f"a{n}.py", f"b{n}.py"] for n in range(10)
    ]
    listing = await owner.says("/sessions", expecting="(current)")
    assert len(listing.splitlines()) == 8
    assert "write a9.py" in listing.splitlines()[0]
    unlisted = next(n for n in range(1, 11) if f"#{n} " not in listing)
    await owner.says(f"/sessions {unlisted}", expecting="was listed")
    await owner.taps("Older", expecting=f"#{unlisted} ")
    await owner.says(f"/sessions {unlisted}", expecting="Back in")


@pytest.mark.slow
async def test_a_question_about_the_code_leaves_no_branch_or_worktree(unstarted):
    two_projects(unstarted)
    unstarted.timing = replace(unstarted.timing, unused_worktree=0)
    owner, shop = (await unstarted.start()).owner, unstarted.root / "projects" / "shop"

    await owner.says("/new look at shop", expecting="It is one.")

    await eventually(lambda: branches(shop) == "* main")
    assert not unstarted.worktree.exists()
    await owner.says("/code now write a.py", expecting="shop · look-shop. Done.")
    assert "It is one." in unstarted.model.requests[-1].text
    assert written(unstarted) == [("shop", ["a.py"])]


async def test_a_word_answers_the_one_question_unless_it_crosses_the_sandbox(bot, model):
    owner, said = bot.owner, "I need to clear the cache."
    model.script = steps(replace(bash("touch made"), text=said), "Left it.")
    owner.send("/code clear it")
    await owner.card("Allow once")
    shown = owner.everything_shown
    assert shown.index(said) < shown.index("Wants to run")
    await bot.settled()

    await owner.says("Yes!", expecting="Tap [Allow once]")
    await owner.says("/ok 999", expecting="no question with that number")
    await owner.says("no", expecting="Left it.")
    assert not (bot.worktree / "made").exists()

    model.script = steps(Reply(tool_calls=[("die", {})]))
    owner.send("/code go on")
    await owner.card("Resume")
    await bot.settled()
    model.script = steps("Went on.")
    await owner.says("yes", expecting="Went on.")


@pytest.mark.slow
async def test_a_reply_to_a_commands_answer_goes_to_its_session(stage):
    two_projects(stage)
    owner = (await stage.start()).owner
    await owner.says("/new for shop write a.py", expecting="Done.")
    card = await owner.card("Diff", "shop ·")
    await owner.says("/new for todo write b.py", expecting="Done.")
    owner.press_data(card.buttons["Diff"], on=card)
    summary = await owner.answer("1 file")
    await owner.says("/new for todo write c.py", expecting="Done.")

    await owner.replies("add d.py", "shop · shop-write-py. Done.", to=summary)

    assert written(stage)[0] == ("shop", ["a.py", "d.py"])


@pytest.mark.slow
async def test_a_stopped_session_offers_to_go_on_whichever_is_current(bot):
    owner = bot.owner
    owner.send("/code work slowly")
    await owner.sees("Thinking")
    await owner.says("/new in todo write b.py", expecting="Done.")
    await owner.says("/stop", expecting="Stopped.")

    await owner.taps("Go on", "shop · work-slowly. Done.")


@pytest.mark.slow
async def test_replies_to_a_queued_notice_and_to_a_scheduled_result(bot):
    owner = bot.owner
    await owner.says("/schedule in 1 second /code write night.py", expecting="Done. 1 file")
    night = await owner.card("Diff")
    await owner.says("/project todo", expecting="works on todo")
    owner.send("/code work slowly")
    owner.send("/code then later.py")
    notice = await owner.card("Send now")

    await owner.replies("also day.py", "shop · write-night-py. Done.", to=night)
    owner.reply("and last.py", to=notice)
    await owner.sees("number 2")
    await owner.says("/stop", expecting="Going on")

    await owner.sees("Whole session: 2 files")
    expected = [("shop", ["day.py", "night.py"]), ("todo", ["last.py", "later.py"])]
    await eventually(lambda: written(bot) == expected)


@pytest.mark.slow
async def test_commands_make_sense_once_a_worktree_is_given_up(unstarted):
    two_projects(unstarted)
    unstarted.timing = replace(unstarted.timing, unused_worktree=0)
    owner, shop = (await unstarted.start()).owner, unstarted.root / "projects" / "shop"
    await owner.says("/new look at shop", expecting="It is one.")
    await eventually(lambda: branches(shop) == "* main")

    for command in ("/diff", "/undo", "/redo", "/pr", "/merge", "/sync"):
        assert await owner.says(command) == "shop · look-shop has changed nothing so far."
    owner.send("/get README")
    await eventually(lambda: owner.files().get("README") == b"shop")
    await eventually(lambda: branches(shop) == "* main")

    await owner.says("/terminal", expecting=str(unstarted.worktree))
    await owner.says("/new look at todo", expecting="It is one.")
    await eventually(lambda: branches(shop.with_name("todo")) == "* main")
    assert "hydra/look-shop" in branches(shop)


@pytest.mark.slow
async def test_a_member_begins_a_task_beside_an_owners(coder, model):
    await coder.admit(coder.friend)
    await coder.owner.says("/project share shop")
    group = coder.platform.new_group()
    owner, member = coder.owner.at(group), coder.friend.at(group)
    await owner.says("/enable")
    model.script = steps(Reply("Thinking it over", hang_after=2))
    owner.send("/code work slowly")
    working = await owner.card("Stop", "Think")
    model.script = steps(write("mine.py", "x"), "Wrote it.")

    await member.says("/new write mine.py", expecting="shop · write-mine-py. Done.")
    await member.replies("/stop", "someone else's turn", to=working)

    assert coder.query("SELECT trusted FROM sessions ORDER BY id") == [(1,), (0,)]
    assert "work-slowly (current)" in await owner.says("/sessions", expecting="(current)")


@pytest.mark.slow
async def test_an_agents_question_does_not_take_what_is_meant_for_another_session(bot, model):
    owner, ask = bot.owner, tool("hydra_ask", question="Which theme?", options=["Dark"])
    model.script = lambda r: steps(ask, "Heard.")(r) if "choose" in r.text else script(r)
    await owner.says("/new in todo write a.py", expecting="Done.")
    card = await owner.card("Diff")
    owner.send("/new in shop choose")
    await owner.card("Type an answer")

    await owner.says("remind me at 3pm to call the bank", expecting="call the bank")
    await owner.taps("Type an answer", "next message")
    await owner.replies("and b.py", "todo · todo-write-py. Done.", to=card)
    await owner.says("sepia", expecting="Heard.")

    assert tool_results(model) == ["The user answered: sepia"]


@pytest.mark.slow
async def test_a_restart_keeps_each_sessions_question_and_follow_up_apart(bot, model):
    owner, wait = bot.owner, Reply("Thinking it over", tool_calls=[("wait", {})])
    model.script = steps(write("half.py", "x"), wait)
    for name in ("shop", "todo"):
        owner.send(f"/new in {name} begin")
        await owner.card("Stop", f"{name} · {name}-begin")
        await eventually(lambda name=name: (name, ["half.py"]) in written(bot))
        owner.send(f"/code then {name}.py")
        await owner.card("Send now", f"{name}.py")
    await bot.stop()
    with closing(sqlite3.connect(bot.home / "hydra.db")) as database, database:  # As 0.2 stored it.
        database.execute("UPDATE turns SET details = '{}' WHERE text = 'then todo.py'")
    model.script = script
    await bot.start()
    shop, todo = [await owner.card("Resume", f"{name} ·") for name in ("shop", "todo")]
    await owner.card("Remove", "Queued until you answer the question above: then todo.py")

    owner.press_data(shop.buttons["Discard"], on=shop)
    await owner.gets("shop · shop-begin. Done.")
    assert written(bot) == [("shop", ["shop.py"]), ("todo", ["half.py"])]
    owner.press_data(todo.buttons["Resume"], on=todo)
    await owner.gets("todo · todo-begin. Done.")
    assert written(bot) == [("shop", ["shop.py"]), ("todo", ["half.py", "todo.py"])]


@pytest.mark.slow
async def test_voice_notes_and_ones_own_messages_find_their_sessions(unstarted):
    two_projects(unstarted)
    async with Transcription() as voice:
        unstarted.env |= voice.env
        owner = (await unstarted.start()).owner
        await owner.says("/new in shop write a.py", expecting="Done.")
        ((details,),) = unstarted.query("SELECT details FROM turns")
        own = {"message_id": int(json.loads(details)["replied_as"]), "date": 1, "text": "…"}
        own["chat"] = {"id": 1001, "type": "private"}
        await owner.says("/new in todo write b.py", expecting="Done.")

        spoken = [Upload("v.ogg", "audio/ogg", b"and write c.py")]
        owner.send("", uploads=spoken, reply_to_message=own)
        owner.send("/code then d.py")
        owner.send("/new in todo write e.py")

        await eventually(lambda: str(owner.transcript).count("Done. 1 file") == 5)
    assert written(unstarted) == [
        ("shop", ["a.py", "c.py", "d.py"]),
        ("todo", ["b.py"]),
        ("todo", ["e.py"]),
    ]
    assert unstarted.query("SELECT text FROM turns WHERE session_id = 1 ORDER BY ended_at")[1:] == [
        ("and write c.py",),
        ("then d.py",),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "button"),
    [(bash("true", unconfined=True), "Deny"), (tool("hydra_ask", question="Which?"), "Skip")],
)
async def test_opencodes_card_waits_for_the_words_before_it(coder, model, call, button):
    words = "There is much to explain first. " * 90 + "That is why!"
    model.script, model.tokens_per_second = steps(replace(call, text=words), "Over."), 50_000
    coder.owner.send("/code go on")

    await coder.owner.card(button)

    assert "That is why!" in coder.owner.transcript[0]


@pytest.mark.slow
async def test_words_steer_and_revise_go_by_the_card_replied_to(bot, model):
    owner, cards = bot.owner, {}
    asks = steps(bash("touch made"), "Left it.")
    model.script = lambda r: asks(r) if last_prompt(model).endswith("ask") else script(r)
    for name in ("first", "second", "third"):
        owner.send(f"/new {name} ask")
        cards[name] = await owner.card("Allow once", name)
    await bot.settled()
    await owner.says("no", expecting="Say which")

    await owner.replies("/revise write a.py", "shop · first-ask. Done.", to=cards["first"])
    await owner.replies("/steer write b.py", "shop · second-ask. Done.", to=cards["second"])
    owner.reply("then write c.py", to=cards["third"])
    await owner.card("Send now", "shop · third-ask. Queued")
    await owner.replies("no", "shop · third-ask. Done.", to=cards["third"])

    assert [files for _, files in written(bot)] == [["a.py"], ["b.py"], ["c.py"]]


@pytest.mark.slow
async def test_a_reply_to_a_workflows_result_or_notice_goes_to_its_session(bot, model):
    owner = bot.owner
    model.script = cast(drafting.parts(code=[write("run.py", "x"), answer(summary="Wrote it")]))
    owner.send("/draft add a run")
    result = await owner.card("Diff")
    model.script = steps(Reply("Thinking it over", tool_calls=[("wait", {})]))
    await owner.says("/project todo", expecting="works on todo")
    owner.send("/draft never mind")
    await owner.taps("Stop")
    notice = await owner.answer("is stopped")
    assert notice.text.startswith("todo")
    model.script = script

    await owner.replies("also a.py", "shop · add-run. Done.", to=result)
    await owner.replies("/code just write b.py", "Done.", to=notice)

    assert written(bot) == [("shop", ["a.py", "run.py"]), ("todo", ["b.py"])]
