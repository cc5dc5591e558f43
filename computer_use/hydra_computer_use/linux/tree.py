"""Finding windows and their elements over AT-SPI."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from hydra_computer_use.linux import gtk4, libreoffice
from hydra_computer_use.linux.bus import Call, Node, attribute, method
from hydra_computer_use.linux.nodes import Nodes, State
from hydra_computer_use.linux.text import HOLDS_PROSE, as_plain_text, with_text
from hydra_computer_use.screen import (
    LONGEST_NAME,
    LONGEST_VALUE,
    TAKES_TEXT,
    Element,
    Rect,
    Role,
    Tree,
)
from hydra_computer_use.tree_walk import IN_VIEW, MOST_CHILDREN, MOST_ROWS, Reach, walk

_ROOT = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root")
_NOWHERE = -(2**30)
_NO_DESCRIPTION = "To get missing image descriptions, open the context menu."  # Chromium's.
_QT_MENU = ["popup menu"]
_NAMES_OF = {
    Role.BUTTON: ("push button", "button", "push button menu", "table column header"),
    Role.CANVAS: ("drawing area", "canvas"),
    Role.CHECKBOX: ("check box", "checkbox", "toggle button", "switch"),
    Role.CHOICE: ("combo box",),
    Role.DATE: ("date editor",),
    Role.DIALOG: ("dialog", "alert"),
    Role.FIELD: ("text", "entry", "spin button", "spin box", "text box", "search box"),
    Role.FORM: ("form",),
    Role.IMAGE: ("image", "icon"),
    Role.ITEM: ("table cell", "list item", "tree item", "column header", "row header", "grid cell"),
    Role.LINK: ("link",),
    Role.LIST: ("table", "tree table", "tree", "list", "list box", "grid", "tree grid"),
    Role.MENU: ("menu", "popup menu"),
    Role.MENU_ITEM: (
        "menu item",
        "check menu item",
        "radio menu item",
        "menu item checkbox",
        "menu item radio",
    ),
    Role.PAGE: ("document web",),
    Role.PASSWORD: ("password text",),
    Role.RADIO: ("radio button", "radio"),
    Role.ROW: ("table row", "row"),
    Role.SCROLL_AREA: ("scroll pane",),
    Role.SLIDER: ("slider", "progress bar"),
    Role.TAB: ("page tab", "tab"),
    Role.TERMINAL: ("terminal",),
    Role.TEXT: ("label", "static", "heading", "paragraph", "status bar", "statusbar"),
    Role.TOOLBAR: ("tool bar", "toolbar"),
}
_ROLES = {name: role for role, names in _NAMES_OF.items() for name in names}


class Frame(NamedTuple):
    """A top-level node: a window, a dialog or a pop-up."""

    node: Node
    app: str
    pid: int
    title: str
    bounds: Rect
    active: bool
    modal: bool
    is_dialog: bool
    is_popup: bool
    is_gtk4: bool
    is_firefox: bool
    """Its runs of words are no nodes, only parts of their parent's text."""


def _basics(node: Node, *, in_window: bool = False) -> tuple[Call, ...]:
    return (
        method(node, "Accessible.GetState"),
        method(node, "Accessible.GetRoleName"),
        attribute(node, "Accessible", "Name"),
        _extents(node, in_window=in_window),
    )


def _extents(node: Node, *, in_window: bool = False) -> Call:
    return method(node, "Component.GetExtents", "u", int(in_window))


