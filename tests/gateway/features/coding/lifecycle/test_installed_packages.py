"""Later sessions reuse the first one's install, and none can alter another's files by it."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from hydra_gateway.features.coding.lifecycle.install_recipes import recipe_for
from hydra_gateway.features.coding.sandbox.sandboxes import Sandboxes
from hydra_gateway.features.coding.sandbox.throwaway import ThrowawaySandboxes
from hydra_gateway.features.coding.sessions.records import Sessions
from hydra_gateway.features.coding.sessions.workplaces import Workplaces
from hydra_gateway.tools.sandbox import layers
from hydra_gateway.tools.sandbox.shell import Shell
from tests.support.coding import (
    bash,
    commit,
    edit,
    last_prompt,
    read,
    require,
    steps,
    told,
    worktree_of,
)
from tests.support.sandbox import sandbox_in

# As pnpm does, it links to the user's store, and writes the worktree's path into a launcher.
NPM = """#!/bin/sh
[ $1 = config ] || echo "$*" >> {log}
[ $1 != run ] || {{ cat node_modules/a/index.js > node_modules/prepared; exit; }}
[ $1 = ci ] || exit 0
mkdir -p node_modules/a node_modules/b && ln {store} node_modules/a/index.js
echo b > node_modules/b/index.js
echo "$PWD/node_modules" > node_modules/launcher && ln -s "$PWD/app.py" node_modules/link
"""
LOOK = "cd node_modules; cat a/index.js launcher; readlink link; ls . b"


@pytest.fixture
def npm(unstarted, repository):
    """Ask for it after the agent's fixture. Gives a function that lists what npm was run with."""
    tools, store = unstarted.root / "bin", unstarted.root / "store.js"
    tools.mkdir()
    store.write_text("original\n")
    (tools / "npm").write_text(NPM.format(log=tools / "log", store=store))
    (tools / "npm").chmod(0o755)
    unstarted.env["PATH"] = f"{tools}:{unstarted.env['PATH']}"
    package = json.dumps({"scripts": {"prepare": "husky"}})
    commit(repository, {"package.json": package, "package-lock.json": "{}", ".gitignore": "node_*"})
    return lambda: (tools / "log").read_text().splitlines()


@pytest.fixture
def overlays(tmp_path):
    if not layers.are_worth_using(tmp_path):
        pytest.skip("this file system clones files, or takes no overlay")


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["on", "off"])
async def test_an_agent_that_is_not_confined_gets_a_copy(unstarted, quick_shop, npm, sandbox):
    unstarted.env["HYDRA_SANDBOX"] = sandbox
    bot = await unstarted.start()
    await bot.owner.says("/project setup npm ci")

    for task in ("first", "second", "third"):
        if task == "third":
            commit(quick_shop, {"package-lock.json": "{ }"})
        bot.model.script = steps(edit("app.py", "1", "2"), "finished")
        await bot.owner.says(f"/new {task}", expecting="Done.")
        modules = bot.worktree / "node_modules"
        assert (modules / "a/index.js").read_text() == "original\n"
        assert (modules / "launcher").read_text() == f"{modules}\n"
        assert (modules / "link").readlink() == bot.worktree / "app.py"
        assert (modules / "prepared").exists() == (task == "second")
        (modules / "a/index.js").write_text(task)

    assert npm() == ["ci", "run --ignore-scripts prepare", "ci"]
    assert len(list(bot.home.glob("installs/*/*/record"))) == 1


