"""Undo, clean-up and moves never cost work, and ordinary repositories are not refused."""

import asyncio
import os
import shutil
import tracemalloc
from pathlib import Path

import pytest

from hydra_gateway.app.doctor.coding import check_projects
from hydra_gateway.base.settings import load_settings
from hydra_gateway.base.store.tables.core import checkpoints, sessions
from tests.rig.model import Reply
from tests.support.coding import (
    add_submodule,
    bash,
    commit,
    edit,
    git,
    last_prompt,
    make_repository,
    steps,
    write,
)
from tests.support.shipping import KEY, turn
from tests.support.waits import eventually


def wrap_git(bot, case):
    """Put a git first on PATH that runs one shell `case` branch before the real one."""
    (wrapper := bot.root / "bin/git").parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\ncase "$*" in {case};; esac\nexec {shutil.which("git")} "$@"\n')
    wrapper.chmod(0o700)
    bot.env["PATH"] = f"{wrapper.parent}{os.pathsep}{bot.env['PATH']}"


@pytest.mark.slow
async def test_a_turn_that_only_changed_an_ignored_file_is_the_one_undone(
    quick_coder, repository, model
):
    owner = quick_coder.owner
    commit(repository, {".gitignore": "*.local\n"})
    await owner.says("/project setup echo mine > app.local")
    await turn(owner, model, "raise", edit("app.py", "1", "2"))
    here, model.script = quick_coder.worktree, steps(write("app.local", "theirs\n"), "Set.")
    await owner.says("/code configure it", expecting="app.local, which git ignores")

    await owner.says("/undo", expecting="app.local")
    assert [(here / n).read_text() for n in ("app.local", "app.py")] == ["mine\n", "price = 2\n"]
    await owner.says("/redo", expecting="app.local")
    assert (here / "app.local").read_text() == "theirs\n"

    (here / "app.local").write_text("by hand\n")
    owner.send("/undo")
    await owner.card("Undo all", showing="app.local")
    await owner.taps("Undo all", expecting="Rolled back")
    await owner.says("/redo", expecting="Brought back")
    assert (here / "app.local").read_text() == "by hand\n"


@pytest.mark.slow
async def test_new_ignored_files_are_named_even_where_no_copy_is_kept(
    quick_coder, repository, model
):
    owner = quick_coder.owner
    commit(repository, {".gitignore": "build\n*.local\n*.log\ndata\n"})
    model.script = steps(write("src/build/plan.py", "x\n"), write("a.log", "x\n"), "Set.")
    card = await owner.says("/code plan", expecting="Done.")
    assert "It made src/build/, which git ignores" in card and "a.log" not in card

    model.script = steps(
        write("data/0", "x"), write("new.local", "x"), write("build/b", "x"), "Set."
    )
    card = await owner.says("/code more", expecting="Done.")
    assert "new.local" in card and "data/0" in card and "It made build/," in card


@pytest.mark.slow
async def test_a_merge_is_described_by_the_closing_words_of_the_last_change(
    quick_coder, repository, model
):
    owner, change = quick_coder.owner, edit("app.py", "1", "2")
    change.text = "Let me look at the file."
    model.script = steps(change, "The price is now 2.")
    await owner.says("/code raise the price", expecting="Done.")
    model.script = steps("It is in euros.")
    await owner.says("/code which currency?", expecting="euros")
    await eventually(lambda: not quick_coder.query("SELECT 1 FROM turns WHERE state = 'running'"))

    await owner.says("/merge", expecting="Merged")

    assert git(repository, "log", "-1", "--format=%B") == "raise the price\n\nThe price is now 2."


