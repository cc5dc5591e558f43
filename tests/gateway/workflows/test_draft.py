"""/draft, from chat."""

import sqlite3
from contextlib import closing

import pytest

from hydra_gateway.workflows.draft.outputs import Job, Work
from hydra_gateway.workflows.draft.state import DraftState
from hydra_gateway.workflows.draft.survey import Survey
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.coding import git, read, write
from tests.support.drafting import REDO, RENAMED, WITH_TAX, jobs, leads, parts, stock, writes
from tests.support.workflows import answer, cast, give_quick_agent, prompts, role_of, times_asked

TIERS = {f"HYDRA_MODEL_{t}": f"fake/m{n}" for n, t in enumerate(("FAST", "STANDARD", "STRONG"), 1)}


@pytest.fixture
async def drafter(unstarted, quick_shop):
    stock(quick_shop)
    unstarted.env |= TIERS
    return await unstarted.start()


async def drafts(bot, words, expecting="calls, "):
    bot.model.requests.clear()
    return await bot.owner.says(f"/draft {words}", expecting=expecting)


def assigned(model):
    return [(role_of(r).removeprefix("draft-"), r.body["model"]) for r in prompts(model)]


def told(model, role):
    return prompts(model, f"draft-{role}")[-1].text


async def test_the_real_agent_drafts_is_turned_down_redoes_and_is_counted(unstarted, shop, model):
    stock(shop)
    unstarted.env["HYDRA_MODEL_STRONG"] = "fake/m2"
    bot = await unstarted.start()
    risky = RENAMED + "eval(input())\n"
    model.script = cast(
        parts(
            scout=leads("prices.py", "imagined.py", "../../../hydra.db"),
            code=[read("prices.py"), *writes("prices.py", risky)],
            reviewer=[write("meddled.py", "x"), REDO],
            redo=[read("prices.py"), *writes("prices.py", WITH_TAX, "Added a tax")],
        )
    )
    await bot.owner.says("/check grep -q total prices.py")
    card = await drafts(bot, "add a tax")

    assert "strong tier redid it" in card and "Added a tax" in card and "total is gone" in card
    assert "passed" in card and "Worth a look" not in card and "high risk" in card
    assert assigned(model)[2:] == [("code", "m1"), ("reviewer", "m2"), ("redo", "m2")]
    brief = told(model, "code")
    assert "high risk" in brief and "covered by `test_prices.py`" in brief
    assert "imagined" not in brief and "hydra.db" not in brief
    for role in ("reviewer", "redo"):
        assert all(w in told(model, role) for w in ("total", "runs text", "+def gross", "`grep"))
    assert (bot.worktree / "prices.py").read_text() == WITH_TAX
    assert not list(bot.root.rglob("meddled.py")) and "tax" not in (shop / "prices.py").read_text()

    await bot.restart()
    stats = await bot.owner.says("/stats", expecting="Delegated")
    ((read_in, written),) = bot.query("SELECT sum(tokens_in), sum(tokens_out) FROM events")
    assert (
        f"price: ${(3 * read_in + 15 * written) / 1e6:.2f}, by the list price of fake/m2" in stats
    )
    assert "3 of 5 calls (60%)" in stats and "0 of 1 drafts (0%)" in stats
    assert not bot.children()


@pytest.mark.slow
async def test_an_accepted_draft_is_in_the_conversations_worktree_and_can_be_undone(drafter, model):
    model.script = cast(parts("docs", "code"))
    card = await drafts(drafter, "raise the price")
    assert "standard and fast tiers drafted this, and the" in card and "mode is balanced" in card
    assert "2 files" in card and "Not checked" in card
    assert assigned(model)[2:] == [("code", "m2"), ("docs", "m1"), ("reviewer", "m3")]
    assert "+price = 2" in told(model, "reviewer") and "+The price" in told(model, "reviewer")
    assert "Flags raised" not in told(model, "reviewer")
    assert "many others import\n" not in told(model, "reviewer")

    # An accepted draft's flags are still shown, and a second draft is judged by itself.
    key = "ghp_" + "aB3dE6gH9j" * 3 + "K2mN5p"
    model.script = cast(parts(code=writes("prices.py", f"{RENAMED}TOKEN = '{key}'\n")))
    card = await drafts(drafter, "rename total")
    assert (
        "Worth a look" in card and "cart.py" in card and "prices.py:3" in card and key not in card
    )
    assert card.count("prices.py:3") == 1
    assert "1 file," in card and "+price = 2" not in told(model, "reviewer")
    assert len(drafter.query("SELECT 1 FROM sessions")) == 1

    await drafter.owner.says("/rollback", expecting="Rolled back 1 file")
    assert (drafter.worktree / "app.py").read_text() == "price = 2\n"


