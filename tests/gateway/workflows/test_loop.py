"""/loop, from chat."""

import pytest

from tests.rig.model import Reply
from tests.support.coding import bash, commit, edit
from tests.support.loops import LOOP_PLAN, NO, PART, loop_parts, move
from tests.support.workflows import CHECK, TEST, answer, cast, prompts, role_of


@pytest.fixture
async def owner(unstarted, quick_shop):
    commit(quick_shop, {"test_app.py": TEST})
    await unstarted.start()
    await unstarted.owner.says(f"/check {CHECK}")
    return unstarted.owner


async def test_through_the_real_agent_only_a_passing_check_closes_it(coder, shop, model):
    owner = coder.owner
    commit(shop, {"test_app.py": TEST})
    parts = loop_parts("probe", "implement", "validate", "implement", "validate")
    parts["loop-prober"][0] = bash("echo $((6 * 7))")
    model.script = cast(parts)

    owner.send("/loop raise the price")
    await owner.taps("Type a command", expecting="next message")
    owner.send(CHECK)
    await owner.card("Approve", "Hardened")
    owner.send("/revise use cents")
    await owner.card("Approve", "Hardened in cents")
    assert b"It ignores the sign" in owner.files()["run-1-plan.md"]
    card = await owner.taps("Approve", expecting="its goal in 5 cycles")

    assert "passed" in card and (coder.worktree / "app.py").read_text() == "price = 2\n"
    cycles = owner.files()["run-1-cycles.md"].decode()
    assert "Cycle 1, Price: probe" in cycles and "-2 not greater than 0" in cycles
    assert not prompts(model, "loop-advocate") and "\n42\n" in cycles
    told = [each.text.count("-2 not greater than 0") for each in prompts(model, "loop-navigator")]
    assert told == [0, 0, 1, 1, 0]


@pytest.mark.slow
async def test_a_clear_change_needs_one_plan_and_no_navigator(owner, quick_shop, model):
    commit(quick_shop, {"app.py": "price = -2\n"})
    mended = answer(summary="Mended", evidence="app.py:1", completes_part=True)
    parts = {
        "loop-planner": answer(goal="Mend it", first_change="Drop the sign", **LOOP_PLAN),
        "loop-implementer": [edit("app.py", "-2", "2"), mended],
    }
    model.script = cast(loop_parts() | parts)
    owner.send("/loop mend it")
    await owner.taps("Approve", expecting="its goal in 2 cycles")

    assert "-2 not greater than 0" in prompts(model, "loop-planner")[0].text
    roles = [role_of(each).removeprefix("loop-") for each in prompts(model)]
    assert roles == ["planner", "critic", "planner", "implementer", "verifier"]


async def test_each_of_several_parts_gets_a_plan(owner, model):
    plan = answer(goal="g", done_when=["d"], parts=[PART, PART | {"name": "Tax"}])
    model.script = cast(loop_parts("validate", "validate") | {"loop-planner": plan})
    owner.send("/loop raise it")
    for name in ("Price", "Tax"):
        await owner.taps("Approve")
        await owner.card("Approve", f"the plan for “{name}”")
    await owner.taps("Approve", expecting="its goal in 2 cycles")


@pytest.mark.slow
async def test_proxies_answer_routine_gates_and_their_revisions_are_heeded(owner, model):
    first = {f"frame/1/plan/1/proxies/{who}/answer": NO for who in ("advocate", "sceptic")}
    model.script = cast(loop_parts("reroute", "validate") | first)
    assert "(loop auto)" in await owner.says("/loop Auto raise it", expecting="its goal in 2")
    assert "too wide" in prompts(model, "frame/1/plan/2")[0].text
    assert len(prompts(model, "loop-sceptic")) == 3
    assert "Approve" not in owner.everything_shown


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "moves", "why"),
    [
        ({"loop-sceptic": NO}, (), "the proxies disagree"),
        ({"loop-sceptic": NO, "loop-advocate": NO}, (), "will not approve"),
        ({"loop-sceptic": Reply("hm")}, (), "the sceptic gave no answer"),
        ({"loop-sceptic": answer(verdict="approve", reason="", stakes=["Cost"])}, (), "costs more"),
        ({"loop-planner": answer(goal="g", stakes=["destruction"], **LOOP_PLAN)}, (), "destroys"),
        ({}, (move("implement", stakes=["outside effect"]),), "outside the worktree"),
        ({}, ("reframe",), "changes the goal"),
        (
            {"loop-implementer": [bash("rm AGENTS.md"), answer(summary="Tidied", evidence="-")]},
            ("implement",),
            "It has deleted:\n• AGENTS.md",
        ),
    ],
)
async def test_auto_still_stops_for_the_person_and_says_why(owner, model, changes, moves, why):
    model.script = cast(loop_parts(*moves) | changes)
    owner.send("/loop auto raise it\n/run grant rm AGENTS.md")
    assert why in (await owner.card("Approve", "This needs you")).text
    assert bool(prompts(model, "loop-implementer")) == ("deleted" in why)


@pytest.mark.slow
async def test_it_asks_at_its_ceiling_and_a_stop_is_not_called_success(owner, model):
    model.script = cast(loop_parts(*["probe"] * 10, "stop"))
    owner.send("/loop auto raise it")
    await owner.card("Keep going", "not closed after 10 cycles")
    await owner.taps("Give a hint", expecting="next message")
    owner.send("look in app.py")
    await owner.card("Stop here", "sees no way on")
    assert "look in app.py" in prompts(model, "loop-navigator")[-1].text
    await owner.taps("Stop here", expecting="short of its goal, and is not verified")
