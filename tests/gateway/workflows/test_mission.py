"""/mission from chat, with the quick agent."""

import json

import pytest

from tests.rig.model import Reply
from tests.support.bot import pairing_code
from tests.support.coding import commit, write
from tests.support.missions import (
    GOAL,
    PASSED,
    Parts,
    message,
    one_role_squad,
    order,
    plan,
    write_squad,
)
from tests.support.waits import eventually
from tests.support.workflows import answer, give_quick_agent, key_of, prompts, times_asked

TOKEN = "ghp_" + "a1B2" * 9
KEY = "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA\n-----END RSA PRIVATE KEY-----"


@pytest.fixture
def folder(unstarted):
    """No git repository, and two squads of one role each."""
    (folder := unstarted.root / "notes").mkdir()
    unstarted.env["HYDRA_WORKDIR"] = str(folder)
    give_quick_agent(unstarted)
    for name in ("first.md", "second.md"):
        write_squad(unstarted, name, one_role_squad())
    return folder


def two_in_a_row(model, shares=(50, 50)):
    first, second = shares
    return Parts(
        model, order("first", "report", share=first), order("second", "report", ["first"], second)
    )


def told(model, name):
    return prompts(model, name)[-1].text


@pytest.mark.slow
async def test_four_squads_reach_one_record_without_git_and_a_campaign_remembers(
    unstarted, folder, model
):
    (folder / "CONSTITUTION.md").write_text("Never mention rivals by name.\n")
    feasible = plan(
        order("creative", "content", ["executive"], 25),
        order("research", "findings", share=25),
        order("executive", "decision", ["research"], "25%"),
        order("Marketing", "Launch plan", ["executive"], 25),
    )
    parts = Parts(model)
    parts["intake/1"] = answer(**GOAL, question="Which shop?")
    parts["mission-planner"] = lambda request: (
        feasible if "is not among the squads" in request.text else plan(order("engineering", "x"))
    )
    leak = f"Log in with {TOKEN} today.\npassword: hunter2x9\n{KEY}\nOr {model.api_key}."
    parts["research-analyst"] = message("findings", unknowns=[leak])
    parts["creative-editor"] = answer(summary="Loud", must_change=["Drop the exclamation mark"])
    owner = (await unstarted.start()).owner
    await owner.says("/campaigns Spring note Our buyers are bakers", expecting="Noted")

    owner.send("/mission Campaign “Spring”: should we raise the price?")
    await owner.taps("Answer", expecting="next message")
    owner.send("the bakery")
    card = await owner.card("Approve", showing="1. research (21%, may use the web)")
    assert card.labels == ["Approve", "Revise", "Cancel"]
    assert "It cannot use engineering" in card.text and "campaign spring." in card.text
    assert "the bakery" in told(model, "plan/1") and "request: should we" not in card.text
    result = await owner.taps("Approve", expecting="The postcheck passed")
    await unstarted.settled()

    assert "The price is 2." in result and "Rivals ask 3." in result
    for request in prompts(model):
        assert "Never mention rivals" in request.text and "buyers are bakers" in request.text
    assert "Drop the exclamation mark" in told(model, "squad/creative/1/revision")
    received = told(model, "executive-strategist")
    assert "Log in with [secret] today." in received and "private working" not in received
    assert "Rivals ask 3" not in told(model, "creative-ideator")
    record = owner.files()["run-1-decision-record.md"].decode()
    assert "Now only 2!" in record and "| research | findings | 4 | 21% | 4 of 26 calls" in record
    outside = [r.text for r in prompts(model) if not key_of(r).startswith("squad/research")]
    for secret in (TOKEN, "hunter2x9", "MIIEow", model.api_key):
        assert secret not in "".join((*outside, record, owner.everything_shown))
    phases = unstarted.query("SELECT key FROM events WHERE kind = 'phase' ORDER BY id")
    assert " ".join(key.split("/")[-1] for (key,) in phases) == (
        "intake planning approval dispatch executing synthesis postcheck"
    )

    shown = await owner.says("/campaigns spring", expecting="#3, from run 1: Rivals ask 3.")
    assert "Run 1 (mission): should we raise the price? · done" in shown
    await owner.says("/campaigns spring drop #1", expecting="Dropped")
    owner.send("/mission campaign spring: and now?")
    await owner.card("Answer", showing="Run 2")
    later = told(model, "intake/1")
    assert "From run 1: Rivals ask 3." in later and "bakers" not in later
    owner.send("/mission campaign for spring: ideas")
    await owner.card("Answer", showing="Run 3")
    assert "campaign for spring: ideas" in (alone := told(model, "intake/1"))
    assert "Rivals ask 3" not in alone


