"""Stand-ins for launchctl and systemctl, which really run the job that a file describes.

Run as `supervisor.py STATE_FOLDER launchctl|systemctl ARGUMENTS`. launchctl's statuses and its
late bootout follow public reports from macOS 26. Waits between starts are a fiftieth as long.
"""

import json
import os
import plistlib
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

STATE = Path(sys.argv[1])
LOADED, STOPPING, PID, ENDINGS = (STATE / n for n in ("loaded", "stopping", "pid", "endings"))
DISABLED, ENABLED, NO_SESSION = (STATE / n for n in ("disabled", "enabled", "no-session"))
KICKED = STATE / "kicked"
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"


def refuse(status, text):
    print(text, file=sys.stderr)
    sys.exit(status)


def load(job):
    LOADED.write_text(json.dumps(job))
    subprocess.Popen(
        [sys.executable, "-IS", __file__, STATE, "watch"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def watch():
    job = json.loads(LOADED.read_text())
    wanted = job["at_load"]
    while LOADED.exists() and not STOPPING.exists():
        if KICKED.exists():
            (STATE / "idle").unlink(missing_ok=True)
            KICKED.unlink()
            wanted = True
        if wanted:
            status = run_once(job)
            with ENDINGS.open("a") as endings:
                print(status, file=endings)
            wanted = job["again"] == "always" or (job["again"] and status not in job["final"])
            (STATE / "idle").unlink(missing_ok=True) if wanted else (STATE / "idle").touch()
        time.sleep(job["pause"] / 50 if wanted else 0.02)
    time.sleep(job["lingers"])
    for each in (STATE / "idle", STOPPING, LOADED):
        each.unlink(missing_ok=True)


def run_once(job):
    environment = {"PATH": SYSTEM_PATH, "HOME": os.environ["HOME"], **job["variables"]}
    try:
        with Path(job["output"]).open("ab") as output:
            child = subprocess.Popen(
                job["command"], env=environment, cwd=job["folder"], stdout=output, stderr=output
            )
    except OSError:
        return 78
    PID.write_text(str(child.pid))
    while child.poll() is None and LOADED.exists() and not (STOPPING.exists() or KICKED.exists()):
        time.sleep(0.02)
    child.send_signal(signal.SIGTERM)
    try:
        child.wait(job["grace"])
    except subprocess.TimeoutExpired:
        child.kill()
    PID.unlink()
    return child.wait()


def pid():
    try:
        return PID.read_text()
    except FileNotFoundError:
        return ""


def launchctl(verb, *rest):
    target, file = (rest[1], None) if rest[0] == "-k" else (*rest, None)[:2]
    domain = f"gui/{os.getuid()}"
    if NO_SESSION.exists() or not f"{target}/".startswith(f"{domain}/"):
        refuse(125, "Domain does not support specified action")
    is_loaded = LOADED.exists() and target == f"{domain}/{json.loads(LOADED.read_text())['label']}"
    if verb == "print" and target != domain:
        if not is_loaded:
            refuse(113, f'Could not find service "{target}" in domain for user gui')
        running = f"state = running\n\tpid = {now}" if (now := pid()) else "state = not running"
        print(f"{target} = {{\n\t{running}\n}}")
    elif verb == "enable":
        DISABLED.unlink(missing_ok=True)
    elif verb == "kickstart":
        if not is_loaded:
            refuse(113, f'Could not find service "{target}" in domain for user gui')
        if "-k" in rest or not pid():
            KICKED.touch()
    elif verb == "bootout":
        if not is_loaded:
            refuse(3, "Boot-out failed: 3: No such process")
        STOPPING.touch()  # And returns, with the job still there.
    elif verb == "bootstrap":
        if LOADED.exists() or DISABLED.exists() or Path(file).stat().st_mode & 0o022:
            refuse(5, "Bootstrap failed: 5: Input/output error")
        plist = plistlib.loads(Path(file).read_bytes())  # Now, and never again.
        keep = plist.get("KeepAlive", False)
        load(
            {
                "label": plist["Label"],
                "command": plist["ProgramArguments"],
                "variables": plist.get("EnvironmentVariables", {}),
                "folder": plist.get("WorkingDirectory", "/"),
                "output": plist.get("StandardErrorPath", os.devnull),
                "at_load": bool(keep or plist.get("RunAtLoad")),
                "again": "always" if keep is True else keep == {"SuccessfulExit": False},
                "final": [0],
                "pause": plist.get("ThrottleInterval", 10),
                "grace": plist.get("ExitTimeOut", 5),
                "lingers": 0.3,
            }
        )
    elif verb != "print":
        refuse(1, f"Unrecognized subcommand: {verb}")


def systemctl(scope, verb, *rest):
    if NO_SESSION.exists() or scope != "--user":
        refuse(1, "Failed to connect to bus: No medium found")
    file, known = Path.home() / ".config/systemd/user/hydra.service", STATE / "unit"
    if verb == "daemon-reload":
        known.write_text(file.read_text()) if file.exists() else known.unlink(missing_ok=True)
    elif verb == "show":
        print(pid() or 0)
    elif not known.exists():
        refuse(5, f"Unit {rest[0]} not loaded.")
    elif verb in ("enable", "disable"):
        ENABLED.touch() if verb == "enable" else ENABLED.unlink(missing_ok=True)
    elif verb == "stop" and LOADED.exists():
        STOPPING.touch()
        while LOADED.exists():
            time.sleep(0.02)
    elif verb == "restart" and LOADED.exists():
        KICKED.touch()
    elif verb in ("start", "restart") and not LOADED.exists():
        lines = [line.replace("%%", "%").partition("=") for line in known.read_text().splitlines()]
        unit = {name: value for name, _, value in lines}
        variables = (shlex.split(value)[0] for name, _, value in lines if name == "Environment")
        load(
            {
                "command": shlex.split(unit["ExecStart"].replace("$$", "$")),
                "variables": dict(each.split("=", 1) for each in variables),
                "folder": unit["WorkingDirectory"],
                "output": str(STATE / "journal"),
                "at_load": True,
                "again": "always" if unit["Restart"] == "always" else unit["Restart"] != "no",
                "final": [0, *map(int, unit.get("RestartPreventExitStatus", "").split())],
                "pause": int(unit["RestartSec"]),
                "grace": int(unit["TimeoutStopSec"]),
                "lingers": 0,
            }
        )


def loginctl(*arguments):
    print("Linger=no")


if __name__ == "__main__":
    programs = {each.__name__: each for each in (launchctl, systemctl, loginctl, watch)}
    programs[sys.argv[2]](*sys.argv[3:])
