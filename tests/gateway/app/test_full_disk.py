"""Faults that the soak has found, one at a time: a full disk, and what a killed git leaves."""

import asyncio
import contextlib
import logging
import shutil
import subprocess

import pytest
from sqlalchemy import text

from hydra_gateway.base.store.database import Database
from hydra_gateway.tools.workspace import merges
from tests.rig.model import Reply
from tests.support.bot import EXECUTABLE
from tests.support.coding import bash, git, make_repository, require, steps, worktree_of
from tests.support.sending import lose_the_answer, when_taken
from tests.support.waits import eventually


@contextlib.contextmanager
def no_room_for(bot, change, when="1"):
    """SQLite itself then reports a full disk, for this change alone."""
    run = bot.parts[Database].run
    run(text("PRAGMA max_page_count = 2000")).close()
    run(text("CREATE TABLE IF NOT EXISTS filler (data)"))
    fill = "INSERT INTO filler VALUES (zeroblob(10000000))"
    run(text(f"CREATE TRIGGER full BEFORE {change} WHEN {when} BEGIN {fill}; END"))
    yield
    run(text("DROP TRIGGER full"))


def times_logged(caplog):
    return sum(record.levelno >= logging.WARNING for record in caplog.records)


async def test_the_queue_goes_on_once_there_is_room(bot, model, caplog):
    model.gate.clear()
    bot.owner.send("one")
    bot.owner.send("two")
    await bot.owner.card("Send now")
    with no_room_for(bot, "INSERT ON outbox"):
        model.gate.set()
        await eventually(lambda: times_logged(caplog))
    await bot.owner.sees("re: two")


async def test_nothing_is_sent_that_could_not_be_noted_and_then_the_rest_is(bot, model, caplog):
    model.script = lambda request: Reply("\n\n".join(letter * 3000 for letter in "abc"))
    with no_room_for(bot, "UPDATE OF parts ON outbox"):
        bot.owner.send("hello")
        await eventually(lambda: times_logged(caplog) >= 5)
        assert len(bot.owner.transcript) == 1
    await bot.owner.gets("ccc")
    await bot.settled()
    assert [each[0] for each in bot.owner.transcript] == ["a", "b", "c"]


async def test_a_message_that_found_no_room_is_served_again(bot, caplog):
    with no_room_for(bot, "INSERT ON turns"):
        bot.owner.send("hello")
        await eventually(lambda: times_logged(caplog))
    assert await bot.owner.gets() == "re: hello"


async def test_a_task_that_found_no_room_runs_once_there_is_some(bot, caplog):
    with no_room_for(bot, "INSERT ON turns", when="new.task_id"):
        await bot.owner.says("/schedule in 1 second hello")
        await eventually(lambda: times_logged(caplog))
    await bot.owner.sees("re: hello")


@pytest.mark.slow
async def test_a_turn_forgets_what_was_rolled_back_and_names_the_cause(
    unstarted, quick_shop, model
):
    bot = await unstarted.start()
    with no_room_for(bot, "UPDATE OF session_id ON turns", when="new.session_id"):
        assert "go: Hydra" in await bot.owner.says("/code go", expecting="disk was full")
    assert "Resume" not in bot.owner.messages[-1].labels  # It had not begun.

    model.script = steps(Reply("So far.", bash("true").tool_calls), "And on.")
    bot.owner.send("/code go")
    await bot.owner.card("Allow once")
    with no_room_for(bot, "INSERT ON outbox", when="new.state = 'growing'"):
        await bot.owner.taps("Allow once")
        await bot.owner.card("Resume", showing="disk was full")
    await bot.settled()
    assert any("So far." in each for each in bot.owner.transcript)


@pytest.mark.slow
async def test_a_command_that_is_asked_for_again_says_that_it_may_have_run(
    unstarted, quick_shop, model
):
    model.script = steps(bash("true"), "finished")
    bot = await unstarted.start()
    bot.owner.send("/code go")
    assert "may have run" not in str(await bot.owner.card("Allow once"))
    model.gate.clear()
    asked = len(model.requests)
    await bot.owner.taps("Allow once")
    await eventually(lambda: len(model.requests) > asked)

    await bot.restart()
    model.gate.set()
    await bot.owner.taps("Resume")

    await bot.owner.card("Allow once", showing="may have run")


def on_a_small_disk(folder, script, env=None):
    """The script runs with a megabyte at `folder`, which only it sees."""
    unshare = [require("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("mount namespaces are not allowed here")
    folder.mkdir()
    script = f"mount -t tmpfs -o size=1m tmpfs {folder} && {{ {script}; }}"
    command = [*unshare, "sh", "-c", script]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


@pytest.mark.slow
async def test_a_start_on_a_full_disk_says_so_and_is_tried_again(unstarted):
    fill = f"head -c 1M /dev/zero > {unstarted.home}/filler"
    arguments = (unstarted.home, f"{fill}; {EXECUTABLE} run", unstarted.env)
    done = await asyncio.to_thread(on_a_small_disk, *arguments)

    assert done.returncode == 1
    assert "is full. Free some space" in done.stderr
    assert "move it away" not in done.stderr
    assert "Traceback" not in done.stderr  # Nor the entries that the log had no room for.


def test_what_a_killed_git_leaves_does_not_block_a_worktree(tmp_path):
    repository = make_repository(tmp_path / "shop", {"app.py": "1\n"})
    worktree = worktree_of(repository)
    own, branch_lock = worktree.git_directory, repository / ".git/refs/heads/hydra/work.lock"
    for lock in (branch_lock, own / "index.lock", own / "HEAD.lock"):
        lock.touch()
    (worktree.directory / "app.py").write_text("2\n")
    merges.commit_all(worktree, "Two")
    assert git(repository, "show", "hydra/work:app.py") == "2"

    for made_later in (worktree.state / "created", worktree.directory / "app.py"):
        made_later.unlink()
    shutil.rmtree(own)
    branch_lock.touch()
    worktree.create("HEAD")
    assert (worktree.directory / "app.py").read_text() == "2\n"


async def test_where_to_look_for_leftovers_is_stored_before_any_later_message(bot, caplog):
    when_taken(bot.platform, "Forget", lose_the_answer)
    with no_room_for(bot, "INSERT ON facts", when="new.name = 'leftovers'"):
        bot.owner.send("/forget")
        await eventually(lambda: "The disk is full, so sending" in caplog.text)
        assert bot.query("SELECT state FROM outbox") == [("pending",)]
    await bot.settled()
    await eventually(lambda: len(bot.owner.messages) == 1)
