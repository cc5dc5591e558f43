"""/build best of N, from chat."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from hydra_gateway.tools.agents.model_offers import Offer
from hydra_gateway.workflows.best_of.lineup import Lineup
from hydra_gateway.workflows.engine.roles import Tier
from tests.rig.loopback import until
from tests.support.coding import commit, git, steps, write
from tests.support.workflows import CHECK, TEST, answer, prompts, role_of


def prefers_the_highest(request):
    found = re.findall(r"## Attempt (\d).*?\+price = (\d)", request.text, re.DOTALL)
    best_first = sorted(found, key=lambda each: each[1], reverse=True)
    return answer(ranking=[{"attempt": n, "reason": f"It costs {p}."} for n, p in best_first])


def sets(price):
    return write("app.py", f"price = {price}\n"), answer(summary=f"I am m{price}.")


def contest(judge=prefers_the_highest, **by_model):
    def script(request):
        if role_of(request) == "best-of-judge":
            return steps(judge(request))(request)
        return steps(*by_model[request.body["model"]])(request)

    return script


@pytest.fixture
async def bot(unstarted, quick_shop):
    commit(quick_shop, {"test_app.py": TEST})
    await unstarted.start()
    await unstarted.owner.says(f"/check {CHECK}")
    return unstarted


def worktrees(bot):
    return [Path(row[0]) for row in bot.query("SELECT directory FROM sessions WHERE NOT removed")]


@pytest.mark.slow
async def test_three_attempt_at_once_and_the_one_that_is_taken_is_merged(bot, quick_shop, model):
    owner, model.script = bot.owner, contest(m1=sets(2), m2=sets(-1), m3=sets(3))
    asked = await owner.says("/build Best of three: raise the price", "4 calls")
    assert all(f"(fake/m{n})" in asked for n in "123") and "(other/m4) compares" in asked
    assert not model.requests and not worktrees(bot)

    model.gate.clear()
    await owner.taps("Start")
    assert await until(lambda: len(prompts(model)) == 3, 60)
    model.gate.set()
    text = await owner.sees("Which do you take?")
    best = re.search(r"prefers attempt (\d)", text)[1]
    assert text.index("It costs 3.") < text.index("It costs 2.")
    assert "(fake/m2) failed the check" in text
    assert len((await owner.card(f"Take {best}")).labels) == 3
    assert b"+price = -1" in owner.files()["run-1-attempts.md"]
    (judged,) = prompts(model, "best-of-judge")
    assert judged.body["model"] == "m4" and not re.search(r"\bm\d|price = -1", judged.text)

    await bot.restart()
    card = await owner.taps(f"Take {best}", expecting="You took attempt")
    assert "(fake/m3)" in card and "1 file, +1 -1" in card and "passed" in card
    assert "⚠️" not in card and "Other work" not in card and len(prompts(model)) == 4
    assert len(worktrees(bot)) == 1 and git(quick_shop, "branch").count("hydra/") == 1
    assert await until(lambda: len(list(bot.home.rglob("test_app.py"))) == 1, 60)
    refs = git(quick_shop, "for-each-ref", "--format=%(refname)", "refs/hydra/*/attempt-*").split()
    kept = {git(quick_shop, "show", f"{ref}:app.py") for ref in refs}
    assert kept == {"price = 2", "price = -1"}
    await owner.taps("Merge", expecting="Merged")
    assert (quick_shop / "app.py").read_text() == "price = 3\n"


@pytest.mark.slow
async def test_failures_are_told_and_work_done_by_hand_is_kept(bot, model):
    owner, idle = bot.owner, [answer(summary="It is fine already.")]
    await owner.says("/build best of 9 x", "2 to 5")
    await owner.says("/build best of 2", "Use it like this")

    model.script = contest(m1=idle, m2=['{"summary": "It'])
    await owner.says("/build best of 2 raise it", "3 calls")
    told = await owner.taps("Start", expecting="No attempt made a change")
    assert "fine already" in told and "no usable answer" in told and not worktrees(bot)

    model.script = contest(m1=sets(-1), m2=sets(-2))
    await owner.says("/build best of 2 raise it", "3 calls")
    await owner.taps("Start", expecting="None passes the check")
    (mine := worktrees(bot)[1] / "mine.py").write_text("x = 1\n")
    assert "❌" in await owner.taps("Take 1", expecting="You took attempt 1")
    assert mine.exists() and not prompts(model, "best-of-judge")

    model.script = contest(
        lambda _: answer(ranking=[{"attempt": 7, "reason": "Best."}]), m1=sets(2), m2=sets(3)
    )
    await owner.says("/build best of 2 raise it", "3 calls")
    assert "prefers" not in await owner.taps("Start", expecting="no usable ranking")


@pytest.mark.parametrize(
    ("second", "others", "writers", "judge"),
    [
        ("a/1", "", "a/1 a/1 a/1", "a/1"),
        ("a/1", "a/2 b/1 b/2", "a/1 a/2 a/1", "b/1"),
        ("a/1", "a/2 b/1 c/1", "a/1 c/1 a/2", "b/1"),
        ("b/1", "a/2 b/1 c/1", "a/1 b/1 a/2", "c/1"),
        ("b/1", "a/2 b/1", "a/1 b/1 a/2", "b/1"),
    ],
)
def test_the_judge_is_of_a_vendor_that_takes_no_part_if_there_is_one(
    second, others, writers, judge
):
    class Agent:
        preset = SimpleNamespace(name="any")

    tiers = dict.fromkeys(Tier, Offer(Agent, "a/1")) | {Tier.SECOND: Offer(Agent, second)}
    lineup = Lineup.of(3, tiers, [Offer(Agent, name) for name in others.split()])
    assert [each.model for each in lineup.writers] == writers.split()
    assert lineup.judge.model == judge
