"""Crossing the sandbox's boundary: by a tap, by /sandbox, or because there is none.

No name is looked up and no connection leaves loopback. A check runs in the sandbox whatever the
agent, so those tests use the quick one.
"""

import socket
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from tests.rig import mcp_server
from tests.support.coding import bash, give_opencode, steps, tool, tool_results, write
from tests.support.sandbox import questions, run, web_server
from tests.support.waits import eventually

ALLOWED = "was not found"
"""What the proxy says of a name that it was allowed to look up."""


def resolve_with(bot, **addresses):
    looked_up = []

    async def resolve(name):
        looked_up.append(name)
        if not (address := addresses.get(name.partition(".")[0])):
            raise socket.gaierror
        return [address]

    bot.parts[Sandboxes].resolve = resolve
    return looked_up


async def begin(bot):
    bot.model.script = steps(write("new.py", "x"), "Written.")
    await bot.owner.says("/code write", expecting="Done")


def reach(*names):
    return "; ".join(f"curl -sS http://{name}.invalid/" for name in names)


@pytest.mark.slow
async def test_each_answer_about_a_public_host(quick_coder):
    bot, owner = quick_coder, quick_coder.owner
    looked_up = resolve_with(bot, printer="127.0.0.2")
    await begin(bot)
    await owner.says(f"/check {reach('a', 'b', 'c', 'c', 'd', 'e', 'c', 'printer')}; false")

    owner.send("/verify")
    card = await owner.card("Deny", "a.invalid")
    assert card.labels == ["Allow here", "Allow everywhere", "Any host this turn", "Deny"]
    assert not looked_up
    for label, name in zip(
        ("Allow here", "Allow everywhere", "Deny", "Any host this turn"), "abcd", strict=True
    ):
        await owner.card(label, f"{name}.invalid")
        await owner.taps(label)
    card = await owner.card("Deny", "printer.invalid. That is on this machine or your private")
    assert card.labels == ["Allow here", "Deny"]
    await owner.taps("Deny")

    assert "did not let it reach c.invalid, or reach printer.invalid" in await owner.sees("❌")
    assert set(looked_up) == {f"{name}.invalid" for name in ("a", "b", "d", "e", "printer")}
    assert len(questions(bot)) == 5
    assert "Hosts: a.invalid, b.invalid" in await owner.says("/sandbox", "is on")
    assert "b.invalid (host, in every project" in await owner.says("/permissions")

    await owner.says("/sandbox host HTTPS://Printer.invalid/x", expecting="printer.invalid")
    await owner.says(f"/check {reach('a', 'b', 'printer', 'd')}")
    owner.send("/verify")
    await owner.card("Deny", "private network")
    await owner.taps("Deny")
    await owner.card("Deny", "d.invalid")


@pytest.mark.slow
async def test_a_check_says_what_the_sandbox_refused_and_a_button_mends_it(quick_coder):
    bot, owner = quick_coder, quick_coder.owner
    (data := Path(bot.env["HOME"], "data")).mkdir()
    (data / "rates").write_text("rates\n")
    await begin(bot)
    with web_server() as port:
        check = f"cat ~/data/rates && curl -sS localhost:{port} && echo 1 > {data}/out"
        await owner.says(f"/check {check}")

        assert f"did not let it read {data}/rates" in await owner.says("/verify", "❌")
        assert f"reach local port {port}" in await owner.taps("Allow that", "❌")
        assert f"did not let it write {data}" in await owner.taps("Allow that", "❌")
        await owner.taps("Check unconfined", "passed")
        (data / "out").unlink()
        await owner.says("/verify", "❌")
        await owner.taps("Allow that", "passed")

    assert (data / "out").exists()
    await owner.says(f"/check cat {bot.home}/hydra.db")
    assert "did not let it" not in await owner.says("/verify", "❌")


@pytest.mark.slow
async def test_what_sandbox_refuses_to_open(quick_coder):
    for line, words in {
        "read ~": "whole home",
        f"write {quick_coder.home}": "Hydra's own files",
        "read data": "a path that exists",
        "write /dev": "its own /proc and /dev",
        "port 80": "from 1024",
        "host *.example.invalid": "full name of one host",
        "read": "Use it like this",
    }.items():
        assert words in await quick_coder.owner.says(f"/sandbox {line}", words)
    assert not quick_coder.query("SELECT 1 FROM rules")