class Reader:
    """Reads the accessibility tree. Make one for each reading."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes, self._reach = nodes, IN_VIEW
        self._counts: dict[Node, int] = {}
        self._in_page: set[Node] = set()
        self._is_loading = self._has_dialog = self._has_unread = self._is_firefox = False
        self._app = ""
        self._gtk4: gtk4.Placement | None = None
        self._office: libreoffice.Office | None = None
        self._suggesting: list[Node] = []
        self._sheet_of: dict[Node, Node] = {}

    def frames(self) -> list[Frame]:
        """The frames of every app.

        All are asked at once, so that those which hang cost one wait between them.
        """
        [apps] = self._nodes.bus.call(method(_ROOT, "Accessible.GetChildren"), may_start=True)
        apps = (apps or [])[:MOST_CHILDREN]
        tops = self._nodes.call(*(method(app, "Accessible.GetChildren") for app in apps))
        found = []
        for app, nodes in zip(apps, tops, strict=True):
            if not nodes:
                continue
            daemon = "org.freedesktop.DBus"
            owner = Call(daemon, "/", f"{daemon}.GetConnectionUnixProcessID", "s", (app[0],))
            toolkit = (attribute(app, "Application", each) for each in ("ToolkitName", "Version"))
            name, pid, maker, version = self._nodes.call(
                attribute(app, "Accessible", "Name"), owner, *toolkit
            )
            is_gtk4 = maker == "GTK" and str(version).startswith("4.")
            for node in nodes[:MOST_CHILDREN]:
                states, role, title, box = self._nodes.call(*_basics(node, in_window=is_gtk4))
                if box and min(box[2:]) > 0 and State.SHOWING.among(states):
                    active, modal = State.ACTIVE.among(states), State.MODAL.among(states)
                    is_dialog = modal or role in ("dialog", "alert", "file chooser")
                    # Chromium's menus and lists of suggestions are frames without a title.
                    is_popup = not is_gtk4 and (role == "window" or not (title or is_dialog))
                    kind = (active, modal, is_dialog, is_popup, is_gtk4, maker == "Gecko")
                    found.append(Frame(node, name or "", pid or 0, title or "", Rect(*box), *kind))
        return found

    def tree(self, front: Frame, frames: Sequence[Frame], reach: Reach, window: Rect) -> Tree:
        """`window` is where X has the front frame."""
        if front.is_gtk4:
            self._gtk4 = gtk4.Placement.of(front.bounds, window)
            front = front._replace(bounds=self._gtk4.on_screen(front.bounds))
        if front.app == libreoffice.APP:
            self._office = libreoffice.Office(self._nodes.bus)
        # Chromium builds its tree once it is asked something that only a screen reader would ask.
        self._nodes.call(method(front.node, "Accessible.GetAttributes"))
        self._reach, self._app, self._is_firefox = reach, front.app, front.is_firefox
        popups = [each.node for each in frames if each.is_popup and each.pid == front.pid]
        tree = Tree(front.app, front.title, front.bounds, front.is_dialog)
        tree = walk(self, dict.fromkeys((*popups, front.node)), tree, self._nodes.limits, reach)
        elements = _with_true_focus(tree.elements, self._suggesting)
        is_dialog = tree.is_dialog or self._has_dialog
        tree = replace(tree, cut_short=tree.cut_short or self._has_unread)
        return replace(tree, elements=elements, is_dialog=is_dialog, is_loading=self._is_loading)

    def element(self, node: Node) -> Element | None:
        if node in self._counts:  # A pop-up may also hang inside its window.
            return None
        count = attribute(node, "Accessible", "ChildCount")
        basics = _basics(node, in_window=bool(self._gtk4))
        states, kind, name, box, children = self._nodes.call(*basics, count)
        role, showing = _ROLES.get(kind, Role.GROUP), State.SHOWING.among(states)
        if box and self._office:
            box = self._office.place(node, kind, Rect(*box))
        if not box or kind == "scroll bar":
            return None
        if self._gtk4:  # It calls nothing showing, and gives what is hidden no size.
            if not (showing := min(box[2:]) > 0):
                return None
            name = gtk4.plain_name(name or "", kind, self._app)
            box = self._gtk4.on_screen(Rect(*box))
            if kind == "text box" and gtk4.is_password(self._nodes.bus, node):
                role = Role.PASSWORD
        if kind == "dialog" and node not in self._in_page:
            if name or State.MODAL.among(states):
                self._has_dialog |= showing
            else:  # Qt calls a docked panel so.
                role = Role.GROUP
        # What has scrolled away keeps its place. What is closed or on another tab has none.
        has_place = box[0] > _NOWHERE and role not in (Role.MENU, Role.MENU_ITEM, Role.PAGE)
        if not (showing or (State.VISIBLE.among(states) and (has_place or role is Role.ITEM))):
            return None
        self._counts[node] = children or 0
        self._has_unread |= bool(self._office) and kind == "document text"  # Only the part in view.
        if role is Role.PAGE:
            self._in_page.add(node)
            self._is_loading |= State.BUSY.among(states)
        if role is Role.GROUP and node in self._in_page and State.EDITABLE.among(states):
            role = Role.TEXT_AREA  # A rich-text editor.
        is_bare = node in self._in_page or not children
        if role is Role.CHOICE and is_bare and State.EDITABLE.among(states):
            role = Role.FIELD  # One that makes suggestions, such as Firefox's address bar.
            self._suggesting += [node] * State.EXPANDED.among(states)
        if role is Role.FIELD and State.MULTI_LINE.among(states):
            role = Role.TEXT_AREA
        element = Element(
            role,
            (name or "").replace(_NO_DESCRIPTION, "").strip()[:LONGEST_NAME],
            Rect(*box),
            focused=State.FOCUSED.among(states),
            checked=State.CHECKED.among(states) or State.PRESSED.among(states),
            selected=State.SELECTED.among(states),
            disabled=not (State.SENSITIVE.among(states) or State.ENABLED.among(states)),
            in_view=showing,
            in_page=node in self._in_page,
            is_default=node in self._in_page and State.IS_DEFAULT.among(states),
            shows_more=State.EXPANDABLE.among(states) or State.HAS_POPUP.among(states),
            handle=node,
        )
        return self._with_content(node, element, kind)

    def children(self, node: Node, in_view: Rect | None) -> tuple[Sequence[Node], bool]:
        count = self._counts[node]
        if self._office and count > libreoffice.ENDLESS:
            cells = self._office.filled_cells(node, in_view) if in_view else []
            self._sheet_of |= dict.fromkeys(cells, node)
            return cells, False
        if count <= MOST_CHILDREN or node in self._in_page or self._gtk4:
            found = self._nodes.all_children(node) if count else []
        else:  # Asking for all the rows of a long list would make the app build every one.
            first = max(0, self._nodes.index_at(node, in_view) - MOST_CHILDREN) if in_view else 0
            most = 2 * MOST_CHILDREN if in_view else min(MOST_ROWS, self._reach.nodes)
            indexes = range(first, min(count, first + most))
            calls = (method(node, "Accessible.GetChildAtIndex", "i", index) for index in indexes)
            found = [each for each in self._nodes.call(*calls) if each]
        # By position, because GTK 3 calls every row showing.
        if in_view and count > MOST_CHILDREN and not self._gtk4:
            boxes = zip(found, self._nodes.call(*map(_extents, found)), strict=True)
            found = [each for each, box in boxes if box and Rect(*box).within(in_view)]
        if node in self._in_page:
            self._in_page.update(found)
        return found, count <= MOST_CHILDREN or len(found) >= count

    def _with_content(self, node: Node, element: Element, kind: str) -> Element:
        role = element.role
        if role in (*TAKES_TEXT, Role.TERMINAL):
            if element.in_page:
                self._counts[node] = 0
            return with_text(self._nodes, node, element, kind)
        # A cell is a new object each time, known by its name.
        if sheet := self._sheet_of.get(node):
            [text] = self._nodes.call(method(node, "Text.GetText", "ii", 0, -1))
            return replace(element, value=text or "", handle=sheet)
        if self._office and kind in ("paragraph", "heading"):
            # Not a text area, since a selection that it cannot show may run on beyond it.
            [text] = self._nodes.call(method(node, "Text.GetText", "ii", 0, -1))
            return replace(element, name=(text or "")[:LONGEST_VALUE])
        if role is Role.CHOICE:
            return self._with_options(node, element)
        if role is Role.DATE:
            if not (parts := self._nodes.date_parts(node)):
                return replace(element, role=Role.GROUP)
            self._counts[node] = 0
            numbers = self._nodes.call(
                *(attribute(each, "Value", "CurrentValue") for each in parts)
            )
            year, month, day = (int(each or 0) for each in numbers)
            return replace(element, value=f"{year:04}-{month:02}-{day:02}" if any(numbers) else "")
        if role is Role.SLIDER:
            return replace(element, value=self._nodes.number(node))
        menu = node
        if role is Role.MENU_ITEM and self._counts[node] == 1 and not self._gtk4:
            inner = self._nodes.all_children(node)[:1]  # In Qt, a menu hangs from an item.
            if (
                self._nodes.call(*(method(each, "Accessible.GetRoleName") for each in inner))
                == _QT_MENU
            ):
                role, menu, element = Role.MENU, inner[0], replace(element, role=Role.MENU)
        is_closed_menu = role is Role.MENU and not (element.selected or element.in_page)
        if is_closed_menu and element.name and self._reach.nodes:
            items = [(each, name) for each, name in self._nodes.items(menu) if name]
            ticks = zip(items, self._nodes.having(State.CHECKED, items), strict=True)
            return replace(element, options=tuple(name + " ✓" * tick for (_, name), tick in ticks))
        may_hold_words = self._counts[node] or (self._is_firefox and role in HOLDS_PROSE)
        if element.in_page and role not in (Role.PASSWORD, Role.PAGE) and may_hold_words:
            element, is_whole = as_plain_text(
                self._nodes, node, element, is_firefox=self._is_firefox
            )
            if is_whole:
                self._counts[node] = 0
            return element
        if not element.name and role in (Role.BUTTON, Role.CHECKBOX):  # An icon's tooltip.
            return replace(
                element,
                name=self._nodes.call(attribute(node, "Accessible", "Description"))[0] or "",
            )
        return element

    def _with_options(self, node: Node, element: Element) -> Element:
        if self._gtk4:  # It has options only while it is open, and a button that shows its value.
            return replace(element, role=Role.GROUP)
        options = self._nodes.options(node)
        names = tuple(name for _, name in options)
        # GTK names a drop-down after its value.
        if not element.in_page and (element.name in names or not names):
            return replace(element, name="", value=element.name, options=names)
        # Chromium leaves the mark on the old option if options have headings. Its count is right.
        said = self._nodes.call(method(node, "Accessible.GetAttributes"))[0] or {}
        if said.get("tag") == "select" and said.get("setsize") == str(len(names)):
            by_place = {str(place): name for place, name in enumerate(names, 1)}
            return replace(element, value=by_place.get(said.get("posinset", ""), ""), options=names)
        if said.get("tag") not in (None, "select"):  # A script's, with options only while open.
            return replace(element, value=said.get("valuetext", "").strip())
        chosen = compress(names, self._nodes.having(State.SELECTED, options))
        return replace(element, value=next(chosen, ""), options=names)


def _with_true_focus(elements: tuple[Element, ...], suggesting: list[Node]) -> tuple[Element, ...]:
    """A page claims the keyboard while the address bar has it, and so does Qt's current tab.

    A highlighted suggestion claims it while its field has it.
    """
    if len(suggesting) == 1 and any(e.focused and e.role is Role.ITEM for e in elements):
        elements = tuple(
            replace(each, focused=each.handle in suggesting) if each.in_page else each
            for each in elements
        )
    claims = [each for each in elements if each.focused and not each.in_page]
    true = [each for each in claims if each.role in (*TAKES_TEXT, Role.PASSWORD)]
    if not true and any(each.role is not Role.TAB for each in claims):
        true = [each for each in elements if each.focused and each.role is not Role.TAB]
    return tuple(
        replace(each, focused=False, selection=None)
        if each.focused and true and each not in true
        else each
        for each in elements
    )
