"""A private desktop: Xvfb, a window manager and a session bus, all in a temporary folder."""

import asyncio
import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from hydra_computer_use.linux.desktop import LinuxDesktop
from tests.support.coding import leave_out_of_quick_runs, require
from tests.support.waits import PATIENCE

PYTHON, PROGRAMS = "/usr/bin/python3", str(Path(__file__).with_name("programs.py"))

CHROMIUM = (
    "chromium", "--no-first-run", "--disable-gpu", "--password-store=basic", "--no-proxy-server",
    "--disable-background-networking", "--disable-component-update", "--test-type",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--hide-crash-restore-bubble",
    "--no-sandbox",  # It does not start as root with one, and is given only the tests' own pages.
)  # fmt: skip


def require_typelib(name):
    if not any(Path("/usr/lib").glob(f"*/girepository-1.0/{name}.typelib")):
        require(f"gir1.2-{name.lower()}")


class X11:
    def __enter__(self):
        for program in ("Xvfb", "xdotool", "openbox", "dbus-daemon", PYTHON):
            require(program)
        require_typelib("Gtk-3.0")
        with contextlib.ExitStack() as stack:
            self._stack, self.apps, self._servers = stack, [], set()
            self.home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="x11-")))
            self._output = self.home / "output"
            own = ("HOME", "XDG_RUNTIME_DIR", "XDG_DATA_HOME")
            self.env = {"PATH": os.defpath, "LANG": "C.UTF-8"} | dict.fromkeys(own, str(self.home))
            self.env["XDG_CONFIG_HOME"] = str(self.home / ".config")
            screen = ("-screen", "0", "1500x900x24", "-nolisten", "tcp", "-noreset")
            self.env["DISPLAY"] = ":" + self._serve("Xvfb", "-displayfd", "1", *screen)
            address = f"--address=unix:path={self.home}/bus"
            bus = self._serve("dbus-daemon", "--session", "--print-address", address)
            self.env["DBUS_SESSION_BUS_ADDRESS"] = bus
            self._serve("openbox", "--sm-disable", "--startup", "echo ready")
            self.desktop = LinuxDesktop(self.env)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.clear()
        self._stack.close()

    @property
    def output(self):
        """What the programs say was done to them."""
        return self._output.read_text().splitlines() if self._output.exists() else []

    async def show(self, name, **env):
        command = [PYTHON, PROGRAMS, name, self._output]
        self.apps.append(subprocess.Popen(command, env=self.env | env, stderr=subprocess.DEVNULL))
        async with asyncio.timeout(PATIENCE):
            while True:
                tree = await self.desktop.read()
                here = tree.window == name.title() if env else tree.app == name.title()
                if here and (env or tree.elements) and tree.is_dialog == (name == "updater"):
                    return self.apps[-1]
                await asyncio.sleep(0.05)

    def install(self, name):
        entry = f"[Desktop Entry]\nName={name.title()}\nExec={PYTHON} {PROGRAMS} {name} "
        (self.home / "applications").mkdir(exist_ok=True)
        (self.home / "applications" / f"{name}.desktop").write_text(f"{entry}{self._output} %U\n")

    def install_browser(self):
        """Chromium as the default browser, able to reach nothing but loopback."""
        require("chromium")
        require("xdg-open")
        (self.home / "applications").mkdir(exist_ok=True)
        command = shlex.join((*CHROMIUM, f"--user-data-dir={self.home}/.config/chromium"))
        (script := self.home / "chromium").write_text(f'#!/bin/sh\nexec {command} "$@"')
        script.chmod(0o755)
        entry = f"[Desktop Entry]\nType=Application\nName=Chromium\nExec={script} %U\n"
        (self.home / "applications" / "chromium.desktop").write_text(entry)
        (self.home / ".config").mkdir(exist_ok=True)
        default = "[Default Applications]\nx-scheme-handler/http=chromium.desktop\n"
        (self.home / ".config" / "mimeapps.list").write_text(default)

    def opened(self):
        """This desktop's programs, with those that Hydra has opened."""
        mine = [each for each in psutil.Process().children() if each.pid not in self._servers]
        here = [each for each in mine if str(self.home) in _traces(each)]
        return [each for top in here for each in (top, *_descendants(top))]

    def clear(self):
        for process in self.opened():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        while self.apps:
            self.apps.pop().wait()
        self._output.unlink(missing_ok=True)

    def _serve(self, *command):
        """Returns its first line, which it prints once it is ready."""
        process = subprocess.Popen(
            command, env=self.env, stdout=-1, stderr=subprocess.DEVNULL, start_new_session=True
        )
        self._servers.add(process.pid)
        self._stack.enter_context(process)
        self._stack.callback(os.killpg, process.pid, signal.SIGTERM)
        return process.stdout.readline().decode().strip()


def _traces(process):
    """Its command line too, because Chromium writes over its environment."""
    with contextlib.suppress(psutil.Error):
        return f"{process.cmdline()} {process.environ().get('XDG_RUNTIME_DIR')}"
    return ""


def _descendants(process):
    with contextlib.suppress(psutil.Error):
        return process.children(recursive=True)
    return []


@pytest.fixture(scope="module")
def shared_x11():
    leave_out_of_quick_runs("a real desktop")
    with X11() as desktop:
        yield desktop


@pytest.fixture
def x11(shared_x11):
    yield shared_x11
    shared_x11.clear()


def give_desktop(bot, x11):
    bot.env |= {name: value for name, value in x11.env.items() if name != "HOME"}
    return bot
