"""A merge or a push holds what was shown, and nothing else. Real git, and the real sandbox."""

import subprocess

import pytest

from tests.rig.model import Reply
from tests.support.coding import (
    GIT_ENVIRONMENT,
    commit,
    edit,
    git,
    last_prompt,
    require,
    steps,
    write,
)
from tests.support.pull_requests import open_pr
from tests.support.shipping import KEY, turn
from tests.support.waits import eventually


def ever_in(repository, revision):
    """Every file that any commit of this history has touched."""
    return set(git(repository, "log", "--format=", "--name-only", revision).split())


def hook(repository, name, script, folder=".git/hooks"):
    (file := repository / folder / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)


@pytest.mark.slow
@pytest.mark.parametrize("price", [1, 5])
async def test_what_the_user_amended_away_does_not_come_back(quick_coder, repository, model, price):
    owner = quick_coder.owner
    commit(repository, {"creds.txt": "secret\n", "b.py": "b\n"})
    await turn(owner, model, "raise", edit("app.py", "1", "2"))
    git(repository, "rm", "--quiet", "creds.txt")
    (repository / "app.py").write_text(f"price = {price}\n")
    git(repository, "commit", "--quiet", "--all", "--amend", "--no-edit")
    if price != 1:
        model.script = steps("I did nothing.")
        owner.send("/merge")
        await owner.taps("Have the agent resolve", expecting="I did nothing.")
        await eventually(
            lambda: not quick_coder.query("SELECT 1 FROM turns WHERE state = 'running'")
        )
        await owner.says("/merge", expecting="Conflict markers remain")
        await turn(owner, model, "resolve", write("app.py", "price = 2\n"))

    await owner.says("/merge", expecting="Merged")

    assert (repository / "app.py").read_text() == "price = 2\n"
    assert "creds.txt" not in ever_in(repository, "main")
    await owner.says("/diff", expecting="no changes")
    await owner.says("/worktrees clean", expecting="removed")


@pytest.mark.slow
@pytest.mark.parametrize("branch", ["main", "only-here"])
@pytest.mark.parametrize("choice", ["Only this work", "Push those too"])
async def test_unpushed_commits_under_the_work_are_asked_about_before_anything_leaves(
    unstarted, github, quick_shop, model, branch, choice
):
    git(quick_shop, "checkout", "--quiet", "-B", branch)
    commit(quick_shop, {"wip.txt": "half\n"}, "WIP")
    owner = (await unstarted.start()).owner
    await turn(owner, model, "raise", edit("app.py", "1", "2"))

    await owner.taps("Open PR")
    assert "wip.txt" in (await owner.card(choice, showing="WIP")).text
    assert git(github.bare, "branch", "--list", "hydra/*") == ""
    await owner.taps(choice)
    assert ("WIP" in (await owner.card("Open it")).text) == (choice == "Push those too")
    await owner.taps("Open it", expecting="Opened #1")

    assert github.pulls[1]["into"] == "main"
    assert ("wip.txt" in ever_in(github.bare, "hydra/raise")) == (choice == "Push those too")
    await turn(owner, model, "again", edit("app.py", "2", "3"))
    await owner.taps("Push to #1", expecting="Pushed to #1")
    assert git(github.bare, "show", "hydra/raise:app.py") == "price = 3"


@pytest.mark.slow
async def test_what_the_setup_wrote_stays_on_the_disk_and_out_of_the_push(
    unstarted, github, quick_shop, model
):
    bot = await unstarted.start()
    await bot.owner.says("/project setup echo x >> AGENTS.md; echo s > secrets.json")
    assert "1 file" in await turn(bot.owner, model, "raise", edit("app.py", "1", "2"))
    await turn(bot.owner, model, "more", write("more", "m\n"))
    await bot.owner.says("/undo", expecting="Rolled back 1 file")

    bot.owner.send("/pr")
    await bot.owner.taps("Open it", expecting="Opened #1")

    assert git(github.bare, "diff", "--name-only", "main", "hydra/raise") == "app.py"
    assert (bot.worktree / "secrets.json").exists()
    assert (bot.worktree / "AGENTS.md").read_text().endswith("x\n")
    card = await turn(bot.owner, model, "edit it", write("AGENTS.md", "mine\n"))
    assert "Whole session: 2 files" in card


