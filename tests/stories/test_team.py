"""A team afternoon: Slack, then Telegram, with the real OpenCode and then the real Copilot CLI."""

from dataclasses import replace

import pytest

from tests.rig.github import GitHub
from tests.rig.model import Reply
from tests.support.bot import pairing_code
from tests.support.coding import (
    bash,
    commit,
    git,
    give_copilot,
    give_opencode,
    last_prompt,
    make_repository,
    steps,
)
from tests.support.waits import eventually

TABLE = "Two date tests fail.\n\n| test | cause |\n|-|-|\n| leap | February |"


@pytest.fixture
async def hydra(everywhere):
    del everywhere.env["DISCORD_TOKEN"], everywhere.platforms["discord"]
    shop = make_repository(everywhere.root / "shop", {"app.py": "price = 1\n"})
    git(shop, "switch", "--quiet", "--create", "feature")
    commit(shop, {"dates.py": "broken = True\n"})
    git(shop, "switch", "--quiet", "main")
    give_opencode(everywhere)
    give_copilot(everywhere)
    everywhere.timing = replace(everywhere.timing, agent_probe=0.2, ci_poll=0.05, task_wake=0.05)
    async with GitHub(everywhere.root / "github") as github:
        git(everywhere.root, "clone", "--quiet", "--bare", shop, github.bare)
        git(shop, "remote", "add", "origin", github.clone_url)
        github.open_pull(418, "feature", "Add dates", "Adds date parsing.")
        everywhere.github = github
        everywhere.env |= {"GITHUB_TOKEN": github.token, "GITHUB_API_URL": github.url}
        everywhere.env["HYDRA_WORKDIR"] = str(shop)
        yield await everywhere.start()


def is_second(request):
    return request.body["model"] == "second-model"


async def test_a_team_afternoon(hydra, model):
    github, slack, on_telegram = hydra.github, hydra.platforms["slack"], hydra.owner
    owner, colleague = hydra.owner.on("slack"), hydra.friend.on("slack")
    channel, theirs = slack.new_group(), github.tip("feature")
    await owner.at(channel).says("/enable", "Enabled", mention=True)
    await owner.says("!project share", "open to members")

    code = pairing_code(await colleague.says("can you look at PR #418?"))
    asking = await on_telegram.card("Member")
    assert (asking.silent, list(asking.buttons)) == (False, ["Guest", "Member", "Deny"])
    await owner.taps("Member", "→ Member")
    await colleague.sees("You are in")
    await owner.says(f"!approve slack {code}", "Nobody")
    await hydra.admit(hydra.stranger.on("slack"))  # With /approve, typed.
    assert (model.requests, github.calls) == ([], [])

    model.script = steps(TABLE)
    in_channel = colleague.at(channel)
    await in_channel.says("PR #418 why is CI red?", "Two date tests", mention=True)
    assert in_channel.watching != channel
    friend, in_thread = colleague.at(in_channel.watching), owner.at(in_channel.watching)
    await friend.sees("test  cause\n----  --------\nleap  February")
    assert "why is CI red?" in last_prompt(model)
    worktree = hydra.worktree
    assert worktree.is_relative_to(hydra.home)
    assert git(worktree, "rev-parse", "HEAD") == theirs

    outside = (bash(f"echo {word} >> tried", unconfined=True) for word in ("one", "two"))
    model.script = steps(bash("echo inside > tried"), *outside, "Not yet.")
    friend.send("fix it and push")
    await owner.card("Allow once", "echo one")
    await friend.taps("Allow once", "not yours")
    await friend.says("!computer take a screenshot", "for owners")
    assert (worktree / "tried").read_text() == "inside\n"

    stale = pairing_code(await owner.says("!link", "link code"))
    hydra.skew += 601
    await on_telegram.says(f"/link {stale}", "not a valid code")
    code = pairing_code(await owner.says("!link", "link code"))
    await on_telegram.says(f"/link {code}", "Linked with")
    await on_telegram.says(f"/link {code}", "not a valid code")
    hydra.skew = 0

    await in_thread.taps("Allow once", "echo two")
    await in_thread.says("!handoff telegram", "Carry on there")
    summary = await on_telegram.sees("Handed off from Slack")
    for words in ("Goal:", "418", "fix it and push", "1 file", "Open questions: 1"):
        assert words in summary
    await eventually(lambda: "echo two" in on_telegram.messages[-1].text)
    await on_telegram.taps("Allow once", "Done. 1 file")

    # No other agent can be held to a member's limits, so one is offered only for an owner's turn.
    def out_of_quota(request):
        if is_second(request):
            fix = bash("echo 'broken = False' > dates.py; rm tried", description="Fix")
            return steps(fix, "Fixed.")(request)
        return Reply("Usage limit reached", status=429, headers={"Retry-After": "7200"})

    model.script = out_of_quota
    await on_telegram.says("/check grep False dates.py")
    on_telegram.send("go ahead")
    limit = await on_telegram.card("Wait")
    assert ("Usage limit reached" in limit.text, limit.silent) == (True, False)
    assert set(limit.buttons) == {"Continue with Copilot CLI", "Wait", "Stop"}
    assert not any(map(is_second, model.requests))

    await on_telegram.taps("Continue with Copilot CLI", "broken = False")
    for words in ("why is CI red?", "fix it and push", "Adds date parsing."):
        assert words in model.requests[-1].text
    await on_telegram.taps("Allow once", "Done. 2 files")
    result = await on_telegram.card("Push to #418", "passed")
    assert (result.silent, {"Diff", "Push to #418"} < set(result.buttons)) == (False, True)
    assert (worktree / "dates.py").read_text() == "broken = False\n"

    await on_telegram.taps("Push to #418", "Pushed to #418")
    assert git(github.bare, "rev-parse", "feature^") == theirs
    assert git(github.bare, "show", "feature:dates.py") == "broken = False"
    pushes = [line for line in github.command_lines if "git push" in line]
    assert pushes
    assert not any(mark in line for line in pushes for mark in ("--force", " -f", " +"))
    passed = {"name": "tests", "status": "completed", "conclusion": "success", "output": {}}
    passed["id"] = 1
    github.check_runs[github.tip("feature")] = [passed]
    await on_telegram.sees("CI passed on #418")

    model.script = lambda request: Reply("never finished", hang_after=1)
    await colleague.says("!schedule * * * * * hello", "Scheduled")
    colleague.send("tell me a story")
    await colleague.card("Stop")
    await owner.says(f"!revoke slack {colleague.id}", "no longer")
    await eventually(lambda: model.requests[-1].abandoned)
    calls = len(model.requests)
    friend.send("!code one more thing")
    await colleague.taps("Run now")
    hydra.skew += 120
    await owner.says("!status", "Turns running: 0")
    assert (len(model.requests), hydra.query("SELECT 1 FROM tasks")) == (calls, [])
    assert [each.silent for each in on_telegram.messages if "CI passed" in each.text] == [False]
