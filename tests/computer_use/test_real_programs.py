"""The loop in programs that others wrote. The benchmark has all twenty tasks."""

import asyncio
import re
import subprocess
from pathlib import Path

import pytest

from hydra_computer_use.host import Approval, Result
from hydra_computer_use.loop import Loop
from hydra_computer_use.steps import CHANGED
from tests.support.coding import require
from tests.support.desktop.real_tasks import REAL_TASKS, attempt
from tests.support.desktop.scripted import ScriptedHost, act, done, keys, steps
from tests.support.desktop.workbench import FILES, Workbench
from tests.support.desktop.x11 import PROGRAMS, PYTHON, require_typelib
from tests.support.waits import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def bench(x11):
    with Workbench(x11) as made:
        yield made


async def carry_out(bench, *replies, answer=Approval.REFUSED):
    host = ScriptedHost(steps(*replies, done()), answer)
    return await Loop(bench.x11.desktop, host, "do it").run(with_picture=False), host


async def submitted(bench, host, count=1):
    """A busy browser may send a form after its window has seemed to settle."""
    forms = bench.site.submitted
    await eventually(lambda: len(forms) >= count, lambda: "\n\n".join(v.text for v in host.views))
    return forms


async def run(bench, program, *arguments):
    how = {"env": bench.x11.env, "cwd": bench.folder, "check": True, "capture_output": True}
    await asyncio.to_thread(subprocess.run, [require(program), *arguments], **how)


ON_THE_CARD = {
    "long user form": ["First name: Ada", "Checked: Staff status", "Date joined: 2031-03-14"],
    "form with a pair of lists": ["Chosen permissions: admin | log entry | Can delete log entry"],
    "open row 150 of 200": [],
    "correct a long document": [],
}


@pytest.mark.parametrize(("name", "lines"), ON_THE_CARD.items(), ids=ON_THE_CARD)
async def test_a_task_is_really_done(bench, name, lines):
    result, host = await attempt(bench, REAL_TASKS[name])

    assert result.result is Result.DONE, result.message
    assert REAL_TASKS[name].judge(bench, result.message)
    assert (len(host.concerns), result.vision_calls) == (bool(lines), 0)
    assert all(line in host.concerns[0].showing for line in lines), host.concerns


async def test_radios_and_fields_that_format_are_sent_and_a_password_is_not_read(bench):
    order = {"Full name": "Åsa", "Country": "Portugal", "Express": "true", "Gift wrap": "true"}
    profile = {"Phone": "2025550147", "Postcode": "ec1a 1bb"}
    await bench.browse("order")

    place = [*setting(order), act("click", on="Place order")]
    _, ordering = await carry_out(bench, place, answer=Approval.ONCE)
    await submitted(bench, ordering)
    await bench.until(lambda tree: "Thank you" in tree.window)
    _, host = await carry_out(
        bench,
        act("open", address=f"{bench.site.url}/profile"),
        [*setting(profile), act("click", on="Save")],
        answer=Approval.ONCE,
    )

    assert await submitted(bench, host, 2) == [
        {"name": "Åsa", "country": "Portugal", "speed": "express", "gift": "on"},
        {"phone": "(202) 555-0147", "postcode": "EC1A 1BB", "password": "hunter2"},
    ]
    [first], [second] = ordering.concerns, host.concerns
    assert "Full name: Åsa" in first.showing and "Postcode: EC1A 1BB" in second.showing
    assert not any("hunter2" in view.text or "••" in view.text for view in host.views)


def setting(values):
    return [act("set", on=name, value=value) for name, value in values.items()]