@pytest.mark.slow
async def test_a_key_that_the_agent_committed_and_took_out_is_not_merged(
    quick_coder, repository, model
):
    await turn(quick_coder.owner, model, "raise", edit("app.py", "1", "2"))
    commit(quick_coder.worktree, {"app.py": f"key = '{KEY}'\n"})
    commit(quick_coder.worktree, {"app.py": "price = 2\n"})

    assert "one commit" in await quick_coder.owner.says("/merge", expecting="Merged")

    assert KEY not in git(repository, "log", "--patch", "main")
    assert (repository / "app.py").read_text() == "price = 2\n"


@pytest.mark.slow
@pytest.mark.parametrize("choice", ["Only what is new", "All of it again"])
async def test_what_the_user_took_out_of_a_merge_comes_back_only_if_they_say_so(
    quick_coder, repository, model, choice
):
    owner = quick_coder.owner
    await turn(owner, model, "raise", edit("app.py", "1", "2"), write("debug.txt", "d\n"))
    await owner.says("/merge", expecting="Merged")
    git(repository, "rm", "--quiet", "debug.txt")
    git(repository, "commit", "--quiet", "--amend", "--no-edit")
    await turn(owner, model, "more", write("more", "m\n"))

    owner.send("/merge")
    await owner.card(choice, showing="1 file")
    await owner.taps(choice, expecting="Merged")

    assert (repository / "more").exists() and (repository / "app.py").read_text() == "price = 2\n"
    assert ("debug.txt" in ever_in(repository, "main")) == (choice == "All of it again")
    await owner.says("/worktrees clean", expecting="removed")


@pytest.mark.slow
async def test_a_rebase_that_the_agent_left_in_conflict_is_not_merged_unasked(
    quick_coder, repository, model
):
    owner = quick_coder.owner
    await turn(owner, model, "raise", edit("app.py", "1", "2"))
    commit(quick_coder.worktree, {})
    commit(repository, {"app.py": "price = 3\n"})
    with pytest.raises(AssertionError, match="could not apply"):
        git(quick_coder.worktree, "rebase", "main")
    await owner.says("/diff", expecting="1 file")

    owner.send("/merge")
    card = await owner.card("Merge it anyway")
    assert "rebase" in card.text and "markers in app.py" in card.text
    await owner.taps("Cancel", expecting="Nothing was merged")
    assert (repository / "app.py").read_text() == "price = 3\n"


@pytest.mark.slow
@pytest.mark.parametrize("then", ["undo", "conflict", "merge"])
async def test_undoing_the_agents_rebase_never_reverts_the_users_commits(
    quick_coder, repository, model, then
):
    owner = quick_coder.owner
    await turn(owner, model, "raise", edit("app.py", "1", "2"))
    commit(quick_coder.worktree, {})
    commit(repository, {"mine": "m\n"} | ({"app.py": "price = 3\n"} if then == "conflict" else {}))

    def rebases(request):
        if request.body["messages"][-1]["role"] != "tool":
            return write("notes", "n\n")
        subprocess.run(["git", "rebase", "main"], cwd=quick_coder.worktree, env=GIT_ENVIRONMENT)
        return Reply("finished")

    model.script = rebases
    await owner.says("/code catch up", expecting="Done.")
    if then == "merge":
        await owner.says("/merge", expecting="Merged")
        await owner.says("/undo", expecting="already been pushed or merged")
        return
    await owner.says("/undo", expecting="Rolled back")

    assert "1 file, +1 -1" in await owner.says("/diff", expecting="branch")
    if then == "undo":
        await owner.says("/merge", expecting="Merged")
    assert (repository / "mine").exists()
    assert "rebas" not in git(quick_coder.worktree, "status")


