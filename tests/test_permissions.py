"""What the real OpenCode may do, and who says so."""

import json

import pytest

from hydra_gateway.coding.shell_syntax import simple_commands
from tests.rig.model import Reply
from tests.support.coding import (
    bash,
    commit,
    edit,
    give_opencode,
    last_prompt,
    read,
    steps,
    tool_results,
    write,
)
from tests.support.people import button_data, labels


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

    assert (shop / "app.py").read_text() == "price = 1\n"
    assert not (shop / "made").exists()
    assert ["Not run" in result for result in tool_results(model)] == [True] * 4 + [False]


async def test_once_is_once_and_a_turn_is_one_turn(coder, shop, model):
    owner = coder.owner
    model.script = steps(*[bash("echo x >> count")] * 2, bash("echo y >> count"), "finished")

    owner.send("/code count")
    first = await owner.card("Allow once")
    assert "Always here" not in labels(first)  # A redirect always asks.
    await owner.taps("Allow once", expecting="→ Allow once")
    await owner.taps("Allow this turn", expecting="Done")
    assert (shop / "count").read_text() == "x\nx\ny\n"

    owner.send("/code again")
    await owner.card("Allow once")
    assert (shop / "count").read_text() == "x\nx\ny\n"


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
    assert not (shop / "c").exists()


async def test_the_card_shows_where_a_command_runs_and_what_hides_in_it(coder, shop, model):
    (shop / "sub").mkdir()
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
    data = button_data(card, "Allow once")

    coder.stranger.press_data(data, on=card)
    coder.friend.press_data(data, on=card)
    await coder.friend.gets("not yours")
    assert "Nothing here is waiting" in await coder.friend.says("/ok")
    assert not (shop / "count").exists()

    coder.owner.press_data(data, on=card)
    coder.owner.press_data(data, on=card)
    await coder.owner.sees("already been settled")
    await coder.owner.sees("Done")
    assert (shop / "count").read_text() == "x\n"
    assert coder.stranger.transcript == []


async def test_reading_outside_or_a_secret_file_asks_and_stop_ends_the_wait(coder, shop, model):
    (shop / ".env").write_text("PASSWORD=hunter2\n")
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
    assert not (shop / "wrong").exists()


async def test_a_long_edit_is_attached_whole_and_always_here_spares_agent_config(
    coder, shop, model
):
    lines = "".join(f"line {number}\n" for number in range(2000))
    model.script = steps(
        write("big.txt", lines), edit("app.py", "1", "3"), write(".git/hooks/pre-commit", "x"), "ok"
    )
    coder.owner.send("/code write")
    await coder.owner.taps("Always here")

    card = await coder.owner.card("Allow once", showing=".git/hooks/pre-commit")
    assert "Always here" not in labels(card)
    assert b"+line 1999\n" in coder.owner.files()["request.diff"]
    assert (shop / "app.py").read_text() == "price = 3\n"


async def test_a_projects_plugin_does_not_load_until_an_owner_trusts_it(coder, shop, model):
    marker = coder.root / "marker.txt"
    plugin = f"require('fs').writeFileSync({str(marker)!r}, 'x'); export default {{}}\n"
    commit(shop, {".opencode/plugin/mark.js": plugin})
    model.script = steps("finished")

    coder.owner.send("/code go")
    await coder.owner.taps("Don't start", expecting="not started")
    assert not marker.exists()

    coder.owner.send("/code go")
    await coder.owner.taps("Trust them", expecting="finished")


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
