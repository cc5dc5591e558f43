"""Which steps are refused, and which need a person's yes. Judged on the screen as it is now."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hydra_computer_use.desktop import DesktopError
from hydra_computer_use.keys import MOVEMENT, Chord
from hydra_computer_use.screen import TAKES_TEXT, Element, Point, Role, Tree

_RISKY_WORDS = re.compile(
    r"\b(delet\w*|remov\w*|eras\w*|trash|bin|discard\w*|destroy\w*|wipe|reset|clear all|empty"
    r"|overwrit\w*|replace|revert|format (disk|drive)|don.t save|without saving|permanently"
    r"|cannot be undone|uninstall|install|update now|restart|reboot|shut ?down|power off"
    r"|(log|sign) ?out|force quit|kill|deactivate|revoke|unsubscribe"
    r"|send\w*|submit|post|publish|share|reply|upload|invite|tweet|call|push|merge|deploy"
    r"|buy|purchas\w*|pay|payment|order|check ?out|subscribe|donate|transfer|book now"
    r"|allow|grant|authori[sz]e|approve|accept|agree|confirm|run|execute"
    r"|löschen|senden|kaufen|supprimer|envoyer|acheter|eliminar|borrar|excluir|enviar|comprar"
    r"|elimina|invia|acquista|удалить|отправить|купить)\b|删除|发送|购买|削除|送信|購入",
    re.IGNORECASE,
)
_BACKS_OUT = re.compile(
    r"(cancel|no|close|not now|later|remind me (later|tomorrow)|dismiss|keep|don.t allow)\W*",
    re.IGNORECASE,
)
_TERMINAL = re.compile(
    r"terminal|term\d?$|console|konsole|alacritty|kitty|wezterm|ghostty|\bwarp\b|\bhyper\b|tilix"
    r"|terminator|guake|yakuake|rxvt|ptyxis|tabby|^(st|foot|kgx)$|script editor|krunner|rofi",
    re.IGNORECASE,
)
_ONLY_SHOWS = (*TAKES_TEXT, Role.PASSWORD, Role.LIST, Role.SCROLL_AREA, Role.TAB, Role.MENU)
_EVERYDAY_SHORTCUTS = frozenset("acfglnostz,+-=0123456789")
_IN_A_TERMINAL = "A terminal runs what it is given."
_LASTING = "This may delete, send, buy or otherwise not be undone."
_NO_PASSWORDS = "That is a password field, and Hydra never types into one."


class Concern(NamedTuple):
    """Why a step needs a person's approval. It is all plain text, much of it from the screen."""

    what: str
    why: str
    exactly: str = ""
    """The text or script, whole."""
    showing: str = ""
    """What the window holds that the step would act on."""


def sounds_risky(words: str) -> bool:
    return bool(_RISKY_WORDS.search(words)) and not _BACKS_OUT.fullmatch(words)


def about_words(words: str) -> str | None:
    return _LASTING if sounds_risky(words) else None


def about_click(tree: Tree, at: Point, note: str) -> str | None:
    under = [each for each in tree.under(at) if each.role is not Role.GROUP] or tree.under(at)
    if reason := next(filter(None, (_about_pressing(tree, each) for each in under)), None):
        return reason
    if under and (under[0].name or under[0].role in TAKES_TEXT) and under[0].role != Role.CANVAS:
        return None
    # Only the model has seen what is there.
    return about_words(note) if note else "I cannot tell what is at that point."


def about_menu(tree: Tree, path: Sequence[str]) -> str | None:
    if _is_terminal(tree):
        return _IN_A_TERMINAL
    if "paste" in path[-1].lower():
        refuse_password(tree.focus)
    return about_words(" ".join(path))


def about_typing(tree: Tree, into: Element | None, text: str) -> str | None:
    refuse_password(into)
    if _is_terminal(tree, into):
        return _IN_A_TERMINAL
    if "\n" in text and not (into and into.role is Role.TEXT_AREA):
        raise DesktopError('Only a text area takes a line break. Press return with "keys".')
    if not into or into.role not in TAKES_TEXT:
        return "I cannot see a text field there, so I cannot tell where this will go."
    return _about_return(tree) if "\n" in text else None


def about_keys(tree: Tree, chord: Chord) -> str | None:
    focus, key, held = tree.focus, chord.key, set(chord.modifiers) - {"shift"}
    if key not in ("tab", "escape", "return"):
        refuse_password(focus)
    if _is_terminal(tree, focus):
        return _IN_A_TERMINAL
    in_text = focus is not None and focus.role in TAKES_TEXT
    if key in ("tab", "escape", *MOVEMENT):
        return None
    if held:
        harmless = key in _EVERYDAY_SHORTCUTS or (in_text and key in ("v", "x"))
        is_plain = chord.modifiers in (("ctrl",), ("cmd",))
        return None if harmless and is_plain else "I cannot tell what this shortcut does."
    if not focus or focus.role in (Role.CANVAS, Role.GROUP):
        return "I cannot see what has the keyboard."
    if key == "return":
        return _about_pressing(tree, focus) or _about_return(tree)
    if in_text:
        return None
    if key == "space":
        return _about_pressing(tree, focus)
    return "Outside a text field, a single key can delete or send."


def refuse_password(element: Element | None) -> None:
    if element and element.role is Role.PASSWORD:
        raise DesktopError(_NO_PASSWORDS)


def context(tree: Tree) -> str:
    """The state of the window that an approval holds for: its selection, fields and question."""
    lines = []
    for each in tree.elements:
        if each.role in (*TAKES_TEXT, Role.CHOICE) and each.value:
            lines.append(f"{each.name or each.role}: {each.value}")
        elif each.selected and each.name and each.role not in (Role.MENU, Role.MENU_ITEM):
            lines.append(f"Selected: {each.name}")
        elif each.checked:
            lines.append(f"Checked: {each.name}")
        elif each.role is Role.TEXT and tree.is_dialog:
            lines.append(each.name)
    return "\n".join(lines)


def _about_pressing(tree: Tree, element: Element) -> str | None:
    if element.role in _ONLY_SHOWS or _BACKS_OUT.fullmatch(element.name):
        return None
    if "paste" in element.name.lower():
        refuse_password(tree.focus)
        if _is_terminal(tree):
            return _IN_A_TERMINAL
    # A dialog's "OK" means whatever the dialog asks.
    agrees = element.role is Role.BUTTON and _asks_something_risky(tree)
    return _LASTING if agrees or sounds_risky(element.name) else None


def _about_return(tree: Tree) -> str | None:
    for each in tree.elements:
        if each.role is Role.BUTTON and sounds_risky(each.name):
            return f"Return may press the {each}."
    if tree.focus and re.search("message|reply|comment|chat", tree.focus.name, re.IGNORECASE):
        return "Return may send this."
    return _LASTING if _asks_something_risky(tree) else None


def _asks_something_risky(tree: Tree) -> bool:
    said = (tree.window, *(each.name for each in tree.elements if each.role is Role.TEXT))
    return tree.is_dialog and any(map(sounds_risky, said))


def _is_terminal(tree: Tree, into: Element | None = None) -> bool:
    into = into or tree.focus
    inside = into and (into.role is Role.TERMINAL or _TERMINAL.search(into.name))
    return bool(inside or _TERMINAL.search(tree.app))
