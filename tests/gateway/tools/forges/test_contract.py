"""The forge protocol, the same on a real Gitea and on the GitHub stand-in."""

import pytest

from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import load_settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.tools.forges.hosts import Forges, RemoteAddress
from hydra_gateway.tools.forges.protocol import ForgeError, Verdict
from tests.rig.gitea import WORKFLOW
from tests.support.coding import commit, git
from tests.support.openapi import faults_in

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


@pytest.fixture
async def forge(site, tmp_path):
    forges = Forges(load_settings({"HOME": str(tmp_path), **site.settings}), Redactor(), Timing())
    yield forges.at(RemoteAddress.parse(site.clone_url))
    await forges.close()


def hold_to_openapi(site):
    if site.name == "GitHub":
        assert faults_in(site.exchanges) == []


async def test_issues_come_whole_and_by_label(site, forge):
    first = await site.open_issue("Crash", "It crashes.", "hydra", PICTURE)
    for number in range(5):
        await site.comment(first, f"me too {number}")
    others = [await site.open_issue(f"More {n}", "", "hydra") for n in range(3)]
    await site.open_issue("Other", "", "docs")

    issue = await forge.issue(first)

    assert (issue.title, issue.text, issue.author) == ("Crash", "It crashes.", "rev")
    assert [each.text for each in issue.comments] == [f"me too {n}" for n in range(5)]
    assert [await forge.picture(each) for each in issue.pictures] == [PICTURE]
    assert sorted(each.number for each in await forge.issues("hydra")) == [first, *others]
    assert await forge.issues("no such label") == []
    with pytest.raises(ForgeError, match="is not on"):
        await forge.picture(f"{site.url}/api/v1/user")
    with pytest.raises(ForgeError, match="answered 404"):
        await forge.issue(99)
    hold_to_openapi(site)


async def test_a_branchs_ci_has_the_newest_word_of_every_check(site, forge):
    head = site.tip(branch := await forge.default_branch())
    assert not (await forge.branch_ci(branch)).finished
    for name in "abcde":
        await site.report(head, name, "pending")
    assert not (await forge.branch_ci(branch)).finished
    for name in "abcde":
        await site.report(head, name, "failure" if name in "ae" else "success")

    ci = await forge.branch_ci(branch)

    assert (ci.commit, ci.finished, len(ci.checks)) == (head, True, 5)
    assert sorted(each.name for each in ci.failed) == ["a", "e"]
    hold_to_openapi(site)


async def test_a_pull_request_from_draft_to_merge(site, forge, repository):
    git(repository, "switch", "--quiet", "--create", "work")
    commit(repository, {"app.py": "price = 2\n", **WORKFLOW})
    site.push(repository, "work")
    head = site.tip("work")

    pull = await forge.open_pull("work", "main", "Raise", "Because.", True)
    assert (pull.draft, pull.head_commit, pull.fork_url) == (True, head, None)
    assert (await forge.open_pull("work", "main", "Again", "", False)).number == pull.number
    await forge.mark_ready(pull.number)
    assert await site.pull(1) == {
        "title": "Raise",
        "body": "Because.",
        "draft": False,
        "merged": False,
    }

    await site.run_job(head, "app.py:1: error: Name 'two' is not defined", passes=False)
    (check,) = (await forge.ci(head)).failed
    assert "Name 'two' is not defined" in (await forge.failure(head, check)).log
    assert check.url.startswith("http")

    await site.review(1, "object", "Not yet.", [("app.py", 1, "Why two?")])
    await site.review(1, "approve", by="stranger")
    await site.comment(1, "And the docs?")
    discussion = await forge.discussion(1)
    assert discussion.verdicts == (Verdict("rev", False, head),)
    _, on_a_line, general = discussion.comments
    assert (on_a_line.path, on_a_line.line, on_a_line.text) == ("app.py", 1, "Why two?")
    await forge.reply(1, on_a_line, "Postage.")
    await forge.reply(1, general, "None needed.")
    await site.review(1, "approve")
    await site.review(1, "comment", "One more thought.")
    discussion = await forge.discussion(1)
    assert discussion.verdicts == (Verdict("rev", True, head),)
    mine = [each for each in discussion.comments if each.author == await forge.login()]
    assert [(each.text, each.thread) for each in mine] == [
        ("Postage.", on_a_line.thread),
        ("> And the docs?\n\nNone needed.", 0),
    ]

    await site.allow_only("merge")
    assert await forge.merge_method("main") == "merge"
    with pytest.raises(ForgeError, match="answered 409"):
        await forge.merge(1, site.tip("main"), "merge")
    await forge.merge(1, head, "merge")
    assert (await forge.pull(1)).merged
    assert git(site.bare, "rev-parse", "main^2") == head
    hold_to_openapi(site)


def test_the_comparison_with_the_openapi_finds_what_is_made_up():
    pulls = "/repos/a/b/pulls"
    made_up = [
        ("GET", "/repos/a/b/nothing", {}, None, 200, {}),
        ("GET", pulls, {"state": "ajar"}, None, 200, []),
        ("GET", f"{pulls}/1", {}, None, 200, {"into": "main"}),
        ("POST", pulls, {}, {"head": "work"}, 201, {}),
    ]
    assert len(faults_in(made_up)) == len(made_up)
