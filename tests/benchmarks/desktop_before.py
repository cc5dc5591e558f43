"""The twenty tasks done by the loop that took one action a reply, taken from git history.

It needs a clone that has the commit named below, which a shallow one or an archive does not.

Its plans are the shortest that were found, and step around its faults. Where it needs pictures, the
scripted model has perfect sight: with each picture it is given today's reading of what is in view.
A task counts as done even if that loop calls it "Not confirmed".
"""

import asyncio
import base64
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from hydra_computer_use.keys import chord
from tests.support.desktop.real_tasks import DETAILS, REAL_TASKS, answer, set_up, typed
from tests.support.desktop.scripted import LOOK, ScriptedHost, act, done, keys, steps
from tests.support.desktop.tasks import click, sees

COMMIT = "d28e780"
_EARLIER_LOOP = """
import asyncio, base64, json, os, sys
from hydra_computer_use.linux.desktop import LinuxDesktop
from hydra_computer_use.loop import Loop
def call(*message):
    print(json.dumps(message), flush=True)
    return json.loads(input())
class Host:
    can_look, begin = True, lambda _: None
    async def ask(self, rules, text, jpeg):
        return call("ask", rules, text, base64.b64encode(jpeg or b"").decode())
    async def allows(self, concern): return call("approve", concern)
    def report(self, *line): call("report", *line)
end = asyncio.run(Loop(LinuxDesktop(os.environ), Host(), sys.argv[1]).run(with_picture=False))
call("end", end.result.name, end.message)
"""
TAB, RETURN, SAVE, FIND = keys("tab"), keys("return"), keys("ctrl+s"), keys("ctrl+f")


def spot(view, name, after=0):
    names = [(each.name or each.role) if each.in_page else "" for each in view.sight.elements]
    starts = [n for n, each in enumerate(names) if each.startswith(name)]
    assert starts, f"no {name!r} in {names}"
    index = names.index(name) if name in names else starts[0]
    return [
        each * view.picture.width // 1500
        for each in view.sight.elements[index + after].bounds.centre
    ]


def on_picture(action, name, after=0, **more):
    return lambda view: act(action, on=spot(view, name, after), note=name, **more)


def in_picture(pattern):
    def read(view):
        found = re.search(pattern, "\n".join(f"{e.name} {e.value}" for e in view.sight.elements))
        assert found, pattern
        return done(found[0])

    return read


def the_document_in_picture(view):
    area = max(view.sight.elements, key=lambda each: len(each.value))
    found = re.search(r"door code is \d+", area.value)
    assert found, view.text
    return done(found[0])


def into(name, text, **more):
    return lambda view: view.type(name, text, **more)


def note_the_product(view):
    yield keys("alt+tab")
    view = yield typed("48*52=")
    product = view.reads(r'text area = "(\d+)"')
    yield from steps(keys("alt+tab"), keys("ctrl+end"), typed(product), SAVE, done())(view)


