"""One contract for both back ends, and the quirks of Linux."""

import asyncio
import signal

import pytest

from hydra_computer_use import pictures
from hydra_computer_use.backends import desktop_for
from hydra_computer_use.desktop import DesktopError, NoSuchApp
from hydra_computer_use.keys import chord
from hydra_computer_use.pictures import Picture
from hydra_computer_use.screen import Point, Rect, Role
from hydra_computer_use.self_test import self_test
from tests.support.desktop.scripted import HOSTILE
from tests.support.waits import PATIENCE


@pytest.fixture(params=["linux", "darwin"])
async def desktop(request, x11, mac):
    if request.param == "linux":
        await x11.show("form")
    return desktop_for(request.param, (x11 if request.param == "linux" else mac).env)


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
    assert [(each.app, each.title) for each in await desktop.windows()] == [("Form", "Form")]
    assert all(each.passed for each in await self_test(desktop))
    with pytest.raises(NoSuchApp):
        await desktop.open_app("/bin/true")
    with pytest.raises(DesktopError, match="has no Print"):
        await desktop.choose_menu(["Print", "All"])


async def test_an_app_that_falls_behind_gets_the_characters_that_the_layout_lacks(x11):
    app, text = await x11.show("form"), "ÄÖÜäöüßЖжΩω日本語ØøÅåÉé"
    app.send_signal(signal.SIGSTOP)
    asyncio.get_running_loop().call_later(0.25, app.send_signal, signal.SIGCONT)
    await x11.desktop.type(text)
    assert (await x11.desktop.read()).focus.value == text


def test_a_point_in_the_picture_is_mapped_back():
    picture = Picture(b"", 1000, 600, Rect(0, 0, 1500, 900))
    assert picture.on_screen(Point(200, 100)) == (300, 150)


async def test_a_long_list_is_read_only_where_it_is_in_view(x11):
    await x11.show("ledger")
    async with asyncio.timeout(PATIENCE):  # A list that is still being laid out can stop short.
        while "report-5000" not in repr(tree := await x11.desktop.read()):
            await x11.desktop.press(chord("end"))
            await asyncio.sleep(0.5)
    assert "Delete" in {each.name for each in tree.elements}
    assert tree.cut_short
    assert tree.visited < 50


async def test_a_running_app_is_raised_and_not_started_again(x11):
    x11.install("form")
    await x11.show("form")
    await x11.desktop.xdotool("getactivewindow", "windowminimize")
    await x11.show("editor")

    await x11.desktop.open_app("form")

    assert await x11.desktop.front_app() == "Form"
    assert len(x11.opened()) == 2
    assert "Form" in await x11.desktop.installed_apps()
