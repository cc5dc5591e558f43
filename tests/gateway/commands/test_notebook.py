"""/notes, /backlog, /recipe and /retro."""

import pytest

from tests.support.builds import build_parts
from tests.support.coding import bash, last_prompt, make_repository, steps
from tests.support.workflows import answer, cast, prompts


@pytest.fixture
async def owner(unstarted, quick_shop):
    return (await unstarted.start()).owner


@pytest.mark.slow
async def test_rules_reach_ordinary_coding_and_lessons_are_found_by_their_words(owner, model):
    await owner.says("/notes Rule: keep *all* dates in UTC")
    await owner.says("/notes add Coupons expire at midnight")
    await owner.says("/notes add 优惠券在午夜过期")
    assert "2: Coupons expire" in await owner.says('/notes "expired" coupon* NEAR( OR')
    assert "3: " in await owner.says("/notes 优惠券")
    assert "No lesson" in await owner.says("/notes shipping")

    model.script = steps("ok")
    await owner.says("/code look around", expecting="ok")
    assert "keep *all* dates in UTC" in last_prompt(model)
    await owner.says("/notes drop #1", expecting="Dropped rule 1")
    await owner.says("/notes drop 2")
    assert "No lesson" in await owner.says("/notes coupon")
    assert "1,000 characters" in await owner.says("/notes rule " + "x" * 1001)


async def test_each_project_has_its_own_notebook(unstarted, quick_shop):
    make_repository(quick_shop.parent / "blog", {"a": "a"})
    unstarted.env["HYDRA_WORKDIR"] = str(quick_shop.parent)
    owner = (await unstarted.start()).owner
    assert "Choose a project" in await owner.says("/backlog add dark mode")
    await owner.says("/project blog")
    await owner.says("/backlog add dark mode")
    await owner.says("/project shop")
    assert "empty" in await owner.says("/backlog")
    assert "no backlog item 1" in await owner.says("/backlog drop 1")


@pytest.mark.slow
async def test_an_item_is_promoted_once_and_a_retro_feeds_the_notebook(owner, model):
    retro = answer(summary="Cancelled.", lessons=["Prices are cents"], follow_ups=["Add euros"])
    model.script = cast(build_parts() | {"retro-reviewer": retro})
    assert "no ended run" in await owner.says("/retro")
    await owner.says("/backlog add raise the price")
    await owner.says("/backlog")
    await owner.taps("Build 1")
    await owner.card("Approve", "the spec?")
    await owner.taps("Build 1", expecting="no backlog item 1")
    await owner.taps("Cancel", expecting="is cancelled")

    owner.send("/retro")
    await owner.card("Keep these", "Prices are cents")
    assert "It costs 2." in prompts(model, "retro-reviewer")[0].text
    assert "No rules or lessons" in await owner.says("/notes")
    await owner.taps("Keep these", expecting="added to /backlog")
    assert "Prices are cents" in await owner.says("/notes")
    assert "Add euros" in await owner.says("/backlog")


@pytest.mark.slow
async def test_a_recipe_runs_its_steps_in_order_with_its_grants(unstarted, owner, model):
    model.script = cast(
        build_parts()
        | {
            "step/1/1": [bash("touch VERSION"), answer(summary="Made VERSION")],
            "step/2/1": answer(summary="No changelog", blocked=True),
            "step/2/2": answer(summary="Noted it"),
        }
    )
    await owner.says(
        "/recipe save Release:\n1. touch VERSION\n2) note it\n/run grant touch VERSION"
    )
    assert "release" in await owner.says("/recipe")
    assert "no recipe" in await owner.says("/recipe run relase")
    owner.send("/recipe run release 2.0")
    await owner.card("Skip this step", "Step 2 is blocked")
    owner.send("/revise it is in NEWS")
    card = await owner.gets("followed release")

    assert (
        "Noted it" in card and "Not checked" in card and (unstarted.worktree / "VERSION").exists()
    )
    last = prompts(model, "step/2/2")[0].text
    assert "Made VERSION" in last and "2.0" in last and "it is in NEWS" in last
    assert "touch VERSION" in await owner.says("/recipe drop release")
