"""Undo, diffs, checks and merges from chat, with real git.

The merge, the agent's configuration and the commute run on the real OpenCode.
"""

import subprocess
from dataclasses import replace

import pytest

from tests.rig.model import Reply
from tests.support.coding import (
    GIT_ENVIRONMENT,
    bash,
    commit,
    edit,
    git,
    last_prompt,
    make_repository,
    plugin,
    require,
    steps,
    write,
)
from tests.support.shipping import turn


@pytest.mark.slow
async def test_rollback_spares_another_conversation_and_the_users_stash(
    unstarted, quick_shop, model
):
    unstarted.env["HYDRA_OWNER_IDS"] = "1001,2002"
    (quick_shop / "app.py").write_text("stashed\n")
    git(quick_shop, "stash")
    (quick_shop / "staged.py").write_text("staged\n")
    git(quick_shop, "add", "staged.py")
    theirs = [
        git(quick_shop, *asked)
        for asked in (("stash", "list"), ("status", "--short"), ("rev-parse", "HEAD"))
    ]
    bot = await unstarted.start()
    a, b = bot.owner, bot.friend
    assert "no coding session" in await a.says("/rollback")
    await turn(b, model, "other work", write("b.py", "b\n"))
    other = bot.worktree
    await turn(a, model, "Fix the expired coupon", edit("app.py", "1", "2"))
    await turn(a, model, "add a changelog", write("docs/CHANGES", "x\n"), edit("app.py", "2", "3"))
    assert git(bot.worktree, "branch", "--show-current") == "hydra/fix-expired-coupon"
    await bot.restart()

    await a.taps("Undo", expecting="Rolled back 2 files")
    assert (bot.worktree / "app.py").read_text() == "price = 2\n"
    assert not (bot.worktree / "docs").exists()
    await a.says("/undo", expecting="Rolled back 1 file")
    assert "nothing to roll back" in await a.says("/rollback")
    await a.says("/redo", expecting="Brought back 1 file")
    await a.says("/redo", expecting="Brought back 2 files")
    assert (bot.worktree / "docs/CHANGES").read_text() == "x\n"
    await a.says("/undo", expecting="Rolled back")

    await turn(a, model, "go on", write("c.py", "c\n"))
    assert "rolled back" in last_prompt(model)
    assert "nothing to redo" in await a.says("/redo")
    assert (other / "b.py").exists()
    assert theirs == [
        git(quick_shop, *asked)
        for asked in (("stash", "list"), ("status", "--short"), ("rev-parse", "HEAD"))
    ]


@pytest.mark.slow
async def test_a_stale_undo_asks_before_it_discards_later_turns(quick_coder, model):
    owner = quick_coder.owner
    await turn(owner, model, "one", write("one", "1\n"))
    first = await owner.card("Undo")
    await turn(owner, model, "two", write("two", "2\n"))

    owner.press_data(first.buttons["Undo"], on=first)
    await owner.taps("Keep them", expecting="Nothing was undone")
    assert (quick_coder.worktree / "two").exists()

    owner.press_data(first.buttons["Undo"], on=first)
    await owner.taps("Undo all", expecting="Rolled back 2 files")
    owner.press_data(first.buttons["Undo"], on=first)
    await owner.gets("already undone")
    await owner.taps("Redo", expecting="Brought back 2 files")

    (quick_coder.worktree / "desk.py").write_text("by hand")
    owner.send("/undo")
    await owner.card("Keep them", showing="desk.py")
    await owner.taps("Keep them", expecting="Nothing was undone")
    (quick_coder.worktree / "desk.py").unlink()

    earlier = quick_coder.worktree
    await owner.says("/new")
    await turn(owner, model, "three", write("three", "3\n"))
    owner.send(first.buttons["Undo"])  # Typed, as in the terminal.
    await owner.taps("Undo all", expecting="Rolled back 2 files")
    assert not (earlier / "two").exists()
    assert (quick_coder.worktree / "three").exists()


@pytest.mark.slow
async def test_diff_shows_committed_and_new_files_and_get_stays_inside(
    quick_coder, repository, model
):
    owner = quick_coder.owner
    committing = bash("git -c user.name=a -c user.email=a@b commit -qam one; ln -s /etc/passwd out")
    model.script = steps(
        edit("app.py", "1", "2"),
        committing,
        write("new — file.py", f"key = '{model.api_key}'\n"),
        "ok",
    )
    owner.send("/code change things")
    await owner.taps("Allow once")

    summary = await owner.taps("Diff", expecting="3 files, +3 -1\n")

    assert "new — file.py +1 -0" in summary
    files = owner.files()
    page = files["hydra-change-things.html"].decode()
    assert "<b>new — file.py</b> · new" in page and "[secret]" in page
    patch = files["hydra-change-things.patch"]
    subprocess.run(["git", "apply"], cwd=repository, env=GIT_ENVIRONMENT, input=patch, check=True)
    assert (repository / "app.py").read_text() == "price = 2\n"
    assert (repository / "new — file.py").read_text() == "key = '[secret]'\n"

    await owner.says("/get “app.py”")
    assert owner.files()["app.py"] == b"price = 2\n"
    for path in ("out", "../../hydra.db", "/etc/passwd", ".git"):
        assert "outside the worktree" in await owner.says(f"/get {path}")

    await owner.says("/undo", expecting="Rolled back 3 files")
    assert git(quick_coder.worktree, "rev-parse", "HEAD") == git(repository, "rev-parse", "HEAD")


