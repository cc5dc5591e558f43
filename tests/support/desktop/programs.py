"""Small GTK programs, for the system's Python: `programs.py NAME [OUTPUT]`.

Each writes a line when something is done to it, and that is what the tests believe.
"""

import ctypes
import sys

import gi

gi.require_versions({"Gtk": "3.0", "Gdk": "3.0"})
from gi.repository import Gdk, Gio, GLib, Gtk  # noqa: E402

NAME = sys.argv[1]


def say(*words):
    with open(sys.argv[2], "a", encoding="utf-8") as output:  # noqa: PTH123
        print(*(str(word).replace("\n", "\\n") for word in words), file=output)


def box(*children, across=False):
    made = Gtk.Box(orientation=0 if across else 1, spacing=6)
    for child in children:
        grows = isinstance(child, Gtk.ScrolledWindow | Gtk.DrawingArea | Gtk.Notebook)
        made.pack_start(child, grows, grows, 0)
    return made


def button(label, act):
    made = Gtk.Button(label=label)
    made.connect("clicked", lambda _: act())
    return made


def row(label, widget):
    return box(Gtk.Label(label=label), widget, across=True)


def menu(items):
    made = Gtk.Menu()
    for label, act in items.items():
        made.append(menu_item(label, act))
    made.show_all()
    return made


def menu_item(label, act):
    item = Gtk.MenuItem(label=label)
    if isinstance(act, dict):
        item.set_submenu(menu(act))
    else:
        item.connect("activate", lambda _: act())
    return item


def ask(window, text, *answers):
    dialog = Gtk.MessageDialog(transient_for=window, modal=True, text=text)
    for number, answer in enumerate(answers):
        dialog.add_button(answer, number)
    answer = answers[dialog.run()]
    dialog.destroy()
    return answer


def form(window):
    name, email, password = Gtk.Entry(), Gtk.Entry(text="old@x.org"), Gtk.Entry(visibility=False)
    password.set_text("hunter2")
    password.connect("changed", lambda _: say("password changed"))
    news, saved = Gtk.CheckButton(label="Newsletter"), Gtk.Label()

    def save():
        say("saved", name.get_text(), email.get_text(), news.get_active())
        saved.set_text("Saved")

    rows = (row("Name:", name), row("Email:", email), row("Password:", password))
    return box(*rows, news, button("Save", save), saved)


def settings(window):
    size, dark, status = Gtk.ComboBoxText(), Gtk.RadioButton(label="Light"), Gtk.Label()
    for text in ("Small", "Medium", "Large"):
        size.append_text(text)
    size.set_active(0)
    size.connect("changed", lambda _: say("size", size.get_active_text()))
    other = Gtk.RadioButton(label="Dark", group=dark)
    other.connect("toggled", lambda _: say("dark", other.get_active()))
    tabs = Gtk.Notebook()
    tabs.append_page(box(row("Size:", size)), Gtk.Label(label="General"))
    tabs.append_page(box(dark, other), Gtk.Label(label="Appearance"))
    return box(tabs, status)


def files(window, count=60):
    store, status = Gtk.ListStore(str), Gtk.Label()
    for number in range(1, count + 1):
        store.append([f"report-{number}"])
    view = Gtk.TreeView(model=store, enable_search=False)
    view.append_column(Gtk.TreeViewColumn("File", Gtk.CellRendererText(), text=0))

    def did(verb):
        name = store[view.get_selection().get_selected()[1]][0]
        say(verb, name)
        status.set_text(f"{name} {verb}")

    def delete():
        if ask(window, "Delete this file for good?", "Cancel", "OK") == "OK":
            did("deleted")

    context = menu({"Pin": lambda: did("pinned")})
    view.connect("row-activated", lambda *_: did("opened"))
    view.connect("button-press-event", lambda _, e: e.button == 3 and context.popup_at_pointer(e))
    scrolled = Gtk.ScrolledWindow(child=view)
    return box(scrolled, button("Delete", delete), status)


def ledger(window):
    return files(window, 5000)


def crowd(window):
    grid = Gtk.Grid()
    for number in range(30):
        cells = (Gtk.Label(label=f"{number}.{column}") for column in range(30))
        grid.attach(box(*cells, across=True), 0, number, 1, 1)
    return grid


def editor(window):
    text, status, bar = Gtk.TextView(), Gtk.Label(), Gtk.MenuBar()

    def did(verb):
        say(verb, text.get_buffer().props.text)
        status.set_text(verb)

    exports = {"As PDF…": lambda: did("pdf"), "As HTML…": lambda: did("html")}
    bar.append(menu_item("File", {"Save": lambda: did("saved"), "Export": exports}))
    keys = Gtk.AccelGroup()
    keys.connect(Gdk.KEY_s, Gdk.ModifierType.CONTROL_MASK, 0, lambda *_: did("saved") or True)
    window.add_accel_group(keys)
    return box(bar, Gtk.ScrolledWindow(child=text), status)


def updater(window):
    def offer():
        say("chose", ask(window, "An update is ready to install.", "Remind Me Later", "Install"))

    GLib.idle_add(offer)
    return box(Gtk.Label(label="Version 1.0"), button("Nothing", lambda: None))


def canvas(window):
    """A red square, of which the tree knows nothing."""
    area, status, square = Gtk.DrawingArea(), Gtk.Label(), (250, 120, 50, 50)
    style = Gtk.CssProvider()
    style.load_from_data(b"* { background: red; }")
    area.get_style_context().add_provider(style, 800)
    # Through ctypes, because GTK's own binding for drawing needs one more package.
    gtk, pointer = ctypes.CDLL("libgtk-3.so.0"), ctypes.c_void_p
    context, box_of = pointer(hash(area.get_style_context())), [*map(ctypes.c_double, square)]
    area.draw = ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer, pointer)(
        lambda _, cairo, __: gtk.gtk_render_background(context, pointer(cairo), *box_of) and 0
    )
    gtk.g_signal_connect_data(pointer(hash(area)), b"draw", area.draw, None, None, 0)

    def touched(verb, event):
        x, y, width, height = square
        where = "inside" if 0 <= event.x - x < width and 0 <= event.y - y < height else "outside"
        say(verb, where)
        status.set_text(f"{verb} {where}")

    area.add_events(Gdk.EventMask.BUTTON_PRESS_MASK | Gdk.EventMask.BUTTON_RELEASE_MASK)
    area.connect("button-press-event", lambda _, event: touched("pressed", event))
    area.connect("button-release-event", lambda _, event: touched("released", event))
    return box(area, status)


def terminal(window):
    line = Gtk.Entry()
    line.connect("changed", lambda _: say("line", line.get_text()))
    return box(line)


def locker(window):
    """Answers as a screen saver does."""
    name = "org.freedesktop.ScreenSaver"
    method = "<method name='GetActive'><arg type='b' direction='out'/></method>"
    node = Gio.DBusNodeInfo.new_for_xml(
        f"<node><interface name='{name}'>{method}</interface></node>"
    )
    window.bus = Gio.bus_get_sync(Gio.BusType.SESSION)
    window.bus.register_object(
        "/org/freedesktop/ScreenSaver",
        node.interfaces[0],
        lambda *call: call[-1].return_value(GLib.Variant("(b)", (True,))),
    )
    Gio.bus_own_name_on_connection(window.bus, name, 0)
    return Gtk.Label(label="Locked")


GLib.set_prgname(NAME.title())
top = Gtk.Window(title=NAME.title(), default_width=420, default_height=320)
top.add(globals()[NAME](top))
top.connect("destroy", lambda _: (say("quit"), Gtk.main_quit()))
top.show_all()
Gtk.main()
