"""Web apps that others wrote, from Debian's packages, on loopback and with a database to ask."""

import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tests.support.coding import require
from tests.support.desktop.x11 import PYTHON


class WebApp(NamedTuple):
    url: str
    database: Path

    def rows(self, query):
        with closing(sqlite3.connect(self.database)) as database:
            return database.execute(query).fetchall()


def django_admin(x11):
    if not Path("/usr/lib/python3/dist-packages/django").is_dir():
        require("python3-django")
    database, script = x11.home / "django.db", Path(__file__).with_name("django_admin.py")
    database.unlink(missing_ok=True)
    return WebApp(f"http://127.0.0.1:{_serve(x11, PYTHON, '-I', script, database)}", database)


def fossil(x11):
    program, database = require("fossil"), x11.home / "project.fossil"
    database.unlink(missing_ok=True)
    subprocess.run([program, "init", "-A", "ada", database], env=x11.env, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    _serve(x11, program, "server", "--localhost", "--localauth", "--nojail", "-P", port, database)
    return WebApp(f"http://127.0.0.1:{port}", database)


def _serve(x11, *command):
    """Returns its first line, which it prints once it is ready."""
    server = subprocess.Popen(command, env=x11.env, stdout=-1, stderr=subprocess.DEVNULL)
    x11.apps.append(server)
    with server.stdout:
        return server.stdout.readline().decode().strip()
