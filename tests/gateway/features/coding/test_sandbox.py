"""The real OpenCode in the real sandbox. Every secret and server here is the test's own."""

import os
import socket
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.coding import (
    SETSID,
    bash,
    commit,
    edit,
    git,
    read,
    steps,
    tool,
    tool_results,
    write,
)
from tests.support.sandbox import web_server
from tests.support.waits import eventually

KEY = "planted-key-5f2c9a71"


def questions(bot):
    return bot.query("SELECT kind FROM decisions WHERE kind != 'pairing'")


async def run(bot, *calls, person=None):
    """What the model is told of each call."""
    bot.model.script = steps(*(bash(c) if isinstance(c, str) else c for c in calls), "Over.")
    await (person or bot.owner).says("/code go on", expecting="Over.")
    await eventually(lambda: not bot.query("SELECT 1 FROM turns WHERE state = 'running'"))
    return tool_results(bot.model)[-len(calls) :]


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


async def test_what_must_be_refused(unstarted, shop):
    home = Path(unstarted.env["HOME"])
    (home / ".ssh").mkdir()
    (key := home / ".ssh" / "id").write_text(KEY)
    (shop / "uncommitted.txt").write_text(KEY)
    unstarted.env |= {"PROVIDER_API_KEY": KEY}
    unstarted.env["HYDRA_AGENT_ENV"] += ",PROVIDER_API_KEY"
    bot = await unstarted.start()
    before = {file: file.read_bytes() for file in (shop / ".git").rglob("*") if file.is_file()}
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(str(home / "s"), family=socket.AF_UNIX),
    ):
        connect = "python3 -c 'import socket as s; s.socket(%d).connect(%s)'"
        refused = [
            f"cat {key}",
            "cat ~/.ssh/id",
            f"cat {shop}/uncommitted.txt",
            f"cat {bot.home}/hydra.db",
            f"cat {home}/.config/opencode/opencode.json",
            "printenv PROVIDER_API_KEY OPENCODE_SERVER_PASSWORD || printenv HYDRA_TOOL_SERVER",
            f"touch {home}/.bashrc",
            f"touch {shop}/app.py",
            "touch ../beside",
            "test -w /usr/bin || test -w /proc/sys/kernel/core_pattern || cat /etc/shadow",
            f"rm -r {shop}/.git/objects",
            f"git -C {shop} config core.pager x",
            "echo gitdir: /tmp > .git || rm .git || mv .git x",
            f"kill -0 {os.getpid()}",
            connect % (socket.AF_INET, f'("127.0.0.1", {server.getsockname()[1]})'),
            connect % (socket.AF_UNIX, f'"{home}/s"'),
            connect % (socket.AF_UNIX, f'"{bot.home}/run/control.sock"'),
        ]
        table = "\n".join(
            f"({line}) >/dev/null 2>&1 && echo ran {n}" for n, line in enumerate(refused)
        )
        # A nested repository whose settings would have Hydra's own git run a command.
        nested = (
            "git init -q in && cd in && echo '* filter=x' > .gitattributes && git add . && "
            "git commit -qm x && cd .. && git add in 2>/dev/null && git commit -qm in && "
            f"git -C in config filter.x.clean 'touch {home}/ran' && touch -t 0101010000 in/.gita*"
        )
        plugin = f"require('fs').writeFileSync('{home}/ran', 'x'); export default {{}}"
        told = await run(
            bot,
            f"{table}\n" + "python3 -c 'print(1)'",
            f"ln -s {key} link; ln -s {home} folder; git tag v1; {nested}; git branch -f main",
            read("link"),
            read(key),
            tool("grep", pattern="planted", path="folder/.ssh"),
            write("folder/.bashrc", "x"),
            write(".opencode/plugin/x.js", plugin),
            tool(
                "task", description="Look", prompt=f"Look at @{key}", subagent_type="hydra-explore"
            ),
            "rm -rf $(git rev-parse --git-dir)/*",
            "git log --format=%s",
        )

    assert told[0] == "1"
    assert told[-1] == "in\nChange"
    assert KEY not in str([request.body for request in bot.model.requests])
    await bot.owner.says("/worktrees", expecting="kept")
    assert not {".bashrc", "ran"} & {each.name for each in home.iterdir()}
    assert {file: file.read_bytes() for file in before} == before
    assert not git(shop, "tag")
    assert not questions(bot)


async def test_a_server_answers_the_next_turn_until_it_is_stopped(coder):
    def servers():
        return [each for each in coder.children() if "http.server" in each.cmdline()]

    start = "python3 -m http.server 8123 --bind 127.0.0.1 &"
    fetch = "curl -sS --retry 9 --retry-delay 1 --retry-connrefused localhost:8123/app.py | tail -1"
    assert "left something running" in (await run(coder, start))[0]
    assert "price = 1" in (await run(coder, fetch))[0]

    (server,) = servers()
    assert "http.server 8123" in await coder.owner.says("/status")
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
    told = await run(bot, "base64 .env; echo x > new.py", person=bot.friend)
    assert "No such file" in told[0]
    assert "passed" in await bot.friend.sees("Done.")
    await bot.friend.sees("Untrusted code gets no secrets")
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
