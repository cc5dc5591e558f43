"""The macOS back end, as far as any system can test it: what it says, not what Seatbelt does."""

import os
import re
import socket
import subprocess
import sys
from contextlib import AsyncExitStack

import psutil
import pytest

from hydra_gateway.base.folders import remove_folder
from hydra_gateway.base.processes import Children
from hydra_gateway.tools.sandbox.policy import Policy, SandboxError
from hydra_gateway.tools.sandbox.probe import probe
from hydra_gateway.tools.sandbox.sandbox import Sandbox
from hydra_gateway.tools.sandbox.seatbelt import Seatbelt
from hydra_gateway.tools.sandbox.seatbelt_ports import listening_ports, port_rules
from tests.support.coding import GIT_ENVIRONMENT, git
from tests.support.waits import eventually, is_running

PROXY = 50001
CONFINES_NOTHING = """until [ "$1" = -- ]; do shift; done; shift
case $* in *EPERM*) exit 1 ;; esac
exec "$@"
"""
NETSTAT = """Active Internet connections (including servers)
Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  127.0.0.1.41            127.0.0.1.42           ESTABLISHED
tcp4       0      0  127.0.0.1.43            *.*                    LISTEN
tcp6       0      0  ::1.44                  *.*                    LISTEN
tcp46      0      0  *.45                    *.*                    LISTEN
"""


def program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o700)
    return str(path)


@pytest.fixture
def root(tmp_path):
    return tmp_path.resolve()


@pytest.fixture
def launch(root):
    """`trial` is the exit status of the trial of the port rules."""
    made = []

    def launch(policy, busy=(), trial=0):
        backend = Seatbelt(program(root / "sandbox-exec", f"exit {trial}"), lambda: {PROXY, *busy})
        (root / "scratch").mkdir()
        made.append(backend.launch(policy, root / "scratch", PROXY))
        return made[0]

    yield launch
    for folder in (folder for each in made for folder in each.folders):
        remove_folder(folder)


def rules_of(launched):
    """The profile's lines, with each parameter replaced by its path."""
    paths = dict(word[2:].split("=", 1) for word in launched.prefix[3:-1])
    with open(launched.prefix[2]) as file:  # noqa: PTH123
        return re.sub(r'\(param "(\w+)"\)', lambda found: paths[found[1]], file.read()).splitlines()


def test_no_path_is_in_the_profile_and_its_brackets_balance(root, launch):
    odd = root / 'odd"))\n(allow default)\\ é='
    launched = launch(Policy(odd, readable=(odd / "in",), git_directory=odd / "git"))

    text = (root / "scratch/profile.sb").read_text()
    assert "odd" not in text and str(root) not in text and "(allow default)" not in text
    defined = dict(word[2:].split("=", 1) for word in launched.prefix[3:-1])
    assert set(re.findall(r'\(param "(\w+)"\)', text)) == set(defined)
    assert str(odd) in defined.values()
    code = re.sub(r'"[^"]*"|;.*', "", text)
    assert code.count("(") == code.count(")")
    assert code.split()[:4] == ["(version", "1)", "(deny", "default)"]


def test_a_deeper_path_comes_later_so_that_it_decides(root, launch):
    work = root / "home/work"
    policy = Policy(work, readable=(work / "vendor",), hidden=(work / "a/keys", root / "home"))
    rules = rules_of(launch(policy))

    def last(operation, path):
        about = [(rule, re.search(r" \(subpath ([^()]*)\)\)$", rule)) for rule in rules]
        covering = [rule for rule, found in about if found and path.is_relative_to(found[1])]
        return [rule.split()[0] for rule in covering if operation in rule.split()][-1][1:]

    for path, expected in {
        root / "home/.ssh": "deny deny deny",
        work / "code.py": "allow allow allow",
        work / "vendor/code.py": "allow deny deny",
        work / "a/keys/key": "deny deny deny",
        root / "scratch/profile.sb": "deny deny deny",
        root / "scratch/bin/git": "allow deny deny",
        root / "scratch/tmp/socket": "allow allow allow",
    }.items():
        operations = ("file-read*", "file-write*", "network-outbound")
        assert " ".join(last(operation, path) for operation in operations) == expected, path
    for fixed in (work, work / "a", work / "a/keys", root / "scratch/tmp", root / "scratch/home"):
        assert f"(deny file-write-unlink (literal {fixed}))" in rules
    assert f"(deny file-clone (literal {work / 'a'}))" in rules


def test_the_git_pointer_and_the_agents_settings_are_refused_in_any_case(root, launch):
    rules = rules_of(launch(Policy(root / "work", git_directory=root / "git")))
    about_work = [rule for rule in rules if f"(subpath {root / 'work'})" in rule]
    patterns = [re.search(r'\(regex #"(.*)"\)', rule)[1] for rule in about_work[1:]]

    def is_refused(name):
        return any(re.search(pattern, str(root / "work" / name)) for pattern in patterns)

    assert all(rule.startswith("(deny file-write* ") for rule in about_work[1:])
    refused = ".git .GIT .opencode .OpenCode/plugin/a.js opencode.json OPENCODE.JSONC opencode.jſon"
    assert all(map(is_refused, refused.split()))
    allowed = ".gitignore .github/a lib/.git/HEAD docs/opencode.json opencode.md opencode.json.bak"
    assert not any(map(is_refused, allowed.split()))


def test_busy_ports_are_refused_unless_granted(root, launch):
    launched = launch(Policy(root, local_ports=(5432,)), busy=(3000, 5432, 50002))

    allowed, refused = rules_of(launched)[-2:]
    assert allowed.startswith("(allow") and '"localhost:*"' in allowed
    ports = set(map(int, re.findall(r'tcp4 "localhost:(\d+)', refused)))
    assert refused.startswith("(deny") and {3000, 50002, 9222} <= ports
    assert not {PROXY, 5432} & ports


