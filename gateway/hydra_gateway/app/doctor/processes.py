"""Real trials of the sandbox, and of ending what a child leaves behind."""

import asyncio
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory

import psutil

from hydra_gateway.app.doctor.findings import BAD_SETTING, Check, Finding, fault, note, off, ok
from hydra_gateway.base.processes import Children
from hydra_gateway.base.settings import Part, Settings
from hydra_gateway.tools.agents.shell_guard import ShellGuard
from hydra_gateway.tools.sandbox.policy import Backend, Policy
from hydra_gateway.tools.sandbox.probe import backend_for, probe
from hydra_gateway.tools.sandbox.sandbox import Sandbox
from hydra_gateway.tools.sandbox.toolchains import Toolchains

_PLEASE_REPORT = "Please report this bug, with the output of: hydra-bot doctor --report"
_PYTHON = str(Path(sys.executable).resolve())
_OWN_SERVER = (
    "from socket import *; s = create_server(('localhost', 0)); create_connection(s.getsockname())"
)
# Shell lines, each with a Python as $0. The first group is the sandbox's own business.
_MUST_WORK = {
    "a here-document": "cat <<END\nx\nEND",
    "mktemp": 'echo x > "$(mktemp)"',
    "a terminal": "\"$0\" -Ic 'import os; os.openpty()'",
    "multiprocessing": "\"$0\" -Ic 'import multiprocessing as m; m.Pool(1).map(abs, [1])'",
    "a Unix socket": '"$0" -Ic "from socket import *; create_server(\'s\', family=AF_UNIX)"',
    "a server on a port that the system picks": f'"$0" -Ic "{_OWN_SERVER}"',
}
_IF_INSTALLED = {
    "git": "git init -q repository && git -C repository status",
    "sysctl": 'test "$(uname)" = Darwin || exit 127; /usr/sbin/sysctl -n hw.ncpu',
    "node": "node -e 'require(\"os\").cpus()'",
    "cc": "echo 'int main(void) { return 0; }' > a.c && cc a.c && ./a.out",
}
_NOT_INSTALLED = 127
_IN_A_NEW_SESSION = "import subprocess, sys; subprocess.run(sys.argv[1:], start_new_session=True)"
# It has left its session, its parent and its environment.
_DETACHED = "import os; os.fork() or (os.setsid(), os.execve('/bin/sleep', ['sleep', '60'], {}))"


async def check_children() -> Check:
    shells = filter(None, (shutil.which(each, path=os.defpath) for each in ("bash", "zsh")))
    as_an_agent = [(_PYTHON, "-ISc", _IN_A_NEW_SESSION, each) for each in shells]
    for *launcher, shell in (("/bin/sh",), *as_an_agent):
        if not await _ends_what_is_left((*launcher, shell)):
            yield fault(f"A program that {shell} left running was not ended. {_PLEASE_REPORT}")
            return
    yield ok("Hydra finds and ends the programs that an agent leaves running.")


async def _ends_what_is_left(shell: Sequence[str]) -> bool:
    with TemporaryDirectory(prefix="hydra-") as name:
        (guard := ShellGuard(Path(name, "shell"))).install()
        child = await Children(Path(name, "children")).start(
            (*shell, "-c", "sleep 60 >/dev/null & echo $!"),
            {"PATH": os.defpath, "HOME": name} | guard.variables({}),
            Path(name),
            stdin=DEVNULL,
            stdout=PIPE,
        )
        try:
            orphan = psutil.Process(int((await child.process.communicate())[0]))
        finally:
            await child.stop()
    return await _ends(orphan)


async def check_sandbox(settings: Settings, *, thorough: bool) -> Check:
    if settings.problem_with(Part.CODING):
        yield BAD_SETTING
        return
    if not settings.sandbox:
        yield off("HYDRA_SANDBOX is off, so each command needs your approval and runs unconfined.")
        return
    search_path = settings.variables.get("PATH", os.defpath)
    backend = backend_for(search_path)
    with TemporaryDirectory(prefix="hydra-") as folder:
        root = Path(folder).resolve()
        if found := await probe(backend, Children(root / "children"), search_path):
            yield (fault if settings.workdir else note)(
                f"{found.cure} Until then, each command needs your approval. "
                f"The trial failed with: {found.complaint}"
            )
            return
        yield ok(
            f"The sandbox ({backend.name}) keeps commands from your files, servers and programs."
        )
        if thorough:
            for finding in await _try_everyday_work(backend, settings, root):
                yield finding


async def _try_everyday_work(backend: Backend, settings: Settings, root: Path) -> list[Finding]:
    home = Path(settings.variables.get("HOME") or Path.home()).resolve()
    toolchains = Toolchains(home, settings.variables)
    (root / "work").mkdir()
    readable = toolchains.readable((home, settings.home))
    policy = Policy(root / "work", readable=readable, environment=toolchains.variables())
    sandbox = Sandbox(backend, policy, root / "scratch")
    findings, working = [], []
    async with AsyncExitStack() as cleanup:
        await sandbox.start(Children(root / "children"), cleanup)
        for name, line in (_MUST_WORK | _IF_INSTALLED).items():
            done = await sandbox.call(("/bin/sh", "-c", line, _PYTHON))
            if not done.status:
                working.append(name)
            elif name in _MUST_WORK or done.status != _NOT_INSTALLED:
                last_words = " ".join(done.complaint.splitlines()[-2:])
                findings.append(note(f"The trial of {name} failed in the sandbox: {last_words}"))
        findings.append(ok(f"These work in the sandbox: {', '.join(working)}."))
        findings.append(await _try_a_job(sandbox))
    return findings


async def _try_a_job(sandbox: Sandbox) -> Finding:
    with Path(os.devnull).open("r+b") as nothing:
        await sandbox.run((_PYTHON, "-ISc", _DETACHED), [nothing.fileno()] * 3, leave_jobs=True)
    for _ in range(20):
        await asyncio.sleep(0.05)
        jobs = await asyncio.to_thread(sandbox.jobs)
        if job := next((each for each in jobs if each.command == "sleep 60"), None):
            break
    else:
        return fault(f"Hydra lost track of a background job in the sandbox. {_PLEASE_REPORT}")
    process = psutil.Process(job.pid)

    def is_paused() -> bool:
        with sandbox.paused(), suppress(psutil.Error):
            return process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
        return False

    if await asyncio.to_thread(is_paused) and sandbox.stop_job(job.pid) and await _ends(process):
        return ok("Hydra can find, pause and end a background job in the sandbox.")
    return fault(f"Hydra could not pause and end a job in the sandbox. {_PLEASE_REPORT}")


async def _ends(process: psutil.Process) -> bool:
    """Kills one that does not end within two seconds."""
    with suppress(psutil.NoSuchProcess):
        for _ in range(100):
            if not process.is_running() or process.status() == psutil.STATUS_ZOMBIE:
                return True
            await asyncio.sleep(0.02)
        process.kill()
        return False
    return True