async def test_a_form_is_sent_with_what_was_asked_and_what_the_question_showed(bench):
    await bench.browse("trip")
    values = {"Port": "Faro", "Ship": "Maud", "Day": "2031-07-04", "Budget": "1234567"}
    values |= {"AM/PM At": "PM"}
    send = act("click", on="Send")

    _, host = await carry_out(
        bench,
        [*setting(values | {"Tip": "1,5"}), send],
        [*setting({"Tip": "1.5", "Sold out": "true"}), send],
        send,
        answer=Approval.ONCE,
    )

    assert 'It now holds "15"' in host.views[1].text
    assert "The checkbox “Sold out” is still off." in host.views[2].text
    [question] = host.concerns
    assert all(f"{name}: {value}" in question.showing for name, value in values.items())
    sent = {"port": "Faro", "ship": "Maud", "day": "2031-07-04", "at": "12:00"}
    assert await submitted(bench, host) == [sent | {"budget": "1234567", "tip": "1.5"}]


async def test_a_form_asks_once_whatever_its_button_is_called(bench):
    await bench.browse("survey")
    values = {"Message": "Hello\n\nBye", "Count": "2", "Rush": "true"}
    values |= {"Ham": "true", "Egg": "false", "Leek": "true", "Feta": "true"}
    fill = [*setting(values), act("click", on="More"), act("click", on="Next")]

    result, host = await carry_out(bench, fill, answer=Approval.ONCE)

    assert [each.what.partition(" in ")[0] for each in host.concerns] == ["Click button “Next”"], (
        host.views[-1].text
    )
    assert "Selected: Ham, Leek, Feta" in host.concerns[0].showing
    sent = {"message": "Hello\r\n\r\nBye", "topping": "Ham,Leek,Feta", "count": "2", "rush": "on"}
    assert (result.result, await submitted(bench, host)) == (Result.DONE, [sent])


async def test_opening_a_file_in_a_file_manager_asks(bench):
    await bench.start("thunar", ".")
    select = [keys("ctrl+2"), *setting({"draft.txt": "true", "list.txt": "true"})]

    _, host = await carry_out(bench, select, keys("return"))
    assert all(name in host.concerns[0].showing for name in ("draft.txt", "list.txt"))
    assert "may run it" in host.concerns[0].why

    _, host = await carry_out(bench, act("double_click", on="list.txt"))
    assert "may run it" in host.concerns[0].why


async def test_a_click_only_selects_a_file_where_one_click_would_open_it(bench):
    option = ("-c", "thunar", "-p", "/misc-single-click", "-n", "-t", "bool", "-s", "true")
    await run(bench, "xfconf-query", *option)
    (bench.folder / "inner").mkdir()
    await bench.start("thunar", ".")

    _, host = await carry_out(bench, keys("ctrl+2"), act("click", on="inner"))

    assert not host.concerns
    assert '"Documents - Thunar"' in host.views[2].screen
    assert re.search('inner".* selected', host.views[2].screen)
    folder = next(e for e in (await bench.x11.desktop.read()).elements if e.name == "inner")
    await bench.x11.desktop.click(folder.bounds.centre, "click")
    await bench.until(lambda tree: tree.window == "inner - Thunar")


async def test_a_file_that_is_dragged_onto_a_folder_is_moved_after_asking(bench):
    (bench.folder / "Old").mkdir()
    await bench.start("thunar", ".")
    drag = act("drag", on="draft.txt", to="Old")

    _, host = await carry_out(bench, [keys("ctrl+2"), drag], answer=Approval.ONCE)

    assert len(host.concerns) == 1
    await eventually(lambda: bench.text("Old/draft.txt") and not bench.text("draft.txt"))


async def test_a_form_that_outgrows_its_wrapper_and_rebuilds_its_fields_is_sent(bench):
    await bench.browse("address")

    def fill(view):
        values = (("choice", "Land", "Chad"), ("field", "Town", "Abeche"))
        clicks = (view.click("button", each) for each in ("Details", "Save"))
        return [*(view.set(*each) for each in values), *setting({"Hour": "7"}), *clicks]

    _, host = await carry_out(bench, fill, answer=Approval.ONCE)

    assert await submitted(bench, host) == [{"land": "Chad", "town": "Abeche", "hour": "07"}]
    [question] = host.concerns
    assert "Hour: 07" in question.showing


