"""Keys and text, posted through Quartz.

Not through cliclick: it exits before its last key is delivered, and finds no Latin letter in a
Russian or Greek layout.
"""

import asyncio

import AppKit
import Quartz

from hydra_computer_use.desktop import DesktopError
from hydra_computer_use.keys import MOVEMENT, Chord

# Virtual key codes, from HIToolbox's Events.h, and flags, from CGEventTypes.h.
_MODIFIERS = {
    "ctrl": (59, 1 << 18),
    "alt": (58, 1 << 19),
    "shift": (56, 1 << 17),
    "cmd": (55, 1 << 20),
}
_NAMED = {
    "return": 36, "tab": 48, "space": 49, "backspace": 51, "escape": 53, "delete": 117,
    "home": 115, "end": 119, "pageup": 116, "pagedown": 121,
    "left": 123, "right": 124, "down": 125, "up": 126,
    "f1": 122, "f2": 120, "f3": 99, "f4": 118, "f5": 96, "f6": 97,
    "f7": 98, "f8": 100, "f9": 101, "f10": 109, "f11": 103, "f12": 111,
}  # fmt: skip
_CHARACTER_KEYS = [code for code in range(51) if code not in _NAMED.values()]
_FUNCTION_FLAG = 1 << 23
_BURST = 10  # An event carries at most 20 UTF-16 units, and an emoji takes two.
_DELIVERY = 0.02


async def type_text(text: str) -> None:
    for number, line in enumerate(text.split("\n")):
        if number:
            await press(Chord((), "return"))
        for start in range(0, len(line), _BURST):
            for is_down in (True, False):
                _post(0, is_down, 0, line[start : start + _BURST])
            await asyncio.sleep(_DELIVERY)


async def press(chord: Chord) -> None:
    """All events are posted with no wait between them, so a cancelled task leaves no key down."""
    code, modifiers = _key_for(chord)
    flags = 0
    for modifier, flag in (_MODIFIERS[each] for each in modifiers):
        _post(modifier, True, flags := flags | flag)
    # A real keyboard sets this, and system shortcuts such as ctrl+left need it.
    is_function = chord.key in MOVEMENT or chord.key[1:].isdigit()
    for is_down in (True, False):
        _post(code, is_down, flags | (_FUNCTION_FLAG if is_function else 0))
    for modifier, flag in (_MODIFIERS[each] for each in reversed(modifiers)):
        _post(modifier, False, flags := flags & ~flag)
    await asyncio.sleep(_DELIVERY)


async def shift_arrives() -> bool:
    code, flag = _MODIFIERS["shift"]
    _post(code, True, flag)
    try:
        await asyncio.sleep(0.1)
        state = Quartz.kCGEventSourceStateCombinedSessionState
        return bool(Quartz.CGEventSourceFlagsState(state) & flag)
    finally:
        _post(code, False, 0)


def _key_for(chord: Chord) -> tuple[int, tuple[str, ...]]:
    """The key's code and the modifiers to hold, with Shift if the layout needs it.

    A code is a place on the keyboard: that of A is Q in France, and cmd+q quits.
    """
    if chord.key in _NAMED:
        return _NAMED[chord.key], chord.modifiers
    # Layouts without Latin letters have them under Command, and one Dvorak turns into QWERTY.
    command, shift = _MODIFIERS["cmd"][1], _MODIFIERS["shift"][1]
    layers = (command,) if "cmd" in chord.modifiers else (0, command) if chord.modifiers else (0,)
    tries = [(layer, ()) for layer in layers] + [
        (layers[0] | shift, ("shift",)),
        (shift, ("shift",)),
    ]
    for flags, extra in tries:
        for code in _CHARACTER_KEYS:
            event = AppKit.NSEvent.eventWithCGEvent_(
                Quartz.CGEventCreateKeyboardEvent(None, code, True)
            )
            if event.charactersByApplyingModifiers_(flags) == chord.key:
                return code, tuple(dict.fromkeys((*chord.modifiers, *extra)))
    raise DesktopError(f"The keyboard layout has no key for {chord.key}. Use a menu, or type.")


def _post(code: int, is_down: bool, flags: int, text: str = "") -> None:
    event = Quartz.CGEventCreateKeyboardEvent(None, code, is_down)
    Quartz.CGEventSetFlags(event, flags)  # Even none, or it inherits those of the last shortcut.
    if text:
        Quartz.CGEventKeyboardSetUnicodeString(event, len(text.encode("utf-16-le")) // 2, text)
    Quartz.CGEventPost(Quartz.kCGHIDEventTap, event)
