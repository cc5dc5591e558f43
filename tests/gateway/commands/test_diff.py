"""/diff for a path, for the last turn and for the whole session."""

from dataclasses import replace

import pytest

from tests.support.coding import steps, write


@pytest.mark.slow
async def test_a_diff_is_narrowed_to_a_turn_or_a_path(quick_coder, model):
    owner = quick_coder.owner
    model.script = steps(write("src/cart.py", "a = 1\n"), write("src/my style.css", "b{}\n"), "ok")
    await owner.says("/code add a cart", "2 files")
    model.script = steps(write("src/cart.py", "a = 2\n"), write("404", "gone\n"), "ok")
    await owner.says("/code change it", "Whole session")

    await owner.says("/diff", "3 files, +3 -0")
    await owner.taps("Last turn", "last turn: 2 files, +2 -1")
    page = owner.files()["hydra-add-cart-turn.html"].decode()
    assert '<mark><i class="n">2</i></mark>' in page and "style.css" not in page
    await owner.taps("Whole session", "3 files")

    await owner.says("/diff src/", "only src/: 2 files")
    await owner.says("/diff “My style.css”", "src/my style.css +1 -0")
    await owner.says("/diff ./404", "only ./404: 1 file")
    await owner.says("/diff Turn *.py", "last turn, only *.py: 1 file, +1 -1")
    assert "src/cart.py" in await owner.says("/diff turn style", "Nothing changed in style")


@pytest.mark.slow
async def test_the_page_comes_without_colours_if_they_take_too_long(unstarted, quick_shop, model):
    unstarted.timing = replace(unstarted.timing, diff_colours=0)
    owner = (await unstarted.start()).owner
    model.script = steps(write("app.py", "price = 2\n"), "ok")
    await owner.says("/code raise prices", "1 file")

    await owner.says("/diff", "app.py +1 -1")

    assert b"price = <mark>2</mark>" in owner.files()["hydra-raise-prices.html"]
