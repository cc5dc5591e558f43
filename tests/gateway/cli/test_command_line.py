import asyncio
import os
import signal
import subprocess

import pytest

from hydra_gateway.base.settings import load_settings
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.rig.process import Launch, Process
from tests.support.bot import EXECUTABLE
from tests.support.coding import bash, require, steps


@pytest.mark.slow
async def test_piped_lines_are_answered_in_order_and_then_it_exits(unstarted):
    status, output = await unstarted.run("chat", typed="\ufeffhi\r\n\n/new\nthanks \x1b[2J")
    assert (status, output) == (0, "re: hi\nStarting afresh.\nre: thanks \ufffd[2J\n")


async def test_a_question_can_be_answered_by_a_later_pipe(unstarted, shop, model):
    model.script = steps(bash("echo x >> count", unconfined=True), "finished")

    status, output = await unstarted.run("chat", typed="/code count\n")
    assert status == 0
    assert "echo x >> count\n  [Allow once] /ok 1 once" in output
    assert unstarted.children() == []

    status, output = await unstarted.run("chat", typed="/ok\n")
    assert "finished" in output
    assert (unstarted.worktree / "count").read_text() == "x\n"


@pytest.mark.slow
async def test_with_no_token_the_default_is_chat_and_run_says_what_is_missing(unstarted):
    del unstarted.env["TELEGRAM_BOT_TOKEN"]
    assert await unstarted.run(typed="hi\n") == (0, "re: hi\n")

    unstarted.env["HYDRA_START_SCRIPT"] = "/my code/start.sh"
    status, output = await unstarted.run("run")
    assert (status, output.count("\n")) == (os.EX_CONFIG, 1)
    assert "TELEGRAM_BOT_TOKEN" in output
    assert "Run '/my code/start.sh' init" in output


@pytest.mark.slow
async def test_a_rejected_token_stops_the_start_with_one_message(unstarted):
    unstarted.env["TELEGRAM_BOT_TOKEN"] = "1:wrong-but-secret"
    status, output = await unstarted.run("run")

    assert (status, output.count("\n")) == (os.EX_CONFIG, 1)
    assert "TELEGRAM_BOT_TOKEN" in output
    assert "wrong-but-secret" not in output + unstarted.log


@pytest.mark.slow
async def test_a_folder_that_cannot_be_looked_in_is_named(unstarted):
    hidden = f"/{'x' * 300}/folder"  # Unlike a mode, this stops root too.
    (problem,) = load_settings(unstarted.env | {"HYDRA_WORKDIR": hidden}).problems
    assert problem.message.startswith("HYDRA_WORKDIR should be a folder that Hydra can reach")

    unstarted.env["HYDRA_HOME"] = hidden
    status, output = await unstarted.run()
    assert (status, output.count("\n")) == (os.EX_CONFIG, 1)
    assert output.startswith(f"Cannot look in {hidden}")


async def test_a_closed_input_is_an_empty_one(unstarted):
    closing = ("-c", 'exec "$0" route <&-', EXECUTABLE)
    assert await unstarted.run(*closing, executable="/bin/sh") == (0, "")


@pytest.mark.slow
async def test_under_nohup_a_hang_up_does_not_stop_it(unstarted):
    bot = unstarted
    bot.process = Process(Launch(["nohup", EXECUTABLE, "run"], bot.env), "/", bot.root / "output")
    await bot.owner.says("hi")

    os.kill(bot.process.pid, signal.SIGHUP)

    for word in ("hello", "thanks"):
        assert await bot.owner.says(word) == f"re: {word}"


async def test_route_prints_a_route_and_a_reason_for_each_line(unstarted):
    _, output = await unstarted.run("route", typed="fix the failing tests\n\ntake a screenshot\nhi")
    rows = [line.split("\t") for line in output.splitlines()]
    assert [route for route, _ in rows] == ["code", "chat", "computer", "chat"]
    assert all(reason for _, reason in rows)


async def test_in_a_real_terminal_an_answer_streams_and_can_be_stopped(unstarted, model):
    tmux = [require("tmux"), "-S", unstarted.root / "tmux"]

    def control(*arguments):
        done = subprocess.run(
            [*tmux, *arguments], env=unstarted.env, capture_output=True, text=True
        )
        return done.stdout

    async def shows(words):
        assert await until(lambda: words in control("capture-pane", "-p"), 30, 0.1), control(
            "capture-pane", "-p"
        )

    await asyncio.to_thread(control, "new-session", "-d", f"{EXECUTABLE} chat; echo left $?; cat")
    try:
        await shows("Ctrl-D")
        model.script = lambda request: Reply("**Once** upon a time", hang_after=3)
        control("send-keys", "tell me a story", "Enter")
        await shows("Once upo")
        control("send-keys", "C-c")
        await shows("Stopped here.")
        control("send-keys", "C-d")
        await shows("left 0")
    finally:
        control("kill-server")