@pytest.mark.slow
@pytest.mark.parametrize(("then", "price"), [("/undo", 1), ("/redo", 2)])
async def test_an_undo_that_fails_half_way_can_be_finished_or_reversed(
    unstarted, quick_shop, model, then, price
):
    full = unstarted.root / "full"
    failing = f"[ -e {full} ] && rm app.py && echo 'No space left on device' >&2 && exit 128"
    wrap_git(unstarted, f'"read-tree --reset -u"*) {failing}')
    bot = await unstarted.start()
    await turn(bot.owner, model, "raise", edit("app.py", "1", "2"))
    full.touch()
    assert "No space left" in await bot.owner.says("/undo", expecting="did not finish")
    full.unlink()

    await bot.owner.says(then, expecting="back 1 file")

    assert (bot.worktree / "app.py").read_text() == f"price = {price}\n"
    if then == "/undo":
        await bot.owner.says("/redo", expecting="Brought back")
        assert (bot.worktree / "app.py").read_text() == "price = 2\n"


@pytest.mark.slow
async def test_a_session_goes_on_after_git_has_collected_its_garbage(
    quick_coder, repository, model
):
    owner = quick_coder.owner
    await turn(owner, model, "raise", edit("app.py", "1", "2"))
    for price in (3, 4):
        git(repository, "gc", "--quiet", "--prune=now")
        await turn(owner, model, "raise", edit("app.py", str(price - 1), str(price)))
    for command, answer in (("/diff", "1 file"), ("/undo", "back 1"), ("/redo", "back 1")):
        git(repository, "gc", "--quiet", "--prune=now")
        await owner.says(command, expecting=answer)

    assert (quick_coder.worktree / "app.py").read_text() == "price = 4\n"


@pytest.mark.slow
async def test_git_may_collect_what_was_edited_by_hand_since(quick_coder, repository, model):
    owner = quick_coder.owner
    await turn(owner, model, "raise", edit("app.py", "1", "2"))
    card, file = await owner.card("Diff"), quick_coder.worktree / "app.py"
    file.write_text("price = 7\n")
    git(repository, "gc", "--quiet", "--prune=now")

    await owner.says("/diff", expecting="1 file")
    await owner.says("/diff turn", expecting="as that turn left them")
    owner.press_data(card.buttons["Diff"], on=card)
    await owner.gets("as that card described them")
    await owner.says("/undo", expecting="changed after the turn")
    await owner.taps("Undo all", expecting="Rolled back")
    await owner.says("/redo", expecting="Brought back")
    assert file.read_text() == "price = 7\n"


@pytest.mark.slow
async def test_what_a_setup_wrote_is_still_known_after_git_has_collected_its_garbage(
    quick_coder, repository, model
):
    owner = quick_coder.owner
    await turn(owner, model, "raise", edit("app.py", "1", "2"))
    await owner.says("/project setup echo made > output")
    (quick_coder.worktree / "app.py").write_text("price = 3\n")
    quick_coder.hydra.core.database.run(sessions.update().values(prepared=False))
    await turn(owner, model, "raise", edit("app.py", "3", "4"))
    quick_coder.hydra.core.database.run(checkpoints.delete())  # As they expire.
    for ref in git(repository, "for-each-ref", "--format=%(refname)", "refs/**/before-*").split():
        git(repository, "update-ref", "-d", ref)
    git(repository, "gc", "--quiet", "--prune=now")

    assert (quick_coder.worktree / "output").exists()
    assert "output" not in await owner.says("/diff", expecting="1 file")


@pytest.mark.parametrize("edits_again", [False, True])
async def test_a_turn_that_is_undone_and_then_resumed_can_still_be_redone(
    coder, repository, model, edits_again
):
    owner = coder.owner
    commit(repository, {".gitignore": "*.local\n"})
    await turn(owner, model, "raise", edit("app.py", "1", "2"))
    here, thinking = coder.worktree, Reply("Thinking it over", hang_after=1)
    (here / "app.py").write_text("price = 3\n")  # No other checkpoint holds this.
    model.script = steps(edit("app.py", "3", "4"), write("app.local", "set\n"), thinking)
    owner.send("/code raise again")
    await eventually(lambda: "Thin" in owner.transcript[-1])
    await coder.restart()
    await owner.card("Resume")
    await owner.says("/undo", expecting="Rolled back")

    model.script = steps(*[write("app.local", "other\n")] * edits_again, "Resumed.")
    await owner.taps("Resume", expecting="Resumed.")
    await eventually(lambda: not coder.query("SELECT 1 FROM turns WHERE state = 'running'"))
    if edits_again:
        await owner.says("/undo", expecting="Rolled back")
        assert not (here / "app.local").exists()
    await owner.says("/redo", expecting="Brought back")
    wanted = ["price = 3\n", "other\n"] if edits_again else ["price = 4\n", "set\n"]
    assert [(here / name).read_text() for name in ("app.py", "app.local")] == wanted

    git(repository, "gc", "--quiet", "--prune=now")
    await owner.says("/undo", expecting="Rolled back")
    assert (here / "app.py").read_text() == "price = 3\n"
    assert not (here / "app.local").exists()


