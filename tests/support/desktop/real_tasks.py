"""Twenty tasks in programs that others wrote, each judged by a file, a request or an answer.

A plan knows the task's words, common shortcuts and what it is shown. It puts into one reply only
what it can foresee: it looks at a new dialog or page before it acts on it.
"""

import gzip
import re
from collections.abc import Callable
from typing import NamedTuple

from hydra_computer_use.loop import Loop
from tests.support.desktop.scripted import LOOK, ScriptedHost, act, done, keys, steps
from tests.support.desktop.tasks import click, sees
from tests.support.desktop.workbench import DIARY, FILES


class RealTask(NamedTuple):
    programs: list[tuple[str, ...]]
    """What is open at the start, the front one last."""
    words: str
    plan: Callable
    judge: Callable
    """Given the workbench and the last message, whether the task was really done."""
    is_form: bool = False


def typed(text, **more):
    return act("type", text=text, **more)


def answer(pattern):
    return lambda view: done(view.reads(pattern))


def submitted(**fields):
    return lambda bench, _: bench.site.submitted == [fields]


def visited(path):
    return lambda bench, _: path in bench.site.visited


def holds(name, text):
    return lambda bench, _: bench.text(name) == text


def says(words):
    return lambda _, message: words in message


def form(button, *values):
    def fill(view):
        return [*(view.set(*each) for each in values), view.click("button", button)]

    return steps(fill, sees("We have received it"))


def open_link_after(words):
    return lambda view: act("click", on=int(view.reads(rf"{words}.*\n *\[(\d+)\] link")))


def open_address(view):
    return act("open", address=re.search(r"http://\S+", view.text)[0])


def edit(text, **more):
    return lambda view: [typed(text, on=view.the("text area"), **more), keys("ctrl+s")]


def saved(name):
    return sees(f'/{name} - Mousepad" of')


def note_the_product(view):
    view = yield [act("open", app="Galculator")]
    view = yield [view.click("checkbox", key) for key in "48*52="]
    product = view.reads(r'text area = "(\d+)"')
    view = yield [act("focus", window="list.txt"), typed(product, at="end"), keys("ctrl+s")]
    yield view.done_if(f"milk\\n{product}")


def total_the_costs(view):
    name_box = int(view.reads(r'\[(\d+)\] field = "A1"'))
    go_to_b4 = [act("set", on=name_box, value="B4"), keys("return")]
    view = yield [*go_to_b4, typed("=SUM(B2:B3)"), keys("return"), keys("ctrl+s")]
    view = yield [view.set("field", "Name", "total.gnumeric"), view.click("button", "Save")]
    yield view.done_if('"total.gnumeric - Gnumeric"')


def has_the_sum(bench, _):
    sheet = gzip.decompress((bench.folder / "total.gnumeric").read_bytes())
    return bool(re.search(rb'Row="3" Col="1"[^>]*>=sum\(B2:B3\)<', sheet))


