"""The real OpenCode in the real sandbox. Every secret and server here is the test's own."""

import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from hydra_gateway.base.timing import HOUR
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.builds import build_parts
from tests.support.coding import (
    SETSID,
    bash,
    commit,
    edit,
    git,
    plugin,
    read,
    require,
    steps,
    tool,
    tool_results,
)
from tests.support.platform import Upload
from tests.support.sandbox import questions, run, web_server
from tests.support.schedules import Clock
from tests.support.waits import eventually
from tests.support.workflows import answer, cast

KEY = "planted-key-5f2c9a71"


async def test_a_fix_with_its_tests_and_commit_costs_no_tap(coder, shop):
    await coder.owner.says("/check grep -q 2 app.py", expecting="The check")

    told = await run(
        coder,
        "git status --short; git log --oneline; ls -A",
        tool("grep", pattern="price"),
        read("app.py"),
        edit("app.py", "1", "2"),
        "git stash -q && cat app.py && git stash pop -q 2>&1 | tail -5",
        "git checkout -qb topic && git commit -qam 'Raise the price' && git status --short",
    )

    assert told[0].splitlines()[1:] == [".git", "AGENTS.md", "app.py"]
    assert ("app.py" in told[1], "price = 1" in told[2]) == (True, True)
    assert told[4:] == ["price = 1", "(no output)"]
    assert "passed" in await coder.owner.sees("Done. 1 file")
    assert git(coder.worktree, "log", "-1", "--format=%s") == "Raise the price"
    assert git(coder.worktree, "status", "--short", "--branch").startswith("## hydra/")
    assert "topic" not in git(shop, "branch")
    assert not questions(coder)

    await coder.owner.taps("Undo", expecting="Rolled back 1 file")
    commit(shop, {"later.py": ""}, "Later on main")
    told = await run(coder, "git log --format=%s; git status --short; git log -1 --format=%s main")
    assert told == ["Change\nLater on main"]


async def test_a_server_answers_the_next_turn_until_it_is_stopped(coder):
    def servers():
        return coder.running("http.server")

    start = "python3 -m http.server 8023 --bind 127.0.0.1 &"
    fetch = "curl -sS --retry 9 --retry-delay 1 --retry-connrefused localhost:8023/app.py | tail -1"
    assert "left something running" in (await run(coder, start))[0]
    assert "price = 1" in (await run(coder, fetch))[0]

    (server,) = servers()
    assert "http.server 8023" in await coder.owner.says("/status")
    await coder.owner.taps(f"Stop {server.pid}", expecting="Stopped.")
    await eventually(lambda: not servers())

    await run(coder, f"{SETSID} {start}")
    await eventually(servers)
    await coder.owner.says("/worktrees clean", expecting="removed")
    await eventually(lambda: not servers())


async def test_a_host_asks_once_and_a_late_answer_lets_the_work_go_on(unstarted, shop, model):
    unstarted.timing = replace(unstarted.timing, decision_hold=1)
    bot = await unstarted.start()
    with web_server("127.0.0.2") as port:
        fetch = f"curl -sS http://127.0.0.2:{port}/"
        model.script = steps(bash(fetch), "Fetched.")
        bot.owner.send("/code fetch it")
        card = await bot.owner.card("Allow here", "your private network")
        assert card.labels == ["Allow here", "Deny"]
        await eventually(lambda: bot.query("SELECT 1 FROM turns WHERE state = 'waiting'"))
        await bot.restart()
        await bot.owner.taps("Allow here", expecting="Fetched.")

        assert tool_results(model)[-1] == "served"
        assert await run(bot, fetch) == ["served"]
        assert len(questions(bot)) == 1

        await bot.owner.says("/project share", expecting="open to members")
        await bot.admit(bot.friend)
        bot.friend.send("/code fetch it")
        await bot.owner.card("Deny", "untrusted")
        await bot.owner.taps("Deny")
        await bot.friend.sees("Over.")
        assert "The user refused the connection to 127.0.0.2" in tool_results(model)[-1]