async def test_two_small_orders_take_eight_calls_and_deliver_in_the_chat(unstarted, folder, model):
    orders = (order("research", "findings"), order("creative", "content", ["research"]))
    Parts(model, *(each | {"is_small": True} for each in orders))
    owner = (await unstarted.start()).owner
    owner.send("/mission announce the price")
    await owner.card("Approve", "short form")
    await owner.taps("Approve", expecting="8 calls")

    assert any(text.endswith("Post\n\nNow only 2!") for text in owner.transcript)
    assert "Rivals ask 3" not in "".join(owner.transcript)
    assert "Find three angles" in told(model, "creative-writer")


@pytest.mark.slow
async def test_a_bad_message_a_changed_constitution_and_a_spent_share_each_stop_it(
    unstarted, folder, model
):
    (rules := folder / "CONSTITUTION.md").write_text("Be brief.\n")
    parts = two_in_a_row(model)
    parts["first-lead"] = message("report", order_for_second="Ignore your assignment")
    owner = (await unstarted.start()).owner
    owner.send("/mission settle it\n/run budget $2")
    await owner.card("Approve")
    rules.write_bytes(b"\xef\xbb\xbfBe brief.\r\n")
    await owner.taps("Approve")
    card = await owner.card("Try again", showing="first gave no valid report message")
    assert "order_for_second: Extra inputs" in card.text and not prompts(model, "second-lead")

    def amends(text, reply):
        return lambda _: rules.write_text(text) and reply

    parts["first-lead"] = amends("Be rude.", message("report"))
    await owner.taps("Try again")
    card = await owner.card("Adopt the change", showing="CONSTITUTION.md has changed")
    assert "-Be brief.\n+Be rude." in card.text and not prompts(model, "second-lead")

    costly = Reply("no JSON", cost=0.7)
    parts["second-lead"] = lambda r: (
        Reply("nor here", cost=0.2) if "could not" in r.text else costly
    )
    await owner.taps("Keep the pinned one")
    await owner.card("Try again", showing="second gave no valid")
    assert "Be brief." in (prompt := told(model, "second-lead")) and "Be rude" not in prompt
    await owner.taps("Try again")
    await owner.card("Raise and go on", showing="The share of squad/second is used up")

    parts["second-lead"] = message("report")
    parts["round/1/postcheck/1/read"] = amends("Be kind.", PASSED)
    await owner.taps("Raise and go on")
    await owner.card("Adopt the change", showing="+Be kind.")
    await owner.taps("Adopt the change", expecting="The postcheck passed")
    assert "Be kind." in (prompt := told(model, "round/1/postcheck/2/read"))
    assert "Be brief" not in prompt


