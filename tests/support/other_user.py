"""Starting Hydra as a user with no privileges, from a test that runs as root."""

import os
import shlex
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.coding import require

NOBODY = 65534


def as_nobody(own, needed):
    """Gives it the folder `own`, and returns the words to put before its command.

    In a mount namespace of its own, each closed folder on the way to what it needs is covered by
    an open one that holds only that. The machine's users and permissions stay as they are.
    """
    if sys.platform != "linux" or os.geteuid():
        pytest.skip("only root on Linux can become another user")
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", own], check=True)
    closed = {}
    for path in (Path(each).resolve() for each in (own, sys.base_prefix, __file__, *needed)):
        for step in (path, *path.parents):
            if not step.parent.stat().st_mode & stat.S_IXOTH:
                closed.setdefault(step.parent, set()).add(step.name)
    commands = []
    for number, folder in enumerate(sorted(closed, reverse=True)):  # The deepest first.
        cover = own / "covers" / str(number)
        for name in closed[folder]:
            (cover / name).mkdir(parents=True)
            commands.append(("mount", "--rbind", folder / name, cover / name))
        commands.append(("mount", "--rbind", cover, folder))
        cover.chmod(0o755)
    drop = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
    lines = (shlex.join(map(str, each)) for each in commands)
    script = " && ".join((*lines, f'exec {shlex.join(drop)} "$@"'))
    return str(require("unshare")), "--mount", "sh", "-c", script, "sh"