async def test_opening_it_and_switching_it_in_mid_session(coder, model):
    owner, home = coder.owner, Path(coder.env["HOME"])
    for name in ("data", "out"):
        (home / name).mkdir()
    with web_server() as port:
        tries = (
            f"ls {home}/data",
            f"touch {home}/data/x",
            "touch ~/out/x",
            f"curl localhost:{port}",
        )
        line = "; ".join(f"{each} >/dev/null 2>&1; echo $(($? == 0))" for each in tries)
        assert await run(coder, line) == ["0\n0\n0\n0"]
        for opening in ("read ~/data", "write ~/out", f"port {port}"):
            await owner.says(f"/sandbox {opening}", "is on")
        assert await run(coder, line) == ["1\n0\n1\n1"]

    await owner.says("/sandbox off", "is off")
    await owner.says("/permissions allow ls *", "runs unasked")
    model.script = steps(bash("ls -A ~ 2>&1 | tail -5"), bash("touch ~/x"), "Asked.")
    owner.send("/code go")
    await owner.card("Deny", "touch ~/x")
    assert ".config" in tool_results(model)[-1]
    await owner.taps("Deny", "Asked.")

    await owner.says("/sandbox on", "is on")
    assert await run(coder, "touch ~/x") == ["(no output)"]
    assert (len(questions(coder)), (home / "x").exists()) == (1, False)


async def test_a_command_that_does_without_a_host_is_not_held_up(unstarted, shop, model):
    unstarted.timing = replace(unstarted.timing, decision_hold=1)
    bot = await unstarted.start()
    resolve_with(bot)
    calls_home = "curl -s http://stats.invalid/ & sleep 0.3; kill $!; echo built"
    assert (await run(bot, calls_home, "sleep 1; echo tested"))[1] == "tested"
    assert "stats.invalid, which the user has not allowed yet" in tool_results(model)[0]
    await bot.owner.sees("No longer needed")

    model.script = steps(bash("curl -sS -m 0.3 http://index.invalid/ 2>&1 | tail -5"), "Fetched.")
    bot.owner.send("/code fetch")
    await eventually(lambda: bot.query("SELECT 1 FROM turns WHERE state = 'waiting'"))
    await bot.owner.taps("Allow here", "Fetched.")
    assert ALLOWED in tool_results(model)[-1]


async def test_a_skill_loads_unasked_and_a_card_shows_a_servers_arguments(unstarted, shop, model):
    command = [sys.executable, "-I", mcp_server.__file__, str(unstarted.root / "log")]
    give_opencode(unstarted, mcp={"crm": {"type": "local", "command": command}})
    (skill := Path(unstarted.env["HOME"], ".config/opencode/skills/deploy")).mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: deploy\ndescription: Deploys\n---\nCarefully.\n")
    owner = (await unstarted.start()).owner
    await owner.says("/permissions allow crm_lookup *", "unasked")
    uses = (
        tool("crm_lookup", who="Ada"),
        tool("skill", name="deploy"),
        tool("crm_erase", who="Ada"),
    )
    model.script = steps(*uses, tool("crm_erase", who="Bo"), bash("id", unconfined=True), "Over.")

    owner.send("/code go")
    await owner.card("Allow this turn", 'use crm_erase:\n\n{\n "who": "Ada"')
    await owner.taps("Allow this turn")

    await owner.card("Deny", "outside the sandbox")  # That yes was to no such thing.
    assert len(questions(unstarted)) == 2
    assert "Carefully." in tool_results(model)[1]


async def test_after_a_failed_probe_owners_are_told_once_and_commands_ask(unstarted, shop, model):
    if sys.platform != "linux":
        pytest.skip("it stands in for bubblewrap")
    (refusing := unstarted.root / "bin" / "bwrap").parent.mkdir()
    refusing.write_text(
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    )
    refusing.chmod(0o700)
    unstarted.env["PATH"] = f"{refusing.parent}:{unstarted.env['PATH']}"
    bot, model.script = await unstarted.start(), steps(bash("touch made"), "Made.")

    bot.owner.send("/code make it")
    await bot.owner.card("Allow once", "touch made")
    assert not (bot.worktree / "made").exists()
    await bot.owner.taps("Allow once", "Done. 1 file")
    await bot.restart()

    assert "uid map" in await bot.owner.says("/sandbox", "every command asks")
    assert sum("so commands ask first. bwrap:" in text for text in bot.owner.transcript) == 1
