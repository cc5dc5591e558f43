"""/build, from chat."""

import pytest

from tests.support.builds import INTAKE, LESSON, build_parts
from tests.support.coding import commit, git
from tests.support.workflows import CHECK, TEST, answer, cast, prompts, times_asked


@pytest.fixture
async def builder(unstarted, quick_shop):
    commit(quick_shop, {"test_app.py": TEST})
    await unstarted.start()
    await unstarted.owner.says(f"/check {CHECK}")
    return unstarted


async def test_a_feature_through_the_real_agent_is_revised_repaired_and_learned_from(
    coder, shop, model
):
    owner, model.script = coder.owner, cast(build_parts())
    commit(shop, {"test_app.py": TEST})
    await owner.says(f"/check {CHECK}")
    await owner.says("/notes rule Never use floats")

    owner.send("/build raise the price")
    assert (await owner.card("Approve", "the spec?")).labels == ["Approve", "Revise", "Cancel"]
    assert b"# Intake" in owner.files()["run-1-spec.md"]
    await owner.taps("Approve")
    owner.send("use a constant", reply_to=(await owner.card("Approve", "Plan A")).raw)
    await owner.card("Approve", "Plan B")
    card = await owner.taps("Approve", expecting="Built.")

    assert "passed" in card and "2 files" in card and LESSON in card
    assert "-2 not greater than 0" in prompts(model, "build-repairer")[0].text
    assert "use a constant" in prompts(model, "verifier")[0].text
    assert all("Never use floats" in request.text for request in prompts(model))
    assert (coder.worktree / "app.py").read_text() == "price = 2\n"
    assert git(coder.worktree, "rev-list", "--count", "main..") == "3"
    assert "run-1" not in git(coder.worktree, "ls-files")
    assert (shop / "app.py").read_text() == "price = 1\n"
    await owner.taps("Merge", expecting="Merged")
    assert (shop / "app.py").read_text() == "price = 2\n"

    assert LESSON not in prompts(model, "build-intake")[0].text
    owner.send("/build show prices in euros")
    await owner.card("Approve", "Run 2")
    assert LESSON in prompts(model, "build-intake")[1].text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "intake", "more"),
    [
        ("Quick: raise it", {}, set()),
        ("raise it", {"is_bug_fix": True}, {"execution", "docs"}),
    ],
)
async def test_the_quick_lane_and_a_bug_fix_skip_the_spec(builder, model, typed, intake, more):
    model.script = cast(build_parts() | {"build-intake": answer(**INTAKE, **intake)})
    builder.owner.send(f"/build {typed}")
    await builder.owner.card("Approve", "Goal: Raise the price")
    await builder.owner.taps("Approve", expecting="Built.")

    work = {"plan/1", "implement/1", "verify/1/judge", "verify/1/repair", "verify/2/judge", *more}
    assert set(times_asked(model)) == {"intake/1", *(f"design/1/{key}" for key in work)}


async def test_research_writes_nothing_and_needs_no_repository(unstarted, quick_shop, model):
    found = answer(answer="It is set in app.py.", findings="`app.py:1`")
    model.script = cast(build_parts() | {"build-researcher": found})
    del unstarted.env["HYDRA_WORKDIR"]
    owner = (await unstarted.start()).owner

    assert "not a git repository" in await owner.says("/build quick raise it")
    assert not model.requests
    owner.send("/build research where is the price set?")
    await owner.card("Approve", "Run 2 (build research)")
    await owner.taps("Approve", expecting="It is set in app.py")
    assert b"app.py:1" in owner.files()["run-2-research.md"]
    assert not unstarted.query("SELECT * FROM sessions")


async def test_repairs_are_bounded_and_a_failure_is_called_one(builder, model):
    owner = builder.owner
    model.script = cast(build_parts() | {"build-repairer": answer(summary="Looked at it")})
    owner.send("/build quick raise it")
    await owner.taps("Approve")
    await owner.card("Keep trying", "still fails after 3 repairs")
    assert len(prompts(model, "build-repairer")) == 3
    card = await owner.taps("Stop here", expecting="it does not pass")
    assert "failed with status 1" in card


async def test_a_design_conflict_returns_to_the_plan_with_its_evidence(builder, model):
    conflict = answer(summary="app.py is generated", design_conflict=True)
    model.script = cast(build_parts() | {"design/1/implement/1": conflict})
    builder.owner.send("/build quick raise it")
    await builder.owner.taps("Approve")
    await builder.owner.card("Approve", "did not work: app.py is generated")
    assert "app.py is generated" in prompts(model, "design/2/plan/1")[0].text
    await builder.owner.taps("Approve", expecting="Built.")


async def test_a_scheduled_build_waits_in_the_inbox(builder, model):
    owner, model.script = builder.owner, cast(build_parts())
    await owner.says("/schedule 0 2 * * * /build quick raise it")
    owner.send("/task 1 run")
    await owner.card("Approve")
    assert "by its number" in await owner.says("/ok")
    await owner.says("/inbox", expecting="Waiting for you: 1")
    await owner.taps("Approve", expecting="Built.")


async def test_a_build_that_changed_nothing_says_so(quick_coder, model):
    owner = quick_coder.owner
    model.script = cast(build_parts() | {"build-implementer": answer(summary="Done")})
    await owner.says("/check true")
    owner.send("/build quick raise it")
    assert "Nothing was changed" in await owner.taps("Approve", expecting="Built.")