async def test_a_member_can_redo_their_own_turn_after_resuming_it(coder, model):
    friend = coder.friend
    await coder.admit(friend)
    await coder.owner.says("/project share shop")
    model.script = steps(edit("app.py", "1", "4"), Reply("Thinking it over", hang_after=1))
    friend.send("/code raise")
    await eventually(lambda: "Thin" in friend.transcript[-1])
    await coder.restart()
    await friend.card("Resume")
    await friend.says("/undo", expecting="Rolled back")

    model.script = steps("Resumed.")
    await friend.taps("Resume", expecting="Resumed.")
    await eventually(lambda: not coder.query("SELECT 1 FROM turns WHERE state = 'running'"))
    assert "Brought back 1 file" in await friend.says("/redo")
    assert "Rolled back 1 file" in await friend.says("/undo")


async def test_a_question_leaves_no_checkpoint_in_the_repository(coder, shop, model):
    await turn(coder.owner, model, "raise", edit("app.py", "1", "2"))
    before, model.script = git(shop, "for-each-ref"), steps("It is 2.")
    await coder.owner.says("/code what is the price?", expecting="It is 2.")
    await eventually(lambda: git(shop, "for-each-ref") == before)


async def test_nothing_is_edited_until_its_checkpoint_is_kept(unstarted, quick_shop, model):
    wrap_git(unstarted, '"update-ref refs/hydra/"*) echo "cannot lock ref" >&2; exit 128')
    bot = await unstarted.start()
    model.script = steps(edit("app.py", "1", "2"), "Raised.")
    await bot.owner.says("/code raise", expecting="cannot lock ref")
    assert (bot.worktree / "app.py").read_text() == "price = 1\n"
    assert not bot.query("SELECT 1 FROM checkpoints")


@pytest.mark.slow
async def test_an_undo_that_is_stopped_finishes_before_the_next_command(
    unstarted, quick_shop, model
):
    gate, waiting = unstarted.root / "gate", unstarted.root / "waiting"
    wait = f"[ -p {gate} ] && touch {waiting} && cat {gate} && rm {gate}"
    wrap_git(unstarted, f'"read-tree --reset -u"*) {wait}')
    bot = await unstarted.start()
    await turn(bot.owner, model, "raise", edit("app.py", "1", "2"))
    os.mkfifo(gate)
    bot.owner.send("/undo")
    await eventually(waiting.exists)
    try:
        await bot.owner.says("/stop")
        await bot.owner.says("/worktrees clean", expecting="a turn is using it")
    finally:
        await asyncio.to_thread(gate.write_text, "")
    await bot.owner.says("/redo", expecting="Brought back 1 file")


@pytest.mark.slow
async def test_two_merges_at_once_both_land(unstarted, quick_shop, model):
    unstarted.env["HYDRA_OWNER_IDS"] = "1001,2002"
    wrap_git(unstarted, '"update-ref -m merge"*) sleep 0.3')
    bot = await unstarted.start()
    people = {"one": bot.owner, "two": bot.friend}
    for name, person in people.items():
        await turn(person, model, name, write(name, "x\n"))
    await asyncio.gather(*(p.says("/merge", expecting="Merged") for p in people.values()))
    assert git(quick_shop, "status", "--short") == ""
    assert {"one", "two"} < set(git(quick_shop, "ls-files").split())