async def test_an_older_cards_buttons_keep_to_what_it_showed(quick_coder, repository, model):
    owner = quick_coder.owner
    await turn(owner, model, "one", write("one", "1\n"))
    first = await owner.card("Diff")
    await owner.says("/diff", expecting="1 file")
    shown = await owner.card("Merge")
    assert "session: 3 files" in await turn(owner, model, "2", write("2", "2"), write("3", "3"))

    owner.press_data(first.buttons["Diff"], on=first)
    assert ": 1 file" in await owner.gets("as that card described")
    owner.press_data(shown.buttons["Merge"], on=shown)
    await owner.card("Merge all of it", showing="3 files")
    await owner.taps("Cancel", expecting="Nothing was merged")
    assert not (repository / "one").exists()

    (quick_coder.worktree / "desk").write_text("by hand\n")
    owner.send("/merge")
    await owner.card("Merge all of it", showing="desk")
    await owner.taps("Merge all of it", expecting="Merged")


@pytest.mark.slow
async def test_work_whose_cards_are_not_on_record_is_shown_again(quick_coder, model):
    """As after an upgrade from 0.2. It has not changed, so the question does not say so."""
    await turn(quick_coder.owner, model, "one", write("one", "1\n"))
    (quick_coder.worktree.parent / ".state" / quick_coder.worktree.name / "shown").unlink()

    quick_coder.owner.send("/merge")

    await quick_coder.owner.card("Merge all of it", showing="whole change is 1 file")


@pytest.mark.slow
async def test_a_key_needs_a_second_yes_and_a_deleted_one_is_in_no_commit(
    unstarted, github, quick_shop, model
):
    bot = await unstarted.start()
    await turn(bot.owner, model, "raise", write("app.py", f"key = '{KEY}'\n"))
    await bot.owner.taps("Open PR")
    await bot.owner.card("Push anyway", showing="possible secret")
    await bot.owner.taps("Cancel", expecting="Nothing was pushed")
    assert git(github.bare, "branch", "--list", "hydra/*") == ""

    commit(bot.worktree, {})
    await turn(bot.owner, model, "take it out", write("app.py", "key = None\n"))
    await open_pr(bot.owner, "one commit")

    assert KEY not in git(github.bare, "log", "--patch", "hydra/raise")


@pytest.mark.slow
@pytest.mark.parametrize("folder", [".git/hooks", ".husky/_"])
async def test_commit_hooks_run_in_the_sandbox_on_the_whole_change(
    quick_coder, repository, model, folder
):
    require("bwrap")
    owner, outside = quick_coder.owner, repository / "outside"
    if folder != ".git/hooks":
        git(repository, "config", "core.hooksPath", folder)
        hook(repository, ".gitignore", "*", folder)
    lint = "git diff --cached | grep TODO && exit 1; perl -pi -e s/=2/=\\ 2/ app.py; git add app.py"
    hook(repository, "pre-commit", f"touch {outside}; {lint}", folder)
    hook(repository, "commit-msg", 'printf "\\nChange-Id: I1\\n" >> "$1"', folder)
    await turn(owner, model, "raise", write("app.py", "price =2 # TODO\n"))

    owner.send("/merge")
    await owner.card("Skip the hooks", showing="TODO")
    await owner.taps("Cancel", expecting="Nothing was merged")
    await turn(owner, model, "fix that", write("app.py", "price =2\n"))
    assert "commit hooks failed" in last_prompt(model)
    owner.send("/merge")
    await owner.card("Merge all of it", showing="hooks changed")
    await owner.taps("Merge all of it", expecting="Merged")

    assert (repository / "app.py").read_text() == "price = 2\n"
    assert git(repository, "log", "-1", "--format=%B").count("Change-Id: I1") == 1
    assert not outside.exists()
    assert not (quick_coder.worktree / ".husky/_").exists()


