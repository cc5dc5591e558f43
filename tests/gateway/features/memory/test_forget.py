import sqlite3
from contextlib import closing

import pytest

from hydra_gateway.core.decisions import NO, Decisions, Option, Question
from hydra_gateway.core.turns.records import TurnRecords
from hydra_gateway.features.coding.sessions.records import SessionRecord, Sessions
from tests.benchmarks.big_store import fill
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.groups import GROUP, in_group
from tests.support.waits import eventually

# The index stores only where a word differs from the one before it, so the tail is looked for.
SECRET, TAIL = "zq7wombatflux", b"wombatflux"


def files_with_the_secret(bot):
    files = (file for file in bot.home.rglob("*") if file.is_file() and "-shm" not in file.name)
    return {file.name for file in files if TAIL in file.read_bytes()}


@pytest.mark.slow
async def test_forget_takes_the_words_out_of_every_file(team, model):
    bot, owner = team, team.owner
    await owner.says(f"/remember {SECRET} is my word")
    for number in range(12):
        await owner.says(f"/fast {SECRET} " + "filler " * 40 * number)
        await bot.friend.says(f"/fast otter {number}")
    owner.mark_read()
    bot.telegram.chats.send_document(
        owner.number, "a.txt", SECRET.encode(), "text/plain", "/fast read"
    )
    await owner.gets("re: ")
    question = Question("test", f"Run {SECRET}?", (Option(NO, "No"),), SECRET)
    bot.parts[Decisions].ask(question, ["telegram:1001"], turn_id=1)
    await owner.card("No")
    await bot.settled()
    await owner.says(f"/revise not {SECRET}", expecting="re: not")
    await owner.says(f"/search {SECRET}", expecting="Note")
    model.script = lambda request: Reply(f"{SECRET} and more and more", hang_after=5)
    owner.send(f"/fast running {SECRET}")
    await owner.card("Stop", SECRET)
    owner.send(f"/steer steered {SECRET}")
    owner.send(f"thanks queued {SECRET}")
    await owner.card("Remove")
    assert len(files_with_the_secret(bot)) >= 2

    assert "is stopped" in await owner.forgets()

    await eventually(lambda: not files_with_the_secret(bot))
    await eventually(lambda: model.requests[-1].abandoned)
    model.script = lambda request: Reply("fresh")
    await owner.says("hi", expecting="fresh")
    assert SECRET not in model.requests[-1].text
    assert "otter 11" in await bot.friend.says("/search otter")
    await bot.stop()
    assert files_with_the_secret(bot) == set()


async def test_a_dropped_note_leaves_the_files_too(bot):
    await bot.owner.says(f"/remember {SECRET}")
    await bot.owner.says("/memory drop 1")
    await eventually(lambda: not files_with_the_secret(bot))


async def test_a_member_forgets_only_their_own_and_an_owner_everyones(team, model):
    for person, word in ((team.owner, "otter"), (team.friend, "badger")):
        await in_group(person, f"/remember {word} note")
        await in_group(person, f"/fast {word} message")
    await team.friend.says("/fast in private")
    model.gate.clear()
    team.telegram.chats.say(-500, "/fast still running", user_id=team.owner.number)

    await team.friend.at((GROUP, None)).forgets("1 note and 1 message. What others wrote")
    await in_group(team.owner, "/search badger", "Nothing here")
    await in_group(team.owner, "/search otter", "otter message")
    model.gate.set()
    assert await until(lambda: "re: still running" in team.telegram.chats.transcript(-500), 10)

    await in_group(team.friend, "/remember again")
    await team.owner.at((GROUP, None)).forgets("2 notes and 2 messages")
    assert team.query("SELECT text FROM turns") == [("in private",)]


async def test_scrubbing_that_a_stop_cut_short_is_finished_at_the_next_start(bot):
    folder = bot.home / "attachments" / "7"
    folder.mkdir(parents=True)
    await bot.stop()
    with closing(sqlite3.connect(bot.home / "hydra.db")) as connection, connection:
        connection.execute("INSERT INTO facts VALUES ('scrubbing due', '[7]')")

    await bot.start()
    await eventually(lambda: not folder.exists())


async def test_a_member_clears_the_sessions_that_heard_them_and_no_others(team):
    for person in (team.owner, team.friend, team.friend, team.owner):
        await in_group(person, "/fast hi")
    sessions, records = team.parts[Sessions], team.parts[TurnRecords]
    for title, turn_ids in (("joined", (1, 2)), ("begun", (3,)), ("apart", (4,))):
        conversation = records.get(turn_ids[0]).conversation
        record = SessionRecord(conversation, "/p", title, "/p", 0, agent_session="s")
        session = sessions.begin(record, enter=True)
        for turn_id in turn_ids:
            records.change(records.get(turn_id), session_id=session.id)

    await team.friend.at((GROUP, None)).forgets("starts afresh")

    left = team.query("SELECT title, agent_session FROM sessions ORDER BY id")
    assert left == [("joined", None), ("Untitled work", None), ("apart", "s")]
    assert sessions.current(conversation).title == "apart"


@pytest.mark.slow
async def test_a_long_history_is_unused_at_once_and_erased_across_a_restart(unstarted, model):
    bot = unstarted
    bot.home.mkdir()
    fill(bot.home / "hydra.db", messages=5000, tasks=0)
    await bot.start()

    await bot.owner.says("/forget", "for good?")
    bot.owner.send("/ok")
    await bot.owner.says("/fast hi", expecting="re: hi")
    assert "word" not in model.requests[-1].text
    await bot.owner.sees("Deleting a long history")
    await bot.restart()

    await bot.owner.sees("Forgotten: 0 notes and 5,000 messages.")
    assert bot.query("SELECT text FROM turns") == [("hi",)]
    assert "Nothing here" in await bot.owner.says("/search needle")


async def test_nothing_is_forgotten_without_a_yes_from_whoever_asked(team):
    owner, friend = (person.at((GROUP, None)) for person in (team.owner, team.friend))
    await owner.says("/remember otter")
    await owner.says("/forget", "for good?")
    await friend.taps("Forget", "not yours")
    await owner.taps("Keep")
    assert "otter" in await owner.says("/memory", "otter")


async def test_a_message_held_until_its_group_was_enabled_is_forgotten_too(bot):
    owner = bot.owner.at((GROUP, None))
    owner.send(f"/fast {SECRET}")
    await owner.taps("Enable here", "re: ")
    await owner.forgets()
    await eventually(lambda: not files_with_the_secret(bot))
