"""What a run is told of its project: its instructions, its skills and the issue that it names."""

import pytest

from tests.support.builds import build_parts
from tests.support.coding import commit, edit, tool
from tests.support.workflows import answer, cast, prompts, role_of

SKILL = "---\nname: release\ndescription: For releases\n---\nRun bump.sh first.\n"
WORK = [edit("app.py", "1", "2"), answer(summary="Raised it")]


async def test_readers_and_writers_get_instructions_and_load_skills(coder, shop, model):
    commit(shop, {"AGENTS.md": "Tabs are forbidden.", ".agents/skills/release/SKILL.md": SKILL})
    load, parts = tool("hydra_skill", name="release"), build_parts()
    parts |= {"build-intake": [load, parts["build-intake"]], "build-implementer": [load, *WORK]}
    model.script = cast(parts)
    await coder.owner.says("/check true")
    coder.owner.send("/build quick raise the price")
    await coder.owner.taps("Approve", expecting="It is built.")

    assert ["Tabs are forbidden." in each.text for each in prompts(model)] == [True] * 4
    loaded = {role_of(each) for each in model.requests if "Run bump.sh first." in each.text}
    assert loaded == {"build-intake", "build-implementer"}


@pytest.mark.slow
async def test_a_folder_of_a_larger_repository_gets_the_tops_instructions_too(
    unstarted, quick_shop, model
):
    commit(quick_shop, {"AGENTS.md": "No tabs.", "web/AGENTS.md": "No frames."})
    unstarted.env["HYDRA_WORKDIR"] = str(quick_shop / "web")
    model.script = cast(build_parts())
    (await unstarted.start()).owner.send("/build quick raise the price")
    await unstarted.owner.card("Approve")
    assert all(words in prompts(model)[0].text for words in ("No tabs.", "No frames."))


@pytest.mark.slow
@pytest.mark.parametrize("is_own", [True, False])
async def test_a_build_reads_the_issue_that_it_names(site, repository, quick_coder, model, is_own):
    author = site.own_login if is_own else "stranger"
    number = await site.open_issue("Expired coupon", "It crashes on Sundays", by=author)
    owner = quick_coder.owner
    model.script = cast(build_parts() | {"build-implementer": WORK})
    await owner.says("/check true")
    await owner.says("/build quick fix issue #99", expecting="nothing was started")
    assert not model.requests

    owner.send(f"/build quick fix issue #{number}")
    await owner.taps("Approve")
    assert "expired-coupon" in await owner.sees("It is built.")
    assert ["It crashes on Sundays" in each.text for each in prompts(model)] == [True] * 4
    assert quick_coder.query("SELECT trusted FROM sessions") == [(is_own,)]