@pytest.mark.slow
@pytest.mark.parametrize("what", ["home", "project", "clone"])
async def test_sessions_and_the_check_follow_a_move(quick_coder, repository, model, what):
    bot, owner = quick_coder, quick_coder.owner
    await owner.says("/check true")
    await turn(owner, model, "raise", edit("app.py", "1", "2"))
    await bot.stop()
    if what == "home":
        bot.home = bot.home.rename(bot.root / "new-home")
        bot.env["HYDRA_HOME"] = str(bot.home)
    else:
        old, repository = repository, repository.rename(bot.root / "store")
        if what == "clone":
            git(bot.root, "clone", "--quiet", "--no-local", "--single-branch", repository, old)
            repository = old
        bot.env["HYDRA_WORKDIR"] = str(repository)

    async def doctor():
        return [each.message async for each in check_projects(load_settings(bot.env))][-1]

    assert "lost their repository" in await doctor()
    await bot.start()
    assert "lost their repository" not in await doctor()

    await owner.says("/diff", expecting="app.py +1 -1")
    assert "✅" in await turn(owner, model, "again", edit("app.py", "2", "3"))
    await owner.says("/merge", expecting="Merged")
    assert (repository / "app.py").read_text() == "price = 3\n"
    await owner.says("/worktrees clean", expecting="removed")
    assert len(git(repository, "worktree", "list").splitlines()) == 1


@pytest.mark.slow
async def test_a_session_follows_a_project_that_is_moved_and_moved_back(
    unstarted, quick_shop, model
):
    unstarted.env["HYDRA_WORKDIR"] = str(quick_shop.parent)
    owner = (await unstarted.start()).owner
    await turn(owner, model, "raise", edit("app.py", "1", "2"))
    await owner.says("/diff", expecting="app.py +1 -1")

    moved = quick_shop.rename(quick_shop.with_name("store"))
    await owner.says("/diff", expecting="app.py +1 -1")
    moved.rename(quick_shop)

    await owner.says("/diff", expecting="app.py +1 -1")


