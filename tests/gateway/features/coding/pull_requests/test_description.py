"""The words of a pull request, and the card that shows them before anything is pushed."""

import pytest

from hydra_gateway.features.coding.pull_requests.conventions import conventions_at
from hydra_gateway.features.coding.pull_requests.description import (
    Description,
    issues_in,
    read_description,
)
from hydra_gateway.features.coding.pull_requests.replies import replies_in
from hydra_gateway.tools.workspace.git import Git
from tests.support.coding import GIT_ENVIRONMENT, commit, edit, git, make_repository
from tests.support.pull_requests import WORDS, open_pr, works, writers_prompt

RAISE = (edit("app.py", "1", "2"), "I forgot to define the constant.")


@pytest.mark.slow
async def test_revise_rewrites_the_words_and_draft_opens_a_draft(
    unstarted, site, quick_shop, model
):
    owner = (await unstarted.start()).owner
    model.script = works(*RAISE)
    await owner.says("/code raise the price", "Done.")
    commit(unstarted.worktree, {}, "wip")
    await owner.taps("Open PR")
    await owner.card("Open it", showing="wip")

    model.script = works(words=WORDS.replace("fix: raise", "Lift") + "\n<combine/>")
    await owner.taps("Revise", "What should change?")
    owner.send("say lift, in the commit too")
    await owner.card("Draft", showing="Lift the price")
    assert "<title>fix: raise" in writers_prompt(model)
    assert "say lift, in the commit too" in writers_prompt(model)
    await owner.taps("Draft", "Opened #1 as a draft")

    assert (
        git(site.bare, "log", "--format=%s", "main..hydra/raise-price") == "Lift the price to two"
    )
    assert (await site.pull(1))["draft"]
    await site.report(site.tip("hydra/raise-price"), "tests", "success")
    await owner.taps("Mark ready", "ready for review")
    await owner.card("Merge unreviewed")
    assert (await site.pull(1))["title"] == "Lift the price to two"


@pytest.mark.slow
async def test_work_that_changed_behind_a_preview_is_shown_again(
    unstarted, github, quick_shop, model
):
    bot = await unstarted.start()
    model.script = works(*RAISE)
    bot.owner.send("/code raise the price")
    await bot.owner.taps("Open PR")
    await bot.owner.card("Open it")
    (bot.worktree / "desk.py").write_text("")

    await bot.owner.taps("Open it")
    await bot.owner.taps("Push all of it")

    await bot.owner.card("Open it", showing="desk.py")
    assert git(github.bare, "branch", "--list", "hydra/*") == ""
    github.lost_answers = 1
    await bot.owner.taps("Open it", "Opened #1")


@pytest.mark.slow
async def test_with_no_usable_answer_the_words_are_plain_and_never_the_narration(
    unstarted, github, quick_shop, model
):
    owner = (await unstarted.start()).owner
    model.script = works(*RAISE, words="Sure, I can help with that!")
    owner.send("/code raise the price")
    await open_pr(owner)

    await owner.sees("The agent could not write this")
    assert (await github.pull(1))["title"] == "raise the price"
    pushed = git(github.bare, "log", "hydra/raise-price")
    assert "forgot" not in (await github.pull(1))["body"] + pushed


@pytest.mark.slow
async def test_a_used_up_budget_holds_no_push_back(unstarted, github, quick_shop, model):
    owner = (await unstarted.start()).owner
    model.script = works(*RAISE, cost=2)
    await owner.says("/budget 1")
    owner.send("/code raise the price")
    await open_pr(owner)
    model.script = works(*RAISE)
    (unstarted.worktree / "more.py").write_text("")
    asked = len(model.requests)

    owner.send("/pr")
    await owner.taps("Push all of it", "Pushed to #1")

    assert len(model.requests) == asked


@pytest.mark.slow
async def test_another_host_gets_a_push_and_a_link_and_github_gets_nothing(
    unstarted, github, quick_shop, model
):
    (ssh := unstarted.root / "ssh").write_text(
        f'#!/bin/sh\nfor last; do :; done; cd {github.root}; exec sh -c "$last"\n'
    )
    (hook := github.bare / "hooks/post-receive").write_text(
        "#!/bin/sh\necho '  https://localhost/acme/shop/-/merge_requests/new?x=1'\n"
    )
    for script in (ssh, hook):
        script.chmod(0o755)
    git(quick_shop, "remote", "set-url", "origin", "git@localhost:acme/shop.git")
    git(quick_shop, "config", "core.sshCommand", ssh)
    owner = (await unstarted.start()).owner
    model.script = works(*RAISE)
    owner.send("/code raise the price")

    await owner.taps("Open PR")
    await owner.card("Push it", showing="fix: raise the price to two")

    assert "/-/merge_requests/new?x=1" in await owner.taps(
        "Push it", "You can open its pull request"
    )
    assert git(github.bare, "show", "hydra/raise-price:app.py") == "price = 2"
    assert "nothing new" in await owner.says("/pr")
    await owner.says("/review PR #1", "only fetch and push")
    assert github.calls == []