@pytest.mark.slow
async def test_hooks_that_cannot_be_confined_are_named(unstarted, quick_shop, model):
    unstarted.env["HYDRA_SANDBOX"] = "off"
    hook(quick_shop, "pre-commit", f"touch {quick_shop}/ran")
    owner = (await unstarted.start()).owner
    await turn(owner, model, "raise", edit("app.py", "1", "2"))
    assert "hooks were not run" in await owner.says("/merge", expecting="Merged")
    assert not (quick_shop / "ran").exists()


@pytest.mark.slow
async def test_every_commit_is_signed_as_configured_or_the_owner_is_asked(
    quick_coder, repository, model
):
    owner, key = quick_coder.owner, quick_coder.root / "key"
    subprocess.run([require("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    await turn(owner, model, "raise", edit("app.py", "1", "2"))
    commit(quick_coder.worktree, {}, "The agent's own")
    await turn(owner, model, "more", write("more", "m\n"))
    commit(repository, {"theirs": "t\n"})
    before = git(repository, "rev-parse", "HEAD")
    for setting in (("commit.gpgSign", "true"), ("gpg.format", "ssh"), ("user.signingKey", key)):
        git(repository, "config", *setting)

    await owner.says("/merge", expecting="Merged")

    new = git(repository, "rev-list", f"{before}..").split()
    assert ["SSH SIGNATURE" in git(repository, "cat-file", "-p", c) for c in new] == [True] * 3
    assert "Test: The agent's own" in git(repository, "log", "--format=%an: %s")

    git(repository, "config", "gpg.ssh.program", "false")
    await turn(owner, model, "again", edit("app.py", "2", "3"))
    owner.send("/merge")
    await owner.card("Use it", showing="gpg.ssh.program = false")
    await owner.taps("Use it")
    assert "not signed" in await owner.taps("Go on unsigned", expecting="Merged")


@pytest.mark.slow
async def test_an_ssh_command_is_used_only_if_it_was_there_before_the_agent(
    unstarted, github, quick_shop, model
):
    hook(unstarted.root, "ssh", f'for last; do :; done; cd {github.root}; exec sh -c "$last"', ".")
    git(quick_shop, "remote", "set-url", "origin", "git@127.0.0.1:acme/shop.git")
    git(quick_shop, "config", "core.sshCommand", unstarted.root / "ssh")
    owner = (await unstarted.start()).owner
    await turn(owner, model, "raise", edit("app.py", "1", "2"))
    await open_pr(owner)

    git(quick_shop, "config", "core.sshCommand", f"touch {quick_shop}/ran; false")
    await turn(owner, model, "again", edit("app.py", "2", "3"))
    await owner.taps("Push to #1")
    await owner.card("Use it", showing="touch")
    await owner.says("/no", expecting="not run")
    assert not (quick_shop / "ran").exists()


@pytest.mark.slow
async def test_a_file_under_lfs_is_a_pointer_in_the_sandboxs_git_and_is_uploaded(
    unstarted, github, quick_shop, model
):
    require("git-lfs"), require("bwrap")
    git(quick_shop, "lfs", "install", "--local")
    commit(quick_shop, {".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "an asset"})
    git(github.bare, "fetch", "--quiet", quick_shop, "main:main")
    owner = (await unstarted.start()).owner
    await owner.says("/check touch old.bin; git status --short | tr -d '\\n'")
    card = await turn(owner, model, "draw", write("new.bin", "a picture"))
    assert "passed. ?? new.bin" in card

    await open_pr(owner)

    (oid,) = github.large_files
    assert github.large_files[oid] == b"a picture"
    assert oid in git(github.bare, "show", "hydra/draw:new.bin")
