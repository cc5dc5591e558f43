"""The workflow engine, through small workflows written for the purpose."""

import json
import sys
import time
from functools import partial
from types import ModuleType

import pytest
from pydantic import BaseModel

from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.database import Database
from hydra_gateway.core.turns.records import Turn
from hydra_gateway.workflows.engine.documents import Artifact, brief
from hydra_gateway.workflows.engine.patterns import agree
from hydra_gateway.workflows.engine.results import result_card
from hydra_gateway.workflows.engine.roles import AgentRole
from hydra_gateway.workflows.engine.run import Run
from hydra_gateway.workflows.engine.segment import step_name
from hydra_gateway.workflows.engine.verification import settle_check, verify
from hydra_gateway.workflows.lifecycle import RunLifecycle
from hydra_gateway.workflows.limits import Limits, Used
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.coding import bash, git, read, tool_results, write
from tests.support.waits import eventually
from tests.support.workflows import answer, cast, prompts, times_asked

READER = AgentRole(name="reader", prompt="Read.", tier="strong")
JUDGE = AgentRole(name="judge", prompt="Judge.", tier="strong", verifies=True)
WRITER = AgentRole(name="writer", prompt="Write.", access="write")
FINE = answer(summary="fine")
DIE = Reply(tool_calls=[("die", {})])


class Said(BaseModel):
    summary: str


@pytest.fixture
def start(unstarted, monkeypatch):
    def start(function, request="do it", limits=(50, 10, 5), **turn):
        flow = ModuleType("flow")
        flow.workflow = function
        monkeypatch.setitem(sys.modules, "hydra_gateway.workflows.trial.flow", flow)
        owner, parts = "telegram:1001", unstarted.parts
        unstarted.owner.mark_read()
        with parts[Database].transaction():
            turn = Turn(owner, owner, owner, Role.OWNER, request, time.time(), **turn)
            return parts[RunLifecycle].start("trial", turn, Limits(*limits))

    return start


@pytest.fixture
async def quick(unstarted, quick_shop):
    return await unstarted.start()


async def planned(run: Run):
    def show(plan):
        return Artifact(f"Plan: {plan.summary}", "plan", f"# Plan\n{plan.summary}")

    plan = await agree(run, "plan", READER, run.request, Said, show)
    await run.ask("work", WRITER, plan.summary, Said)
    return await result_card(run, f"Finished {plan.summary}.")


