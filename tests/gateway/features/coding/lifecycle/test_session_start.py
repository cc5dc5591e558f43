"""What a new session starts with: fetched code, the checkout's files, and proposed commands."""

import json
import socket
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hydra_gateway.tools.workspace.projects import Project
from hydra_gateway.tools.workspace.suggested_commands import suggested_check, suggested_commands
from tests.support.coding import commit, edit, git, last_prompt, steps, write
from tests.support.schedules import GROUP
from tests.support.waits import eventually


async def work(person, model, text, *calls):
    model.script = steps(*calls, "finished")
    return await person.says(text, expecting="Done.")


@pytest.fixture
def colleague(unstarted, repository):
    """Another clone of the repository's `origin`."""
    git(unstarted.root, "clone", "--quiet", "--bare", repository, "origin.git")
    git(repository, "remote", "add", "origin", unstarted.root / "origin.git")
    git(unstarted.root, "clone", "--quiet", "origin.git", "colleague")
    return unstarted.root / "colleague"


def push(clone, files):
    commit(clone, files)
    git(clone, "push", "--quiet")


@pytest.mark.slow
async def test_work_starts_from_the_upstream_and_shows_only_its_own_change(
    colleague, quick_coder, repository, model
):
    owner, before = quick_coder.owner, git(repository, "rev-parse", "HEAD")
    push(colleague, {"tax.py": "rate = 1\n"})

    await work(owner, model, "/code raise the tax", edit("tax.py", "1", "2"))

    await owner.sees("Starting from origin/main, which is 1 commit ahead of your main")
    assert git(repository, "rev-parse", "HEAD") == before
    assert "1 file, +1 -1" in await owner.says("/diff", expecting="tax.py")
    assert "1 commit that you had not pulled" in await owner.says("/merge", expecting="Merged")
    assert git(repository, "rev-parse", "HEAD^") == git(colleague, "rev-parse", "HEAD")
    assert (repository / "tax.py").read_text() == "rate = 2\n"


async def test_a_branch_with_commits_of_its_own_is_the_base_and_that_is_said(
    colleague, quick_coder, repository, model
):
    push(colleague, {"theirs.py": "1\n"})
    commit(repository, {"mine.py": "1\n"})

    await work(quick_coder.owner, model, "/code go", edit("mine.py", "1", "2"))

    await quick_coder.owner.sees("your main, which is 1 commit ahead of origin/main and 1 behind")
    assert not (quick_coder.worktree / "theirs.py").exists()


@pytest.mark.slow
async def test_an_origin_that_never_answers_is_waited_for_once(unstarted, quick_shop, model):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}/a/b.git"
        git(quick_shop, "remote", "add", "origin", address)
        unstarted.timing = replace(unstarted.timing, fetch_before_work=0.3)
        owner = (await unstarted.start()).owner
        for task in ("one", "two"):
            await work(owner, model, f"/new {task}", write("a.py", "1\n"))

        assert sum("could not be fetched" in each for each in owner.transcript) == 2
        silent.settimeout(10)
        with silent.accept()[0]:
            silent.setblocking(False)
            with pytest.raises(BlockingIOError):
                silent.accept()


@pytest.mark.slow
@pytest.mark.parametrize("has_commits", [False, True])
async def test_sync_brings_the_base_in_and_offers_conflicts_to_the_agent(
    colleague, quick_coder, model, has_commits
):
    owner = quick_coder.owner
    await work(owner, model, "/code raise", edit("app.py", "1", "2"))
    worktree = quick_coder.worktree
    if has_commits:
        git(worktree, "commit", "--quiet", "--all", "--message", "Raise")
    await owner.says("/sync", expecting="has all of origin/main already")
    push(colleague, {"tax.py": "rate = 1\n"})

    assert "change: 1 file, +1 -1" in await owner.says("/sync", expecting="Brought in 1 commit")
    assert (worktree / "tax.py").exists()

    push(colleague, {"app.py": "price = 5\n", "more.py": "1\n"})
    model.script = steps(write("app.py", "price = 6\n"), "finished")
    owner.send("/sync")
    await owner.card("Have the agent resolve", showing="app.py")
    assert (worktree / "app.py").read_text() == "price = 2\n"
    await owner.taps("Have the agent resolve", expecting="Done.")
    assert "conflicts in: app.py" in last_prompt(model)
    assert "1 file, +1 -1" in await owner.says("/diff", expecting="app.py")


@pytest.mark.slow
async def test_uncommitted_work_is_left_out_until_a_copy_is_taken(quick_coder, repository, model):
    owner = quick_coder.owner
    for name in ("draft ü.py", "AGENTS.md", ".env"):
        (repository / name).write_text("mine\n")
    status = git(repository, "status", "--short")

    await work(owner, model, "/code raise", edit("app.py", "1", "2"))

    assert "draft ü.py" in last_prompt(model)
    assert ".env" not in (await owner.card("Take a copy", showing="draft ü.py")).text
    worktree = quick_coder.worktree
    await work(owner, model, "/new other", write("b.py", "1\n"))
    await owner.taps("Take a copy", expecting="ships with it")
    model.script = steps("I see it.")
    assert "shop · raise" in await owner.taps("Go on with it", expecting="I see it.")
    assert (worktree / "draft ü.py").exists() and not (worktree / ".env").exists()
    assert git(repository, "status", "--short") == status
    await owner.says("/diff", expecting="3 files")
    owner.send("/undo")
    await eventually(lambda: not (worktree / "draft ü.py").exists())
    assert (worktree / "app.py").read_text() == "price = 2\n"


