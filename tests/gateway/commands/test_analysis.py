"""/map, /guard and the result card, from chat."""

from dataclasses import replace

import pytest

from tests.rig.loopback import until
from tests.support.analysis import put
from tests.support.coding import commit, make_repository, steps, write

TOKEN = "ghp_" + "a1B2" * 9


def analysts(bot):
    return [
        each for each in bot.children() if "hydra_gateway.tools.analysis.jobs" in each.cmdline()
    ]


@pytest.mark.slow
async def test_the_map_and_the_guard_need_no_session_and_no_model(unstarted, model):
    files = {
        "src/shop/__init__.py": "",
        "src/shop/prices.py": "import os\n\ndef total(cart):\n    return os.environ['TAX']\n",
        "src/shop/odd *name*.py": "from . import prices\n",
        "src/shop/web/prices.py": "",
        "tests/test_cart.py": "from shop.prices import total\n\ntotal([])\n",
        "README.md": "",
    }
    shop = make_repository(unstarted.root / "shop", files)
    unstarted.env["HYDRA_WORKDIR"] = str(shop)
    bot = await unstarted.start()
    say = bot.owner.says

    assert "5 files (Python 5), 2 imports between them. Read 4 afresh" in await say("/map", "Risk")
    assert "Read 0 afresh" in await say("/map", "Risk")
    assert "Read 4 afresh" in await say("/map Rebuild", "Risk")
    entry = await say("/map “shop/prices.py”", "Imported by")
    for expected in ("medium risk", "src/shop/odd *name*.py", "tests/test_cart.py", "TAX"):
        assert expected in entry
    await say("/map prices.py", "could be src/shop/prices.py, src/shop/web/prices.py")
    await say("/map README.md", "not in a language that the map reads")
    await say("/map ../home", "no such file")

    await say("/guard", "no changes to check")
    put(shop, {"src/shop/prices.py": f"key = '{TOKEN}'\n", "logo.png": b"\x89PNG\0"})
    report = await say("/guard", "2 changed files, 2 findings")
    assert "src/shop/prices.py:1: possible secret, GitHub Token" in report
    assert "total is gone, but still used. Affects tests/test_cart.py" in report
    assert "logo.png: binary" in report

    put(shop, {f"many/{n}.py": f"import shop.prices\neval(x{n})\n" for n in range(40)})
    await say("/guard", "and 26 more")
    await say("/map src/shop/prices.py", "critical risk, 42 importers")
    assert b"many/39.py:2" in bot.owner.files()["guard.md"]
    assert b"many/9.py" in bot.owner.files()["map.txt"]
    assert TOKEN[:8] not in f"{bot.owner.transcript} {bot.owner.files()}"
    assert not model.requests

    await bot.admit(bot.friend)
    await bot.friend.says("/map", "is for owners")
    await bot.friend.says("/guard", "is for owners")


async def test_the_analysis_process_leaves_when_idle(unstarted, tmp_path):
    put(tmp_path / "notes", {"a.py": "import b\n", "b.py": ""})
    unstarted.env["HYDRA_WORKDIR"] = str(tmp_path / "notes")
    unstarted.timing = replace(unstarted.timing, analysis_idle=0.05)
    bot = await unstarted.start()

    await bot.owner.says("/guard", "not a git repository")
    await bot.owner.says("/map b.py", "1 importer")

    assert await until(lambda: not analysts(bot), 15, 0.05)


async def test_the_result_card_says_what_an_edit_broke_or_leaked(unstarted, shop, model):
    commit(shop, {"till.py": "from app import price\n"})
    unstarted.timing = replace(unstarted.timing, analysis_for_card=60)
    bot = await unstarted.start()
    model.script = steps(write("app.py", f"cost = '{TOKEN}'\n"), "finished")

    card = await bot.owner.says("/code rename it", "Done.")

    assert "app.py:1: possible secret" in card
    assert "price is gone, perhaps renamed to cost, but still used. Affects till.py" in card
    assert TOKEN[:8] not in card
    await bot.owner.says("/guard", "1 changed file, 2 findings")

    model.script = steps(write("till.py", "from app import cost\n"), "finished")
    assert "Worth a look" not in await bot.owner.says("/code mend it", "Done.")
