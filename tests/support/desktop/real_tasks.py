"""Twenty tasks in programs that others wrote, each judged by a file, a database or an answer.

A plan knows the task's words, common shortcuts and what it is shown. It puts into one reply only
what it can foresee: it looks at a new dialog or page before it acts on it.
"""

import gzip
import re
import shutil
from collections.abc import Callable
from typing import NamedTuple

from hydra_computer_use.loop import Loop
from tests.support.desktop.scripted import LOOK, ScriptedHost, act, done, keys, steps
from tests.support.desktop.tasks import click, sees
from tests.support.desktop.web_apps import WebApp, django_admin, fossil
from tests.support.desktop.workbench import DIARY, FILES


class RealTask(NamedTuple):
    programs: list[tuple[str, ...]]
    """What is open at the start, the front one last."""
    words: str
    plan: Callable
    judge: Callable
    """Given the workbench and the last message, whether the task was really done."""


def typed(text, **more):
    return act("type", text=text, **more)


def answer(pattern):
    return lambda view: done(view.reads(pattern))


def stored(query, row):
    return lambda bench, _: bench.web_app.rows(query) == [row]


def holds(name, text):
    return lambda bench, _: bench.text(name) == text


def says(words):
    return lambda _, message: words in message


def form_filler(button, *values):
    return lambda view: [*(view.set(*each) for each in values), view.click("button", button)]


def form(button, thanks, *values):
    return steps(form_filler(button, *values), sees(thanks))


def has_the_address(bench, _):
    """In a copy, since the browser keeps its database locked."""
    copy = shutil.copy(bench.x11.home / ".config/chromium/Default/Web Data", bench.folder / "copy")
    values = WebApp("", copy).rows("SELECT value FROM address_type_tokens")
    return {("Ada Lovelace",), ("Lisboa",), ("PT",)} <= set(values)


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
USERS = ("django", "/auth/user/")
_WEB_APPS = {"django": django_admin, "fossil": fossil}
MOUSEPAD, THUNAR = ("mousepad",), ("thunar", ".")
ADDRESS_FORM = (
    "zenity", "--forms", "--add-entry=Name", "--add-entry=Street", "--add-entry=Postcode",
    "--add-entry=City",
)  # fmt: skip
REAL_TASKS = {
    "ticket with a preview": RealTask(
        [("fossil", "/tktnew")],
        "file a minor ticket 'Slow start', saying 'It takes a minute.'",
        steps(
            lambda view: [
                view.set("field", "", "Slow start"),
                view.set("choice", "Severity", "Minor"),
                view.set("text area", "", "It takes a minute."),
                view.click("button", "Preview"),
            ],
            click("button", "Submit"),
            sees("View Ticket"),
        ),
        stored(
            "SELECT title, severity, icomment FROM ticket, ticketchng",
            ("Slow start", "Minor", "It takes a minute."),
        ),
    ),
    "long user form": RealTask(
        [("django", "/auth/user/7/change/")],
        "give this user the first name Ada and staff status, as of joining on 14 March 2031",
        form(
            "Save",
            "was changed successfully",
            ("field", "First name:", "Ada"),
            ("checkbox", "Staff status", True),
            ("field", "Date joined:", "2031-03-14"),
        ),
        stored(
            "SELECT first_name, is_staff, date_joined FROM auth_user WHERE id = 7",
            ("Ada", 1, "2031-03-14 12:00:00"),
        ),
    ),
    "page with a list of sites": RealTask(
        [("django", "/flatpages/flatpage/add/")],
        "add the page /hours/ to example.com, titled Hours and saying 'We open at 08:30.'",
        form(
            "Save",
            "was added successfully",
            ("field", "URL:", "/hours/"),
            ("field", "Title:", "Hours"),
            ("text area", "Content:", "We open at 08:30."),
            ("item", "example.com", True),
        ),
        stored(
            "SELECT url, title, content, site_id FROM django_flatpage, django_flatpage_sites",
            ("/hours/", "Hours", "We open at 08:30.", 1),
        ),
    ),
    "form with a pair of lists": RealTask(
        [("django", "/auth/group/add/")],
        "add the group Cleaners, which can delete log entries",
        steps(
            lambda view: [
                view.set("field", "Name:", "Cleaners"),
                view.set("item", "admin | log entry | Can delete log entry", True),
                view.click("link", "Choose"),
                view.click("button", "Save"),
            ],
            sees("was added successfully"),
        ),
        stored(
            "SELECT g.name, codename FROM auth_group g, auth_group_permissions"
            " JOIN auth_permission p ON p.id = permission_id",
            ("Cleaners", "delete_logentry"),
        ),
    ),
    "read row 173 of 200": RealTask(
        [USERS],
        "what is the email address of user173?",
        steps(act("find", text="user173"), answer(r'row "(\S+) .*\n.*\n.*"user173"')),
        says("box101@example.org"),
    ),
    "open row 150 of 200": RealTask(
        [USERS],
        "open user150 and say when they joined",
        steps(act("click", on="user150"), answer(r'"Date joined:" = "(.*?)"')),
        says("2020-01-11"),
    ),
    "search a list": RealTask(
        [USERS],
        "search for Hopper, and say which user that is",
        steps(
            lambda view: [view.type("Search", "Hopper"), keys("return")],
            answer(r'link "(user\d+)"'),
        ),
        says("user064"),
    ),
    "open an address": RealTask(
        [("django", "")],
        "which domain does {site}/sites/site/ list?",
        steps(open_address, answer(r'link "(\w+\.com)"')),
        says("example.com"),
    ),
    "the browser's own form": RealTask(
        [("page", "chrome://settings/addresses")],
        "save the address of Ada Lovelace in Lisboa, Portugal",
        steps(
            click("button", "Add address"),
            form_filler(
                "Save",
                ("choice", "Country / Region", "Portugal"),
                ("field", "Name", "Ada Lovelace"),
                ("field", "City", "Lisboa"),
            ),
            sees("Ada Lovelace"),
        ),
        has_the_address,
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
    ),
}


async def set_up(bench, task):
    """Returns the task's words."""
    for program, *arguments in task.programs:
        if program in _WEB_APPS:
            bench.web_app = _WEB_APPS[program](bench.x11)
            bench.x11.install_browser()
            if arguments[0]:
                await bench.browse(bench.web_app.url + arguments[0])
        elif program == "page":
            await bench.browse(*arguments)
        else:
            no_tree = {"NO_AT_BRIDGE": "1"} if program == "zenity" else {}
            await bench.start(program, *arguments, **no_tree)
    return task.words.format(site=bench.web_app and bench.web_app.url)


async def attempt(bench, task):
    """Returns the result, and the host that counted what it took."""
    words, host = await set_up(bench, task), ScriptedHost(task.plan)
    return await Loop(bench.x11.desktop, host, words).run(with_picture=False), host
