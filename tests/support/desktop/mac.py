"""A stand-in for a Mac: its executables and pyobjc modules, with their documented quirks."""

import json
import sys
from types import SimpleNamespace as Record

import pytest

_TOOL = r"""
import json, os, re, sys
name, args, here = os.path.basename(sys.argv[0]), sys.argv[1:], os.path.dirname(sys.argv[0])
denied = lambda what: os.path.exists(f"{here}/no {what}")
def log(*event): print(json.dumps(event), file=open(f"{here}/events", "a"))
if name == "cliclick":
    if denied("Accessibility"):
        print("WARNING: Accessibility privileges not enabled.", file=sys.stderr); sys.exit(0)
    for verb, _, what in (each.partition(":") for each in args):
        if verb == "kp" and not re.fullmatch(r"return|esc|tab|space|(fwd-)?delete|f\d+", what):
            sys.exit("Invalid key")
        if verb in ("c", "dc", "rc", "m", "dd", "dm", "du"):  # A bare sign is relative.
            what = [int(n[1:]) if n[0] == "=" else int(n) + 500 * (n[0] in "+-")
                    for n in what.split(",")]
        log(verb, what)
elif name == "screencapture":  # Two pixels to a point. It succeeds with or without permission.
    from PIL import Image
    *_, width, height = map(int, next(a for a in args if a.startswith("-R"))[2:].split(","))
    Image.new("RGB", (2 * width, 2 * height), "blue").save(args[-1], compress_level=1)
elif name == "osascript":
    if denied("Automation"): sys.exit("execution error: Not authorized to send events. (-1743)")
    if args == ["-"]: log("script", sys.stdin.read()); sys.exit(0)
    rest = args[2:]
    if rest and rest[0] != "--" and rest[0].startswith("-"): sys.exit("illegal option")
    if rest: log("argv", rest[1:] if rest[0] == "--" else rest)
    else: print("Form" if "frontmost" in args[1] else "Finder\nForm")
else:
    log(name, args)
"""


class Node:
    def __init__(self, role, title=None, box=(0, 0, 0, 0), children=(), **more):
        x, y, width, height = box
        place = {"AXPosition": Record(x=x, y=y), "AXSize": Record(width=width, height=height)}
        self.has = {"AXRole": role, "AXTitle": title, "AXChildren": children} | place | more


class Mac:
    def __init__(self, folder):
        self.folder, self.env = folder, {"PATH": str(folder)}
        folder.mkdir()
        for name in ("cliclick", "screencapture", "osascript", "open"):
            (folder / name).write_text(f"#!{sys.executable}{_TOOL}")
            (folder / name).chmod(0o755)
        (folder / "events").touch()
        self.session, self.refused, self.read, self.pressed = {}, set(), [], []
        self.scrolled = []
        self.displays = [(0, 0, 1500, 900), (-1000, -200, 1000, 700)]
        self.name = Node("AXTextField", "Name", (100, 100, 200, 20), AXValue="")
        secure = {"AXSubrole": "AXSecureTextField", "AXValue": "hunter2"}
        self.password = Node("AXTextField", "Password", (100, 130, 200, 20), **secure)
        controls = [self.name, self.password, Node("AXButton", "Save", (100, 160, 80, 20))]
        self.window = Node("AXWindow", "Form", (50, 50, 600, 400), controls)
        menu = Node("AXMenu", children=[Node("AXMenuItem", "Export…")])
        bar = Node("AXMenuBar", children=[Node("AXMenuBarItem", "File", (0, 0, 40, 20), [menu])])
        front = {"AXFocusedWindow": self.window, "AXFocusedUIElement": self.name, "AXMenuBar": bar}
        self.app = Node("AXApplication", "Form", **front)

    @property
    def events(self):
        return [json.loads(line) for line in (self.folder / "events").read_text().splitlines()]

    def deny(self, permission, *, probe_knows=True):
        (self.folder / f"no {permission}").touch()
        self.refused |= {permission} if probe_knows else set()

    def modules(self):
        def copy(node, name, _=None):
            self.read.append((node, name))
            return (0, node.has[name]) if node.has.get(name) is not None else (-25212, None)

        def batch(node, names, *_):  # An error object stands for each missing attribute.
            found = (copy(node, name) for name in names)
            return 0, [object() if error else value for error, value in found]

        def set_text(event, units, text):
            event.text = text.encode("utf-16-le")[: 2 * min(units, 20)].decode("utf-16-le")

        def post(_, event):
            if hasattr(event, "wheels"):
                self.scrolled.append(event.wheels)
            elif event.down:
                self.app.has["AXFocusedUIElement"].has["AXValue"] += event.text

        def bounds(index):
            x, y, width, height = self.displays[index]
            return Record(origin=Record(x=x, y=y), size=Record(width=width, height=height))

        accessibility = Record(
            kAXValueCGPointType=1,
            kAXValueCGSizeType=2,
            AXIsProcessTrustedWithOptions=lambda _: "Accessibility" not in self.refused,
            AXUIElementCreateSystemWide=lambda: Node("", AXFocusedApplication=self.app),
            AXUIElementSetMessagingTimeout=lambda *_: 0,
            AXUIElementSetAttributeValue=lambda *_: -25205,
            AXUIElementCopyAttributeValue=copy,
            AXUIElementCopyMultipleAttributeValues=batch,
            AXUIElementCopyAttributeValues=lambda n, a, i, most, _: (0, n.has.get(a, ())[i:most]),
            AXUIElementPerformAction=lambda n, _: self.pressed.append(n.has["AXTitle"]) or -25204,
            AXValueGetValue=lambda value, *_: (isinstance(value, Record), value),
        )
        quartz = Record(
            kCGWindowListOptionOnScreenOnly=1,
            kCGNullWindowID=0,
            kCGHIDEventTap=0,
            CGWindowListCopyWindowInfo=lambda *_: [],
            CGPreflightScreenCaptureAccess=lambda: "Screen Recording" not in self.refused,
            CGSessionCopyCurrentDictionary=lambda: self.session,
            CGGetActiveDisplayList=lambda *_: (0, range(len(self.displays)), len(self.displays)),
            CGDisplayBounds=bounds,
            CGEventCreateKeyboardEvent=lambda _, key, down: Record(down=down),
            kCGScrollEventUnitLine=1,
            CGEventCreateScrollWheelEvent=lambda _, unit, count, *wheels: Record(wheels=wheels),
            CGEventSetFlags=lambda *_: None,
            CGEventKeyboardSetUnicodeString=set_text,
            CGEventPost=post,
        )
        return {"ApplicationServices": accessibility, "Quartz": quartz}


@pytest.fixture
def mac(tmp_path, monkeypatch):
    mac = Mac(tmp_path / "mac")
    for name, module in mac.modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    yield mac
    for name in [name for name in sys.modules if name.startswith("hydra_computer_use.macos")]:
        del sys.modules[name]