@pytest.mark.slow
async def test_a_worktree_is_discarded_only_after_a_yes_and_takes_its_refs_along(
    quick_coder, repository, model
):
    owner = quick_coder.owner
    await turn(owner, model, "draft", write("draft.py", "x\n"))
    await turn(owner, model, "more", write("big", "undone\n"))
    big = git(quick_coder.worktree, "hash-object", "big")
    await owner.says("/undo", expecting="Rolled back")
    await owner.says("/worktrees")
    await owner.taps("Discard #1")
    await owner.card("Delete it", showing="draft.py")
    assert quick_coder.worktree.exists()

    await owner.taps("Delete it", expecting="discarded")

    assert not any(quick_coder.worktree.parent.glob("**/*draft*"))
    assert git(repository, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    git(repository, "gc", "--quiet", "--prune=now")
    assert big not in git(repository, "cat-file", "--batch-all-objects", "--batch-check")


@pytest.mark.slow
async def test_a_folder_of_a_monorepo_gets_a_worktree(unstarted, quick_shop, model):
    commit(quick_shop, {"apps/web/page.js": "1\n", "apps/web/AGENTS.md": "Use tabs.\n"})
    unstarted.env["HYDRA_WORKDIR"] = str(quick_shop / "apps/web")
    owner = (await unstarted.start()).owner
    await owner.says("/check grep 2 page.js")

    assert "✅" in await turn(owner, model, "raise", edit("apps/web/page.js", "1", "2"))

    assert all(each in last_prompt(model) for each in ("apps/web/", "Use tabs", "whole cents"))
    assert git(quick_shop, "status", "--short") == ""
    await owner.says("/undo", expecting="Rolled back 1 file")
    await owner.says("/redo", expecting="Brought back")
    await owner.says("/merge", expecting="Merged")
    assert (quick_shop / "apps/web/page.js").read_text() == "2\n"


@pytest.mark.slow
async def test_a_submodules_edit_is_on_the_card_and_is_merged_but_never_pushed(
    unstarted, github, quick_shop, model
):
    add_submodule(quick_shop, make_repository(unstarted.root / "lib", {"a.c": "1\n"}), "lib")
    owner = (await unstarted.start()).owner
    assert "1 file" in await turn(owner, model, "raise", edit("lib/a.c", "1", "2"))
    await owner.says("/diff", expecting="lib/a.c +1 -1")
    await owner.says("/pr", expecting="repository of its own")
    await owner.says("/merge", expecting="got a commit too")
    assert (quick_shop / "lib/a.c").read_text() == "2\n"
    assert git(quick_shop, "status", "--short") == ""
    await owner.says("/pr", expecting="repository of its own")


@pytest.mark.slow
async def test_odd_names_line_endings_and_another_forge_are_no_obstacle(
    quick_coder, repository, model
):
    owner, latin = quick_coder.owner, os.fsdecode(b"caf\xe9.txt")
    git(repository, "remote", "add", "origin", "https://gitlab.invalid/acme/shop.git")
    for setting in (("core.safecrlf", "true"), ("core.autocrlf", "input")):
        git(repository, "config", *setting)
    try:
        (quick_coder.root / latin).touch()
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    files = f"printf 'a\\r\\n' > run.bat; echo \"key = '{KEY}'\" > $(printf 'caf\\351.txt')"
    model.script = steps(edit("app.py", "1", "2"), bash(files), "Fixed.")
    owner.send("/code the price is wrong since PR #482, fix it")
    assert "possible secret" in await owner.taps("Allow once", expecting="Done. 3 files")

    await owner.says("/diff", expecting="caf\\xe9.txt")
    await owner.says("/undo", expecting="Rolled back 3 files")
    await owner.says("/redo", expecting="Brought back")
    await owner.says("/merge", expecting="Merged")
    assert Path(repository / latin).exists()


@pytest.mark.slow
async def test_a_huge_file_is_named_and_never_read(quick_coder, model):
    await turn(quick_coder.owner, model, "raise", edit("app.py", "1", "2"))
    with (quick_coder.worktree / "dump").open("wb") as dump:
        dump.truncate(100 * 2**20)
    tracemalloc.start()
    try:
        await quick_coder.owner.says("/diff", expecting="left out of the patch: dump")
        assert tracemalloc.get_traced_memory()[1] < 40 * 2**20
    finally:
        tracemalloc.stop()
    assert b"+price = 2" in quick_coder.owner.files()["hydra-raise.patch"]


@pytest.mark.slow
async def test_refs_that_nothing_needs_are_deleted_once_they_are_old(
    quick_coder, repository, model
):
    owner = quick_coder.owner
    await turn(owner, model, "first", write("one", "1\n"))
    await owner.says("/merge", expecting="Merged")
    await owner.says("/worktrees clean", expecting="removed")
    git(repository, "update-ref", "refs/hydra/first/before-1", "HEAD")  # As release 0.2 left them.
    await turn(owner, model, "second", write("two", "2\n"))
    long_ago = ("-c", "alias.old=!GIT_COMMITTER_DATE=2020-01-01T00:00Z git commit-tree", "old")
    old = git(repository, *long_ago, "HEAD^{tree}", "-m", "Old")
    needed = git(repository, "for-each-ref", "--format=%(refname)", "refs/hydra/second")
    for ref, value in ((needed, old), ("refs/hydra/second/check-1", old)):
        git(repository, "update-ref", ref, value)
    git(repository, "update-ref", "refs/hydra/second/check-2", "HEAD")
    (day,) = quick_coder.home.rglob("refs-expired")
    day.write_text(str(float(day.read_text()) - 1))  # Hydra looks once a day.

    model.script = steps("Nothing to do.")
    await owner.says("/code look", expecting="Nothing to do")
    await owner.says("/worktrees clean", expecting="kept")

    left = git(repository, "for-each-ref", "--format=%(refname)", "refs/hydra").split()
    assert [ref for ref in left if "second/before" not in ref] == ["refs/hydra/second/check-2"]
    assert needed in left
