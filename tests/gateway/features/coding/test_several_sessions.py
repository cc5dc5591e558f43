"""Several tasks at once in one chat. The model holds back any task that has "slowly" in it."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.rig.model import Reply, content_of
from tests.support.coding import bash, git, make_repository, steps, write
from tests.support.waits import eventually
from tests.support.workflows import give_quick_agent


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


async def test_a_message_stays_with_the_project_that_it_was_sent_to(bot):
    owner = bot.owner
    owner.send("/code work slowly")
    owner.send("/code separately write later.py")
    await owner.card("Start alongside")
    await owner.says("/project todo", expecting="works on todo")

    assert await owner.says("/stop!!") == "shop · work-slowly. Stopped. Going on with the queue."

    await owner.sees("shop · work-slowly. Done. 1 file")
    await owner.says("/code write own.py", expecting="todo · write-own-py. Done.")
    assert written(bot) == [("shop", ["later.py"]), ("todo", ["own.py"])]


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


async def test_a_reply_goes_to_its_session_whichever_is_current(stage):
    two_projects(stage)
    owner = (await stage.start()).owner
    await owner.says("/new for shop write a.py", expecting="Done.")
    card = await owner.card("Diff", "shop ·")
    await owner.says("/new for todo write b.py", expecting="Done.")
    await stage.restart()

    await owner.replies("thanks, too pale, c.py", "shop · shop-write-py. Done.", to=card)

    assert written(stage) == [("shop", ["a.py", "c.py"]), ("todo", ["b.py"])]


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


async def test_a_question_about_the_code_leaves_no_branch_or_worktree(unstarted):
    two_projects(unstarted)
    unstarted.timing = replace(unstarted.timing, unused_worktree=0)
    owner, shop = (await unstarted.start()).owner, unstarted.root / "projects" / "shop"

    await owner.says("/new look at shop", expecting="It is one.")

    await eventually(lambda: git(shop, "branch") == "* main")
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

    await owner.says("Yes!", expecting="takes a tap on [Allow once]")
    await owner.says("/ok 999", expecting="no question with that number")
    await owner.says("no", expecting="Left it.")
    assert not (bot.worktree / "made").exists()

    model.script = steps(Reply(tool_calls=[("die", {})]))
    owner.send("/code go on")
    await owner.card("Resume")
    await bot.settled()
    model.script = steps("Went on.")
    await owner.says("yes", expecting="Went on.")