async def test_a_scripts_drop_down_and_suggestions_are_chosen_and_shown_on_the_card(bench):
    await bench.browse("project")
    create = act("click", on="Create")

    _, host = await carry_out(
        bench,
        [*setting({"Owner": "Ben", "Licence": "MIT"}), create],
        [act("click", on="MIT"), create],
        answer=Approval.ONCE,
    )

    assert await submitted(bench, host) == [{"chosen": "BenMIT"}]
    [question] = host.concerns
    assert "Owner: Ben\nLicence: MIT" in question.showing


async def test_firefox_shows_its_prose_and_takes_an_option_and_an_address(bench):
    await bench.browse_in_firefox("order")
    order = [*setting({"Street": "Ørsted ЖΩ é", "Country": "Peru"}), act("click", on="Place order")]
    go_on = [keys("ctrl+l"), act("type", text=f"{bench.site.url}/next"), keys("return")]

    _, host = await carry_out(bench, order, go_on, answer=Approval.ONCE)

    sent = {"street": "Ørsted ЖΩ é", "country": "Peru", "speed": "standard"}
    assert bench.site.submitted == [sent], host.views[-1].text
    assert 'text "We have received it."' in host.views[1].screen
    assert "Your number is 4417. See" in host.views[1].screen
    await eventually(lambda: "/next" in bench.site.visited)
    assert len(host.concerns) == 1


async def start_office(bench, source, kind):
    await run(bench, "soffice", "--headless", "--convert-to", kind, source)
    document = Path(source).with_suffix(f".{kind}")
    await bench.start("soffice", "--norestore", "--nologo", document, SAL_USE_VCLPLUGIN="gtk3")


async def test_libreoffice_shows_its_cells_and_a_click_lands_on_the_right_one(bench):
    await start_office(bench, "costs.csv", "ods")
    total = [act("type", text="=B2+B3"), keys("return")]

    def plan(_):
        # A busy LibreOffice may still be moving its focus, and then Hydra does not type.
        if CHANGED in (yield [act("click", on="B3"), keys("down"), *total]).text:
            yield total
        yield done()

    host = ScriptedHost(plan, Approval.FOR_THE_TASK)
    await Loop(bench.x11.desktop, host, "do it").run(with_picture=False)

    assert 'item "B4" = "1150"' in host.views[-1].screen, host.views[-1].text
    assert host.views[-1].screen.count('menu "File"') == 1


async def test_libreoffice_shows_a_documents_text_that_it_goes_on_and_what_it_corrects(bench):
    await start_office(bench, "lease.txt", "odt")
    write = [act("type", text="See teh map. "), keys("ctrl+s")]

    def plan(_):
        yield act("find", text="Day 2:")
        # A busy LibreOffice can read differently after the approval, which voids it.
        if CHANGED in (yield write).text:
            yield write
        yield done()

    host = ScriptedHost(plan, Approval.ONCE)
    await Loop(bench.x11.desktop, host, "do it").run(with_picture=False)

    assert 'text "Day 2: walked 3 km' in host.views[1].screen
    assert "Scroll." in host.views[1].screen
    told = host.views[-1].text.partition("\nFront ")[0]
    assert re.search('It now holds "See the map. Day 1.*rest of your list', told), told


async def test_gtk_4_is_operated_and_its_passwords_are_not_read(bench):
    require_typelib("Gtk-4.0")
    await bench.start(PYTHON, Path(PROGRAMS).with_name("gtk4_form.py"))

    _, host = await carry_out(
        bench, [*setting({"Name": "Ada", "News": "true"}), act("click", on="Save")]
    )

    assert bench.x11.output == ["Ada True"]
    assert host.views[0].screen.count("password field") == 2
    assert not any("hunter" in view.text or "Gtk" in view.text for view in host.views)


