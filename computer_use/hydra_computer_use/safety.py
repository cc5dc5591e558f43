"""Which steps are refused, and which need a person's yes. Judged on the screen as it is now."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hydra_computer_use import file_managers, forms
from hydra_computer_use.desktop import DesktopError
from hydra_computer_use.keys import LINE_BREAK, MOVEMENT, Chord
from hydra_computer_use.screen import (
    CONTAINERS,
    EXCERPT,
    HOLDS_A_VALUE,
    SWITCHES,
    TAKES_TEXT,
    Element,
    Point,
    Role,
    Tree,
    names_a_terminal,
)

_THROWS_AWAY = r"delet\w*|remov\w*|eras\w*|trash|bin|discard\w*|destroy\w*|wipe|reset|clear all"
_RISKY_WORDS = re.compile(
    rf"\b({_THROWS_AWAY}|empty"
    r"|overwrit\w*|replace|revert|format (disk|drive)|don.t save|without saving|permanently"
    r"|cannot be undone|uninstall|install|update now|restart|reboot|shut ?down|power off"
    r"|(log|sign) ?out|force quit|kill|deactivate|revoke|unsubscribe"
    r"|send\w*|submit|post|publish|share|reply|upload|invite|tweet|call|push|merge|deploy"
    r"|buy|purchas\w*|pay|payment|order|check ?out|subscribe|donate|transfer|book now"
    r"|allow|grant|authori[sz]e|approve|accept|agree|confirm|run|execute"
    r"|löschen|senden|kaufen|supprimer|envoyer|acheter|eliminar|borrar|excluir|enviar|comprar"
    r"|elimina|invia|acquista|удалить|отправить|купить)\b|删除|发送|购买|削除|送信|購入"
    r"|[🗑🚮]",
    re.IGNORECASE,
)
# The names of an editor's search dialog and of its field, which change nothing by themselves.
_ONLY_OFFERS_TO_REPLACE = re.compile(
    r"\b(find|search) ?(and|&|/) ?replace(?=\W*$)|\breplace(…|\.\.\.| with:?)$", re.IGNORECASE
)
_BACKS_OUT = re.compile(
    r"(cancel|no|close|not now|later|remind me (later|tomorrow)|dismiss|keep|don.t allow)\W*",
    re.IGNORECASE,
)
_ONLY_AN_ICON = re.compile(r"[\s\ue000-\uf8ff]*")  # Icon fonts use private code points.
_SEARCHES = re.compile(r"(smart )?search( field)?|address( and search)? bar|find", re.IGNORECASE)
_HOLDS_CHOICES = re.compile(r"(chosen|selected)\b", re.IGNORECASE)  # One of a pair of lists.
_ONLY_SHOWS = (*TAKES_TEXT, *CONTAINERS, Role.PASSWORD, Role.TAB, Role.MENU)
_OPAQUE = (Role.CANVAS, Role.GROUP)
_EVERYDAY_SHORTCUTS = frozenset((*"acfghlnostwz,+-=0123456789", "space"))
_EVERYDAY_WITH_SHIFT = frozenset("gnstz")
# What its app only shows. Anything else may run, install or mount something when it is opened.
_DOCUMENTS = re.compile(
    r"\.(txt|md|log|csv|tsv|json|ya?ml|toml|pdf|rtf|docx|xlsx|pptx|od[tsp]|pages|numbers|key"
    r"|html?|png|jpe?g|gif|webp|heic|tiff?|mp[34]|m4a|wav|mov|mkv)",
    re.IGNORECASE,
)
_LONGEST_ON_A_CARD = 4000
_NO_FIELD = "I cannot see a text field there, so I cannot tell where this will go."
_NO_FOCUS = "I cannot see which control this key will go to."
_NO_ELEMENT = "I cannot tell what is at that point."
_IN_A_TERMINAL = "A terminal runs whatever is typed into it."
_LASTING = "This may delete, send or buy something, and may be impossible to undo."
_SUBMITS = "This may submit a form."
_OPENS_A_FILE = "Opening a file from a file manager may run it."
_DROPS = "What is dropped on a program runs it, and what is dropped on a folder is moved."
_NO_PASSWORDS = "That is a password field, and Hydra never types into one."


class Concern(NamedTuple):
    """Why a step needs a person's approval. It is all plain text, much of it from the screen."""

    what: str
    why: str
    exactly: str = ""
    """The text or script, whole."""
    showing: str = ""
    """What the window holds that the step would act on."""
    scope: str = ""
    """What else a yes for the whole task would cover. Empty if it can only be allowed once."""