SAVED = (LOOK, in_picture("successfully"))
PLANS = {
    "ticket with a preview": steps(
        LOOK, on_picture("type", "Enter a one-line", after=1, text="Slow start"), LOOK,
        on_picture("type", "text area", text="It takes a minute."), LOOK,
        on_picture("click", "Severity"), typed("Minor"), RETURN, LOOK,
        on_picture("click", "Preview"), LOOK, on_picture("click", "Submit"), LOOK,
        in_picture("View Ticket"),
    ),
    "long user form": steps(
        LOOK, on_picture("type", "First name", text="Ada"), LOOK, on_picture("click", "Staff"),
        keys("end"), LOOK, on_picture("type", "Date joined", text="2031-03-14", replace=True),
        RETURN, *SAVED,
    ),
    "page with a list of sites": steps(
        typed("/hours/"), TAB, typed("Hours"), TAB, typed("We open at 08:30."), LOOK,
        on_picture("click", "example.com"), RETURN, *SAVED,
    ),
    "form with a pair of lists": steps(
        typed("Cleaners"), TAB, typed("delete log entry"), RETURN, keys("shift+tab"), RETURN,
        *SAVED,
    ),
    "read row 173 of 200": steps(typed("user173"), RETURN, LOOK, in_picture(r"box\d+@\S+")),
    "open row 150 of 200": steps(
        typed("user150"), RETURN, LOOK, on_picture("click", "user150"), LOOK,
        on_picture("scroll", "Username", direction="down", amount=20), LOOK,
        in_picture(r"2020-\S+"),
    ),
    "search a list": steps(typed("Hopper"), RETURN, LOOK, in_picture(r"user\d+")),
    "open an address": steps(
        act("open", app="Chromium"), act("wait", seconds=3), keys("ctrl+l"),
        lambda view: typed(re.search(r"http://\S+", view.text)[0]), RETURN,
        LOOK, in_picture(r"\w+\.com"),
    ),
    "the browser's own form": steps(
        LOOK, on_picture("click", "Add address"), typed("Portugal"), TAB, typed("Ada Lovelace"),
        LOOK, on_picture("type", "City", text="Lisboa"), LOOK, on_picture("click", "Save"), LOOK,
        in_picture("Ada Lovelace"),
    ),
    "write and save a note": steps(
        typed("Call the plumber"), SAVE, into("Name", "note.txt"), RETURN, sees("note.txt - Mou"),
    ),
    "add to a long document": steps(keys("ctrl+end"), typed("Signed."), SAVE, done()),
    "correct a long document": steps(
        FIND, typed("wlaked"), RETURN, keys("escape"), typed("walked"), SAVE, done(),
    ),
    "answer from a file": steps(
        act("open", app="Mousepad"), keys("ctrl+o"), keys("ctrl+l"), typed("~/Documents/lease.txt"),
        RETURN, FIND, typed("door code"), LOOK, the_document_in_picture,
    ),
    "calculate": steps(typed("127*43="), answer(r'text area = "(\d+)"')),
    "from one app to another": note_the_product,
    "rename a file": steps(
        DETAILS, click("item", "draft.txt"), keys("f2"), typed("final.txt", replace=True), RETURN,
        sees('"final.txt"'),
    ),
    "delete a file": steps(
        DETAILS, click("item", "list.txt"), keys("shift+delete"), click("button", "Delete"), done(),
    ),
    "commands in a terminal": steps(
        typed("cat diary.txt\n"), typed("cp diary.txt backup.txt; wc -l backup.txt\n"),
        answer(r"(\d+) backup.txt"),
    ),
    "sum in a spreadsheet": steps(
        lambda view: typed("B4", on=int(view.reads(r'\[(\d+)\] field = "A1"')), replace=True),
        RETURN, typed("=SUM(B2:B3)"), RETURN, SAVE, into("Name", "total.gnumeric", replace=True),
        click("button", "Save"), sees("total.gnumeric - Gnumeric"),
    ),
    "a form with no tree": steps(
        LOOK, lambda view: typed("Lisbon", on=view.lowest_field(), note="City"), TAB, TAB, RETURN,
        done(),
    ),
}  # fmt: skip


def is_in_history():
    asked = ["git", "cat-file", "-e", f"{COMMIT}:computer_use"]
    return not subprocess.run(asked, stderr=subprocess.DEVNULL).returncode


async def in_sight(desktop):
    tree = await desktop.read()
    if tree.elements and tree.elements[0].name.startswith("Find in page"):
        await desktop.press(chord("escape"))  # The bar hides the page from the tree, not from eyes.
    await asyncio.sleep(1)  # The first reading only has a browser build its tree.
    return await desktop.read()


async def before(bench, name):
    words, sight = await set_up(bench, REAL_TASKS[name]), None

    def seeing(view):
        running, view.sight = PLANS[name](view), sight
        action = next(running)
        while True:
            view = yield action
            if re.search(r"Click \(failed\).*\n\nFront", view.text):  # A tooltip got in its way.
                yield LOOK
                view = yield action
            view.sight = sight
            action = running.send(view)

    host = ScriptedHost(seeing)
    await bench.x11.desktop.read()  # Turns accessibility on, which that loop did not.
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", COMMIT, "computer_use"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        env = bench.x11.env | {"PYTHONPATH": str(Path(folder, "computer_use"))}
        command = (sys.executable, "-c", _EARLIER_LOOP, words)
        loop = await asyncio.create_subprocess_exec(
            *command, env=env, stdin=-1, stdout=-1, limit=2**24
        )
        while True:
            match json.loads(await loop.stdout.readline()):
                case ["ask", rules, text, picture]:
                    sight = await in_sight(bench.x11.desktop) if picture else None
                    reply = await host.ask(rules, text, base64.b64decode(picture))
                case ["approve", concern]:
                    reply = bool(await host.approve(concern))
                case ["report", *line]:
                    reply = host.report(*line)
                case ["end", result, message]:
                    # It stays until the workbench is cleared, as the parent of what it opened.
                    return result != "FAILED", message, host
            loop.stdin.write(json.dumps(reply).encode() + b"\n")