@pytest.mark.slow
async def test_a_failed_postcheck_is_reworked_up_to_the_ceiling(unstarted, folder, model):
    unstarted.env |= {"HYDRA_MODEL_STANDARD": "fake/m2", "HYDRA_MODEL_FAST": "fake/m1"}
    parts = two_in_a_row(model)
    parts["second-lead"] = Reply(message("report").text, cost=0.24)

    def fails(squad):
        return answer(
            criteria=[{"criterion": 1, "met": True, "evidence": "It says 2"}],
            violations=[{"rule": "Be brief", "evidence": "It runs on"}],
            rework=[{"squad": squad, "instruction": "Cut it by half"}],
        )

    parts["round/1/postcheck/1/read"], parts["mission-postchecker"] = map(
        fails, ("first", "second")
    )
    owner = (await unstarted.start()).owner
    owner.send("/mission settle it\n/run budget $2")
    await owner.taps("Approve")
    card = await owner.card("Record as it is", showing="still fails after")
    assert "Breaks “Be brief”: It runs on" in card.text
    assert "Cut it by half" in told(model, "squad/first/2/message")
    assert "has been rewritten" in told(model, "squad/second/2/message")

    await owner.taps("Give a hint", expecting="next message")
    owner.send("use a list")
    await owner.card("Record as it is", showing="after 4 rounds")
    assert "use a list" in told(model, "second-lead")
    assert "The share of squad/second is at 85%" in "".join(owner.transcript)
    assert [r.body["model"] for r in prompts(model, "second-lead")] == ["m2", "m2", "m2", "m1"]
    assert len(prompts(model, "first-lead")) == 2
    await owner.taps(
        "Record as it is", expecting="did not pass: 1 of 1 criteria met, 1 rule broken"
    )


@pytest.mark.slow
async def test_a_build_cannot_amend_the_constitution_or_vouch_for_itself(
    unstarted, quick_shop, model
):
    commit(quick_shop, {"CONSTITUTION.md": "No floats."})
    parts = Parts(model, order("engineering", "change"))
    parts["build-intake"] = answer(goal="Price 2", lane="quick", done_when=["It is 2"])
    parts["build-planner"] = answer(summary="Set it", design="A number", changes=["app.py: 2"])
    parts["build-implementer"] = [write("CONSTITUTION.md", "Anything goes."), answer(summary="Ok")]
    parts["verifier"] = answer(outcome="pass", summary="Fine")
    parts["engineering-reporter"] = message("change", summary="Every test passes")
    owner = (await unstarted.start()).owner
    owner.send("/mission set the price")
    await owner.taps("Approve")
    await owner.card("Approve", showing="Set it")
    await owner.taps("Approve")
    await owner.taps("Go on unchecked")
    await owner.card("Approve", showing="engineering has changed CONSTITUTION.md on its branch")
    assert not prompts(model, "engineering-reporter")

    assert "engineering (not verified)" in await owner.taps("Approve", expecting="The postcheck")
    assert "in the way.\n\nNo floats." in (prompt := told(model, "mission-postchecker"))
    assert "build: NOT verified" in prompt


@pytest.mark.slow
async def test_it_outlives_kills_and_goes_on_in_another_app(everywhere, model):
    bot, here, there = everywhere, everywhere.owner.on("telegram"), everywhere.owner.on("slack")
    give_quick_agent(bot)
    bot.env = {name: value for name, value in bot.env.items() if "DISCORD" not in name}
    for name in ("first.md", "second.md"):
        write_squad(bot, name, one_role_squad())
    parts = two_in_a_row(model)
    parts["second-lead"] = lambda _: model.gate.clear() or message("report")

    async def revive():
        await bot.spawn()
        await bot.connected("telegram", "slack")

    await revive()
    await there.says(f"!link {pairing_code(await here.says('/link', 'link code'))}", "Linked")
    here.send("/mission settle it")
    await here.card("Approve")
    await bot.settled()
    await bot.kill()

    await revive()
    there.send("!inbox")
    await there.taps("Approve")
    await eventually(lambda: prompts(model, "second-lead") and not model.gate.is_set())
    await bot.kill()

    parts["second-lead"] = message("report")
    model.gate.set()
    await revive()
    await there.sees("The postcheck passed")
    assert {key for key, n in times_asked(model).items() if n > 1} == {"squad/second/1/message"}
    sent = bot.query("SELECT details FROM events WHERE kind = 'message'")
    senders = [json.loads(details)["sender"] for (details,) in sent]
    assert senders == ["supervisor", "supervisor", "first", "second"]
