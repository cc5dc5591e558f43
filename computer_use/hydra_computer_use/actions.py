"""What a model may ask for, and reading its reply into a list of those."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, cast, get_args

from hydra_computer_use import desktop
from hydra_computer_use.keys import Chord, chord
from hydra_computer_use.screen import Point

Target = int | str | Point
"""An element's number or name, or a point in the picture that came with the question."""

LONGEST_TEXT = 2000
MOST_ACTIONS = 20
# Tabs and control characters would act as keys, unseen by the safety rules.
_UNTYPABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_OPENING = re.compile(r"(\[\s*)?\{")
_THINKING = re.compile(r"<think>.*?(</think>|$)", re.DOTALL)


@dataclass(frozen=True)
class Click:
    kind: desktop.Click
    on: Target


@dataclass(frozen=True)
class Drag:
    on: Target
    to: Target


@dataclass(frozen=True)
class Scroll:
    on: Target
    direction: desktop.Direction
    notches: int


@dataclass(frozen=True)
class Type:
    text: str
    on: Target | None = None
    place: Literal["start", "end", "all"] | None = None
    """Where the text goes. By default, at the caret of a field in use and at the end of another."""
    instead_of: str = ""


@dataclass(frozen=True)
class Set:
    on: int | str
    value: str


@dataclass(frozen=True)
class Keys:
    chord: Chord


@dataclass(frozen=True)
class Open:
    app: str


@dataclass(frozen=True)
class OpenDocument:
    address: str
    """A web address or a path."""
    app: str | None = None


@dataclass(frozen=True)
class Focus:
    window: str


@dataclass(frozen=True)
class Menu:
    path: tuple[str, ...]


@dataclass(frozen=True)
class AppleScript:
    source: str


@dataclass(frozen=True)
class Wait:
    seconds: int


@dataclass(frozen=True)
class Look:
    display: int | None


@dataclass(frozen=True)
class Find:
    text: str


@dataclass(frozen=True)
class Read:
    page: int
    on: int | None = None


@dataclass(frozen=True)
class Done:
    message: str


@dataclass(frozen=True)
class Fail:
    message: str


Switch = Open | OpenDocument | Focus
InputAction = Click | Drag | Scroll | Type | Set | Keys | Menu | AppleScript | Switch
Action = InputAction | Wait | Look | Find | Read | Done | Fail


class Choice(NamedTuple):
    action: Action
    note: str = ""
    """The model's own words. They can add a reason to ask a person, and never take one away."""
    risky: bool = False


class Unreadable(ValueError):
    """The model's reply is not a valid action. The text tells the model what to correct."""


def parse(reply: str) -> list[Choice]:
    return [_choice(each) for each in _only_list(reply)]


def _choice(fields: Mapping[str, object]) -> Choice:
    note = fields.get("note")
    note = " ".join(_UNTYPABLE.sub(" ", note).split())[:300] if isinstance(note, str) else ""
    return Choice(_action(fields), note, fields.get("risky") in (True, "true"))


def _only_list(reply: str) -> list[Mapping[str, object]]:
    """The one list of actions, or single action, in a reply. Prose and fences are ignored.

    Two are refused: one may be quoted from the screen. So is a broken list, of which only some
    steps could be read.
    """
    text, found, end = _THINKING.sub("", reply)[:50_000], [], 0
    while opening := _OPENING.search(text, end):
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            if opening[0] != "{":
                raise Unreadable("the list is not valid JSON") from None
            end = opening.end()
            continue
        listed = value if isinstance(value, list) else value.get("actions", [value])
        if not isinstance(listed, list) or not listed or listed in found:
            continue
        if all(isinstance(each, dict) and "action" in each for each in listed):
            found.append(listed)
    if len(found) != 1:
        raise Unreadable('reply with exactly one JSON list of objects that each have an "action"')
    if len(found[0]) > MOST_ACTIONS:
        raise Unreadable(f"a reply may hold at most {MOST_ACTIONS} actions")
    return found[0]


