"""A stand-in for a Mac: its executables and pyobjc modules, with their documented quirks."""

import json
import sys
from types import SimpleNamespace as Record

import pytest

_TOOL = r"""
import json, os, sys
name, args, here = os.path.basename(sys.argv[0]), sys.argv[1:], os.path.dirname(sys.argv[0])
denied = lambda what: os.path.exists(f"{here}/no {what}")
def log(*event): print(json.dumps(event), file=open(f"{here}/events", "a"))
if name == "cliclick":
    if denied("Accessibility"):
        print("WARNING: Accessibility privileges not enabled.", file=sys.stderr); sys.exit(0)
    # It exits before its last event is delivered (BlueM/cliclick#164).
    for verb, _, what in (each.partition(":") for each in args[:-1]):
        if verb == "p": print(open(f"{here}/pointer").read()); continue
        if verb in ("c", "dc", "rc", "m", "dd", "dm", "du"):  # A bare sign is relative.
            what = [int(n[1:]) if n[0] == "=" else int(n) + 500 * (n[0] in "+-")
                    for n in what.split(",")]
        if verb == "m": print(*what, sep=",", file=open(f"{here}/pointer", "w"))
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
    if name == "caffeinate" and not denied("lid"): os.remove(f"{here}/asleep")
"""

# What the keys with the codes 0 to 18 give: alone, with Shift and with Command.
_US = "asdfhgzxcv§bqweryt1"
LAYOUTS = {
    "US": (_US, "ASDFHGZXCV±BQWERYT!", _US),
    "French": ("qsdfhgwxcv@bazeryt&", "QSDFHGWXCV#BAZERYT1", "qsdfhgwxcv@bazeryt&"),
    "Russian": ("фывапрячсм>ийцукне1", "ФЫВАПРЯЧСМ<ИЙЦУКНЕ!", _US),
}
SHIFT, COMMAND = 1 << 17, 1 << 20
_MODIFIER_KEYS = range(54, 64)


def _units(text):
    return text.encode("utf-16-le")


class Node:
    def __init__(self, role, title=None, box=(0, 0, 0, 0), children=(), **more):
        x, y, width, height = box
        place = {"AXPosition": Record(x=x, y=y), "AXSize": Record(width=width, height=height)}
        self.has = {"AXRole": role, "AXTitle": title, "AXChildren": children} | place | more