async def test_the_real_agent_reads_a_copy_writes_a_commit_and_is_counted(
    coder, shop, model, start
):
    model.script = cast(
        {
            "reader": [read("app.py"), write("stolen.py", "x"), answer(summary="A")],
            "writer": [write("new.py", "x = 1\n"), answer(summary="Added x")],
        }
    )
    start(planned)
    await coder.owner.card("Approve", showing="Plan: A")

    assert "price = 1" in tool_results(model)[0]
    assert set(model.requests[0].tools) == {"read", "grep", "glob", "hydra_answer"}
    assert len(model.requests) == 3  # Handing in the answer ends the prompt.
    assert "whole cents" in model.requests[0].text
    assert not list(coder.root.rglob("stolen.py"))
    await eventually(lambda: not list((coder.home / "run" / "copies").iterdir()))
    sent = sum(request.size // 4 for request in model.requests)
    assert coder.query("SELECT tokens_in FROM events WHERE kind = 'reply'") == [(sent,)]

    card = await coder.owner.taps("Approve", expecting="Finished A")
    assert "1 file, +1 -0" in card and "2 calls, which cost $0.0" in card
    assert "Added x" in git(coder.worktree, "log", "-1")
    assert not git(coder.worktree, "status", "--porcelain") and not (shop / "new.py").exists()
    ((spent,),), ((traced,),) = map(
        coder.query, ("SELECT sum(dollars) FROM spending", "SELECT sum(cost) FROM events")
    )
    ((read_in, written),) = coder.query("SELECT sum(tokens_in), sum(tokens_out) FROM events")
    assert spent == pytest.approx(traced) == (3 * read_in + 15 * written) / 1e6


@pytest.mark.slow
async def test_a_gate_is_revised_in_three_ways_and_stale_taps_do_nothing(quick, model, start):
    owner, versions = quick.owner, iter("ABCD")
    model.script = cast({"reader": lambda _: answer(summary=next(versions)), "writer": FINE})
    start(planned)
    first = await owner.card("Approve", showing="Plan: A")
    stale = first.buttons["Approve"]
    assert first.labels == ["Approve", "Revise", "Cancel"]
    assert owner.files()["run-1-plan.md"] == b"# Plan\nA"
    assert quick.query("SELECT state FROM turns") == [("done",)]

    await owner.taps("Revise", expecting="next message")
    await quick.restart()
    owner.send("use a table")
    second = await owner.card("Approve", showing="Plan: B")
    owner.send("looks good", reply_to=second.raw)
    await owner.gets("To agree, tap")
    owner.send("and index it", reply_to=second.raw)
    await owner.card("Approve", showing="Plan: C")
    owner.send("/revise shorter")
    last = await owner.card("Approve", showing="Plan: D")
    assert "- use a table\n- and index it\n- shorter" in prompts(model)[-1].text

    owner.press_data(stale, first)
    await owner.gets("already been settled")
    approve = last.buttons["Approve"]
    owner.press_data(approve, last)
    owner.press_data(approve, last)
    await owner.sees("Finished D")
    assert set(times_asked(model).values()) == {1}

    calls = len(model.requests)
    await owner.says("/run replay", expecting="No model was called")
    await owner.says("/run 1 trace", expecting="No model was called")
    await owner.says("/run", expecting="Done")
    await quick.settled()
    files = {name: data.decode() for name, data in owner.files().items()}
    assert "Your role: reader" in files["run-1-replay.md"] and "fake/m1" in files["run-1-replay.md"]
    kinds = [json.loads(line)["kind"] for line in files["run-1-trace.jsonl"].splitlines()]
    assert kinds.count("prompt") == calls == len(model.requests) and kinds[-1] == "done"
    assert "and index it" in files["run-1-handoff.md"] and "# Plan\nD" in files["run-1-handoff.md"]


@pytest.mark.slow
async def test_a_fan_out_keeps_what_finished_and_repairs_an_answer_once(quick, model, start):
    async def council(run: Run):
        heard = await run.each(
            "all", dict.fromkeys("abc"), lambda part, _: part.ask("s", READER, "", Said), need=2
        )
        await run.gate("gate", Artifact(f"{sorted(heard.results)} {sorted(heard.failures)}"))
        return await result_card(run, f"Heard {len(heard.results)}.")

    def mends(request):
        return FINE if "could not use" in request.text else Reply('{"summary": 3}')

    parts = {"all/a/s": FINE, "all/b/s": "no JSON here", "all/c/s": "nor here"}
    model.script = cast(parts)
    start(council)
    await quick.owner.card("Try again", showing="needs 2 of 3 to answer, and 1 did")
    assert len(model.requests) == 5

    parts["all/b/s"] = mends
    await quick.owner.taps("Try again")
    await quick.owner.card("Approve", showing="['a', 'b'] ['c']")
    await quick.owner.taps("Approve", expecting="Heard 2")
    assert times_asked(model) == {"all/a/s": 1, "all/b/s": 2, "all/c/s": 2}


async def test_a_refused_answer_is_mended_in_the_same_call_and_outranks_text(quick, model, start):
    def hands_in(**fields):
        return Reply(tool_calls=[("hydra_answer", fields)])

    mended = hands_in(summary=f"A {model.api_key}")
    model.script = cast({"reader": [hands_in(gist="A"), mended, answer(summary="B")]})
    start(planned)
    await quick.owner.card("Approve", showing="Plan: A [secret]")
    assert "summary: Field required" in tool_results(model)[0]
    assert len(quick.query("SELECT 1 FROM events WHERE kind = 'prompt'")) == 1
    assert model.api_key not in str(quick.query("SELECT result FROM steps"))


@pytest.mark.parametrize(
    ("key", "role", "name"),
    [
        ("frame/1/part/1/cycle/2/decide", "loop-navigator", "Loop navigator, cycle 2"),
        ("design/1/verify/2/check", "", "Check, try 2"),
        ("design/1/implement/1", "build-implementer", "Build implementer"),
    ],
)
def test_progress_names_a_step_in_words(key, role, name):
    assert step_name(key, role) == name


def test_a_models_code_stays_code_even_when_cut_and_the_rest_stays_text():
    assert brief("Use `a_b`, *not* `c_d and more`", 24) == r"Use `a_b`, \*not\* `c_d a…`"


@pytest.mark.slow
async def test_a_low_budget_drops_a_tier_and_a_spent_one_asks(unstarted, quick_shop, model, start):
    async def long(run: Run):
        for number, role in enumerate([READER] * 5 + [JUDGE, READER]):
            await run.ask(f"{number}", role, "", Said)
        return await result_card(run, "Finished.")

    unstarted.env |= {"HYDRA_MODEL_STRONG": "fake/m3", "HYDRA_MODEL_STANDARD": "custom:fake/m2"}
    owner = (await unstarted.start()).owner
    model.script = lambda _: answer(summary="", cost=0.21)
    start(long, "do it\n/run budget $1.05")
    await owner.card("Raise and go on", showing="$1.05 (limit $1.05)")
    assert "at 80%" in "".join(owner.transcript)

    await owner.says("/run budget $1.3", expecting="may use")
    await owner.sees("Finished.")
    used = [request.body["model"] for request in model.requests]
    assert used == ["m3", "m3", "m3", "m3", "m2", "m3", "m2"]

    start(long, limits=(6, 10, 100))
    await owner.card("Raise and go on", showing="6 of 6 calls")
    await owner.taps("Raise and go on", expecting="Finished.")


@pytest.mark.slow
async def test_a_dying_writer_is_set_aside_and_another_vendor_takes_over(
    unstarted, quick_shop, model, start
):
    async def writes(run: Run):
        await run.ask("work", WRITER, "", Said)
        return await result_card(run, "Finished.")

    def script(request):
        is_other = request.body["model"] == "m4"
        return [write("good.py", "1"), FINE] if is_other else [write("half.py", "1"), DIE]

    unstarted.env["HYDRA_MODEL_SECOND"] = "other/m4"
    bot = await unstarted.start()
    model.script = cast({"writer": script})
    start(writes)
    await bot.owner.sees("Finished.")

    assert "failed twice in a row" in "".join(bot.owner.transcript)
    assert git(bot.worktree, "ls-files").split() == ["AGENTS.md", "app.py", "good.py"]
    (ref,) = git(quick_shop, "for-each-ref", "--format=%(refname)", "refs/**/partial-*").split()
    assert git(quick_shop, "show", f"{ref}:half.py") == "1"


@pytest.mark.slow
async def test_the_shell_asks_unless_granted_and_hydra_runs_the_check(quick, model, start):
    async def checked(run: Run):
        await settle_check(run)
        await run.ask("work", WRITER, "", Said)
        return await result_card(run, (await verify(run, "verify")).report)

    owner = quick.owner
    model.script = cast({"writer": [bash("touch a"), bash("touch b"), FINE]})
    start(checked, "do it\n/run Grant touch a")
    await owner.taps("Type a command", expecting="next message")
    owner.send("test -f a —version || test -f b")
    await owner.card("Allow once", showing="touch b")
    card = await owner.taps("Allow once", expecting="passed")
    assert "test -f a --version" in card and "2 files" in card


@pytest.mark.slow
async def test_a_stopped_run_resumes_and_a_cancelled_one_does_not(quick, model, start):
    owner = quick.owner
    model.script = cast({"reader": answer(summary="A"), "writer": FINE})
    model.gate.clear()
    start(planned)
    assert await until(lambda: model.requests, 20)
    await owner.says("/stop", expecting="resume takes it up")
    model.gate.set()
    owner.send("/run resume")
    await owner.card("Approve")

    start(planned, task_id=7)
    await owner.card("Approve", showing="Run 2")
    assert "skipped" in start(planned, task_id=7) and start(planned, task_id=7) is None
    assert "/cancel 1" in await owner.says("/cancel")
    await owner.says("/cancel #1", expecting="is cancelled")
    assert "is cancelled" in await owner.says("/run 1 resume")
    listed = await owner.says("/runs")
    assert "Run 2 (trial): do it · waiting\nRun 1 (trial): do it · cancelled" in listed
    assert "Runs: 0 running, 1 at a gate" in await owner.says("/status")


async def test_a_step_that_no_longer_fits_offers_a_restart(quick, model, start):
    class Newer(BaseModel):
        steps: list[str]

    async def upgraded(run: Run):
        await run.ask("plan/1", READER, "", Newer)
        return await result_card(run, "Finished.")

    model.script = cast({"reader": answer(summary="A", steps=["a"])})
    start(planned)
    await quick.owner.card("Approve")
    sys.modules["hydra_gateway.workflows.trial.flow"].workflow = upgraded
    await quick.owner.taps("Approve")
    await quick.owner.card("Start again", showing="no longer fits")
    assert "Run 2" in await quick.owner.taps("Start again", expecting="Finished.")


@pytest.mark.slow
async def test_a_question_about_a_plan_is_answered_and_a_yes_approves_it(quick, model, start):
    roles = cast({"reader": answer(summary="zebra"), "writer": FINE})
    model.script = roles
    start(planned)
    card = await quick.owner.card("Approve")

    for ask in (partial(quick.owner.replies, to=card), quick.owner.says):
        model.script = lambda request: Reply("For its stripes.")
        await ask("why that animal?", "For its stripes.")
        assert "# Plan\nzebra" in model.requests[-1].text
    model.script = roles

    assert (await quick.owner.replies("yes", "Finished zebra.", to=card)).startswith("shop · ")


async def test_forgetting_takes_runs_with_it(quick, model, start):
    model.script = cast({"reader": answer(summary="zebra"), "writer": FINE})
    start(planned, "about a giraffe")
    card = await quick.owner.card("Approve")
    await quick.owner.forgets()
    await eventually(lambda: all("Approve" not in each.buttons for each in quick.owner.messages))
    quick.owner.press_data(card.buttons["Approve"], on=card)  # On a phone that still shows it.
    await quick.owner.gets("no question with that number")
    assert "No runs" in await quick.owner.says("/runs")

    def stored():
        return b"".join(file.read_bytes() for file in quick.home.glob("hydra.db*"))

    assert await until(lambda: b"zebra" not in stored() and b"giraffe" not in stored(), 20)


async def test_prose_about_a_budget_sets_no_limit(quick, model, start):
    model.script = cast({"reader": answer(summary="A")})
    start(planned, "plan the launch\nGrant: NSF\nBudget: $5,000")
    await quick.owner.card("Approve")
    assert "Grant: NSF\nBudget: $5,000" in prompts(model)[0].text
    assert quick.query("SELECT limits, granted FROM runs") == [("[50, 10, 5]", "[]")]


@pytest.mark.slow
async def test_a_retried_step_asks_before_it_repeats_a_granted_command(quick, model, start):
    async def writes(run: Run):
        await run.ask("work", WRITER, "", Said)
        return await result_card(run, "Finished.")

    def writer(request):
        return [bash(command), FINE if len(prompts(model)) > 1 else DIE]

    effect = quick.root / "effect"
    command = f"mkdir {effect}"
    model.script = cast({"writer": writer})
    start(writes, f"do it\n/run grant {command}")
    await quick.owner.card("Deny", showing="may have run")
    effect.rmdir()
    await quick.owner.taps("Deny", expecting="Finished.")
    assert not effect.exists()


@pytest.mark.parametrize("part", [1, 0.1])
def test_a_raise_leaves_room_for_more_than_one_step(part):
    used = Used(calls=1, minutes=1, dollars=0.01, unpriced=0)
    calls, minutes, dollars = Limits(1, 1, 0.01).raised(used, part).share(part)
    assert calls >= 5 and minutes >= 11 and dollars > 0.25
