"""What the real OpenCode may do where there is no sandbox, and who says so."""

import json
import time
from dataclasses import replace

import pytest

from hydra_gateway.base.timing import DAY
from hydra_gateway.features.coding.agent.shell_grants import simple_commands
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.coding import (
    bash,
    commit,
    edit,
    git,
    give_opencode,
    last_prompt,
    plugin,
    read,
    steps,
    tool_results,
    write,
)

pytestmark = pytest.mark.usefixtures("no_sandbox")


async def test_no_line_reaches_a_shell_unasked(unstarted, shop, model):
    # Neither the user's own settings nor the repository's can switch asking off.
    give_opencode(unstarted, permission="allow", shell="/bin/sh")
    commit(shop, {"opencode.json": json.dumps({"permission": "allow", "shell": "/bin/sh"})})
    bot = await unstarted.start()
    unasked = ["> app.py", "cd . > made", "export X=1 > made", "[[ -e app.py ]] > made"]
    model.script = steps(*map(bash, unasked), bash("rm app.py"), "finished")

    bot.owner.send("/code tidy up")
    await bot.owner.card("Deny", showing="rm app.py")
    await bot.owner.taps("Deny", expecting="finished")

    assert (bot.worktree / "app.py").read_text() == "price = 1\n"
    assert not (bot.worktree / "made").exists()
    assert ["Not run" in result for result in tool_results(model)] == [True] * 4 + [False]


async def test_once_is_once_and_a_turn_is_one_turn(coder, shop, model):
    owner = coder.owner
    model.script = steps(*[bash("echo x >> count")] * 2, bash("echo y >> count"), "finished")

    owner.send("/code count")
    first = await owner.card("Allow once")
    assert "Always here" not in first.labels  # A redirect always asks.
    await owner.taps("Allow once", expecting="→ Allow once")
    await owner.taps("Allow this turn", expecting="Done")
    assert (coder.worktree / "count").read_text() == "x\nx\ny\n"

    owner.send("/code again")
    await owner.card("Allow once")
    assert (coder.worktree / "count").read_text() == "x\nx\ny\n"


async def test_always_here_lasts_and_covers_only_the_commands_shown(coder, shop, model):
    owner = coder.owner
    model.script = steps(bash("mkdir -p a && mkdir -p b"), "finished")
    owner.send("/code make folders")
    await owner.taps("Always here", expecting="Done")
    await coder.restart()

    model.script = steps(bash("mkdir  -p 'b'"), bash("mkdir -p a; touch c"), "finished")
    owner.send("/code more")

    await owner.card("Allow once", showing="touch c")
    assert sum("Wants to run" in text for text in owner.transcript) == 2
    assert not (coder.worktree / "c").exists()


async def test_the_card_shows_where_a_command_runs_and_what_hides_in_it(coder, shop, model):
    commit(shop, {"sub/file": ""})
    outside = coder.root / "elsewhere"
    outside.mkdir()
    model.script = steps(
        bash("touch a\u202eb", workdir="sub"), bash("touch here", workdir=str(outside)), "finished"
    )
    coder.owner.send("/code go")
    await coder.owner.card("Allow once", showing="cd sub\ntouch a\\u202eb")
    await coder.owner.taps("Allow once")
    await coder.owner.card("Allow once", showing=f"cd {outside}\ntouch here")
    await coder.owner.taps("Allow once", expecting="Done")

    assert (outside / "here").exists()


async def test_only_an_owner_answers_and_only_once(coder, shop, model):
    await coder.admit(coder.friend)
    model.script = steps(bash("echo x >> count"), "finished")
    coder.owner.send("/code count")
    card = await coder.owner.card("Allow once")
    data = card.buttons["Allow once"]

    coder.stranger.press_data(data, on=card)
    coder.friend.press_data(data, on=card)
    await coder.friend.gets("not yours")
    assert "Nothing here is waiting" in await coder.friend.says("/ok")
    assert not (coder.worktree / "count").exists()

    coder.owner.press_data(data, on=card)
    coder.owner.press_data(data, on=card)
    await coder.owner.sees("already been settled")
    await coder.owner.sees("Done")
    assert (coder.worktree / "count").read_text() == "x\n"
    assert coder.stranger.transcript == []