class Mac:
    def __init__(self, folder):
        self.folder, self.env = folder, {"PATH": str(folder)}
        folder.mkdir()
        for name in ("cliclick", "screencapture", "osascript", "open", "caffeinate"):
            (folder / name).write_text(f"#!{sys.executable}{_TOOL}")
            (folder / name).chmod(0o755)
        (folder / "events").touch()
        (folder / "pointer").write_text("5,5")
        self.layout, self.keys, self.flags, self.prompts = LAYOUTS["US"], [], 0, []
        self.others, self.names_the_front_app = [], True
        """Other apps, as (layer, app), in front of `app`."""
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
        self.app = Node("AXApplication", "Form", AXWindows=[self.window], AXFrontmost=True, **front)

    def show(self, app, *children, focus=None):
        self.app.has |= {"AXTitle": app, "AXFocusedUIElement": focus}
        self.window.has["AXChildren"] = children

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
            elif event.code in _MODIFIER_KEYS:
                self.flags = event.flags
            elif event.down and event.text:
                insert(self.app.has["AXFocusedUIElement"].has, event.text)
            elif event.down:
                self.keys.append((character(event.code, event.flags) or event.code, event.flags))

        def insert(field, text):  # Ranges count UTF-16 units.
            old = _units(field["AXValue"])
            start, length = field.get("AXSelectedTextRange", (len(old) // 2, 0))
            new = old[: 2 * start] + _units(text) + old[2 * (start + length) :]
            field["AXValue"] = new.decode("utf-16-le")
            field["AXSelectedTextRange"] = (start + len(_units(text)) // 2, 0)

        def character(code, flags):
            assert code not in _MODIFIER_KEYS, "AppKit raises an exception for these"
            return self.layout[1 if flags & SHIFT else 2 if flags & COMMAND else 0][code : code + 1]

        def trusted(options):  # Only a call with this option prompts, and adds a row to Settings.
            if options and options["AXTrustedCheckOptionPrompt"]:
                self.prompts.append("Accessibility")
            return "Accessibility" not in self.refused

        def set_attribute(node, name, value):
            node.has[name] = value
            if name == "AXFocused":
                self.app.has["AXFocusedUIElement"] = node
            if name == "AXFrontmost":
                self.app = node
            return 0

        def perform(node, action):
            self.pressed.append(node.has["AXTitle"] if action == "AXPress" else action)
            node.has.get("on press", lambda: None)()
            return -25204  # As when it opens a dialog.

        def for_range(node, _, units, __):
            text = _units(node.has["AXValue"])[2 * units[0] : 2 * sum(units)]
            return 0, text.decode("utf-16-le")

        def apps():
            return [*self.others, (0, self.app)]

        def system():
            return Node("", AXFocusedApplication=self.app if self.names_the_front_app else None)

        def bounds(index):
            x, y, width, height = self.displays[index]
            return Record(origin=Record(x=x, y=y), size=Record(width=width, height=height))

        accessibility = Record(
            kAXValueCGPointType=1,
            kAXValueCGSizeType=2,
            AXIsProcessTrustedWithOptions=trusted,
            kAXTrustedCheckOptionPrompt="AXTrustedCheckOptionPrompt",
            kAXValueCFRangeType=4,
            AXValueCreate=lambda _, value: value,
            AXUIElementCreateApplication=lambda pid: apps()[pid][1],
            AXUIElementCopyParameterizedAttributeValue=for_range,
            AXUIElementCreateSystemWide=system,
            AXUIElementSetMessagingTimeout=lambda *_: 0,
            AXUIElementSetAttributeValue=set_attribute,
            AXUIElementCopyAttributeValue=copy,
            AXUIElementCopyMultipleAttributeValues=batch,
            AXUIElementCopyAttributeValues=lambda n, a, i, most, _: (0, n.has.get(a, ())[i:most]),
            AXUIElementPerformAction=perform,
            AXValueGetValue=lambda value, *_: (isinstance(value, Record | tuple), value),
        )
        quartz = Record(
            kCGWindowListOptionOnScreenOnly=1,
            kCGNullWindowID=0,
            kCGHIDEventTap=0,
            CGWindowListCopyWindowInfo=lambda *_: [
                {"kCGWindowLayer": layer, "kCGWindowOwnerPID": pid}
                for pid, (layer, _) in enumerate(apps())
            ],
            kCGWindowListOptionAll=0,
            kCGEventSourceStateCombinedSessionState=0,
            CGEventSourceFlagsState=lambda _: self.flags,
            CGRequestScreenCaptureAccess=lambda: self.prompts.append("Screen Recording"),
            CGMainDisplayID=lambda: 0,
            CGDisplayIsAsleep=lambda _: (self.folder / "asleep").exists(),
            CGPreflightScreenCaptureAccess=lambda: "Screen Recording" not in self.refused,
            CGSessionCopyCurrentDictionary=lambda: self.session,
            CGGetActiveDisplayList=lambda *_: (0, range(len(self.displays)), len(self.displays)),
            CGDisplayBounds=bounds,
            CGEventCreateKeyboardEvent=lambda _, code, down: Record(
                code=code, down=down, text="", flags=self.flags
            ),
            kCGScrollEventUnitLine=1,
            CGEventCreateScrollWheelEvent=lambda _, unit, count, *wheels: Record(wheels=wheels),
            CGEventSetFlags=lambda event, flags: setattr(event, "flags", flags),
            CGEventKeyboardSetUnicodeString=set_text,
            CGEventPost=post,
        )
        events = Record(
            eventWithCGEvent_=lambda event: Record(
                charactersByApplyingModifiers_=lambda flags: character(event.code, flags)
            )
        )
        return {
            "AppKit": Record(NSEvent=events),
            "ApplicationServices": accessibility,
            "Quartz": quartz,
        }


@pytest.fixture
def mac(tmp_path, monkeypatch):
    mac = Mac(tmp_path / "mac")
    for name, module in mac.modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    yield mac
    for name in [name for name in sys.modules if name.startswith("hydra_computer_use.macos")]:
        del sys.modules[name]
