"""The tasks that the tests check and the benchmark measures."""

from collections.abc import Callable
from typing import NamedTuple

from tests.support.desktop.scripted import LOOK, done, keys, steps
from tests.support.waits import eventually


class Task(NamedTuple):
    program: str
    words: str
    plan: Callable
    output: list[str]
    vision_calls: int = 0
    questions: int = 0


def click(role, name, action="click"):
    return lambda view: view.click(role, name, action)


def sees(words):
    return lambda view: view.done_if(words)


def scroll_and_open(view):
    while not view.find("item", "report-40"):
        middle = next(n for n in range(60, 0, -1) if view.find("item", f"report-{n}")) - 3
        on = view.the("item", f"report-{middle}")
        view = yield {"action": "scroll", "on": on, "direction": "down", "amount": 6}
    view = yield view.click("item", "report-40", "double_click")
    yield view.done_if("report-40 opened")


def drag_out(view):
    x, y = view.red_spot()
    return {"action": "drag", "on": [x, y], "to": [x - 120, y], "note": "the red square"}


TASKS = {
    "form": Task(
        "form",
        "put Ada Lovelace as the name, tick the newsletter and save",
        steps(
            lambda view: view.type("Name", "Ada Lovelace"),
            click("checkbox", "Newsletter"),
            click("button", "Save"),
            sees("Saved"),
        ),
        ["saved Ada Lovelace old@x.org True"],
    ),
    "correct a field": Task(
        "form",
        "change the email to ada@x.org",
        steps(
            lambda view: view.type("Email", "ada@x.org", replace=True),
            click("button", "Save"),
            sees("Saved"),
        ),
        ["saved  ada@x.org False"],
    ),
    "drop-down": Task(
        "settings",
        "set the size to large",
        steps(click("choice", "Size"), click("menu item", "Large"), sees('= "Large"')),
        ["size Large"],
    ),
    "tab and radio": Task(
        "settings",
        "turn on the dark theme",
        steps(click("tab", "Appearance"), click("radio", "Dark"), sees('"Dark" focused checked')),
        ["dark True"],
    ),
    "scroll a list": Task(
        "files", "find report-40 and open it", scroll_and_open, ["opened report-40"], questions=1
    ),
    "context menu": Task(
        "files",
        "pin report-3",
        steps(
            click("item", "report-3", "right_click"), click("menu item", "Pin"), sees("3 pinned")
        ),
        ["pinned report-3"],
    ),
    "delete, with decisions": Task(
        "files",
        "delete report-2",
        steps(
            click("item", "report-2"),
            click("button", "Delete"),
            click("button", "OK"),
            sees("report-2 deleted"),
        ),
        ["deleted report-2"],
        questions=2,
    ),
    "submenu": Task(
        "editor",
        "export the note as a PDF",
        steps({"action": "menu", "path": ["File", "Export", "as pdf"]}, sees('"pdf"')),
        ["pdf "],
    ),
    "text and shortcut": Task(
        "editor",
        "write milk and eggs on two lines, and save",
        steps({"action": "type", "text": "milk\neggs"}, keys("Ctrl+S"), sees('"saved"')),
        ["saved milk\\neggs"],
    ),
    "read a dialog": Task(
        "updater", "is an update dialog blocking the screen?", steps(sees("update is ready")), []
    ),
    "dismiss a dialog": Task(
        "updater",
        "click Remind Me Later",
        steps(click("button", "Remind Me Later"), sees("Version 1.0")),
        ["chose Remind Me Later"],
    ),
    "canvas click": Task(
        "canvas",
        "click the red square",
        steps(
            LOOK,
            lambda view: {"action": "click", "on": view.red_spot(), "note": "the red square"},
            sees("released inside"),
        ),
        ["pressed inside", "released inside"],
        vision_calls=1,
    ),
    "canvas drag": Task(
        "canvas",
        "drag the red square to the left",
        steps(LOOK, drag_out, done()),
        ["pressed inside", "released outside"],
        vision_calls=1,
    ),
}


async def carry_out(person, task):
    """Returns the last word on it."""
    person.send(f"/computer {task.words}")
    for _ in range(task.questions):
        card = await person.card("Allow")
        await person.taps("Allow")
        await eventually(lambda card=card: card not in person.messages)
    return await person.gets("vision call")