DETAILS = keys("ctrl+2")  # Thunar's icons are not in its tree, and its list is.
MOUSEPAD, THUNAR = ("mousepad",), ("thunar", ".")
ADDRESS_FORM = (
    "zenity", "--forms", "--add-entry=Name", "--add-entry=Street", "--add-entry=Postcode",
    "--add-entry=City",
)  # fmt: skip
REAL_TASKS = {
    "contact form": RealTask(
        [("page", "contact")],
        "send 'Are you open on Sunday?' from Ada Lovelace, ada@example.org",
        form(
            "Send",
            ("field", "Name", "Ada Lovelace"),
            ("field", "Email", "ada@example.org"),
            ("text area", "Message", "Are you open on Sunday?"),
        ),
        submitted(name="Ada Lovelace", email="ada@example.org", message="Are you open on Sunday?"),
        is_form=True,
    ),
    "long order form": RealTask(
        [("page", "order")],
        "order for Ada Lovelace, 1 Main St, Portugal, by express and gift-wrapped",
        form(
            "Place order",
            ("field", "Full name", "Ada Lovelace"),
            ("field", "Street", "1 Main St"),
            ("choice", "Country", "Portugal"),
            ("radio", "Express", True),
            ("checkbox", "Gift wrap", True),
        ),
        submitted(
            name="Ada Lovelace", street="1 Main St", country="Portugal", speed="express", gift="on"
        ),
        is_form=True,
    ),
    "date and drop-down": RealTask(
        [("page", "booking")],
        "book a suite for Grace, for 3 nights from 14 March 2031",
        form(
            "Book now",
            ("field", "Guest", "Grace"),
            ("date", "Arrival", "2031-03-14"),
            ("choice", "Room", "Suite"),
            ("field", "Nights", "3"),
        ),
        submitted(guest="Grace", arrival="2031-03-14", room="Suite", nights="3"),
        is_form=True,
    ),
    "fields that format": RealTask(
        [("page", "profile")],
        "change my phone to 2025550147 and my postcode to ec1a 1bb",
        form("Save", ("field", "Phone", "2025550147"), ("field", "Postcode", "ec1a 1bb")),
        submitted(phone="(202) 555-0147", postcode="EC1A 1BB", password="hunter2"),
        is_form=True,
    ),
    "read row 173 of 200": RealTask(
        [("page", "invoices")],
        "how much is invoice INV-173?",
        steps(act("find", text="INV-173"), answer(r"INV-173 \|.*(\$[\d.]+)")),
        says("$201.00"),
    ),
    "open row 150 of 200": RealTask(
        [("page", "invoices")],
        "open invoice INV-150",
        steps(act("find", text="INV-150"), open_link_after('row "INV-150'), sees("number=150")),
        visited("/invoice?number=150"),
    ),
    "search a shop": RealTask(
        [("page", "shop")],
        "search for a kettle and open the cheapest",
        steps(
            lambda view: [view.type("Search", "kettle"), keys("return")],
            lambda view: act("click", on=int(view.reads(r'\[(\d+)\] link .*\n.*"\$30"'))),
            sees("You are at /item"),
        ),
        visited("/item?id=1"),
    ),
    "open an address": RealTask(
        [],
        "when do they open, going by {site}/hours ?",
        steps(open_address, answer(r"We open at (\S+)")),
        says("08:30"),
    ),
    "click on a canvas": RealTask(
        [("page", "seats")],
        "pick the red seat",
        steps(
            LOOK,
            lambda view: act("click", on=view.red_spot(), note="the red seat"),
            sees("You are at /seat"),
        ),
        visited("/seat?red=true"),
    ),
    "write and save a note": RealTask(
        [MOUSEPAD],
        "write 'Call the plumber' and save it as note.txt",
        steps(
            edit("Call the plumber"),
            lambda view: [view.set("field", "Name", "note.txt"), keys("return")],
            saved("note.txt"),
        ),
        holds("note.txt", "Call the plumber"),
    ),
    "add to a long document": RealTask(
        [(*MOUSEPAD, "lease.txt")],
        "add the line 'Signed.' at the end, and save",
        steps(edit("Signed.", at="end"), sees("Signed.")),
        holds("lease.txt", FILES["lease.txt"] + "Signed."),
    ),
    "correct a long document": RealTask(
        [(*MOUSEPAD, "diary.txt")],
        "correct 'wlaked', and save",
        steps(edit("walked", replace="wlaked"), sees("Day 212: walked")),
        holds("diary.txt", DIARY),
    ),
    "answer from a file": RealTask(
        [],
        "what is the door code in ~/Documents/lease.txt?",
        steps(
            [
                act("open", address="~/Documents/lease.txt", app="Mousepad"),
                act("find", text="door code"),
            ],
            answer(r"door code is (\d+)"),
        ),
        says("7391"),
    ),
    "calculate": RealTask(
        [("galculator",)],
        "work out 127 * 43 on the calculator",
        steps(typed("127*43="), answer(r'text area = "(\d+)"')),
        says("5461"),
    ),
    "from one app to another": RealTask(
        [("galculator",), (*MOUSEPAD, "list.txt")],
        "work out 48 * 52 in Galculator, add it to the end of list.txt, and save",
        note_the_product,
        holds("list.txt", "milk\n2496"),
    ),
    "rename a file": RealTask(
        [THUNAR],
        "rename draft.txt to final.txt",
        steps(
            DETAILS,
            lambda view: [view.click("item", "draft.txt"), keys("f2")],
            lambda view: [view.set("field", "", "final.txt"), view.click("button", "Rename")],
            sees('"final.txt"'),
        ),
        lambda bench, _: (bench.text("draft.txt"), bench.text("final.txt")) == (None, "a draft\n"),
    ),
    "delete a file": RealTask(
        [THUNAR],
        "delete list.txt for good",
        steps(
            DETAILS,
            lambda view: [view.click("item", "list.txt"), keys("shift+delete")],
            click("button", "Delete"),
            lambda view: (
                act("fail", message=view.text) if view.find("item", "list.txt") else done()
            ),
        ),
        lambda bench, _: {each.name for each in bench.folder.iterdir()} == {*FILES} - {"list.txt"},
    ),
    "commands in a terminal": RealTask(
        [("xfce4-terminal", "--disable-server")],
        "in the terminal, show diary.txt, copy it to backup.txt and count the copy's lines",
        steps(
            [typed("cat diary.txt\n"), typed("cp diary.txt backup.txt; wc -l backup.txt\n")],
            answer(r"(\d+) backup.txt"),
        ),
        lambda bench, message: "300" in message and bench.text("backup.txt") == FILES["diary.txt"],
    ),
    "sum in a spreadsheet": RealTask(
        [("gnumeric", "costs.csv")],
        "put the sum of B2 and B3 in B4, and save as total.gnumeric",
        total_the_costs,
        has_the_sum,
    ),
    "a form with no tree": RealTask(
        [ADDRESS_FORM],
        "give only the city, Lisbon, and confirm",
        steps(
            LOOK,
            lambda view: [
                typed("Lisbon", on=view.lowest_field(), note="City"),
                act("click", on=view.last_button(), note="OK"),
            ],
            sees('window: ""'),
        ),
        lambda bench, _: bench.x11.output == ["|||Lisbon"],
        is_form=True,
    ),
}


async def set_up(bench, task):
    """Returns the task's words."""
    if "{site}" in task.words:
        bench.x11.install_browser()
    for program, *arguments in task.programs:
        if program == "page":
            await bench.browse(*arguments)
        else:
            no_tree = {"NO_AT_BRIDGE": "1"} if program == "zenity" else {}
            await bench.start(program, *arguments, **no_tree)
    return task.words.format(site=bench.site.url)


async def attempt(bench, task):
    """Returns the result, and the host that counted what it took."""
    words, host = await set_up(bench, task), ScriptedHost(task.plan)
    return await Loop(bench.x11.desktop, host, words).run(with_picture=False), host