@pytest.mark.slow
async def test_a_refused_workflow_file_names_the_scope(unstarted, github, quick_shop, model):
    (hook := github.bare / "hooks/pre-receive").write_text(
        "#!/bin/sh\necho 'refusing to allow an OAuth App to create or update workflow'; exit 1\n"
    )
    hook.chmod(0o755)
    owner = (await unstarted.start()).owner
    model.script = works(*RAISE)
    owner.send("/code raise the price")
    await open_pr(owner, "gh auth refresh -s workflow")


@pytest.mark.parametrize(
    "answer",
    [
        "<commit>Fix it</commit><title>T</title><body>B</body>",
        "```xml\n<commit>\nFix it\n</commit>\n<title>T</title>\n<body>\nB\n</body>\n```\nEnjoy!",
        "I will use <commit> tags.\n<commit>\nNo\n</commit>\nBetter:\n<commit>\n```\nFix it\n```\n"
        "</commit>\n\n<title>\nT\n</title>\n<body>\n<!-- Describe it\nhere -->\nB\n</body>",
        "<title>T</title>\n<body>B</body>\n<commit>Fix it\n\nCo-authored-by: A <a@b></commit>",
    ],
)
def test_the_words_are_found_in_what_models_really_answer(answer):
    assert read_description(answer, (), whole=True) == Description("Fix it", "T", "B")


def test_a_body_may_speak_of_html_and_closes_only_what_was_asked_for():
    body = "Sets the\n<title>x</title> and </body>. Fixes #1, fixes #2, closes a/b#1."
    found = read_description(
        f"<commit>Fix #2</commit>\n<title>T</title>\n<body>{body}</body>", {"1"}, whole=True
    )
    assert found == Description(
        "See #2", "T", "Sets the\n<title>x</title> and </body>. Fixes #1, See #2, See a/b#1."
    )
    assert read_description("<commit>Fix it</commit>", (), whole=True) is None


def test_the_issues_to_close_are_this_repositorys():
    said = ["fix issue #42", "do https://h/c/d/issues/8", "unlike https://h/a/b/issues/7, be brief"]
    assert issues_in(said, "a/b") == {42: True, 7: False}


@pytest.mark.parametrize(
    "start",
    [
        "Reply 2:",
        "**Reply 2:**",
        "**Reply 2**:",
        "- Reply to #2 (rev):",
        "### Reply 2\n",
        "`Reply 2:`",
    ],
)
def test_a_reply_is_found_however_it_is_dressed(start):
    reply = "`x` is done:\n\n```py\na\n\nb\n```\nThanks."
    assert replies_in(f"Done.\n\n{start} {reply}\n\nAll tests pass.") == {2: reply}


def test_a_repository_that_signs_off_gets_the_users_own_name(tmp_path):
    guide = "Be kind.\n\nCommit messages start with the area.\n"
    repository = make_repository(tmp_path / "r", {"docs/CONTRIBUTING.md": guide})
    for number in range(3):
        commit(repository, {"a": str(number)}, "net: mend\n\nSigned-off-by: Other <o@example.com>")

    found = conventions_at(Git(repository, GIT_ENVIRONMENT), "HEAD")

    assert found.sign_off == "Signed-off-by: Test <test@example.invalid>"
    assert found.guidance.strip() == "Commit messages start with the area."


async def test_a_members_pull_request_is_shown_to_an_owner(unstarted, github, shop, model):
    bot = await unstarted.start()
    await bot.admit(bot.friend)
    await bot.owner.says("/project share", "open to members")
    model.script = works(*RAISE)
    bot.friend.send("/code raise the price")

    await bot.friend.taps("Open PR", "owner's answer")

    card = await bot.owner.card("Open it", showing="a member")
    bot.friend.press_data(card.buttons["Open it"], on=bot.friend.messages[-1])
    await bot.friend.gets("not yours")
    await bot.owner.taps("Open it")
    await bot.friend.sees("Opened #1")


@pytest.mark.slow
async def test_with_no_token_and_no_login_the_setting_is_named(
    unstarted, github, quick_shop, model
):
    del unstarted.env["GITHUB_TOKEN"]
    owner = (await unstarted.start()).owner
    model.script = works(*RAISE)
    owner.send("/code raise the price")
    await owner.taps("Open PR", "Set GITHUB_TOKEN")