def _action(fields: Mapping[str, object]) -> Action:
    match name := fields["action"]:
        case "click" | "double_click" | "right_click":
            return Click(name, _target(fields, "on"))
        case "drag":
            return Drag(_target(fields, "on"), _target(fields, "to"))
        case "scroll":
            if (direction := fields.get("direction")) not in get_args(desktop.Direction):
                raise Unreadable('"direction" must be up, down, left or right')
            notches = _number(fields.get("amount", 5), "amount", 1, 50)
            return Scroll(_target(fields, "on"), cast(desktop.Direction, direction), notches)
        case "type":
            return _typing(fields)
        case "set":
            if isinstance(on := _target(fields, "on"), Point):
                raise Unreadable('"set" needs an element, not a point')
            value = fields.get("value")
            value = json.dumps(value) if isinstance(value, int | float) else value
            return Set(on, "" if value == "" else _text(value, "value"))
        case "keys":
            try:
                return Keys(chord(_text(fields.get("keys"), "keys")))
            except ValueError as error:
                raise Unreadable(str(error)) from None
        case "open":
            if not (address := fields.get("address") or fields.get("url") or fields.get("file")):
                return Open(_text(fields.get("app"), "app", 100))
            app = _text(fields["app"], "app", 100) if fields.get("app") else None
            return OpenDocument(_text(address, "address"), app)
        case "focus":
            return Focus(_text(fields.get("window"), "window", 300))
        case "find":
            return Find(_text(fields.get("text"), "text", 200))
        case "read":
            of = None if fields.get("on") is None else _number(fields["on"], "on", 1, 20_000)
            return Read(_number(fields.get("page", 1), "page", 1, 1000), of)
        case "menu":
            if not isinstance(path := fields.get("path"), list) or not 2 <= len(path) <= 5:
                raise Unreadable('"path" must list a menu and its item, such as ["File", "Save"]')
            return Menu(tuple(_text(each, "path", 100) for each in path))
        case "applescript":
            source = fields.get("source")
            source = source.replace("\t", "  ") if isinstance(source, str) else source
            return AppleScript(_text(source, "source"))
        case "wait":
            return Wait(_number(fields.get("seconds", 1), "seconds", 1, 10))
        case "look":
            display = fields.get("display")
            return Look(None if display is None else _number(display, "display", 1, 16))
        case "done" | "fail":
            if not isinstance(message := fields.get("message"), str) or not message.strip():
                raise Unreadable('"message" must say what happened')
            return (Done if name == "done" else Fail)(message.strip()[:4000])
    raise Unreadable("there is no such action")


def _typing(fields: Mapping[str, object]) -> Type:
    on = None if fields.get("on") is None else _target(fields, "on")
    text, at, old = fields.get("text"), fields.get("at"), fields.get("replace")
    if at not in (None, "start", "end") or (at and old):
        raise Unreadable('"at" must be start or end, and cannot go with "replace"')
    if old and isinstance(old, str):
        return Type("" if text == "" else _text(text, "text"), on, instead_of=old)
    return Type(_text(text, "text"), on, "all" if old is True else at)


def _target(fields: Mapping[str, object], name: str) -> Target:
    match fields.get(name):
        case [x, y]:
            return Point(_number(x, name, 0, 10_000), _number(y, name, 0, 10_000))
        case str(words):
            return _text(words, name, 300)
        case number:
            return _number(number, name, 1, 20_000)


def _number(value: object, name: str, least: int, most: int) -> int:
    if isinstance(value, str) and value.isdecimal() and len(value) < 9:
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        raise Unreadable(f'"{name}" needs a number from {least} to {most}')
    return math.floor(value)


def _text(value: object, name: str, longest: int = LONGEST_TEXT) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= longest:
        raise Unreadable(f'"{name}" must be text of 1 to {longest} characters')
    if _UNTYPABLE.search(value):
        raise Unreadable(f'"{name}" may not hold tabs or control characters; use "keys" for those')
    return value
