"""/map, /guard and the result card, from chat."""

from dataclasses import replace

import pytest

from tests.rig.loopback import until
from tests.support.analysis import put
from tests.support.coding import commit, last_prompt, make_repository, steps, write

TOKEN = "ghp_" + "a1B2" * 9


def analysts(bot):
    return bot.running("hydra_gateway.tools.analysis.jobs")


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

    assert "5 files (Python 5), 2 imports between them. Newly parsed: 4" in await say(
        "/map", "Risk"
    )
    assert "Newly parsed: 0" in await say("/map", "Risk")
    assert "Newly parsed: 4" in await say("/map Rebuild", "Risk")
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

    commit(shop, {"tests/helper.py": "", "tests/test_more.py": "from . import helper\n"})
    busiest = await say("/map", "Most imported")
    assert "src/shop/prices.py" in busiest and "helper" not in busiest
    assert "prices.py:1: possible secret" in await say("/guard Src “tests/*.py”", "7 files, 1 find")
    await say("/guard tests, README.md", "4 files, no secrets or dangers found")
    await say("/guard tests ../home", "There is no file ../home")

    put(shop, {f"many/{n}.py": f"import shop.prices\neval(x{n})\n" for n in range(40)})
    await say("/guard", "and 25 more")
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


@pytest.mark.slow
async def test_a_flag_is_fixed_or_dismissed_until_its_line_changes(unstarted, quick_shop, model):
    unstarted.timing = replace(unstarted.timing, analysis_for_card=60)
    bot = await unstarted.start()
    owner, risky = bot.owner, "eval(words)\n"
    model.script = steps(write("app.py", f"{risky}key = '{TOKEN}'\n"), "finished")
    await owner.says("/code go", "Worth a look")
    card = await owner.card("Not a problem")
    assert "2. app.py:1: runs text" in await owner.taps("Not a problem", expecting="Which is")
    await owner.taps("2", expecting="Not flagged again")

    model.script = steps(write("app.py", risky), "finished")
    owner.press_data(card.buttons["Fix it"], card)
    await owner.gets("Done.")
    asked = last_prompt(model).rpartition("<quote")[2]
    assert "possible secret" in asked and "runs text" not in asked and TOKEN not in asked

    await bot.restart()
    await owner.says("/new")
    model.script = steps(write("app.py", f"\nif words:\n    {risky}eval(others)\n"), "finished")
    later = await owner.says("/code again", "Done.")
    assert "app.py:4: runs text" in later and "app.py:3" not in later
    assert "not a problem: 1" in await owner.says("/guard", "1 finding")
    await owner.says("/flags", "app.py:1: runs text")
    await owner.taps("Flag them again", expecting="flagged again")
    await owner.says("/guard", "2 findings")
    await owner.says("/flags dismiss 2 7", "too old")
    await bot.admit(bot.friend)
    await bot.friend.says("/flags dismiss 2 7", "is for owners")
