"""Key combinations, named the same way on every desktop."""

from typing import NamedTuple

MODIFIERS = ("ctrl", "alt", "shift", "cmd")
MOVEMENT = ("up", "down", "left", "right", "home", "end", "pageup", "pagedown")
NAMED = (
    *("return", "tab", "space", "escape", "backspace", "delete"),
    *MOVEMENT,
    *(f"f{number}" for number in range(1, 13)),
)
_ALIASES = {
    "control": "ctrl", "option": "alt", "opt": "alt", "command": "cmd", "super": "cmd",
    "meta": "cmd", "win": "cmd", "enter": "return", "esc": "escape", "del": "delete",
    "plus": "+", "minus": "-",
}  # fmt: skip


class Chord(NamedTuple):
    modifiers: tuple[str, ...]
    key: str

    def __str__(self) -> str:
        return "+".join((*self.modifiers, self.key))


def chord(text: str) -> Chord:
    """Parse a key combination. Raises ValueError."""
    bare = text.lower().replace(" ", "").replace("_", "").replace("++", "+plus")
    *held, key = (_ALIASES.get(word, word) for word in bare.split("+"))
    is_key = key in NAMED or (len(key) == 1 and "!" <= key <= "~")
    if not is_key or not set(held) <= set(MODIFIERS):
        raise ValueError(
            f"keys must be one combination such as ctrl+s: any of {', '.join(MODIFIERS)}, "
            f"then one character or one of {', '.join(NAMED)}"
        )
    return Chord(tuple(each for each in MODIFIERS if each in held), key)


LINE_BREAK = Chord(("shift",), "return")