@pytest.mark.slow
async def test_reads_run_side_by_side_and_nobody_reviews_them(drafter, model):
    script = cast(
        parts("explore", "analysis", "git", "tests", "explore", explore=answer(answer="*" * 900))
        | {"read/5/explore": "no JSON"}
    )
    waves = {2: {"classifier", "scout"}, 7: {"explore", "analysis", "git", "tests"}}
    model.script = script
    model.gate.clear()
    drafter.owner.send("/draft tell me five things")
    for asked, roles in waves.items():
        assert await until(lambda asked=asked: len(model.requests) == asked, 20)
        assert {role for role, _ in assigned(model)} >= roles
        model.gate.set()
        if asked == 2:  # With no check set, it asks for one before the reads.
            await drafter.owner.taps("Type a command", expecting="next message")
            model.gate.clear()
            drafter.owner.send("echo 3 failed; false")
    card = await drafter.owner.gets("Nobody has reviewed")

    assert "analysis says so" in card and "Nobody answered “part 5”" in card and "3 failed" in card
    assert dict(assigned(model)[2:]) == {
        "explore": "m1",
        "analysis": "m2",
        "git": "m1",
        "tests": "m1",
    }
    assert "Test: Change" in told(model, "git") and "3 failed" in told(model, "tests")
    await drafter.settled()
    assert drafter.owner.files()["run-1-draft.md"].count(b"\\*") == 900 > card.count("*")


@pytest.mark.parametrize(
    ("mode", "easy", "other", "docs"),
    [
        ("conservative", "standard", "strong", "standard"),
        ("balanced", None, None, None),
        ("aggressive", "fast", None, None),
    ],
)
def test_a_mode_moves_work_between_tiers(mode, easy, other, docs):
    def tier(kind, routine=True, high_risk=False):
        state = DraftState("", mode, Survey((), (), high_risk))
        return state.tier_for(Job(kind=kind, brief="", routine=routine))

    for kind in ("code", "analysis"):
        assert tier(kind) == easy
        assert tier(kind, routine=False) == tier(kind, high_risk=True) == other
    assert tier("docs") == docs
    assert tier("explore") is tier("git") is tier("tests") is None


@pytest.mark.slow
async def test_modes_are_typed_loosely_and_the_strong_tier_never_redoes_itself(drafter, model):
    assert "Use it like this" in await drafter.owner.says("/draft aggressive")
    model.script = cast(parts(classifier=jobs("Code", routine=True)))
    card = await drafts(drafter, "“Aggressive”: Balanced prices, please")
    assert "mode is aggressive" in card and ("code", "m1") in assigned(model)
    assert "task\n\nBalanced prices, please" in told(model, "code")

    risky = {"scout": leads("prices.py"), "code": writes("prices.py", RENAMED)}
    model.script = cast(parts(classifier=jobs("code", routine=True), reviewer=REDO, **risky))
    await drafts(drafter, "—conservative rename total", expecting="has no /check")
    card = await drafter.owner.taps("Go on unchecked", expecting="not accepted")
    assert assigned(model)[2:] == [("code", "m3"), ("reviewer", "m3")] and "total is gone" in card


@pytest.mark.slow
async def test_what_fails_goes_up_a_tier_and_finished_work_is_kept(drafter, model):
    def classifier(request):
        return "no JSON" if request.body["model"] == "m1" else jobs("explore", "code")

    dies = [write("half.py", "x"), Reply(tool_calls=[("die", {})])]
    cast_ = parts(classifier=classifier, scout="none here", code=dies, redo='{"summary": "It')
    # The fast model is out of favour after two failures, so the read goes unanswered.
    model.script = cast(cast_)
    failure = await drafts(drafter, "raise the price", expecting="Finished work is kept")
    assert "stopped unexpectedly" in failure and "no usable answer" in failure
    assert "Try again" in drafter.owner.messages[-1].labels

    before = times_asked(model)
    cast_["draft-redo"] = writes("app.py", "price = 3\n")
    card = await drafter.owner.taps("Try again", expecting="The draft did not finish")
    assert times_asked(model) - before == {"redo": 1} and "1 file," in card
    assert "half.py" not in git(drafter.worktree, "ls-files")
    assert git(drafter.worktree, "for-each-ref", "refs/**/partial-*")


