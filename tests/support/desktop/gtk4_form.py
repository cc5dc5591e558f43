"""A GTK 4 form, for the system's Python. It prints what it holds when that is saved."""

import gi

gi.require_version("Gtk", "4.0")
from gi.repository import GLib, Gtk  # noqa: E402

name, news, save = Gtk.Entry(), Gtk.CheckButton(label="News"), Gtk.Button(label="Save")
save.connect("clicked", lambda _: print(name.get_text(), news.get_active(), flush=True))
secrets = (Gtk.PasswordEntry(text="hunter1"), Gtk.Entry(text="hunter2", visibility=False))
column = Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
for widget in (Gtk.Label(label="Name"), name, *secrets, news, save, Gtk.Button(label="Other")):
    column.append(widget)
GLib.set_prgname("Form")
Gtk.Window(title="Form", child=column).present()
GLib.MainLoop().run()