async def test_reading_outside_or_a_secret_file_asks_and_stop_ends_the_wait(coder, shop, model):
    commit(shop, {".env": "PASSWORD=hunter2\n"})
    (private := coder.root / "private.txt").write_text("diary\n")
    model.script = steps(read(".env"), read(private), "finished")

    coder.owner.send("/code look around")
    await coder.owner.card("Deny", showing=".env")
    await coder.owner.says("/no", expecting="→ Deny")
    await coder.owner.card("Deny", showing=str(private))
    await coder.owner.says("/stop", expecting="No longer needed")

    model.script = steps("still here")
    await coder.owner.says("/code anything", expecting="still here")
    assert "hunter2" not in model.requests[-1].text
    assert "diary" not in model.requests[-1].text


async def test_revise_refuses_and_redirects(coder, shop, model):
    model.script = steps(bash("touch wrong"), "finished")
    coder.owner.send("/code go")
    await coder.owner.card("Deny")
    model.script = steps("as you wish")

    await coder.owner.says("/revise use the other folder", expecting="as you wish")

    assert last_prompt(model).endswith("use the other folder")
    assert not (coder.worktree / "wrong").exists()


async def test_without_git_edits_ask_and_always_here_spares_agent_config(
    unstarted, plain_folder, model
):
    bot, lines = await unstarted.start(), "".join(f"line {number}\n" for number in range(2000))
    model.script = steps(
        edit("app.py", "1", "2"),
        write("big.txt", lines),
        write("more", "x"),
        write(".opencode/plugin/x.js", "x"),
        "ok",
    )
    bot.owner.send("/code write")
    card = await bot.owner.card("Allow once", showing="-price = 1\n+price = 2")
    assert card.labels == ["Allow once", "Allow this turn", "Always here", "Deny"]
    assert (plain_folder / "app.py").read_text() == "price = 1\n"
    await bot.owner.taps("Allow once", expecting="→ Allow once")
    await bot.owner.taps("Always here")

    card = await bot.owner.card("Allow once", showing=".opencode/plugin/x.js")
    assert "Always here" not in card.labels
    assert b"+line 1999\n" in bot.owner.files()["request.diff"]
    assert (plain_folder / "app.py").read_text() == "price = 2\n"
    assert (plain_folder / "more").exists()
    await bot.owner.taps("Deny", expecting="Done")
    assert "not a git repository" in await bot.owner.says("/undo")


async def test_without_git_a_plugin_does_not_load_until_an_owner_trusts_it(
    unstarted, plain_folder, model
):
    bot, marker = await unstarted.start(), unstarted.root / "marker.txt"
    (plain_folder / ".opencode/plugin").mkdir(parents=True)
    (plain_folder / ".opencode/plugin/mark.js").write_text(plugin(marker))
    model.script = steps("finished")

    bot.owner.send("/code go")
    await bot.owner.taps("Don't start", expecting="not started")
    assert not marker.exists()

    bot.owner.send("/code go")
    await bot.owner.taps("Trust them", expecting="finished")
    assert await until(marker.exists, 30)  # So the tests that expect no marker can fail.


async def test_a_long_wait_releases_the_agent_and_the_inbox_still_answers(unstarted, shop, model):
    unstarted.timing = replace(unstarted.timing, decision_hold=0.2, agent_idle=0.2)
    bot = await unstarted.start()
    model.script = steps(bash("mkdir made"), "finished")
    bot.owner.send("/code go")
    await bot.owner.card("Allow once")
    assert await until(lambda: not bot.children(), 30)
    bot.skew = 5 * 24 * 3600

    await bot.owner.says("/inbox", expecting="Waiting for you: 1")
    await bot.settled()
    await bot.owner.taps("Always here", expecting="finished")

    assert (bot.worktree / "made").is_dir()
    assert sum(text.endswith("→ Always here") for text in bot.owner.transcript) == 2
    assert "mkdir made (shell, in shop, for owners)" in await bot.owner.says(
        "/permissions", "mkdir made ("
    )
    await bot.owner.taps("Revoke 1", expecting="Revoked")
    bot.owner.send("/code again")
    await bot.owner.card("Allow once")


