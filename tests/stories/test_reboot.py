"""The night the machine rebooted: Discord and Telegram, the real OpenCode, and a real desktop."""

import re
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from tests.rig.github_login import GitHubLogin
from tests.rig.model import Reply
from tests.support.coding import bash, give_opencode, last_prompt, make_repository, steps, write
from tests.support.desktop import scripted
from tests.support.desktop.tasks import TASKS
from tests.support.desktop.x11 import give_desktop
from tests.support.waits import eventually


def fixed_zone(local_hour):
    """A zone in which the real clock, which a spawned Hydra goes by, is now in that hour."""
    ahead = (local_hour - datetime.now(UTC).hour + 12) % 24 - 12
    return f"Etc/GMT{-ahead:+d}"


async def test_the_night_the_machine_rebooted(everywhere, model, x11):
    hydra, github = give_desktop(everywhere, x11), GitHubLogin()
    shop = make_repository(hydra.root / "shop", {"app.py": "price = 1\n"})
    give_opencode(hydra)
    del hydra.env["XDG_CONFIG_HOME"]  # The desktop's, where OpenCode would find no model.
    zone = fixed_zone(0)
    hydra.env |= {"HYDRA_WORKDIR": str(shop), "HYDRA_TIMEZONE": zone}
    for name in ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"):
        del hydra.env[name]
    del hydra.platforms["slack"]
    discord, telegram = hydra.owner.on("discord"), hydra.owner.on("telegram")

    await hydra.spawn()
    await hydra.connected()
    await discord.says("/check echo 212 passed", "212 passed")
    job = "/schedule 0 2 * * 1-5 update dependencies and run the tests"
    confirmation = await discord.says(job, "Scheduled")
    assert zone in confirmation
    assert "At 02:00 on Monday through Friday" in confirmation
    runs = re.findall(r"(\S+ 02:00) \(UTC", confirmation)
    assert len(runs) == 3
    assert "Grant commands" in discord.messages[-1].buttons
    await discord.says("/schedule 61 * * * * x", "from 0 to 59")
    assert len(hydra.query("SELECT 1 FROM tasks")) == 1
    await discord.says("/remember never upgrade Django past 5.2")
    await discord.says("/memory", "Django")
    await discord.says("/budget 5", "$5")
    model.script = steps(bash("echo x >> edits; sleep 300"), "finished")
    discord.send("migrate the API client to httpx")
    await discord.sees("sleep 300")
    await eventually((hydra.worktree / "edits").exists)
    migration = hydra.worktree
    await discord.says("/status", "Running")
    await eventually(lambda: not hydra.query("SELECT 1 FROM outbox WHERE state='pending'"))

    await hydra.kill()
    discord.send("also drop the retry helper")
    two = datetime.fromisoformat(runs[0]).replace(tzinfo=ZoneInfo(zone))
    hydra.skew = (two + timedelta(minutes=20)).timestamp() - time.time()
    hydra.timing = replace(hydra.timing, task_wake=0.05)
    calls, model.script = len(model.requests), steps(write("lock.txt", "new\n"), "Updates ready.")
    async with github:
        hydra.env |= {"GITHUB_API_URL": github.url, "HYDRA_GITHUB_CLIENT_ID": "our-own-app"}
        await hydra.start()

        card = await discord.card("Resume")
        assert "edits so far are intact" in card.text
        assert list(card.buttons) == ["Resume", "Diff", "Discard"]
        await discord.sees("Queued until you answer")
        await discord.sees("running 20 min late")
        await discord.sees("Hydra ran")
        assert [each.silent for each in discord.messages if "min late" in each.text] == [True]
        assert not any("Stop" in each.buttons for each in discord.messages)
        assert hydra.worktree != migration
        assert not (hydra.worktree / "edits").exists()
        assert "never upgrade Django" in model.requests[-1].text
        assert not any("httpx" in request.text for request in model.requests[calls:])

        hydra.skew += 5 * 3600
        heading = await telegram.says("/inbox", "Spent today")
        assert heading.startswith("Waiting for you: 1.\nTask results: 1.")
        assert re.search(r"\$0\.\d+.* of \$5", heading)
        result = await telegram.sees("Task 1 (update dependencies")
        assert "Updates ready." in result
        assert "passed. 212 passed" in result

        assert "edits" in await telegram.taps("Diff", "1 file")

        model.script = steps("Migrated.")
        await telegram.taps("Resume")
        await discord.sees("Migrated.")
        assert last_prompt(model).endswith("to httpx\n\nalso drop the retry helper")
        assert model.requests[-1].text.count("retry helper") == 1
        assert "echo x >> edits" in str(model.requests[-1].body)
        assert (migration / "edits").read_text() == "x\n"

        hydra.skew = 0  # The stand-ins date messages by the real clock, and old ones ask first.
        await x11.show("updater")
        for task in (TASKS["read a dialog"], TASKS["dismiss a dialog"]):
            scripted.follow(model, task.plan)
            await telegram.says(f"/computer {task.words}", "Done. It took 0 vision calls")
            assert x11.output == task.output
        assert any(each.files for each in telegram.messages)
        model.script = lambda request: Reply('{"action": "fail", "message": "No such button."}')
        await telegram.says("/computer click Remind Me Later", "Failed.")

        await telegram.says("/copilot_login", github.user_code)
        assert github.user_code not in hydra.log

        status = await telegram.says("/status", "Up for")
        for words in ("Discord: connected", "last message", "Turns running", "of $5", "Vision"):
            assert words in status
        assert "Next task: 1" in status
        await hydra.stop()