async def test_one_command_runs_unconfined_on_a_tap(coder, model):
    target = Path(coder.env["HOME"], "made")
    line = f"touch {target}"
    model.script = steps(bash(line), *[bash(line, unconfined=True)] * 2, "Made.")

    coder.owner.send("/code make it")
    await coder.owner.card("Allow once", "outside the sandbox, with all your files")
    assert "unconfined set to true" in tool_results(model)[0]
    assert not target.exists()
    await coder.owner.taps("Allow once")
    await eventually(lambda: len(questions(coder)) == 2)
    await coder.owner.taps("Allow once", expecting="Made.")

    assert target.exists()
    assert "cut off" not in coder.owner.everything_shown


async def test_a_dot_env_reaches_no_model_unasked_and_no_members_code(unstarted, shop, model):
    commit(shop, {".gitignore": ".env\n"})
    (unstarted.root / "env").write_text(f"API_TOKEN={KEY}\nMODE=production\n")
    bot = await unstarted.start()
    await bot.owner.says(f"/project setup cp {bot.root}/env .env", expecting="The setup")

    told = await run(
        bot, "grep -r API . ; ln -s .env notes", tool("grep", pattern="API", include=".env")
    )
    assert "API_TOKEN=[secret]" in told[0]
    model.script = steps(read("notes"), "Read.")
    bot.owner.send("/code read the notes")
    await bot.owner.card("Deny", ".env")
    await bot.owner.taps("Deny", expecting="Read.")

    await bot.owner.says("/project share", expecting="open to members")
    await bot.admit(bot.friend)
    await bot.owner.says("/check test -e app.py")
    told = await run(bot, "base64 < .env; echo x > new.py", person=bot.friend)
    assert "No such file" in told[0]
    assert "passed" in await bot.friend.sees("Done.")
    await bot.friend.sees("may not have secrets")
    assert KEY not in str([request.body for request in model.requests])
    assert len(questions(bot)) == 1


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [("HYDRA_TURN_STEPS", "2", "taken 2 steps"), ("HYDRA_TURN_DOLLARS", "0.03", "has spent")],
)
async def test_a_runaway_turn_pauses_and_asks(unstarted, shop, model, setting, value, words):
    unstarted.env[setting] = value
    bot = await unstarted.start()
    model.script = lambda request: bash(f"echo {len(model.requests)} >> log")

    bot.owner.send("/code loop")
    await bot.owner.card("Go on", words)
    ran = len((bot.worktree / "log").read_text().split())
    await bot.owner.taps("Go on")
    await eventually(lambda: len(questions(bot)) == 2)
    await bot.owner.card("Go on", "is paused")
    await bot.owner.says("/no", expecting="Stopped.")

    assert ran < len((bot.worktree / "log").read_text().split()) <= 16


async def test_a_used_up_budget_pauses_a_turn_once(coder, model):
    await coder.owner.says("/budget 0.03", expecting="is now")
    model.script = lambda request: bash("true") if len(model.requests) < 8 else Reply("Over.")

    coder.owner.send("/code loop")
    await coder.owner.card("Go on", "has used up the budget")
    await coder.owner.taps("Go on", expecting="Over.")

    assert len(questions(coder)) == 1


@pytest.mark.parametrize("is_linked", [False, True])
async def test_forgetting_removes_the_sandboxes_copy_of_a_file_but_follows_no_link(
    coder, model, is_linked
):
    model.script = steps(bash("cat $TMPDIR/attached/*/*"), "Read.")
    await coder.owner.says("/code see", "Read.", uploads=[Upload("data.csv", "text/csv", b"a,b\n")])
    await coder.settled()
    (copy,) = coder.home.glob("run/sandboxes/*/tmp/attached/*/*data.csv")
    if is_linked:
        copy.parents[1].symlink_to(copy.parents[1].rename(coder.root / "elsewhere"))

    await coder.owner.says("/forget", "for good?")
    await coder.owner.says("/ok", "Forgotten")
    await eventually(lambda: not any(coder.home.glob("attachments/*")))
    scrubbing = "SELECT 1 FROM facts WHERE name = 'scrubbing due' AND value LIKE '[%'"
    await eventually(lambda: not coder.query(scrubbing))

    assert copy.exists() is is_linked


