"""What a model may ask for, and reading its reply into one of those."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, cast, get_args

from hydra_computer_use import desktop
from hydra_computer_use.keys import Chord, chord
from hydra_computer_use.screen import Point

Target = int | Point
"""An element's number, or a point in the picture that came with the question."""

LONGEST_TEXT = 2000
# Tabs and control characters would act as keys, unseen by the safety rules.
_UNTYPABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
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
    replace: bool = False


@dataclass(frozen=True)
class Keys:
    chord: Chord


@dataclass(frozen=True)
class Open:
    app: str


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
class Done:
    message: str


@dataclass(frozen=True)
class Fail:
    message: str


InputAction = Click | Drag | Scroll | Type | Keys | Open | Menu | AppleScript
Action = InputAction | Wait | Look | Done | Fail


class Choice(NamedTuple):
    action: Action
    note: str = ""
    """The model's own words. They can add a reason to ask a person, and never take one away."""
    risky: bool = False


class Unreadable(ValueError):
    """The model's reply is not a valid action. The text tells the model what to correct."""


def parse(reply: str) -> Choice:
    fields = _only_object(reply)
    note = fields.get("note")
    note = " ".join(_UNTYPABLE.sub(" ", note).split())[:300] if isinstance(note, str) else ""
    return Choice(_action(fields), note, fields.get("risky") in (True, "true"))


def _only_object(reply: str) -> Mapping[str, object]:
    """The one JSON object in a reply, ignoring prose and fences around it.

    Two are refused: one may be quoted from the screen.
    """
    text, found, end = _THINKING.sub("", reply)[:20_000], [], 0
    while (start := text.find("{", end)) >= 0:
        end = start + 1
        with suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder(strict=False).raw_decode(text, start)
            if "action" in value and value not in found:
                found.append(value)
    if len(found) != 1:
        raise Unreadable('reply with exactly one JSON object that has an "action"')
    return cast(Mapping[str, object], found[0])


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
            on = None if fields.get("on") is None else _target(fields, "on")
            return Type(_text(fields.get("text"), "text"), on, fields.get("replace") is True)
        case "keys":
            try:
                return Keys(chord(_text(fields.get("keys"), "keys")))
            except ValueError as error:
                raise Unreadable(str(error)) from None
        case "open":
            return Open(_text(fields.get("app"), "app", 100))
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


def _target(fields: Mapping[str, object], name: str) -> Target:
    match fields.get(name):
        case [x, y]:
            return Point(_number(x, name, 0, 10_000), _number(y, name, 0, 10_000))
        case number:
            return _number(number, name, 1, 10_000)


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