async def test_sandboxes_share_one_install_until_something_outside_needs_it(
    unstarted, shop, npm, overlays
):
    bot = await unstarted.start()
    await bot.owner.says("/project setup npm ci")
    spoil = "cd node_modules; echo mine >> a/index.js; rm -r b; mkdir b .cache; touch b/new"

    await told(bot, bash(f"{spoil}; sleep 600 &"), saying="/new first")
    first = bot.worktree / "node_modules"
    seen, file = await told(bot, bash(LOOK), read("node_modules/prepared"), saying="/new second")
    second = bot.worktree / "node_modules"

    assert seen.split()[:3] == ["original", str(second), str(bot.worktree / "app.py")]
    assert seen.endswith("b:\nindex.js") and "original" in file
    assert len(list(bot.home.rglob("b/index.js"))) == 1
    assert "/terminal" in (second / "README-HYDRA.txt").read_text()

    # A newer install does not take away the one that they use.
    commit(shop, {"package-lock.json": "{ }"})
    (removed,) = await told(bot, bash("rm -rf node_modules && echo gone"), saying="/new third")
    assert removed == "gone"
    refused, again = await told(bot, *[bash("rm -r node_m*")] * 2, saying="/new fourth")
    assert "run it again" in refused and again == "(no output)"

    await bot.owner.says("/sessions")
    await bot.owner.says("/sessions 1", "Back in")
    await bot.owner.says("/terminal", expecting="cd ")
    assert (first / "a/index.js").read_text() == "original\nmine\n"
    assert [each.name for each in (first / "b").iterdir()] == ["new"]
    (first / "a/index.js").write_text("at the desk\n")
    (seen,) = await told(bot, bash("cat node_modules/a/index.js; cat /proc/*/comm"))
    assert seen.startswith("at the desk") and "sleep" in seen

    await bot.owner.says("/sessions 2", "Back in")
    await bot.owner.says("/permissions allow cat *", "unasked")
    (seen,) = await told(bot, bash("cat node_modules/a/index.js", unconfined=True))
    assert seen == (bot.root / "store.js").read_text().strip() == "original"


async def test_an_install_at_the_desk_takes_the_place_of_the_shared_one(
    unstarted, shop, npm, overlays
):
    bot = await unstarted.start()
    await bot.owner.says("/project setup npm ci")
    await told(bot, bash("true"))

    (bot.worktree / "node_modules/.cache").mkdir()
    assert await told(bot, bash("cat node_modules/b/index.js")) == ["b"]
    (bot.worktree / "node_modules/theirs").touch()
    (seen,) = await told(bot, bash("ls node_modules"))
    assert "theirs" in seen and "launcher" not in seen
    assert "Install again" in last_prompt(bot.model)
    await bot.owner.sees("node_modules has been replaced or removed")


async def test_a_session_gets_a_copy_once_the_system_refuses_the_mount(
    unstarted, shop, npm, overlays, monkeypatch
):
    bot = await unstarted.start()
    await bot.owner.says("/project setup npm ci")
    await told(bot, bash("echo mine >> node_modules/b/index.js"))

    await bot.parts[Sandboxes].end(1)
    monkeypatch.setattr(layers, "_PROGRAM", ("false",))

    assert await told(bot, bash("cat node_modules/b/index.js")) == ["b\nmine"]
    assert (bot.worktree / "node_modules/b/index.js").read_text() == "b\nmine\n"


async def test_a_member_gets_no_install_that_could_read_an_owners_secrets(unstarted, shop, npm):
    bot = await unstarted.start()
    await bot.admit(bot.friend)
    await bot.owner.says("/project setup npm ci")
    await bot.owner.says("/project share")

    for person in (bot.owner, bot.friend, bot.owner, bot.friend):
        bot.model.script = steps("finished")
        await person.says("/new look", expecting="finished")

    assert npm() == ["ci", "ci", *["run --ignore-scripts prepare"] * 2]


