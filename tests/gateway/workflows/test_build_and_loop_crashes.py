"""/build and /loop through hard kills, answered from a second app."""

import pytest

from tests.rig.model import Reply
from tests.support.builds import build_parts
from tests.support.coding import commit, edit, git, make_repository, write
from tests.support.loops import loop_parts
from tests.support.stage import link
from tests.support.waits import eventually
from tests.support.workflows import CHECK, TEST, answer, cast, give_quick_agent, times_asked


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "ending"), [("/build quick it", "It is built."), ("/loop it", "reached its goal")]
)
async def test_a_run_survives_a_kill_at_a_gate_and_one_in_a_write(everywhere, model, typed, ending):
    bot = everywhere
    shop = make_repository(bot.root / "shop", {"app.py": "price = 1\n"})
    commit(shop, {"test_app.py": TEST})
    bot.env["HYDRA_WORKDIR"] = str(shop)
    give_quick_agent(bot)
    cut_off = []

    def implementer(request):
        if cut_off:
            return [edit("app.py", "1", "2"), answer(summary="Raised", evidence="app.py")]
        if request.body["messages"][-1]["role"] == "tool":
            cut_off.append(request)
            model.gate.clear()
        return [write("half.py", "def"), Reply("never heard")]

    writers = dict.fromkeys(("build-implementer", "loop-implementer"), implementer)
    model.script = cast(build_parts() | loop_parts("implement", "validate") | writers)
    await (await bot.spawn()).connected()
    owner, on_discord = bot.owner, bot.owner.on("discord")
    await link(owner, on_discord)
    await owner.says(f"/check {CHECK}")
    owner.send(typed)
    await on_discord.card("Approve")

    await bot.kill()
    await (await bot.spawn()).connected()
    await on_discord.taps("Approve", "→ Approve")
    await eventually(lambda: cut_off)
    await bot.kill()
    model.gate.set()
    await bot.spawn()

    assert "passed" in await on_discord.sees(ending)
    (retried,) = (key for key, times in times_asked(model).items() if times > 1)
    assert retried.endswith(("implement/1", "cycle/1/act"))
    assert git(bot.worktree, "diff", "--name-only", "main") == "app.py"
    assert not (bot.worktree / "half.py").exists()
    (ref,) = git(shop, "for-each-ref", "--format=%(refname)", "refs/**/partial-*").split()
    assert git(shop, "show", f"{ref}:half.py") == "def"
