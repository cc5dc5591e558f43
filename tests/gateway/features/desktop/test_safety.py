"""Confirmations, refusals, budgets and failures, from chat."""

import json
import time

import pytest

from hydra_gateway.base.timing import DAY
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.desktop.scripted import LOOK, done, follow, keys, steps, with_pictures
from tests.support.desktop.tasks import TASKS, click
from tests.support.desktop.x11 import give_desktop
from tests.support.waits import eventually


@pytest.fixture
async def owner(unstarted, x11):
    unstarted.env["HYDRA_VISION_BUDGET"] = "7"
    return (await give_desktop(unstarted, x11).start()).owner


async def test_only_owners_and_only_with_a_desktop(bot):
    await bot.admit(bot.friend)
    assert "for owners" in await bot.friend.says("/computer take a screenshot")
    assert "DISPLAY is not set" in await bot.owner.says("/computer take a screenshot")


async def test_simple_requests_need_no_model(owner, unstarted, x11, model):
    x11.install("form")
    await owner.says("/computer open Form", "Done")
    status, printed = await unstarted.run("doctor", "--desktop")
    assert (status, printed.count("ok: ")) == (0, 6), printed
    await owner.says("/computer what apps are running?", "are running: Form")
    await owner.says("/computer quit form", "Form has quit")
    assert (x11.output, model.requests) == (["quit"], [])


async def test_a_routed_request_and_a_day_old_one_ask_first(owner):
    owner.send("take a screenshot")
    await owner.taps("Cancel", "left the desktop alone")
    owner.send("/computer take a screenshot", date=int(time.time() - DAY))
    await owner.card("Go ahead", showing="24 h ago")
    assert not owner.files()
    await owner.taps("Go ahead", "0 vision calls")
    assert owner.files()


async def test_a_group_gets_a_screenshot_only_if_the_owner_says_so(owner):
    chats = owner.platform.chats
    chats.say(-500, "/enable", user_id=owner.number)
    for label, ending, photos in (("Go ahead", "Failed", 0), ("With screenshots", "Done", 1)):
        chats.say(-500, "/computer screenshot", user_id=owner.number)
        assert await until(
            lambda: "With screenshots" in json.dumps(chats.bot_messages(-500)[-1:]), 20
        )
        chats.press(-500, label, user_id=owner.number)
        assert await until(lambda ending=ending: ending in "".join(chats.transcript(-500)), 20)
        assert sum("photo" in each for each in chats.bot_messages(-500)) == photos


async def test_each_picture_is_charged_across_restarts(owner, unstarted, x11, model):
    await x11.show("form")
    follow(model, steps(*[LOOK] * 6, done()))
    await owner.says("/computer study it", "Done. It took 6 vision calls")
    await unstarted.restart()
    assert "budget is used up" in await owner.says("/computer study it", "Failed")
    assert len(with_pictures(model)) == 7
    follow(model, TASKS["form"].plan)
    await owner.says("/computer fill it in", "Done. It took 0 vision calls")


@pytest.mark.parametrize(
    ("plan", "ending", "requests"),
    [
        (steps("All done!", "Really."), "could not use", 2),
        (steps(Reply("insufficient_quota", status=429)), "quota is used up", 1),
        (
            steps(lambda view: view.type("Password", "x", "password field"), done()),
            "never types",
            2,
        ),
        (steps(click("password field", "Password"), keys("ctrl+v"), done()), "never types", 3),
        (steps(*({"action": "click", "on": n} for n in range(90, 130))), "30 model calls", 30),
    ],
)
async def test_a_failure_is_called_one(owner, x11, model, plan, ending, requests):
    await x11.show("form")
    follow(model, plan)
    await owner.says("/computer do it", ending)
    assert (len(model.requests), x11.output) == (requests, [])
    assert "Done" not in owner.everything_shown


async def test_typing_into_a_terminal_can_be_refused(owner, x11, model):
    await x11.show("terminal")
    follow(model, steps({"action": "type", "text": "echo hi"}))
    owner.send("/computer greet")
    await owner.card("Refuse", showing="echo hi")
    await owner.taps("Refuse", "You said no")
    assert not x11.output


async def test_a_yes_for_the_task_covers_a_terminal_but_no_risky_step(owner, x11, model):
    await x11.show("terminal")
    a, b, c = ({"action": "type", "text": text} for text in "abc")
    follow(model, steps([a, b, c | {"risky": True}]))
    owner.send("/computer spell")
    await owner.card("Allow for this task", showing="all input to the terminal in Terminal")
    await owner.taps("Allow for this task")
    await eventually(lambda: x11.output[-1:] == ["line ab"])
    card = await owner.card("Refuse")
    assert list(card.buttons) == ["Allow", "Refuse"]
    await owner.taps("Refuse", "You said no")
    assert x11.output[-1] == "line ab"

    owner.send("/computer spell again")
    await owner.card("Allow for this task")


async def test_a_yes_does_not_cover_a_changed_window(owner, x11, model):
    await x11.show("files")
    follow(model, steps(click("item", "report-2"), click("button", "Delete"), done()))
    owner.send("/computer delete report-2")
    await owner.card("Allow", showing="Selected: report-2")
    other = next(each for each in (await x11.desktop.read()).elements if each.name == "report-5")
    await x11.desktop.click(other.bounds.centre, "click")
    assert "screen changed" in await owner.taps("Allow", "Not confirmed")


async def test_stop_frees_the_desktop_and_a_locked_screen_ends_a_task(owner, x11, model):
    follow(model, steps(*[{"action": "wait", "seconds": 10}] * 9))
    owner.send("/computer linger")
    await owner.card("Stop", showing="Wait 10 s")
    await owner.taps("Stop", "Stopped")
    await x11.show("locker")
    await owner.says("/computer screenshot", "The screen is locked")
    assert not owner.files()


async def test_a_second_conversation_waits_for_the_desktop(unstarted, x11, model):
    unstarted.env["HYDRA_OWNER_IDS"] = "1001,2002"
    bot = await give_desktop(unstarted, x11).start()
    follow(model, steps(*[{"action": "wait", "seconds": 10}] * 9))
    bot.owner.send("/computer linger")
    await bot.owner.card("Stop", showing="Wait 10 s")

    bot.friend.send("/computer screenshot")
    await bot.friend.card("Stop", showing="waiting for another desktop task")
    assert not bot.friend.files()

    await bot.owner.taps("Stop", "Stopped")
    await bot.friend.sees("0 vision calls")


async def test_a_step_allowed_after_a_restart_is_done_once(owner, unstarted, x11, model):
    await x11.show("files")
    follow(model, steps(click("item", "report-2"), click("button", "Delete"), done()))
    owner.send("/computer delete report-2")
    await owner.card("Allow", showing="Selected: report-2")
    await unstarted.settled()
    await unstarted.restart()
    cards = sum("Allow this step?" in text for text in owner.transcript)

    await owner.taps("Allow", "vision calls")

    assert "cut off" in model.requests[-1].text
    assert sum("Allow this step?" in text for text in owner.transcript) == cards == 1
    assert "Failed" not in owner.everything_shown


async def test_a_scheduled_task_needs_no_tap(owner, x11):
    await owner.says("/schedule in 2 seconds /computer screenshot", "task 1")
    await owner.sees("0 vision calls")
    assert owner.files()