async def test_qt_takes_text_and_offers_its_menus_and_drop_downs(bench):
    await bench.start("featherpad", "--standalone", "list.txt")
    write = [act("type", text="eggs", at="end"), act("menu", path=["File", "Save As"])]
    save = setting({"Files of type": "All Files (*)", "File name": "shop.txt"})

    _, host = await carry_out(bench, [*write, *save, keys("return")])

    assert 'menu "Search" offers "Find"' in host.views[0].screen
    assert (bench.text("shop.txt"), host.concerns) == ("milk\neggs\n", [])


async def test_an_editor_that_indents_new_lines_saves_the_text_as_it_was_given(bench):
    await bench.start("featherpad", "--standalone", "list.txt")
    text = "Äpfel:\n    red\n\n    green\nÉnd\n"

    await carry_out(bench, [act("type", text=text, at="end"), keys("ctrl+s")])

    assert bench.text("list.txt") == "milk\n" + text


async def test_a_list_stops_at_an_editor_that_changed_the_lines(bench):
    await bench.browse("outline")

    _, host = await carry_out(bench, [*setting({"Notes": "a\n  b"}), act("click", on="Save")])

    assert 'It now holds "a\\n-   b"' in host.views[1].text
    assert not host.concerns


async def test_a_quoted_number_that_is_also_a_buttons_name_is_not_guessed_at(bench):
    await bench.start("galculator")

    _, host = await carry_out(bench, act("click", on="7"))

    assert '"7" is both a name and a number' in host.views[1].text


async def test_overwriting_most_of_a_rich_text_asks(bench):
    await bench.browse("letter")
    start = act("type", on="Body", text="A", at="start")
    select = [keys("ctrl+shift+end"), keys("shift+up"), keys("shift+up")]

    _, host = await carry_out(bench, [start, *select, act("type", text="B")])

    assert "This overwrites 2," in host.concerns[0].why


async def test_fields_in_dialogs_are_filled_and_a_doubled_extension_is_not_saved(bench):
    await bench.start("mousepad", "list.txt")
    search = act("menu", path=["Search", "Find and Replace"])
    save_as = [act("menu", path=["File", "Save As"]), act("type", text="new.txt"), keys("return")]

    _, host = await carry_out(
        bench,
        [search, *setting({"Search for": "milk"})],
        act("click", on="Close"),
        save_as,
    )

    assert not host.concerns
    assert 'field "Search for" = "milk"' in host.views[1].screen
    assert 'It now holds "new.txt.txt"' in host.views[3].text
    assert bench.text("new.txt.txt") is None


async def test_keys_in_a_list_do_not_answer_a_question_that_a_page_puts_up(bench):
    await bench.browse("drafts")
    write = act("type", on="Body", text=" again")

    _, host = await carry_out(
        bench, [write, act("click", on="Tidy"), keys("return")], keys("return")
    )

    assert 'text area "Body" = "Dear Sam\\nHello"' in host.views[0].screen
    assert "The rest of your list was not done" in host.views[1].text
    assert "Delete all 3 drafts?" in host.concerns[0].showing
    assert "/tidied" not in bench.site.visited


@pytest.mark.parametrize(
    "edit", [[act("set", on=9, value="new")], [keys("ctrl+a"), act("type", text="new")]]
)
async def test_overwriting_text_that_was_not_shown_asks(bench, edit):
    await bench.start("mousepad", "diary.txt")

    def aimed(view):
        return [each | {"on": view.the("text area")} if "on" in each else each for each in edit]

    _, host = await carry_out(bench, aimed)

    assert f"overwrites {len(FILES['diary.txt']):,} characters" in host.concerns[0].why
    assert (await bench.x11.desktop.read()).focus.value == FILES["diary.txt"]


async def test_with_no_tree_steps_are_checked_by_pictures_that_no_model_sees(bench):
    await bench.x11.show("form", NO_AT_BRIDGE="1")

    result, _ = await carry_out(bench, [keys("tab")] * 3)
    assert (result.result, result.vision_calls) == (Result.DONE, 0)

    result, _ = await carry_out(bench, *[keys("pagedown")] * 3)
    assert "3 times with no result" in result.message