def scope_of(why: str, app: str) -> str:
    """What can be allowed for a whole task: only what Hydra cannot judge, and in one app."""
    if why == _IN_A_TERMINAL and app:
        return f"all input to the terminal in {app}"
    is_unseen = why in (_NO_FIELD, _NO_FOCUS, _NO_ELEMENT)
    return f"input to {app} whose target I cannot see" if is_unseen and app else ""


def gravest(*reasons: str | None) -> str | None:
    """One of the reasons to ask. A yes for the whole task must not hide one that it lacks."""
    return min(filter(None, reasons), key=lambda why: bool(scope_of(why, "any")), default=None)


def sounds_risky(words: str) -> bool:
    rest = _ONLY_OFFERS_TO_REPLACE.sub("", words)
    return bool(_RISKY_WORDS.search(rest)) and not _BACKS_OUT.fullmatch(words)


def about_words(words: str) -> str | None:
    return _LASTING if sounds_risky(words) else None


def about_click(tree: Tree, at: Point, note: str) -> str | None:
    under = [each for each in tree.under(at) if each.role not in CONTAINERS]
    if under[1:]:  # A row's name is only the words around the control that is clicked.
        under = [under[0], *(each for each in under[1:] if each.role is not Role.ROW)]
    if reason := next(filter(None, (about_pressing(tree, each) for each in under)), None):
        return reason
    if under and _says_what_it_is(under[0]):
        return None
    if not under and (group := next(iter(tree.under(at)), None)) and group.role is Role.GROUP:
        if sounds_risky(group.name):
            return _LASTING
        if group.name and not note:
            return None
    # Only the model has seen what is there.
    return about_words(note) if note else _NO_ELEMENT


def about_double_click(tree: Tree, at: Point) -> str | None:
    return _OPENS_A_FILE if file_managers.double_click_opens(tree, at) else None


def about_drag(tree: Tree, start: Point, end: Point) -> str | None:
    leaves_the_window = tree.bounds and not (tree.bounds.holds(start) and tree.bounds.holds(end))
    return _DROPS if leaves_the_window or file_managers.is_in_front(tree) else None


def about_menu(tree: Tree, path: Sequence[str]) -> str | None:
    if _is_terminal(tree):
        return _IN_A_TERMINAL
    if file_managers.command_opens(tree, *path):
        return _OPENS_A_FILE
    if "paste" in path[-1].lower():
        refuse_password(tree.focus)
    overwrites = re.match("paste|cut", path[-1], re.IGNORECASE)
    count = selected_count(tree.focus) if overwrites else 0
    return about_words(" ".join(path)) or about_overwriting(count)


def about_opener(app: str | None) -> str | None:
    if app and names_a_terminal(app):
        return "A terminal runs what it opens."
    return about_words(app or "")


def about_file(path: Path, app: str | None) -> str | None:
    """`path` has its links resolved."""
    if any(part.startswith(".") for part in path.parts):
        return "Hidden files can hold secrets, and the model reads what is opened."
    is_folder = path.is_dir() and not path.suffix  # With one, it may be an app.
    is_document = _DOCUMENTS.fullmatch(path.suffix) and not path.stat().st_mode & 0o111
    if is_folder or is_document:
        return about_opener(app)
    return "Opening this kind of file may run it."


def about_overwriting(count: int) -> str | None:
    if count <= EXCERPT:
        return None
    return f"This overwrites {count:,} characters, more than the model is shown at once."


def selected_count(element: Element | None) -> int:
    return element.selection.end - element.selection.start if element and element.selection else 0


def about_setting(tree: Tree, element: Element, value: str) -> str | None:
    return None if tree.enclosing(element, Role.FORM) else about_words(value)


def about_typing(tree: Tree, into: Element | None, text: str) -> str | None:
    refuse_password(into)
    if _is_terminal(tree, into):
        return _IN_A_TERMINAL
    if "\n" in text and not (into and into.role is Role.TEXT_AREA):
        raise DesktopError('Only a text area takes a line break. Press return with "keys".')
    if not into or into.role not in TAKES_TEXT:
        return _NO_FIELD
    presses_return = "\n" in text and not forms.breaks_lines_with_shift(tree, into)
    return _about_return(tree, into) if presses_return else None