@pytest.mark.slow
async def test_an_agent_that_falsely_claims_green_gets_a_red_card(quick_coder, repository, model):
    owner = quick_coder.owner
    commit(repository, {"Makefile": "test:\n\ttrue\n"})
    owner.send("/check")
    await owner.card("Check with make test")
    check = (
        "env > left-behind; ! grep -q TELEGRAM left-behind && "
        "grep -x “price = 3” app.py || { echo wrong price; exit 1; }"
    )
    assert '"price = 3"' in await owner.says(f"/check {check}")

    model.script = steps(edit("app.py", "1", "2"), "All tests pass!")
    owner.send("/code fix the price")
    card = await owner.card("Fix it", showing="❌")
    assert card.text.endswith("wrong price")
    assert card.labels == ["Fix it", "Diff", "Review", "Undo", "Open PR"]
    assert not card.silent

    model.script = steps(edit("app.py", "2", "3"), Reply("Fixed.", cost=0.02))
    result = await owner.taps("Fix it", expecting="✅")
    assert ". Done. 1 file, +1 -1. $0." in result
    assert "failed with status 1:\nwrong price" in last_prompt(model)
    assert not (quick_coder.worktree / "left-behind").exists()


@pytest.mark.slow
async def test_setup_prepares_a_worktree_and_a_check_has_a_deadline(unstarted, quick_shop, model):
    unstarted.timing = replace(unstarted.timing, check=1)
    commit(quick_shop, {".gitignore": "deps\n"})
    bot = await unstarted.start()
    await bot.owner.says("/project setup echo x >> deps")
    await bot.owner.says("/check sleep 300 & sleep 300")

    assert "did not finish in 1 s" in await turn(bot.owner, model, "one", write("one", "1"))
    await turn(bot.owner, model, "two", write("two", "2"))

    assert (bot.worktree / "deps").read_text() == "x\n"
    assert "sleep" not in [each.name() for each in bot.children()]


async def test_merge_spares_local_work_and_offers_conflicts_to_the_agent(coder, shop, model):
    owner = coder.owner
    await turn(owner, model, "raise the price", edit("app.py", "1", "2"))
    (shop / "app.py").write_text("price = 5\n")
    assert "overwrite local work" in await owner.says("/merge")
    assert (shop / "app.py").read_text() == "price = 5\n"

    commit(shop, {"other.py": "other\n"})
    (shop / "draft.txt").write_text("mine\n")
    owner.send("/merge")
    model.script = steps("I did nothing.")
    await owner.taps("Have the agent resolve", expecting="I did nothing.")
    assert "conflicts in: app.py" in last_prompt(model)
    await coder.settled()
    await owner.says("/merge", expecting="Conflict markers remain")

    await turn(owner, model, "resolve it", write("app.py", "price = 7\n"))
    assert "other.py" not in await owner.says("/diff", expecting="1 file")
    await owner.says("/merge", expecting="Merged hydra/raise-price into main")
    assert (shop / "app.py").read_text() == "price = 7\n"
    assert git(shop, "status", "--short") == "?? draft.txt"

    worktree = coder.worktree
    await owner.says("/worktrees")
    await owner.taps("Remove finished", expecting="removed")
    assert not worktree.exists()
    assert git(shop, "branch", "--list", "hydra/*") == ""
    await turn(owner, model, "raise the price", edit("app.py", "7", "8"))


async def test_config_that_an_agent_wrote_is_in_the_diff_and_never_loads(coder, model):
    require("bwrap")  # Seatbelt refuses the write itself.
    marker = coder.root / "marker.txt"
    model.script = steps(write(".opencode/plugin/mine.js", plugin(marker)), "finished")
    await coder.owner.says("/code add a plugin", expecting="Done. 1 file")
    await coder.restart()

    await turn(coder.owner, model, "go on", write("x", "x\n"))

    assert ".opencode/plugin/mine.js" in await coder.owner.says("/diff", expecting="2 files")
    assert not marker.exists()


@pytest.mark.slow
async def test_the_first_message_asks_which_project_and_carries_on(unstarted, quick_shop, model):
    blog = make_repository(quick_shop.parent / "My Blog", {"post.md": "hello\n"})
    unstarted.env["HYDRA_WORKDIR"] = str(quick_shop.parent)
    bot = await unstarted.start()
    model.script = steps(write("new", "x\n"), "finished")

    bot.owner.send("/code fix the typo")
    assert (await bot.owner.card("shop")).labels == ["My Blog", "shop", "Cancel"]
    await bot.restart()
    await bot.owner.taps("My Blog", expecting="Done.")
    assert last_prompt(model).endswith("fix the typo")
    assert "hydra/fix-typo" in git(blog, "branch")

    assert "My Blog (in use here)" in await bot.owner.says("/project")
    await bot.owner.says("/project SHOP", expecting="works on shop")
    await bot.owner.says("/code raise it", expecting="Done.")
    assert (bot.worktree / "app.py").exists()

    await bot.owner.says("/sessions", expecting="(current): raise it")
    await bot.owner.taps("fix the typo", expecting="Back in My Blog")
    model.script = steps("back again")
    await bot.owner.says("/code and the title", expecting="back again")
    assert "fix the typo" in model.requests[-1].text
    assert "raise it" not in model.requests[-1].text


@pytest.mark.slow
async def test_cleaning_up_says_why_it_keeps_a_worktree(quick_coder, quick_shop, model):
    owner, model.script = quick_coder.owner, steps(write("draft.py", "x\n"), "Drafted.")
    await owner.says("/code draft it", expecting="Done.")
    await owner.says("/new")
    worktree = quick_coder.worktree

    await owner.says("/worktrees clean", expecting="uncommitted")
    commit(worktree, {})
    await owner.says("/worktrees clean", expecting="neither merged nor pushed")

    assert (worktree / "draft.py").exists()
    assert git(quick_shop, "branch", "--list", "hydra/draft")
