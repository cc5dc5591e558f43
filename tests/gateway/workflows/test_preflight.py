"""/preflight, from chat."""

import re

import pytest

from tests.support.coding import commit
from tests.support.workflows import answer, cast, prompts

FILES = {
    ".env.example": "SHOP_KEY=\nSHOP_NAME=\nSHOP_TAX=\nSHOP_THEME=\n",
    ".gitignore": ".env\n",
}


def marks(request):
    said = {"SHOP_KEY": "Compatible", "SHOP_TAX": "broken", "SHOP_THEME": "compatible"}
    numbered = re.findall(r"^(\d+)\. variable `(\w+)`", request.text, re.MULTILINE)
    given = [
        {"number": int(number), "status": said[name], "reason": "Set it." * (name == "SHOP_TAX")}
        for number, name in numbered
        if name in said
    ]
    return answer(marks=[*given, {"number": 99, "status": "broken", "reason": "Imagined."}])


@pytest.mark.slow
async def test_a_model_marks_the_probes_and_without_one_they_are_still_shown(
    unstarted, quick_shop, model
):
    commit(quick_shop, FILES)
    (quick_shop / ".env").write_text("SHOP_KEY=open-sesame-1234\nSHOP_NAME=corner\n")
    bot = await unstarted.start()
    model.script = cast({"preflight-reader": marks})
    card = await bot.owner.says("/preflight", expecting="1 call")

    assert re.search(r"broken: variable SHOP_TAX.*Set it\.", card) and "Imagined" not in card
    assert "compatible: variable SHOP_KEY" in card and "found: variable SHOP_NAME" in card
    assert "risky: variable SHOP_THEME" in card  # It is missing, whatever the model says.
    assert "open-sesame" not in prompts(model)[0].text + card
    assert not bot.query("SELECT 1 FROM sessions")

    commit(quick_shop, {".env.example": "".join(f"SHOP_{n}=\n" for n in range(12)) + "SHOP_KEY=\n"})
    bot.env["HYDRA_AGENT"] = str(bot.root / "no-such-agent")
    await bot.restart()
    card = await bot.owner.says("/preflight shop", expecting="No model has read these")
    assert "12 missing" in card and "missing: variable SHOP_0" in card and "SHOP_KEY" not in card
    await bot.settled()
    assert b"found: variable `SHOP_KEY`" in bot.owner.files()["run-2-preflight.md"]
