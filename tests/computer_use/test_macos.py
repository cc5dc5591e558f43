"""The macOS back end, against stand-ins that behave as Apple's and the tools' sources say."""

import psutil
import pytest

from hydra_computer_use.backends import desktop_for
from hydra_computer_use.desktop import DesktopError, Unavailable
from hydra_computer_use.host import Approval
from hydra_computer_use.keys import chord
from hydra_computer_use.loop import Loop
from hydra_computer_use.screen import Point
from hydra_computer_use.self_test import self_test
from hydra_gateway.features.desktop.runner import DesktopRunner
from tests.support.desktop.mac import COMMAND, LAYOUTS, SHIFT, Node
from tests.support.desktop.scripted import (
    HOSTILE,
    LOOK,
    ScriptedHost,
    act,
    done,
    follow,
    keys,
    steps,
    with_pictures,
)

BOX = (60, 200, 100, 20)


@pytest.fixture
async def on_mac(unstarted, mac):
    unstarted.env |= mac.env
    bot = await unstarted.start()
    bot.parts[DesktopRunner].platform = "darwin"
    return bot


async def carry_out(mac, *replies, answer=Approval.ONCE):
    host = ScriptedHost(steps(*replies, done()), answer)
    await Loop(desktop_for("darwin", mac.env), host, "do it").run(with_picture=False)
    return host


@pytest.mark.parametrize(
    ("layout", "pressed", "arrives"),
    [
        ("US", "return", (36, 0)),
        ("US", "shift+tab", (48, SHIFT)),
        ("French", "cmd+a", ("a", COMMAND)),
        ("French", "cmd+1", ("1", COMMAND | SHIFT)),
        ("Russian", "cmd+s", ("s", COMMAND)),
    ],
)
async def test_a_key_arrives_in_any_layout_and_is_let_go(mac, layout, pressed, arrives):
    mac.layout = LAYOUTS[layout]
    await desktop_for("darwin", mac.env).press(chord(pressed))
    assert (mac.keys, mac.flags) == ([arrives], 0)


async def test_a_key_that_the_layout_lacks_is_not_guessed(mac):
    mac.layout = LAYOUTS["Russian"]
    with pytest.raises(DesktopError, match="no key for q"):
        await desktop_for("darwin", mac.env).press(chord("q"))
    assert not mac.keys


async def test_each_missing_permission_is_requested_once(mac):
    mac.deny("Accessibility")
    mac.deny("Screen Recording")
    failed = [each for each in await self_test(desktop_for("darwin", mac.env)) if not each.passed]
    assert mac.prompts == ["Accessibility", "Screen Recording"]
    assert any("could not press a key" in each.detail for each in failed)


async def test_a_sleeping_display_is_woken_or_named_and_so_is_a_lock(mac):
    desktop = desktop_for("darwin", mac.env)
    (mac.folder / "asleep").touch()
    assert not await desktop.is_locked()
    (mac.folder / "asleep").touch()
    mac.deny("lid")
    with pytest.raises(Unavailable, match="asleep and did not wake"):
        await desktop.is_locked()
    mac.session["CGSSessionScreenIsLocked"] = True
    assert await desktop.is_locked()


@pytest.mark.parametrize("counts", [True, False])
async def test_the_newest_output_of_terminal_is_shown(mac, counts):
    text = "old output\n" * 9000 + "12 passed\n% "
    length = len(text) if counts else None
    shell = Node("AXTextArea", None, BOX, AXValue=text, AXNumberOfCharacters=length)
    mac.show("Terminal", shell, focus=shell)
    assert "12 passed" in (await carry_out(mac)).views[0].screen
    assert ((shell, "AXValue") in mac.read) is not counts


@pytest.mark.parametrize("view", ["list", "icons"])
async def test_the_approval_of_a_delete_names_the_file(mac, view):
    def row(name):
        field = Node("AXTextField", None, BOX, AXValue=name)
        return Node("AXRow", None, BOX, [Node("AXCell", None, BOX, [field])])

    def icon(name):
        return Node("AXGroup", None, BOX, [Node("AXImage", name, BOX)])

    other, chosen = map(row if view == "list" else icon, ("notes.txt", "taxes.pdf"))
    selection = {"AXSelectedRows" if view == "list" else "AXSelectedChildren": [chosen]}
    files = Node(
        "AXOutline" if view == "list" else "AXList", None, BOX, [other, chosen], **selection
    )
    mac.show("Finder", files, focus=files)
    host = await carry_out(mac, keys("cmd+backspace"), answer=Approval.REFUSED)
    assert ([each.showing for each in host.concerns], mac.keys) == (["Selected: taxes.pdf"], [])


@pytest.mark.parametrize("has_window", [True, False])
async def test_the_approval_of_a_delete_on_the_desktop_names_the_file(mac, has_window):
    icons = [Node("AXImage", name, BOX) for name in ("notes.txt", "taxes.pdf")]
    view = Node("AXGroup", None, BOX, icons, AXSelectedChildren=icons[1:])
    mac.show("Finder", focus=view)
    mac.app.has["AXChildren"] = [Node("AXScrollArea", None, BOX, [view], AXDescription="desktop")]
    mac.app.has["AXFocusedWindow"] = mac.window if has_window else None
    host = await carry_out(mac, keys("cmd+backspace"), answer=Approval.REFUSED)
    assert [each.showing for each in host.concerns] == ["Selected: taxes.pdf"]


