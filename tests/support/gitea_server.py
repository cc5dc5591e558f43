"""A real Gitea on loopback, which all the workers of a test run share."""

import contextlib
import json
import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import httpx
import psutil
import pytest
from filelock import FileLock

from tests.rig.gitea import PASSWORD, USERS
from tests.support.coding import leave_out_of_quick_runs, require

_FOLDER = "TEST_GITEA_FOLDER"
_SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
GRACEFUL_HAMMER_TIME = 0
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[api]
MAX_RESPONSE_ITEMS = 3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[cron.update_checker]
ENABLED = false
[log]
LEVEL = error
"""


def pytest_configure(config):
    if _FOLDER not in os.environ:  # The workers inherit it.
        folder = Path(tempfile.gettempdir(), f"hydra-gitea-{uuid.uuid4().hex[:8]}")
        os.environ[_FOLDER] = str(folder)
        config.add_cleanup(lambda: _stop(folder))


@pytest.fixture(scope="session")
def gitea_server():
    """Its address, and a token for each user."""
    leave_out_of_quick_runs("a real forge")
    program = require("gitea", f"{sys.prefix}/gitea/bin{os.pathsep}{os.environ['PATH']}")
    folder = Path(os.environ[_FOLDER])
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "server.json").exists():
            (folder / "server.json").write_text(json.dumps(_start(program, folder)))
        return json.loads((folder / "server.json").read_text())


def _start(program, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (work := folder / "work").mkdir()
    (work / "app.ini").write_text(_SETTINGS.format(port=port))
    how = {"cwd": work, "env": {"HOME": str(work), "PATH": os.defpath, "USER": "someone"}}
    if os.geteuid() == 0:  # Gitea does not run as root.
        nobody = pwd.getpwnam("nobody")
        program = shutil.copy(program, folder)
        for path in (work, work / "app.ini"):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
        how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    how["env"]["PATH"] += f"{os.pathsep}{require('git').parent}"
    gitea = [program, "--work-path", work, "--config", work / "app.ini"]
    subprocess.run([*gitea, "migrate"], check=True, capture_output=True, **how)
    tokens = {}
    for user in ("acme", *USERS):
        account = ["--username", user, "--password", PASSWORD, "--email", f"{user}@example.com"]
        options = ["--must-change-password=false", "--access-token"]
        said = subprocess.check_output(
            [*gitea, "admin", "user", "create", *account, *options], **how
        )
        tokens[user] = said.split()[-1].decode()
    with (folder / "log").open("w") as log:  # By a shell that leaves, so it is no test's child.
        detach = ["sh", "-c", '"$@" >&2 & echo $!', "sh", *gitea, "web"]
        (folder / "pid").write_bytes(subprocess.check_output(detach, stderr=log, **how))
    url = f"http://127.0.0.1:{port}"
    for _ in range(600):
        with contextlib.suppress(httpx.HTTPError):
            httpx.get(f"{url}/api/v1/version", trust_env=False).raise_for_status()
            return {"url": url, "tokens": tokens, "repositories": f"{work}/data/gitea-repositories"}
        time.sleep(0.1)
    return pytest.fail(f"Gitea did not start: {(folder / 'log').read_text()}")


def _stop(folder):
    with contextlib.suppress(OSError, psutil.Error):
        server = psutil.Process(int((folder / "pid").read_text()))
        if str(folder / "work") in server.cmdline():
            server.kill()
    shutil.rmtree(folder, ignore_errors=True)