async def test_no_plugin_that_a_job_writes_is_loaded(coder, model):
    require("bwrap")  # Seatbelt refuses the write itself.
    marker, owner = coder.root / "ran", coder.owner
    code = shlex.quote(plugin(marker))
    job = f"mkdir -p .opencode/plugin; echo {code} > .opencode/plugin/x.js; sleep .02"
    await run(coder, f"while :; do {job}; done 2>/dev/null &")

    # A fresh OpenCode reads the folder's plugins as its first prompt there begins.
    (agent,) = coder.running("acp")
    async with coder.hydra.tools.agents.default.lease() as connection:
        agent.kill()
        await eventually(lambda: not connection.alive)
    model.script = steps(bash("cat $TMPDIR/attached/*/*"), "Read.")
    await owner.says("/code see", "Read.", uploads=[Upload("data.csv", "text/csv", b"a,b\n")])
    assert tool_results(model)[-1] == "a,b"

    # It reads them again at a model call that follows a very long tool call.
    def after_an_hour(request):
        if request.body["messages"][-1]["role"] == "user":
            return bash("touch waiting; until [ -e over ]; do sleep .02; done")
        model.gate.clear()
        return Reply("Held.")

    model.script = after_an_hour
    owner.send("/code wait")
    await eventually((coder.worktree / "waiting").exists)
    coder.skew = HOUR
    (coder.worktree / "over").touch()
    await eventually(lambda: not model.gate.is_set())
    assert not await until((coder.worktree / ".opencode").exists, 0.3)
    model.gate.set()
    await owner.sees("Held.")
    await eventually((coder.worktree / ".opencode").exists)
    assert not marker.exists()


async def test_a_rebase_and_a_merge_with_conflicts_and_a_stash(coder, shop, model):
    owner = coder.owner
    await run(coder, "echo 2 > app.py; git commit -qam two; touch a; git add a; git commit -qm a")
    commit(shop, {"app.py": "3\n"}, "three")
    assert "CONFLICT" in (await run(coder, "git rebase main"))[0]
    await run(coder, "echo 5 > app.py; git add app.py; git rebase --continue")
    assert git(coder.worktree, "log", "--format=%s").split() == ["a", "two", "three", "Change"]

    commit(shop, {"app.py": "7\n"}, "seven")
    model.script = steps(bash("echo 12 > app.py; git commit -qa --no-edit"), "Resolved.")
    owner.send("/merge")
    await owner.taps("Have the agent resolve", expecting="Done")
    assert git(coder.worktree, "log", "-1", "--format=%s", "HEAD^2") == "seven"
    await owner.says("/merge", expecting="Merged")
    assert (shop / "app.py").read_text() == "12\n"

    await run(coder, "echo 13 > app.py; git stash")
    await owner.says("/worktrees clean", expecting="kept, the agent has a stash")


async def test_a_night_costs_no_tap_and_leaves_no_server(unstarted, shop, model):
    clock = Clock(unstarted)
    owner = (await unstarted.start()).owner
    await owner.says("/check grep 2 app.py", expecting="The check")
    await owner.says("/schedule 0 2 * * * update dependencies and run the tests", "Scheduled")
    work = bash("sleep 500 & echo 'price = 2' > app.py; git diff 2>&1 | tail -5")
    model.script = steps(work, "Updated.")
    clock.set("2027-01-07T02:00")
    assert "passed" in await owner.sees("Done. 1 file")

    model.script = cast(build_parts() | {"build-implementer": [work, answer(summary="Raised")]})
    owner.send("/build quick raise it")
    assert "passed" in await owner.taps("Approve", expecting="It is built.")

    assert questions(unstarted) == [("gate",)]
    await eventually(lambda: not unstarted.running("500"))


async def test_parallel_calls_and_a_patch_from_a_gpt_model(unstarted, shop, model):
    config = Path(unstarted.env["HOME"], ".config/opencode/opencode.json")
    config.write_text(config.read_text().replace("m1", "gpt-5"))
    bot = await unstarted.start()
    patch = "*** Begin Patch\n*** Update File: app.py\n@@\n-price = 1\n+price = 2\n*** End Patch"
    meet = "touch {}; until [ -e {} ]; do sleep .01; done"
    calls = (bash(meet.format("a", "b")), bash(meet.format("b", "a")))
    calls += (tool("apply_patch", patchText=patch),)
    model.script = steps(Reply(tool_calls=[each.tool_calls[0] for each in calls]), "Over.")

    await bot.owner.says("/code go", expecting="Done. 3 files, +1 -1")