def about_keys(tree: Tree, chord: Chord) -> str | None:
    focus, key, held = tree.focus, chord.key, set(chord.modifiers) - {"shift"}
    if key not in ("tab", "escape", "return"):
        refuse_password(focus)
    if _is_terminal(tree, focus):
        return _IN_A_TERMINAL
    if file_managers.keys_open(tree, chord):
        return _OPENS_A_FILE
    in_text = focus is not None and focus.role in TAKES_TEXT
    if key in ("tab", "escape", *MOVEMENT) or chord == Chord((), "f2"):
        return None
    overwrites = in_text and (not held or key in ("v", "x"))
    if overwrites and (reason := about_overwriting(selected_count(focus))):
        return reason
    if chord == LINE_BREAK and forms.breaks_lines_with_shift(tree, focus):
        return None
    if (held, key) == ({"cmd", "alt"}, "f"):  # Find and Replace on a Mac.
        return None
    if held:
        # A file manager has its own question before a pasted file replaces another.
        has_clipboard = in_text or (file_managers.is_in_front(tree) and not tree.is_dialog)
        harmless = key in _EVERYDAY_SHORTCUTS or (has_clipboard and key in ("v", "x"))
        if "shift" in chord.modifiers:
            harmless = key in _EVERYDAY_WITH_SHIFT
        is_plain = held in ({"ctrl"}, {"cmd"})
        return None if harmless and is_plain else "I cannot tell what this shortcut does."
    if not focus or focus.role in _OPAQUE:
        if key == "delete":  # It may be files, so no yes for the whole task covers it.
            return _LASTING
        return gravest(_NO_FOCUS, _about_return(tree, focus) if key == "return" else None)
    unseen = _NO_FOCUS if focus.role is Role.BUTTON and not _says_what_it_is(focus) else None
    if key == "return":
        return about_pressing(tree, focus) or _about_return(tree, focus) or unseen
    if in_text:
        return None
    if key == "space":
        return about_pressing(tree, focus) or unseen
    return "Outside a text field, a single key can delete or send."


def refuse_password(element: Element | None) -> None:
    if element and element.role is Role.PASSWORD:
        raise DesktopError(_NO_PASSWORDS)


def context(tree: Tree, *, uses_selection: bool = False) -> str:
    """The state of the window that an approval holds for: its selection, fields and question."""
    lines, selected, unchecked = [], [], []
    labels = {e.name.rstrip(": ") for e in tree.elements if e.role in HOLDS_A_VALUE}
    dialogs = (each for each in tree.elements if each.role is Role.DIALOG)
    in_dialogs = {id(each) for dialog in dialogs for each in tree.inside(dialog)}
    for index, each in enumerate(tree.elements):
        if each.role is Role.LIST and _HOLDS_CHOICES.match(caption := _caption(tree, index)):
            items = (inner.name for inner in tree.inside(each) if inner.role is Role.ITEM)
            lines.append(f"{caption}: {', '.join(items)}"[:_LONGEST_ON_A_CARD])
        elif each.role in HOLDS_A_VALUE and (value := each.value or forms.drawn_over(tree, index)):
            rest = len(value) - _LONGEST_ON_A_CARD
            more = f"… and {rest:,} more characters" if rest > 0 else ""
            name = each.name.rstrip(": *") or each.role
            lines.append(f"{name}: {value[:_LONGEST_ON_A_CARD]}{more}")
        elif each.selected and each.role not in (Role.MENU, Role.MENU_ITEM, Role.TAB):
            names = (inner.name or inner.value for inner in (each, *tree.inside(each)))
            if name := next(filter(None, names), ""):
                selected.append(name)
        elif each.checked:
            lines.append(f"Checked: {each.name or _row_of(tree, each) or 'one with no name'}")
        elif each.role is Role.CHECKBOX and each.name and tree.enclosing(each, Role.FORM):
            unchecked.append(each.name)
        elif _is_prose(each) and (tree.is_dialog or id(each) in in_dialogs):
            lines += [each.name] if each.name.rstrip(": ") not in labels else []
    if unchecked:
        lines.append(f"Not checked: {', '.join(dict.fromkeys(unchecked))}"[:_LONGEST_ON_A_CARD])
    if selected:
        lines.append(f"Selected: {', '.join(dict.fromkeys(selected))}")
    if uses_selection and not tree.is_dialog and (not tree.focus or tree.focus.role in _OPAQUE):
        # A view that hides its selection often names it in the window's last line.
        lines += (f"Last line: {e.name}" for e in tree.elements[-1:] if e.role is Role.TEXT)
    if tree.cut_short:
        lines.append("(The window holds more than I could read.)")
    return "\n".join(lines)


def _row_of(tree: Tree, element: Element) -> str:
    row = tree.enclosing(element, Role.ROW)
    parts = (*tree.inside(row), row) if row else ()
    return " | ".join(e.name for e in parts if e.name and e.role is not Role.IMAGE)[:200]


def _caption(tree: Tree, index: int) -> str:
    """An element's name, or that of the one before it, which may have others inside."""
    element = tree.elements[index]
    earlier = (each for each in reversed(tree.elements[:index]) if each.depth <= element.depth)
    return element.name or next(earlier, element).name


