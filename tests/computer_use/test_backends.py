"""One contract for both back ends, and then each one's quirks."""

import asyncio

import psutil
import pytest

from hydra_computer_use import pictures
from hydra_computer_use.backends import desktop_for
from hydra_computer_use.desktop import DesktopError, NoSuchApp, Unavailable
from hydra_computer_use.keys import chord
from hydra_computer_use.pictures import Picture
from hydra_computer_use.screen import Point, Rect, Role
from hydra_gateway.features.desktop.runner import DesktopRunner
from tests.support.desktop.mac import Node
from tests.support.desktop.scripted import LOOK, done, follow, steps, with_pictures
from tests.support.waits import PATIENCE

HOSTILE = "-e \"a\" 'b' \\ $(c) `d` t:x é 日本 🎉"


@pytest.fixture(params=["linux", "darwin"])
async def desktop(request, x11, mac):
    if request.param == "linux":
        await x11.show("form")
    return desktop_for(request.param, (x11 if request.param == "linux" else mac).env)


@pytest.fixture
async def on_mac(unstarted, mac):
    unstarted.env |= mac.env
    bot = await unstarted.start()
    bot.parts[DesktopRunner].platform = "darwin"
    return bot


async def test_the_contract(desktop):
    assert not await desktop.is_locked()
    assert await desktop.front_app() == "Form"
    assert "Form" in await desktop.apps()
    named = {(each.role, each.name): each for each in (await desktop.read()).elements}
    assert named[Role.PASSWORD, "Password"].value == ""
    await desktop.click(named[Role.FIELD, "Name"].bounds.centre, "click")
    await desktop.type(HOSTILE)
    assert (await desktop.read()).focus.value == HOSTILE
    picture = await pictures.take(desktop, (await desktop.displays())[0])
    assert picture.on_screen(Point(640, 384)) == (750, 450)
    with pytest.raises(NoSuchApp):
        await desktop.open_app("/bin/true")
    with pytest.raises(DesktopError, match="has no Print"):
        await desktop.choose_menu(["Print", "All"])


def test_a_point_in_the_picture_is_mapped_back():
    picture = Picture(b"", 1000, 600, Rect(0, 0, 1500, 900))
    assert picture.on_screen(Point(200, 100)) == (300, 150)


async def test_a_long_list_is_read_only_where_it_is_in_view(x11):
    await x11.show("ledger")
    await x11.desktop.press(chord("end"))
    async with asyncio.timeout(PATIENCE):  # It scrolls smoothly.
        while "report-5000" not in repr(tree := await x11.desktop.read()):
            await asyncio.sleep(0.05)
    assert "Delete" in {each.name for each in tree.elements}
    assert not tree.cut_short
    assert tree.visited < 50


async def test_mac_text_reaches_scripts_only_as_an_argument_and_keys_are_let_go(mac):
    desktop = desktop_for("darwin", mac.env)
    await desktop.quit_app(HOSTILE + "\nquit")
    with pytest.raises(DesktopError):
        await desktop.press(chord("cmd+home"))  # This cliclick stops at that key.
    await desktop.choose_menu(["File", "Export"])
    assert mac.events == [["argv", [HOSTILE + "\nquit"]], ["kd", "cmd"], ["ku", "cmd"]]
    assert mac.pressed == ["Export…"]


async def test_mac_drags_and_scrolls_at_absolute_points(mac):
    desktop = desktop_for("darwin", mac.env)
    await desktop.drag(Point(-5, 10), Point(20, -30))
    await desktop.scroll(Point(1, 2), "down", 2)
    assert mac.events == [["dd", [-5, 10]], ["dm", [20, -30]], ["du", [20, -30]], ["m", [1, 2]]]
    assert mac.scrolled == [(-3, 0), (-3, 0)]


async def test_mac_reading_is_bounded_and_never_asks_for_a_password(mac):
    box = (60, 200, 100, 20)
    rows = [Node("AXRow", "row", box, [Node("AXCell", "x", box)] * 9)] * 5000
    mac.window.has["AXChildren"].append(Node("AXTable", "Rows", box, rows))
    tree = await desktop_for("darwin", mac.env).read()
    assert (tree.visited, tree.cut_short) == (600, True)
    assert (mac.password, "AXValue") not in mac.read


async def test_mac_tools_that_lack_a_permission_are_found_out(mac):
    desktop = desktop_for("darwin", mac.env | {"TERM_PROGRAM": "Apple_Terminal"})
    mac.deny("Accessibility", probe_knows=False)
    mac.deny("Automation")
    with pytest.raises(Unavailable, match="Accessibility, allow Terminal"):
        await desktop.click(Point(1, 1), "click")
    with pytest.raises(Unavailable, match="Automation"):
        await desktop.apps()


async def test_no_vision_call_is_spent_on_wallpaper(on_mac, mac, model):
    mac.deny("Screen Recording")
    follow(model, steps(LOOK))
    ending = await on_mac.owner.says("/computer what colour is it?", "Failed")
    assert f"Screen Recording, allow {psutil.Process().exe()}" in ending
    assert not with_pictures(model)


@pytest.mark.slow
async def test_a_retina_display_left_of_the_main_one_is_clicked_in_points(on_mac, mac, model):
    click = {"action": "click", "on": [0, 0], "note": "the corner"}
    follow(model, steps(LOOK | {"display": 2}, click, done()))
    await on_mac.owner.says("/computer click the corner", "Not confirmed")
    assert mac.events == [["c", [-1000, -200]]]


async def test_applescript_is_shown_whole_before_it_runs(on_mac, mac, model):
    source = 'beep\nsay "hi"'
    follow(model, steps({"action": "applescript", "source": source}, done()))
    on_mac.owner.send("/computer greet me")
    await on_mac.owner.card("Allow", showing=source)
    assert not mac.events
    await on_mac.owner.taps("Allow", "Done")
    assert mac.events == [["script", source]]
