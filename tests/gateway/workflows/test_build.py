"""/build, from chat."""

import sys
from pathlib import Path

import pytest

from tests.support.builds import INTAKE, LESSON, build_parts
from tests.support.coding import bash, commit, git, require, tool
from tests.support.waits import eventually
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
    owner, parts = coder.owner, build_parts()
    tries = bash(f"{sys.executable} -Bc 'import app; print(app.price * 21)'; echo x >> app.py")
    leaves = bash("touch escaped", unconfined=True)
    model.script = cast(parts | {"verifier": [tries, leaves, parts["verifier"]]})
    commit(shop, {"test_app.py": TEST})
    await owner.says(f"/check {CHECK}")
    await owner.says("/notes rule Never use floats")

    owner.send("/build feature raise the price\n/run grant touch escaped")
    assert (await owner.card("Approve", "the spec?")).labels == ["Approve", "Revise", "Cancel"]
    assert b"# Intake" in owner.files()["run-1-spec.md"]
    await owner.taps("Approve")
    owner.send("use a constant", reply_to=(await owner.card("Approve", "Plan A")).raw)
    await owner.card("Approve", "New in this version:\n• Plan B\nNo longer in it:\n• Plan A")
    card = await owner.taps("Approve", expecting="It is built.")

    assert "passed" in card and "2 files" in card and LESSON in card
    assert "It is built. Raised it\nIt then repaired this:\n• Mended the sign" in card
    assert "ran 1 command, and agrees" in card and "design/1" not in owner.everything_shown
    assert b"app.py\n42\n" in owner.files()["run-1-verification.md"]
    assert any("The user said no" in request.text for request in model.requests)
    assert "-2 not greater than 0" in prompts(model, "build-repairer")[0].text
    offered = set(prompts(model, "verifier")[0].tools)
    assert offered == {"bash", "read", "grep", "glob", "hydra_answer"}
    assert "written by a later step" in prompts(model, "verifier")[0].text
    assert "Mended the sign" in prompts(model, "build-documenter")[0].text
    assert "use a constant" in prompts(model, "verifier")[0].text
    assert all("Never use floats" in request.text for request in prompts(model))
    assert (coder.worktree / "app.py").read_text() == "price = 2\n"
    log = git(coder.worktree, "log", "--format=%s|%b", "main..").split()
    assert " ".join(log) == "Documented| Mended the sign| Raise the price|It was too low."
    assert git(coder.worktree, "branch", "--show-current") == "hydra/raise-price"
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
        ("raise it", {"is_small": True}, set()),
        ("raise it", {"is_bug_fix": True}, {"execution", "docs"}),
    ],
)
async def test_the_quick_lane_a_small_feature_and_a_bug_fix_skip_the_spec(
    builder, model, typed, intake, more
):
    model.script = cast(build_parts() | {"build-intake": answer(**INTAKE, **intake)})
    builder.owner.send(f"/build {typed}")
    await builder.owner.card("Approve", "The goal is this: Raise the price")
    await builder.owner.taps("Approve", expecting="It is built.")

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


@pytest.mark.slow
async def test_research_runs_commands_in_the_sandbox_and_leaves_nothing(coder, model):
    found = answer(answer="`app.py` has one line.", findings="Counted.")
    counts = bash("wc -l app.py; rm app.py")
    model.script = cast(build_parts() | {"build-researcher": [counts, found]})
    coder.owner.send("/build research how long is it?")
    card = await coder.owner.taps("Approve", expecting="app.py has one line.")
    assert "`" not in card and b"1 app.py" in coder.owner.files()["run-1-research.md"]
    assert not git(coder.worktree, "status", "--porcelain")


@pytest.mark.slow
async def test_a_verifier_killed_midway_leaves_nothing_and_then_shows_its_screenshot(
    unstarted, shop, model
):
    require("bwrap"), require("chromium")
    owner, parts = unstarted.owner, build_parts()

    def meddles(request):
        if request.body["messages"][-1]["role"] == "tool":
            model.gate.clear()
        return bash("echo 'price = 9' > app.py")

    model.script = cast(roles := parts | {"verifier": meddles})
    await unstarted.spawn()
    await owner.says("/check true")
    await owner.says(f"/preview {Path(sys.executable).resolve()} -m http.server $PORT")
    owner.send("/build quick raise it")
    await owner.taps("Approve")
    await eventually(lambda: not model.gate.is_set())
    await unstarted.kill()

    looks = [bash("cat app.py"), tool("hydra_screenshot")]
    roles["verifier"] = lambda request: parts["verifier"] if request.images else looks
    model.gate.set()
    await unstarted.spawn()
    assert "since the last check" not in await owner.sees("It is built.")
    assert b"$ cat app.py\nprice = -2" in owner.files()["run-1-verification.md"]
    assert "the last page" in "".join(owner.transcript) and len(owner.files()) == 3


@pytest.mark.slow
async def test_repairs_are_bounded_and_a_failure_is_called_one(builder, model):
    owner = builder.owner
    model.script = cast(build_parts() | {"build-repairer": answer(summary="Looked at it")})
    owner.send("/build quick raise it")
    await owner.taps("Approve")
    await owner.card("Keep trying", "still fails after 3 repairs")
    assert len(prompts(model, "build-repairer")) == 3
    card = await owner.taps("Stop here", expecting="does not pass")
    assert "failed with status 1" in card


@pytest.mark.slow
async def test_a_design_conflict_returns_to_the_plan_with_its_evidence(builder, model):
    conflict = answer(summary="app.py is generated", design_conflict=True)
    model.script = cast(build_parts() | {"design/1/implement/1": conflict})
    builder.owner.send("/build quick raise it")
    await builder.owner.taps("Approve")
    await builder.owner.card("Approve", "did not work: app.py is generated")
    assert "app.py is generated" in prompts(model, "design/2/plan/1")[0].text
    await builder.owner.taps("Approve", expecting="It is built.")


@pytest.mark.slow
async def test_a_scheduled_build_waits_in_the_inbox(builder, model):
    owner, model.script = builder.owner, cast(build_parts())
    await owner.says("/schedule 0 2 * * * /build quick raise it")
    owner.send("/task 1 run")
    await owner.card("Approve")
    assert "by its number" in await owner.says("/ok")
    await owner.says("/inbox", expecting="Waiting for you: 1")
    await owner.taps("Approve", expecting="It is built.")


@pytest.mark.slow
async def test_a_build_that_changed_nothing_says_so(quick_coder, model):
    owner = quick_coder.owner
    model.script = cast(build_parts() | {"build-implementer": answer(summary="Done")})
    await owner.says("/check true")
    owner.send("/build quick raise it")
    assert "Nothing was changed" in await owner.taps("Approve", expecting="It is built.")
