"""One person on several apps."""

from tests.rig.model import Reply
from tests.support.bot import pairing_code
from tests.support.coding import bash, edit, give_opencode, make_repository, steps
from tests.support.stage import link


async def test_linked_accounts_share_history_and_keep_their_own_roles(everywhere, model):
    bot = await everywhere.start()
    owner, on_slack = bot.owner, bot.friend.on("slack")
    await bot.admit(on_slack, "guest")
    await owner.says("/fast my colour is teal", "re:")
    for guess in ("1001", "telegram:1001"):
        await on_slack.says(f"!link {guess}", "not a valid code")
    await on_slack.says("hi", "re: hi")
    assert "teal" not in model.requests[-1].text

    code = await link(owner, on_slack)
    await bot.restart()
    await on_slack.says("hello", "re: hello")
    assert "teal" in model.requests[-1].text
    assert not any("hello" in text for text in owner.transcript)
    await on_slack.says("!pending", "you are a guest")
    await owner.on("discord").says(f"/link {code}", "not a valid code")

    await on_slack.says("!unlink", "Unlinked")
    await on_slack.says("thanks", "re: thanks")
    assert "teal" not in model.requests[-1].text


async def test_a_code_expires_and_joins_only_different_apps(everywhere):
    bot = await everywhere.start()
    await bot.admit(bot.friend)
    code = pairing_code(await bot.owner.says("/link", "link code"))
    await bot.friend.says(f"/link {code}", "different apps")

    code = pairing_code(await bot.owner.says("/link", "link code"))
    bot.skew = 601
    await bot.owner.on("discord").says(f"/link {code}", "not a valid code")
    await bot.owner.says("/handoff discord", "no linked account")


async def test_a_turn_on_one_app_is_stopped_from_another(everywhere, model):
    bot = await everywhere.start()
    await link(bot.owner, bot.owner.on("discord"))
    model.script = lambda request: Reply("Once upon a time", hang_after=1)
    bot.owner.send("tell me a story")
    await bot.owner.card("Stop")

    await bot.owner.on("discord").says("/stop", "Stopped.")
    await bot.owner.sees("Stopped here.")


async def test_a_team_afternoon(everywhere, model):
    bot, slack = everywhere, everywhere.platforms["slack"]
    bot.env["HYDRA_WORKDIR"] = str(make_repository(bot.root / "shop", {"app.py": "price = 1\n"}))
    give_opencode(bot)
    bot.env["HYDRA_SANDBOX"] = "off"  # The story of the same name has it on.
    await bot.start()
    on_telegram, owner, colleague = bot.owner, bot.owner.on("slack"), bot.friend.on("slack")

    assert "pairing code" in await colleague.says("can you look at PR #418?")
    await owner.taps("Member", "→ Member")
    await on_telegram.sees("→ Member")
    await colleague.sees("You are in")
    assert model.requests == []
    channel = slack.new_group()
    await owner.at(channel).says("/enable", "Enabled", mention=True)
    await owner.says("!project share", "open to members")

    model.script = steps(edit("app.py", "1", "2"), "| test | state |\n|-|-|\n| dates | fixed |")
    colleague = colleague.at(channel)
    await colleague.says("fix the price bug in app.py", "Done. 1 file", mention=True)
    await colleague.sees("dates  fixed")
    colleague, in_thread = colleague.at(colleague.watching), owner.at(colleague.watching)
    await colleague.says("!computer take a screenshot", "for owners")

    model.script = steps(bash("touch one"), bash("touch two"), "Checked.")
    await colleague.taps("Ask for shell")
    await colleague.taps("Ask for each command", "not yours")
    await in_thread.taps("Ask for each command", "touch one")
    await link(owner, on_telegram)
    await in_thread.taps("Allow once", "touch two")

    await in_thread.says("!handoff telegram", "Carry on there")
    summary = await on_telegram.sees("Handed off")
    for words in ("fix the price bug in app.py", "2 files", "Open questions: 1"):
        assert words in summary
    await on_telegram.sees("touch two")
    await on_telegram.taps("Allow once", "Done. 2 files")
    await in_thread.sees("touch two\n\n→ Allow once")
    assert (bot.worktree / "two").exists()

    # The role of whoever writes a turn governs it, in a session that both have used.
    model.script = steps("Still me.")
    await on_telegram.says("/code go on", "Still me.")
    assert "bash" in model.requests[-1].tools
    assert "touch two" in str(model.requests[-1].body)
    await colleague.says("!code and me?", "no file changed")
    assert "bash" not in model.requests[-1].tools

    await owner.says(f"!revoke slack {colleague.id}", "no longer")
    calls = len(model.requests)
    await colleague.taps("Ask for shell")
    await owner.says("!status", "Turns running: 0")
    assert len(model.requests) == calls