async def test_a_preview_and_a_trial_see_the_shared_packages_and_cannot_write_them(
    unstarted, shop, npm, overlays
):
    require("chromium")
    bot = await unstarted.start()
    await bot.owner.says("/project setup npm ci")
    changes = "cd node_modules; echo mine >> a/index.js; mkdir .cache; echo built > .cache/app"
    await told(bot, bash(changes))
    line = "echo x > node_modules/a/index.js; cat node_modules/a/index.js node_modules/.cache/*"

    await bot.owner.says(f"/preview {line}; exit 1")
    previewed = await bot.owner.says("/preview", expecting="mine")
    place = bot.parts[Workplaces].of(bot.parts[Sessions].get(1))
    throwaway = ThrowawaySandboxes(bot.parts[Sandboxes], bot.parts[Shell], bot.timing)
    git = place.worktree.checkout()
    async with throwaway.lend(place.project, place.session, git, "HEAD") as run:
        tried = (await run(line)).output

    for output in (previewed, tried):
        assert "original\nmine" in output and "Read-only" in output and "built" not in output


async def test_a_copy_is_what_the_sandbox_saw_and_follows_no_link(tmp_path, overlays):
    root = tmp_path.resolve()
    layer = layers.Layer(*(root / each for each in ("work/m", "shared", "changes", "kernel")))
    for folder in (layer.folder, layer.changes, root / "outside"):
        folder.mkdir(parents=True)
    for name in ("kept/a", "kept/b", "remade/a", "to-file/a", "to-link/a", "to-folder"):
        (layer.shared / name).parent.mkdir(parents=True, exist_ok=True)
        (layer.shared / name).write_text(name)
    (layer.shared / "was-link").symlink_to(root / "outside")
    listing = "find . -printf '%p %y %m %l\\n' | sort; grep -r . | sort"
    changes = (
        "cd m; rm -r kept/a remade to-* was-link; chmod +x kept/b; mkdir remade to-folder was-link;"
        f"echo x | tee remade/b to-file was-link/a > to-folder/a; ln -s {root}/outside to-link"
    )
    async with sandbox_in(root, layers=(layer,)) as sandbox:
        seen = await sandbox.call(("sh", "-c", f"{changes}; {listing}"))

    layer.copy_to(root / "copy")

    assert not seen.complaint and b"remade/b" in seen.output
    assert subprocess.check_output(["sh", "-c", listing], cwd=root / "copy") == seen.output
    assert not list((root / "outside").iterdir())
    assert (layer.shared / "kept/a").read_text() == "kept/a"


SCRIPTS = '{"scripts": {"postinstall": "x"}}'
WORKSPACES = '{"workspaces": ["ui"]}'


@pytest.mark.parametrize(
    ("setup", "files", "remaining"),
    [
        ("npm install --no-package-lock", {}, ""),
        ("npm ci && npm run build", {}, "npm run build"),
        ("npm ci", {"package.json": WORKSPACES, "ui/package.json": "{}"}, ""),
        ("npm ci", {"package.json": WORKSPACES, "ui/package.json": SCRIPTS}, None),
        ("npm ci", {"examples/package.json": SCRIPTS}, ""),
        ("npm ci", {"package.json": '{"dependencies": {"a": "file:../a"}}'}, None),
        ("npm ci", {"package.json": "[]"}, None),
        ("npm ci && docker compose up -d", {}, None),
        ("npm ci; make", {}, None),
        ("bun install --frozen-lockfile", {"package.json": SCRIPTS}, "bun run postinstall"),
        ("yarn install --frozen-lockfile", {}, ""),
        ("yarn", {"yarn.lock": "__metadata:\n"}, "yarn"),
        ("pnpm install --frozen-lockfile && uv sync --frozen", {}, "uv sync --frozen"),
        ("uv venv --allow-existing && uv pip install -e '.[a]'", {}, "uv pip install -e '.[a]'"),
    ],
)
def test_what_is_left_to_run(repository, setup, files, remaining):
    commit(repository, {"package.json": "{}"} | files)
    worktree = worktree_of(repository)
    place = SimpleNamespace(
        project=SimpleNamespace(setup=setup),
        project_directory=worktree.directory,
        in_git=lambda: worktree,
    )
    recipe = recipe_for(place, "")
    assert (recipe and recipe.remaining) == remaining