async def test_an_item_is_added_to_a_selection_with_command_held(mac):
    await desktop_for("darwin", mac.env).click_to_toggle(Point(3, 4))
    assert mac.events == [["kd", "cmd"], ["c", [3, 4]], ["ku", "cmd"]]


async def test_a_floating_window_is_not_taken_for_the_front_one(mac):
    mac.others, mac.names_the_front_app = [(3, Node("AXApplication", "Zoom"))], False
    desktop = desktop_for("darwin", mac.env)
    assert (await desktop.read()).app == "Form"
    mac.app.has["AXFrontmost"] = None
    assert (await desktop.read()).app == "Form"


async def test_controls_are_set_and_pressed_through_accessibility(mac):
    body = Node("AXTextArea", "Body", (60, 100, 300, 50), AXValue="🎉 teh end")
    size = Node("AXPopUpButton", "Size", BOX, AXValue="Small")
    large = Node("AXMenuItem", "Large", **{"on press": lambda: size.has.update(AXValue="Large")})
    size.has["on press"] = lambda: size.has.update(AXChildren=[Node("AXMenu", children=[large])])
    mac.show("Form", body, size, Node("AXButton", "Apply", (60, 300, 80, 20)))
    correct = act("type", on="Body", text="the", replace="teh")

    await carry_out(mac, [correct, act("set", on="Size", value="large"), act("click", on="Apply")])

    assert (body.has["AXValue"], mac.pressed) == ("🎉 the end", ["Size", "Large", "Apply"])
    assert not mac.events


async def test_a_list_stops_at_a_field_that_changed_a_number(mac):
    class WholeNumbers(dict):
        def __setitem__(self, name, value):
            super().__setitem__(name, value.replace(".", "") if name == "AXValue" else value)

    mac.name.has = WholeNumbers(mac.name.has)
    host = await carry_out(mac, [act("set", on="Name", value="1.50"), act("click", on="Save")])
    assert 'It now holds "150"' in host.views[1].text
    assert not mac.pressed


async def test_a_field_is_named_by_its_label(mac):
    def text(words):
        return Node("AXStaticText", AXValue=words)

    email = Node("AXTextField", "", BOX, AXTitleUIElement=text("Email:"), AXPlaceholderValue="a@b")
    wrapping = Node("AXGroup", children=[text("PIN"), mac.password])
    mac.password.has |= {"AXTitle": "", "AXTitleUIElement": wrapping}
    mac.show("Google Chrome", email, mac.password)
    screen = (await carry_out(mac)).views[0].screen
    assert 'field "Email"' in screen
    assert 'password field "PIN"' in screen
    assert (mac.password, "AXValue") not in mac.read


async def test_a_window_is_raised_by_its_title(mac):
    inbox = Node("AXWindow", "Inbox (3)", BOX, AXMinimized=True)
    mac.others = [(0, Node("AXApplication", "Mail", AXWindows=[inbox], AXFocusedWindow=inbox))]
    host = await carry_out(mac, act("focus", window="inbox"))
    assert 'Other windows: "Inbox (3)" of "Mail"' in host.views[0].screen
    assert host.views[1].screen.startswith('window: "Inbox (3)"')
    assert not inbox.has["AXMinimized"]


async def test_text_reaches_scripts_only_as_an_argument(mac):
    desktop = desktop_for("darwin", mac.env)
    await desktop.quit_app(HOSTILE + "\nquit")
    await desktop.choose_menu(["File", "Export"])
    assert mac.events == [["argv", [HOSTILE + "\nquit"]]]
    assert mac.pressed == ["Export…"]


async def test_drags_and_scrolls_at_absolute_points(mac):
    desktop = desktop_for("darwin", mac.env)
    await desktop.drag(Point(-5, 10), Point(20, -30))
    await desktop.scroll(Point(1, 2), "down", 2)
    events = [each for each in mac.events if each[0] != "w"]
    assert events[:2] == [["dd", [-5, 10]], ["dm", [-3, 6]]]
    assert events[-3:] == [["dm", [20, -30]], ["du", [20, -30]], ["m", [1, 2]]]
    assert mac.scrolled == [(-3, 0), (-3, 0)]


async def test_reading_is_bounded_and_never_asks_for_a_password(mac):
    box = (60, 200, 100, 20)
    rows = [Node("AXRow", "row", box, [Node("AXCell", "x", box)] * 20) for _ in range(500)]
    mac.window.has["AXChildren"].append(Node("AXTable", "Rows", box, rows))
    tree = await desktop_for("darwin", mac.env).read()
    assert (tree.visited, tree.cut_short) == (1500, True)
    assert (mac.password, "AXValue") not in mac.read


async def test_tools_that_lack_a_permission_are_found_out(mac):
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


@pytest.mark.slow
async def test_applescript_is_shown_whole_before_it_runs(on_mac, mac, model):
    source = 'beep\nsay "hi"'
    follow(model, steps({"action": "applescript", "source": source}, done()))
    on_mac.owner.send("/computer greet me")
    await on_mac.owner.card("Allow", showing=source)
    assert not mac.events
    await on_mac.owner.taps("Allow", "Done")
    assert mac.events == [["script", source]]