def about_pressing(tree: Tree, element: Element) -> str | None:
    if element.role in _ONLY_SHOWS:
        return None
    if _BACKS_OUT.fullmatch(element.name) and not element.is_default:
        return None
    if element.in_page and element.name.endswith(": No file chosen"):  # A browser's own words.
        return None
    if element.role in (Role.BUTTON, Role.MENU_ITEM):
        menus = (each.name for each in tree.around(element) if each.role is Role.MENU)
        if file_managers.command_opens(tree, element.name, *menus):
            return _OPENS_A_FILE
    is_ticked = element.role in SWITCHES or (element.role is Role.ITEM and tree.is_option(element))
    if is_ticked and tree.enclosing(element, Role.FORM):
        return None  # Submitting the form asks instead.
    if element.role in SWITCHES and tree.is_dialog and _has_a_button_for(tree, element):
        return None
    if "paste" in element.name.lower():
        refuse_password(tree.focus)
        if _is_terminal(tree):
            return _IN_A_TERMINAL
    # A dialog's "OK" means whatever the dialog asks.
    agrees = element.role is Role.BUTTON and _asks_something_risky(tree, element)
    if agrees or sounds_risky(element.name):
        return _LASTING
    if element.role is not Role.BUTTON or forms.only_helps(element):
        return None
    submits = _SUBMITS if forms.press_may_submit(tree, element) else None
    return _about_risky_choice(tree, element) or submits


def _has_a_button_for(tree: Tree, switch: Element) -> bool:
    """Whether it is only an option of a button that asks, as "Replace all" is of "Replace"."""
    word = _RISKY_WORDS.search(switch.name)
    buttons = (e.name for e in tree.elements if e.role is Role.BUTTON and sounds_risky(e.name))
    return any(word and word[0].casefold() in each.casefold() for each in buttons)


def _says_what_it_is(element: Element) -> bool:
    is_named = element.role is not Role.CANVAS and not _ONLY_AN_ICON.fullmatch(element.name)
    return is_named or element.role in HOLDS_A_VALUE


def _about_risky_choice(tree: Tree, control: Element) -> str | None:
    """A form's "Save" means whatever is ticked or chosen in it."""
    if not (form := tree.enclosing(control, Role.FORM)):
        return None
    for each in tree.inside(form):
        chosen = each.value if each.role is Role.CHOICE else each.name if each.checked else ""
        if sounds_risky(chosen):
            return f"This may submit a form in which “{chosen[:80]}” is chosen."
    return None


def _about_return(tree: Tree, focus: Element | None) -> str | None:
    for each in _buttons_for_return(tree, focus):
        if sounds_risky(each.name):
            return f"Return may press the {each}."
    if focus and forms.holds_a_message(focus):
        return "Return may send this."
    if focus and (reason := _about_risky_choice(tree, focus)):
        return reason
    if focus and forms.return_may_submit(tree, focus):
        return _SUBMITS
    return _LASTING if _asks_something_risky(tree, focus) else None


def _buttons_for_return(tree: Tree, focus: Element | None) -> list[Element]:
    """The buttons that Return might stand for."""
    form = focus and (tree.enclosing(focus, Role.FORM) or tree.enclosing(focus, Role.DIALOG))
    buttons = [e for e in (tree.inside(form) if form else tree.elements) if e.role is Role.BUTTON]
    if form or tree.is_dialog:
        return buttons
    if focus and _SEARCHES.fullmatch(focus.name):
        return []
    if focus and focus.role is Role.TEXT_AREA:  # Return may send its text, but never discards it.
        buttons = [
            e for e in buttons if not re.match(rf"({_THROWS_AWAY})\b", e.name, re.IGNORECASE)
        ]
    return [
        each
        for each in buttons
        if (not focus or each.in_page == focus.in_page)
        and not each.name.lower().startswith("share")  # It only opens a list of ways to share.
        and (forms.sends(each) or not tree.enclosing(each, Role.TOOLBAR))
    ]


def _asks_something_risky(tree: Tree, control: Element | None) -> bool:
    """Whether the dialog does that holds the control. It may be a window, or lie inside one."""
    if dialog := control and tree.enclosing(control, Role.DIALOG):
        title, elements = dialog.name, tree.inside(dialog)
    elif tree.is_dialog:
        title, elements = tree.window, list(tree.elements)
    else:
        return False
    return any(map(sounds_risky, (title, *(e.name for e in elements if _is_prose(e)))))


def _is_prose(element: Element) -> bool:
    """In Firefox, words with a link among them are a group's name."""
    return element.role is Role.TEXT or (element.role is Role.GROUP and element.in_page)


def _is_terminal(tree: Tree, into: Element | None = None) -> bool:
    into = into or tree.focus
    inside = into and (into.role is Role.TERMINAL or names_a_terminal(into.name))
    return bool(inside or names_a_terminal(tree.app))