@pytest.mark.slow
async def test_included_files_are_copied_and_are_in_no_change(quick_coder, repository, model):
    rules = {".gitignore": ".env\nkeys/\nnode_modules/\nbig.db\n"}
    commit(repository, rules | {".worktreeinclude": ".env\nkeys/\nnotes.txt\n"})
    for name in (".env", "keys/dev.pem", "big.db", "notes.txt", "node_modules/x/.env"):
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text("secret\n")

    card = await work(quick_coder.owner, model, "/code raise", edit("app.py", "1", "2"))

    ignored = git(quick_coder.worktree, "ls-files", "--others").split()
    assert ignored == [".env", "keys/dev.pem"]
    assert "1 file, +1 -1" in card and "Whole session" not in card
    await quick_coder.owner.says("/merge", expecting="Merged")
    await quick_coder.owner.says("/worktrees clean", expecting="removed")


async def test_a_members_turn_takes_the_copied_files_away(coder, repository, model):
    bot, group = coder, (GROUP, None)
    commit(repository, {".gitignore": "key.pem\n", ".worktreeinclude": "key.pem\n"})
    (repository / "key.pem").write_text("secret\n")
    await bot.admit(bot.friend)
    await bot.owner.says("/project share")
    await bot.owner.at(group).says("/enable")
    await work(bot.owner.at(group), model, "/code raise", edit("app.py", "1", "2"))
    assert (bot.worktree / "key.pem").exists()

    await work(bot.friend.at(group), model, "/code again", edit("app.py", "2", "3"))
    await work(bot.friend, model, "/code my own", edit("app.py", "1", "3"))

    await bot.owner.at(group).sees("I took key.pem away")
    assert not list(bot.worktree.parent.rglob("key.pem"))


@pytest.mark.slow
async def test_the_first_task_proposes_once_and_accepting_runs_the_check(
    unstarted, quick_shop, model
):
    npm = unstarted.root / "bin" / "npm"
    npm.parent.mkdir()
    npm.write_text(
        "#!/bin/sh\ncase $1 in ci) echo x > installed;; test) cat in* .env | grep -c .;; esac\n"
    )
    npm.chmod(0o755)
    unstarted.env["PATH"] = f"{npm.parent}:{unstarted.env['PATH']}"
    package = {"scripts": {"test": "vitest", "dev": "vite"}, "devDependencies": {"vite": "7"}}
    files = {"package.json": json.dumps(package), "package-lock.json": "{}", ".gitignore": ".env"}
    commit(quick_shop, files)
    (quick_shop / ".env").write_text("A=1\n")
    owner = (await unstarted.start()).owner

    await work(owner, model, "/code raise", edit("app.py", "1", "2"))

    card = (await owner.card("Use these")).text
    assert all(each in card for each in ("npm ci", "npm test", "npm run dev", ".env"))
    assert not (unstarted.worktree / ".env").exists()
    assert "passed. 2" in await owner.taps("Use these", expecting="Hydra ran npm test")
    await owner.says("/diff", expecting="1 file, +1 -1")
    assert "passed. 2" in await work(owner, model, "/new other", write("b.py", "1\n"))
    assert sum("files of shop suggest" in each for each in owner.transcript) == 1
    await owner.says("/project env off", expecting="get no")


PYTHON = {"pyproject.toml": "[project]\nname = 'a'\n", "uv.lock": "", "tests/test_a.py": ""}


@pytest.mark.parametrize(
    ("files", "installed", "setup", "check", "without_setup"),
    [
        (PYTHON, "uv python3", "uv sync --frozen", "uv run pytest", "uv run pytest"),
        (PYTHON, "python3", "python3 -m venv", ".venv/bin/python -m pytest", None),
        (PYTHON, "pytest", "", "pytest", "pytest"),
        (PYTHON, "", "", "", None),
        ({"package.json": '{"scripts": {"test": "x"}}', "yarn.lock": ""}, "npm", "", "", None),
        ({"package.json": '{"scripts": {"test": "no test specified"}}'}, "npm", "", "", None),
        ({"package.json": "[1]", "pyproject.toml": "project = 1"}, "npm", "", "", None),
        ({"go.mod": "", "Makefile": "test:\n"}, "go", "", "go test ./...", "go test ./..."),
        ({"go.mod": "", "Makefile": "test:\n"}, "make", "", "", None),
    ],
)
def test_only_what_is_installed_is_suggested(
    tmp_path, files, installed, setup, check, without_setup
):
    for name, text in (files | {f"bin/{each}": "" for each in installed.split()}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    project, settings = Project(tmp_path), SimpleNamespace(variables={"PATH": f"{tmp_path}/bin"})

    found = suggested_commands(project, settings)

    assert (found.setup.partition(" .venv")[0], found.check) == (setup, check)
    assert suggested_check(project, settings) == without_setup


@pytest.mark.slow
async def test_a_clone_becomes_the_conversations_project(unstarted, github, quick_shop, model):
    notes = quick_shop.rename(quick_shop.with_name("notes"))
    git(notes, "remote", "remove", "origin")
    unstarted.env["HYDRA_WORKDIR"] = str(notes)
    owner = (await unstarted.start()).owner
    await owner.says("/project clone --upload-pack=x", expecting="repository's address")
    await owner.says(f"/project clone {notes}", expecting="repository's address")
    await owner.says(f"/clone {github.clone_url.replace('//', '//a:b@')}", expecting="login out")
    await owner.says(f"/project clone {github.url}/acme/none", expecting="failed")

    await owner.says(f"/project clone {github.clone_url}", expecting="works on shop")

    await owner.says(f"/project clone {github.clone_url}", expecting="already have a clone")
    await owner.says("/check git log -1 --format=format:ok")
    assert "passed. ok" in await work(owner, model, "/code raise", edit("app.py", "1", "2"))
    assert await owner.says("/project") == "notes\nshop (in use here)"