def test_only_listed_ports_are_open_where_a_refusal_does_not_hold(root, launch):
    rules = rules_of(launch(Policy(root, local_ports=(3001,)), busy=(3000, 3001), trial=1))

    assert not [rule for rule in rules if "remote" in rule and "localhost:*" in rule]
    ports = set(map(int, re.findall(r"localhost:(\d+)", rules[-1])))
    assert rules[-1].startswith("(allow") and {PROXY, 3001, 5173, 8000} <= ports
    assert not {3000, 5037, 50002} & ports


def test_the_trial_fails_where_nothing_is_refused_and_connects_to_nothing(root):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        # The trial gets this server's port alone.
        line = f'"$1" "$2" "$3" "$4" {port}; s=$?; >{root}/$s; exit $s'
        only_ours = program(root / "unconfined", line)

        assert "localhost:*" not in port_rules(set(), {port}, lambda _: [only_ours])

        assert (root / "1").exists()
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_listeners_come_from_netstat_and_from_the_users_own_processes(root):
    with socket.create_server(("127.0.0.1", 0)) as server:
        ports = listening_ports(program(root / "netstat", f"echo '{NETSTAT}'"))

        assert {43, 44, 45, server.getsockname()[1]} <= ports
        assert not {41, 42} & ports
        assert server.getsockname()[1] in listening_ports(str(root / "missing"))


async def test_the_probe_finds_out_a_sandbox_that_confines_nothing(root):
    backend = Seatbelt(program(root / "sandbox-exec", CONFINES_NOTHING), set)

    fault = await probe(backend, Children(root / "children"), os.defpath)

    assert fault.complaint == "A file outside could be written."


async def test_a_sandbox_inside_another_is_explained(root):
    said = "echo 'sandbox-exec: sandbox_apply: Operation not permitted' >&2; exit 71"
    backend = Seatbelt(program(root / "sandbox-exec", said), set)

    fault = await probe(backend, Children(root / "children"), os.defpath)

    assert "sandbox_apply" in fault.complaint and "Start it outside" in fault.cure


async def test_jobs_are_listed_paused_by_signals_and_ended(root):
    backend = Seatbelt(program(root / "sandbox-exec", CONFINES_NOTHING), set)
    sandbox = Sandbox(backend, Policy(root, environment={"PATH": os.defpath}), root / "scratch")
    async with AsyncExitStack() as cleanup:
        await sandbox.start(Children(root / "children"), cleanup)
        with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
            line = f"'{sys.executable}' -c 'import time; time.sleep(300)' &"
            await sandbox.run(("sh", "-c", line), [nothing.fileno()] * 3, leave_jobs=True)
        (job,) = (psutil.Process(each.pid) for each in await eventually(sandbox.jobs))

        with sandbox.paused():
            assert job.status() == psutil.STATUS_STOPPED

        assert job.status() != psutil.STATUS_STOPPED
        assert (await sandbox.call(("echo", "again"))).output == b"again\n"
        with pytest.raises(SandboxError, match="has ended"):
            await sandbox.call(("sh", "-c", "kill -9 $PPID"))
    await eventually(lambda: not is_running(job.pid))


@pytest.fixture
def shim(root, launch):
    """Runs a line in a worktree whose own git directory is a copy of its repository's."""
    work, private = root / "it's $work", root / "private"
    git(root, "init", "-q", "project")
    git(root / "project", "commit", "-q", "--allow-empty", "-m", "First")
    git(root / "project", "worktree", "add", "-qd", str(work))
    git(root, "clone", "-q", "--bare", "project", "private")
    git(private, "config", "core.bare", "false")
    git(work, "init", "-q", "nested")
    git(work, "init", "-q", "--bare", "bare")
    (work / "a/b").mkdir(parents=True)
    (work / "out").symlink_to(root / "project")
    (root / "in").symlink_to(work / "a")
    policy = Policy(work, git_directory=private, environment=GIT_ENVIRONMENT)
    environment = {**GIT_ENVIRONMENT, "PATH": launch(policy).environment["PATH"]}
    return lambda line: subprocess.check_output(
        line, shell=True, cwd=work, env=environment, text=True
    ).strip()


def test_git_uses_the_private_directory_only_where_it_would_find_the_worktrees(root, shim):
    for start, expected in {
        "git": "private",
        "cd a/b && git": "private",
        "git -C a -C '' -C b --no-pager": "private",
        "git -c alias.x=clone -C nested -C ..": "private",
        "cd .. && git -C in": "private",
        "cd ../in && git": "private",
        "git -C nested": "it's $work/nested/.git",
        "cd nested/.git/refs && git": "it's $work/nested/.git",
        "git -C bare": "it's $work/bare",
        "cd out && git": "project/.git",
        f"git -C {root}/project": "project/.git",
        "git --git-dir=bare": "it's $work/bare",
        "GIT_DIR=bare git": "it's $work/bare",
    }.items():
        assert shim(f"{start} rev-parse --absolute-git-dir") == str(root / expected), start


def test_a_commit_from_a_subfolder_goes_to_the_private_directory(root, shim):
    shim("cd a && echo x > file && git add file && git commit -qm 'Second  one'")
    shim("git init -q fresh && git clone -q ../project copy")

    assert git(root / "private", "show", "--name-only", "--format=%s") == "Second  one\n\na/file"
    assert "Second" not in git(root / "project", "log", "--all")
    assert shim("ls -d fresh/.git copy/.git").split() == ["copy/.git", "fresh/.git"]
