"""The installed executable, a stranger, and the real OpenCode in a real repository."""

from tests.rig.flood import Flood
from tests.rig.model import Reply
from tests.support.bot import pairing_code
from tests.support.coding import bash, edit, git, steps


async def test_pairing_then_a_fix_that_asks_only_to_leave_the_sandbox(unstarted, shop, model):
    bot = await unstarted.spawn()
    bot.telegram.flood = Flood()

    code = pairing_code(await bot.stranger.says("hello?"))
    await bot.owner.card("Member", showing=code)
    await bot.owner.taps("Member")
    await bot.stranger.sees("You are in")
    model.script = lambda request: Reply("Paris.")
    assert await bot.stranger.says("what is the capital of France?") == "Paris."

    deployed = bot.root / "deployed"
    fix = edit("app.py", "1", "2"), bash("touch checked 2>&1 | tail -5")
    deploy = bash(f"touch {deployed}", unconfined=True)
    model.script = steps(*fix, deploy, "The price is now **2**.")
    bot.owner.send("fix the price bug in app.py")
    card = await bot.owner.card("Allow once", showing="outside the sandbox")
    assert card.labels == ["Allow once", "Allow this turn", "Always here", "Deny"]
    assert not card.silent
    assert ((bot.worktree / "checked").exists(), deployed.exists()) == (True, False)
    await bot.owner.taps("Allow once", expecting="Done. 2 files, +1 -1")

    assert (bot.worktree / "app.py").read_text() == "price = 2\n"
    assert deployed.exists()
    assert git(shop, "status", "--short") == ""
    answer, result = bot.owner.messages[-2:]
    assert answer.text.startswith("The price is now 2.\n\nshop · ")
    assert (answer.silent, result.silent) == (True, False)
    assert not [call for call in bot.telegram.calls if call.status == 429]

    await bot.owner.says("/merge", expecting="Merged")
    assert (shop / "app.py").read_text() == "price = 2\n"

    await bot.stop()
    assert bot.children() == []
