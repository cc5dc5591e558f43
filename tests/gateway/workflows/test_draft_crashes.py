"""One /draft run through the real daemon, which is killed after every step and during a write."""

import contextlib
import sqlite3

import pytest

from tests.support.coding import git, write
from tests.support.drafting import REDO, RENAMED, WITH_TAX, parts, stock, writes
from tests.support.waits import eventually
from tests.support.workflows import cast, times_asked

FINISHED = "SELECT key FROM steps WHERE finished AND kind != 'notice'"
# Steps can end microseconds apart. This holds the daemon in the transaction that would store one
# too many, so that however late the signal comes, each life gets exactly one step further.
BRAKE = """
CREATE TRIGGER brake BEFORE INSERT ON steps
WHEN new.finished AND new.kind != 'notice' AND (SELECT count(*) FROM ({finished})) >= {most}
BEGIN
    SELECT (WITH RECURSIVE ever(n) AS (SELECT 1 UNION ALL SELECT n FROM ever)
            SELECT count(*) FROM ever);
END
"""


@pytest.mark.slow
async def test_a_draft_killed_at_every_step_finishes_and_repeats_none(unstarted, quick_shop, model):
    bot, checks = unstarted, unstarted.root / "checks"
    stock(quick_shop)
    checks.touch()
    bot.env["HYDRA_MODEL_STRONG"] = "fake/m3"
    await bot.start()
    await bot.owner.says(f"/sandbox write {checks}", expecting="May also write")
    await bot.owner.says(f"/check echo ran >> {checks}")
    await bot.stop()

    def finished():
        return {key for (key,) in bot.query(FINISHED)}

    def is_done():
        return bot.query("SELECT state FROM runs") == [("done",)]

    async def live_until(most, condition):
        with contextlib.closing(sqlite3.connect(bot.home / "hydra.db")) as database:
            database.execute("DROP TRIGGER IF EXISTS brake")
            database.execute(BRAKE.format(finished=FINISHED, most=most))
        await bot.spawn()
        try:
            await eventually(condition, lambda: ((finished(), bot.owner.transcript)))
        finally:
            await bot.kill()

    def half_writes(request):
        if request.body["messages"][-1]["role"] == "tool":
            model.gate.clear()  # The file is written, and the step never ends.
        return write("half.py", "def half(")

    roles = parts(code=half_writes, reviewer=REDO, redo=writes("prices.py", WITH_TAX))
    model.script = cast(roles)
    bot.owner.send("/draft add a tax")
    asked, checked = {}, {}
    while not is_done():
        before = finished()
        if "map" in before and roles["draft-code"] is half_writes:
            model.gate.set()
            await live_until(len(before), lambda: not model.gate.is_set())
            assert (bot.worktree / "half.py").exists()
            roles["draft-code"] = writes("prices.py", RENAMED)
            model.gate.set()
        await live_until(len(before) + 1, lambda old=before: finished() != old or is_done())
        new = finished() - before
        assert len(new) == 1 or is_done()
        asked |= {key: times_asked(model)[key] for key in new}
        checked |= {key: checks.read_text().count("ran") for key in new if key.endswith("check")}

    await bot.start()
    card = await bot.owner.sees("strong tier redid it")
    assert "1 file," in card and "passed" in card
    assert sum("tier redid it" in text for text in bot.owner.transcript) == 1
    assert {"look/scout/ask", "code/draft/write", "review", "redo", "redo/map"} <= asked.keys()
    assert {key: times_asked(model)[key] for key in asked} == asked
    assert checks.read_text().count("ran") == checked["redo/check"]
    stored = [key for (key,) in bot.query("SELECT key FROM events WHERE kind = 'step' ORDER BY id")]
    assert stored == list(asked)
    assert len(bot.query("SELECT 1 FROM events WHERE kind = 'draft rejected'")) == 1

    assert (bot.worktree / "prices.py").read_text() == WITH_TAX
    assert not (bot.worktree / "half.py").exists()
    assert not git(bot.worktree, "log", "--", "half.py")
    refs = git(quick_shop, "for-each-ref", "--format=%(refname)", "refs/**/partial-*").split()
    assert any("half.py" in git(quick_shop, "ls-tree", "--name-only", ref) for ref in refs)
