"""`hydra-bot status`, `chat` and `send`, against a running daemon."""

import asyncio
import json
import socket
import sys
from subprocess import PIPE, STDOUT

import pytest

from hydra_channels.terminal.channel import typed
from hydra_gateway.base.identity import TERMINAL
from hydra_gateway.base.processes import Children
from hydra_gateway.base.socket_client import (
    ONLY_CHAT,
    DaemonError,
    connect,
    socket_path,
)
from hydra_gateway.core.decisions import NO, Decisions, Option, Question
from tests.rig.model import Reply
from tests.support.bot import EXECUTABLE, ask, pairing_code
from tests.support.waits import PATIENCE, eventually


async def test_status_tells_all_from_a_home_too_deep_for_a_socket_address(unstarted, model):
    bot = unstarted
    bot.home = bot.root / ("deep" * 40)
    bot.env["HYDRA_HOME"] = str(bot.home)
    await bot.start()
    await bot.owner.says("/schedule @yearly news")
    await bot.stranger.says("hello")
    model.script = lambda request: Reply("one word", hang_after=1)
    bot.owner.send("hi")
    await bot.owner.says("and then this", expecting="Queued")

    imports = "import sys, atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    program = f"{imports}; from hydra_gateway.cli.main import app; app()"
    status, output = await bot.run("-c", program, "status", executable=sys.executable)

    assert status == 0
    for words in (
        "Telegram: connected, last progress",
        "Turns running: 1",
        "Turns queued: 1. Questions waiting: 1",
        "Spent today",
        "Vision",
        "Next task: 1",
    ):
        assert words in output
    assert "typer" in output.split()
    heavy = {"sqlalchemy", "httpx", "asyncio", "pydantic", "hydra_gateway.app.daemon"}
    assert not heavy & set(output.split())
    assert socket_path(bot.home).stat().st_mode & 0o777 == 0o600


async def test_the_desktop_is_probed_inside_the_daemon(bot):
    assert [each["passed"] for each in (await ask(bot, "desktop"))["findings"]] == [False]


@pytest.mark.slow
async def test_a_chat_that_runs_by_itself_is_not_taken_for_the_daemon(unstarted):
    chat = await asyncio.create_subprocess_exec(
        EXECUTABLE, "chat", env=unstarted.env, stdin=PIPE, stdout=PIPE
    )
    try:
        await eventually(socket_path(unstarted.home).exists)
        status, output = await unstarted.run("status")
        assert (status, ONLY_CHAT in output) == (1, True)
        for request in ("send", "restart"):
            with pytest.raises(DaemonError, match=ONLY_CHAT):
                await ask(unstarted, request, text="hi")
    finally:
        await chat.communicate(b"")


@pytest.mark.slow
async def test_a_script_sends_text_and_files_that_nothing_acts_on(bot, model):
    (report := bot.root / "report.txt").write_text(f"key {model.api_key}")
    arguments = ("send", "--silent", "--file", report, "-")
    assert await bot.run(*arguments, typed="\x1b[1;31m/new\x1b[0m **now**\n") == (0, "")

    text, _, notice = (await bot.owner.sees("From a script")).partition("\n\n")
    assert (text, "differs from the original" in notice) == ("From a script: /new **now**", True)
    assert bot.owner.files() == {"report.txt": b"key [secret]"}
    assert bot.telegram.calls_to("sendMessage")[-1].params["disable_notification"]
    await bot.admit(bot.friend)
    await ask(bot, "send", to="Telegram:2002", text="built")
    await bot.friend.sees("built")
    for arguments, reason in [
        ({"to": "telegram:3003", "text": "x"}, "neither someone with access"),
        ({"to": "telegram:#-500", "text": "x"}, "nor an enabled group"),
        ({"to": "slack", "text": "x"}, "is on: telegram"),
        ({"text": " "}, "nothing to send"),
        ({"text": "x" * 20_001}, "--file"),
        ({"text": 5}, "must be text"),
    ]:
        with pytest.raises(DaemonError, match=reason):
            await ask(bot, "send", **arguments)
    assert not model.requests

    await bot.stop()
    status, output = await bot.run("send", "late")
    assert (status, "Nothing was sent" in output) == (1, True)


