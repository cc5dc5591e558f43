"""/stats, over traces that are written straight to the store."""

import io

import pytest
from PIL import Image

from hydra_gateway.base.settings import Settings
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.base.timing import DAY
from hydra_gateway.workflows.draft import ACCEPTED, DRAFT_LIMITS, REJECTED
from hydra_gateway.workflows.records import RunRecord, RunRecords
from hydra_gateway.workflows.stats.figures import Price, keep_strong_price
from hydra_gateway.workflows.trace import PROMPT, REPLY, Event, Trace


@pytest.mark.slow
async def test_stats_add_up_what_was_measured_and_call_the_rest_unknown(unstarted):
    unstarted.env["HYDRA_MODEL_STRONG"] = "big"
    bot = await unstarted.start()
    owner, trace = bot.owner, bot.parts[Trace]
    who = ["telegram:1001"] * 3
    bot.parts[RunRecords].add(RunRecord("draft", *who, "", "", DRAFT_LIMITS, 0))

    def call(tier, cost, tokens_in, tokens_out):
        trace.add(Event(1, PROMPT, tier=tier))
        trace.add(Event(1, REPLY, tier=tier, cost=cost, tokens_in=tokens_in, tokens_out=tokens_out))

    assert "No workflow has called a model in the last 30 days" in await owner.says("/stats")
    for words in ("0", "soon", "7 weeks"):
        assert "Use it like this" in await owner.says(f"/stats {words}")
    for days_ago in (400, 100, 70):
        bot.skew = -days_ago * DAY
        call("fast", 1, 1000, 0)
    bot.skew = 0
    call("fast", 0.25, 600_000, 100_000)
    call("standard", None, 0, 0)
    call("strong", 2, 400_000, 100_000)
    trace.add(Event(1, PROMPT, tier="strong"))  # A crash cut this one off.
    for kind, tier in ((ACCEPTED, "fast"), (ACCEPTED, "standard"), (REJECTED, "standard")):
        trace.add(Event(1, kind, tier=tier))

    stats = await owner.says("/stats", expecting="Delegated")
    assert "Fast: 1 call, 600,000 tokens in and 100,000 out, $0.25." in stats
    assert "Standard: 1 call, tokens unknown, cost unknown." in stats
    assert "$2.00 (unknown for 1 call)" in stats and "$2.25 (unknown for 2 calls)" in stats
    assert "2 of 4 calls (50%), with 58% of the tokens" in stats
    assert "2 of 3 drafts (67%): fast 1 of 1, standard 1 of 2" in stats
    assert "strong tier's price: unknown" in stats
    await bot.settled()
    assert Image.open(io.BytesIO(owner.files()["stats.png"])).size == (840, 810)

    keep_strong_price(bot.parts[Facts], bot.parts[Settings], Price("big", 5, 25))
    stats = await owner.says("/stats 90 Days", expecting="Delegated")
    assert "Fast: 2 calls" in stats and "sav" not in stats.lower()
    assert "strong tier's price: $10.0" in stats and "leaves out 2 calls" in stats

    bot.env["HYDRA_MODEL_STRONG"] = "bigger"
    await bot.restart()
    stats = await owner.says("/stats all", expecting="Delegated")
    assert "Fast: 4 calls, 603,000 tokens in" in stats and "price: unknown" in stats