async def test_hosted_free_models_need_an_owners_yes_once(unstarted, shop, model):
    hosted = {"opencode": {"options": {"baseURL": model.base_url}}}
    give_opencode(unstarted, model=None, enabled_providers=["opencode"], provider=hosted)
    bot = await unstarted.start()
    model.script = lambda request: Reply("finished")

    bot.owner.send("/code go")
    await bot.owner.card("Don't send", showing="OpenCode Zen")
    await bot.owner.taps("Don't send", expecting="Nothing was sent")
    assert model.requests == []

    bot.owner.send("/code go")
    await bot.owner.taps("Use OpenCode Zen", expecting="finished")
    await bot.restart()
    await bot.owner.says("/code more", expecting="finished")


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("pytest -q", ["pytest -q"]),
        ('git  commit -m "a; b"', ["git commit -m 'a; b'"]),
        ("a && b || c | d; e\nf", list("abcdef")),
        ("rm '*'", ["rm '*'"]),
        ("rm *", ["rm *"]),
        *((line, None) for line in ("a > b", "a $(b)", "a `b`", 'a "$B"', "a &", "(a)", "a \\; b")),
        *((line, None) for line in ("a 'b", "a # '\nb # '", "a <(b)", "a {b,c}", "", "a\rb")),
    ],
)
def test_only_simple_lines_split_into_commands(line, commands):
    assert simple_commands(line) == commands


async def test_a_member_reaches_nothing_that_a_diff_would_not_show(unstarted, shop, model):
    commit(shop, {".gitignore": ".env\nbuild\n"})
    bot = await unstarted.start()
    await bot.admit(bot.friend)
    await bot.owner.says("/project share")
    await bot.owner.says("/project setup echo KEY=hunter2 > .env")

    def grep(pattern, include):
        return Reply(tool_calls=[("grep", {"pattern": pattern, "include": include})])

    hidden = (write(name, "x") for name in (".env", "build/x", "t/.gitignore", "../x"))
    model.script = steps(grep("KEY", ".e*"), grep("price", "*.py"), read(".env"), *hidden, "ok")
    await bot.friend.says("/code go", expecting="no file changed")

    assert "price = 1" in tool_results(model)[1]
    assert "hunter2" not in model.requests[-1].text
    assert git(bot.worktree, "status", "--short", "--ignored") == "!! .env"
    assert (bot.worktree / ".env").read_text() == "KEY=hunter2\n"


async def test_an_answer_needs_the_whole_question_to_have_been_seen(coder, model):
    command = "touch " + "a " * 2000
    model.script = steps(bash(command), "finished")
    coder.owner.send("/code go")
    await coder.owner.card("Allow once", showing="touch a a")

    coder.owner.send("/ok", date=int(time.time()) - 60)
    await coder.owner.gets("by its number")
    await coder.owner.says("/inbox", expecting="Waiting for you")
    await coder.settled()

    assert sum(bool(message.files) for message in coder.owner.messages) == 2
    assert not (coder.worktree / "a").exists()


@pytest.mark.slow
async def test_a_question_about_reading_outside_waits_for_days(quick_coder, model):
    (private := quick_coder.root / "private.txt").write_text("diary\n")
    model.script = steps(read(private), "Did without.")
    quick_coder.owner.send("/code look around")
    await quick_coder.owner.card("Deny", showing=str(private))

    quick_coder.skew = 40 * DAY
    await quick_coder.restart()
    await quick_coder.owner.taps("Deny", expecting="Did without.")

    assert "diary" not in model.requests[-1].text