async def test_nonsense_is_answered_and_a_silent_client_holds_up_nobody(bot):
    def exchange(line):
        with connect(bot.home, PATIENCE) as connection:
            connection.sendall(line)
            connection.shutdown(socket.SHUT_WR)
            return json.loads(connection.recv(4096))["error"]

    with connect(bot.home, PATIENCE):
        for line in (b"", b"\xff\n", b"[]\n", b'{"name": "status", "arguments": 3}\n'):
            assert await asyncio.to_thread(exchange, line) == "That is not a request."
        with pytest.raises(DaemonError, match="does not know"):
            await ask(bot, "dance")


async def test_chat_answers_its_own_questions_and_no_others(bot):
    code = pairing_code(await bot.stranger.says("hello"))
    decisions, options = bot.parts[Decisions], (Option("yes", "Yes"), Option(NO, "No"))
    foreign = decisions.ask(Question("test", "Theirs?", options), ["telegram:1001"])
    own = decisions.ask(Question("test", "Mine?", options), ["terminal:owner"])
    lines = ("hi", "/inbox", "/ok 1", f"/ok {foreign}", f"/approve telegram {code}", f"/ok {own}")

    status, output = await bot.run("chat", typed="\n".join(lines))

    assert status == 0
    assert output.startswith("Mine?\n  [Yes] /ok 3 yes\n  [No] /no 3\nre: hi\n")
    assert output.count("in your chat app") == 2
    assert "from your chat app" in output
    assert [each.id for each in decisions.waiting()] == [1, foreign]
    assert not bot.query("SELECT 1 FROM members")


@pytest.mark.parametrize(
    ("line", "refused"),
    [
        ("/Approve telegram X", True),
        ("/link", True),
        ("/budget $500", True),
        ("/project Share shop", True),
        ("/task 1 grant rm x", True),
        ("/budget", False),
        ("/revoke telegram 2002", False),
        ("/task 1 pause", False),
        ("approve of this", False),
    ],
)
async def test_the_socket_lets_nobody_in_and_lifts_no_limit(bot, line, refused):
    bot.hydra.intake.admission.receive(TERMINAL, typed(line))
    answers = "SELECT text FROM outbox WHERE text LIKE 'Send that from your chat app%'"
    assert bool(bot.query(answers)) is refused


@pytest.mark.slow
async def test_an_answer_outlasts_its_chat_and_a_restart(bot, model):
    echo, model.script = model.script, lambda request: Reply("half an answer", hang_after=1)
    first = await asyncio.create_subprocess_exec(
        EXECUTABLE, "chat", env=bot.env, stdin=PIPE, stdout=PIPE, stderr=STDOUT
    )
    first.stdin.write(b"hello\n")
    await eventually(lambda: model.requests)
    with pytest.raises(DaemonError, match="somewhere else"):
        await ask(bot, "chat")

    model.script = echo
    await bot.restart()

    assert b"Hydra has stopped" in (await first.communicate())[0]
    assert await bot.run("chat") == (0, "re: hello\n")


@pytest.mark.slow
async def test_what_hydra_started_may_only_ask_for_the_status(bot):
    """Known by its mark, by its parent once the mark is gone, and by its session as an orphan."""
    script = """
        "$0" status >/dev/null && echo status
        echo /ok | "$0" chat
        unset HYDRA_CHILD
        mkfifo done
        (sh -c '"$0" send hello >done 2>&1' "$0" &)
        cat done
        exec "$0" send hello
    """
    child = await bot.parts[Children].start(
        ("sh", "-c", script, EXECUTABLE), bot.env, bot.root, stdout=PIPE, stderr=STDOUT
    )
    output, _ = await child.process.communicate()

    refusals = [f"A program that Hydra started may not use {x}." for x in ("chat", "send", "send")]
    assert output.decode().splitlines() == ["status", *refusals]
    assert not bot.query("SELECT 1 FROM outbox")