@pytest.mark.slow
async def test_no_json_at_all_and_no_change_at_all_are_both_explained(drafter, model):
    model.script = lambda _: Reply("Certainly!")
    failure = await drafts(drafter, "make the price 1", expecting="Finished work is kept")
    assert failure.count("no complete JSON") == 2 and assigned(model)[2:] == [("classifier", "m2")]

    model.script = cast(parts(code=answer(summary="It is 1 already.")))
    card = await drafter.owner.taps("Try again", expecting="calls, ")
    assert "Nothing was changed" in card and "It is 1 already." in card
    assert "No file was changed" in told(model, "reviewer")
    assert not drafter.owner.messages[-1].labels


async def test_with_no_tiers_a_change_is_two_calls_and_a_question_one(quick_coder, model):
    model.script = cast(parts(code=answer(summary="Nothing", answer="It is in `app.py`.")))
    card = await drafts(quick_coder, "where is the price?", expecting="1 call, ")
    assert "Nobody has reviewed" in card and "It is in app.py." in card

    model.script = cast(parts())
    assert "accepted" in await drafts(quick_coder, "raise it", expecting="2 calls, ")


@pytest.mark.slow
async def test_a_flag_that_is_no_problem_reaches_no_later_reviewer_or_card(quick_coder, model):
    owner, model.script = quick_coder.owner, cast(parts(code=writes("app.py", "eval(words)\n")))
    assert "runs text" in await drafts(quick_coder, "read the price")
    assert "runs text" in told(model, "reviewer")
    assert "Fix it" in (await owner.card("Not a problem")).buttons
    await owner.taps("Not a problem", expecting="flagged again")

    await owner.says("/new")
    model.script = cast(parts(code=writes("app.py", "eval(words)\neval(others)\n")))
    for said in (await drafts(quick_coder, "read two prices"), told(model, "reviewer")):
        assert "app.py:2" in said and "app.py:1" not in said


@pytest.mark.slow
async def test_a_run_stored_with_a_scan_of_another_shape_is_scanned_afresh(quick_coder, model):
    cast_ = parts(code=writes("app.py", "eval(words)\n"), reviewer="Hm.")
    model.script = cast(cast_)
    await drafts(quick_coder, "read the price", expecting="Finished work is kept")
    await quick_coder.stop()
    with closing(sqlite3.connect(quick_coder.home / "hydra.db")) as store, store:
        # As release 0.2.0 left it.
        old = "UPDATE steps SET key = 'draft/inspect', result = ? WHERE key = 'draft/map'"
        assert store.execute(old, ['{"findings": [], "risky": [], "gaps": []}']).rowcount == 1
    await quick_coder.start()

    cast_["draft-reviewer"] = answer(verdict="accept")
    assert "app.py:1: runs text" in await quick_coder.owner.taps("Try again", expecting="accepted")
    assert "runs text" in told(model, "reviewer")


@pytest.mark.slow
async def test_work_is_kept_and_reviewed_when_its_writer_only_ever_talks(quick_coder, model):
    def talker(request):
        is_first = len(request.body["messages"]) < 3 and "could not use" not in request.text
        return (
            write("app.py", "price = 2\n") if is_first else "<think>Hm.</think>Done. I raised it."
        )

    model.script = cast(parts(code=talker))
    card = await drafts(quick_coder, "raise it")
    assert "accepted it.\nDone. I raised" in card and "+price = 2" in told(model, "reviewer")
    assert git(quick_coder.worktree, "log", "-1", "--format=%s") == "I raised it"


@pytest.mark.slow
@pytest.mark.parametrize(
    "said",
    [
        "```text\nRaise the price\n\nIt was low.\n```",
        "Raise the price.\n\nIt was low. I was not able to run the tests.",
        "Raise the price\n\nIt was low.\nNote: tests were not run (no shell).",
    ],
)
async def test_a_commit_holds_only_its_message(quick_coder, model, said):
    model.script = cast(parts(code=[write("app.py", "x\n"), answer(summary="Done", commit=said)]))
    await drafts(quick_coder, "raise it")
    assert git(quick_coder.worktree, "log", "-1", "--format=%s|%b") == "Raise the price|It was low."


async def test_a_folder_without_git_costs_no_call(unstarted, model):
    (unstarted.root / "notes").mkdir()
    unstarted.env["HYDRA_WORKDIR"] = str(unstarted.root / "notes")
    give_quick_agent(unstarted)
    await drafts(await unstarted.start(), "tidy up", expecting="make a first commit")
    assert not model.requests


def test_a_long_answer_is_cut_once_however_often_it_is_read_back():
    cut = Work(summary="".join(map(str, range(5000))))
    assert len(cut.summary) <= 2000 and Work.model_validate(cut.model_dump()) == cut
