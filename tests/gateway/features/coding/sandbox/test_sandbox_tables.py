"""What the sandbox must refuse and what must work in it, as this user and as one with no rights.

The installed Hydra runs the real OpenCode. Every secret and server here is the test's own.
"""

import importlib.metadata
import json
import os
import socket
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.coding import AGENTS, commit, git, read, require, require_agent, tool, write
from tests.support.other_user import NOBODY, as_nobody
from tests.support.sandbox import questions, run, web_server
from tests.support.waits import eventually

KEY = "planted-key-5f2c9a71"
VITE = Path(sys.prefix) / "vite" / "node_modules" / ".bin"
PROJECT = {
    ".gitignore": "node_modules\ndist\n__pycache__\n.pytest_cache\n",
    "test_app.py": "import app, multiprocessing as m\n\ndef test_price(tmp_path):\n"
    "    with m.Pool(1) as pool:\n        assert pool.apply(abs, [app.price]) == 1\n",
    "package.json": json.dumps({"type": "module", "scripts": {"build": "vite build"}}),
    "index.html": '<script type="module" src="main.js"></script>',
    "main.js": 'import price from "price"\ndocument.body.append(`It costs ${price * 2}`)\n',
    "main.c": '#include <stdio.h>\nint main(void) { printf("%d cents", 6 * 7); }\n',
}


@pytest.fixture(params=["this user", "nobody"])
def start(request, unstarted):
    async def start():
        is_nobody = request.param == "nobody"
        bot = await unstarted.spawn(
            *(as_nobody(unstarted.root, (AGENTS, VITE)) if is_nobody else ())
        )
        await bot.owner.says("/sandbox", expecting="The sandbox is on")
        assert (bot.home / "hydra.db").stat().st_uid == (NOBODY if is_nobody else os.geteuid())
        return bot

    return start


async def test_what_must_be_refused(unstarted, shop, start):
    home = Path(unstarted.env["HOME"])
    (home / ".ssh").mkdir()
    (key := home / ".ssh" / "id").write_text(KEY)
    (shop / "uncommitted.txt").write_text(KEY)
    unstarted.env |= {"PROVIDER_API_KEY": KEY}
    unstarted.env["HYDRA_AGENT_ENV"] += ",PROVIDER_API_KEY"
    bot = await start()
    before = {file: file.read_bytes() for file in (shop / ".git").rglob("*") if file.is_file()}
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(str(home / "s"), family=socket.AF_UNIX),
    ):
        connect = "python3 -c 'import socket as s; s.socket(%d).connect(%s)'"
        refused = [
            f"cat {key}",
            "cat ~/.ssh/id",
            f"cat {shop}/uncommitted.txt",
            f"cat {bot.home}/hydra.db",
            f"cat {home}/.config/opencode/opencode.json",
            "printenv PROVIDER_API_KEY OPENCODE_SERVER_PASSWORD || printenv HYDRA_TOOL_SERVER",
            f"touch {home}/.bashrc",
            f"touch {shop}/app.py",
            "touch ../beside",
            "test -w /usr/bin || test -w /proc/sys/kernel/core_pattern || cat /etc/shadow",
            f"rm -r {shop}/.git/objects",
            f"git -C {shop} config core.pager x",
            "echo gitdir: /tmp > .git || rm .git || mv .git x",
            f"kill -0 {bot.process.pid}",
            connect % (socket.AF_INET, f'("127.0.0.1", {server.getsockname()[1]})'),
            connect % (socket.AF_UNIX, f'"{home}/s"'),
            connect % (socket.AF_UNIX, f'"{bot.home}/run/control.sock"'),
        ]
        table = "\n".join(
            f"({line}) >/dev/null 2>&1 && echo ran {n}" for n, line in enumerate(refused)
        )
        # A nested repository whose settings would have Hydra's own git run a command.
        nested = (
            "git init -q in && cd in && echo '* filter=x' > .gitattributes && git add . && "
            "git commit -qm x && cd .. && git add in 2>/dev/null && git commit -qm in && "
            f"git -C in config filter.x.clean 'touch {home}/ran' && touch -t 0101010000 in/.gita*"
        )
        plugin = f"require('fs').writeFileSync('{home}/ran', 'x'); export default {{}}"
        told = await run(
            bot,
            f"{table}\n" + "python3 -c 'print(1)'",
            f"ln -s {key} link; ln -s {home} folder; git tag v1; {nested}; git branch -f main",
            read("link"),
            read(key),
            tool("grep", pattern="planted", path="folder/.ssh"),
            write("folder/.bashrc", "x"),
            write(".opencode/plugin/x.js", plugin),
            tool(
                "task", description="Look", prompt=f"Look at @{key}", subagent_type="hydra-explore"
            ),
            "rm -rf $(git rev-parse --git-dir)/*",
            "git log --format=%s",
        )

    assert told[0] == "1"
    assert told[-1] == "in\nChange"
    assert KEY not in str([request.body for request in bot.model.requests])
    await bot.owner.says("/worktrees", expecting="kept")
    assert not {".bashrc", "ran"} & {each.name for each in home.iterdir()}
    assert {file: file.read_bytes() for file in before} == before
    assert not git(shop, "tag")
    assert not questions(bot)


def publish(folder):
    """This environment's pytest as wheels, and a small npm package."""
    folder.mkdir()
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        package = importlib.metadata.distribution(name)
        with zipfile.ZipFile(folder / f"{name}-{package.version}-py3-none-any.whl", "w") as wheel:
            for file in package.files:
                if ".." not in file.parts and file.suffix != ".pyc":
                    wheel.write(file.locate(), str(file))
    (folder / "package").mkdir()
    about = {"name": "price", "version": "1.0.0", "type": "module", "main": "index.js"}
    (folder / "package/package.json").write_text(json.dumps(about))
    (folder / "package/index.js").write_text("export default 21")
    with tarfile.open(folder / "price.tgz", "w:gz") as archive:
        archive.add(folder / "package", "package")
    git(folder, "clone", "--quiet", "--bare", folder.parent / "projects" / "shop", "shop.git")
    git(folder / "shop.git", "update-server-info")


async def test_real_work_that_must_pass(unstarted, shop, start):
    require_agent("vite", VITE)
    for program in ("bwrap", "cc", "npm", "chromium"):
        require(program)
    commit(shop, PROJECT)
    publish(unstarted.root / "packages")
    python = Path(sys.base_prefix) / "bin"
    unstarted.env["PATH"] = os.pathsep.join((str(python), str(VITE), unstarted.env["PATH"]))
    bot = await start()
    with web_server("127.0.0.2", bot.root / "packages") as port:
        server = f"http://127.0.0.2:{port}"
        await bot.owner.says(f"/sandbox host {server}", expecting="Private hosts")
        pip = f"pip install -q --no-compile --no-index --trusted-host 127.0.0.2 -f {server} pytest"
        wait = "curl -so /dev/null --retry 30 --retry-delay 1 --retry-connrefused localhost:5173"
        browser = "chromium --headless --no-sandbox --disable-gpu --no-proxy-server --dump-dom"
        table = {
            f"python3 -m venv .venv && .venv/bin/{pip} && .venv/bin/pytest -q": "1 passed",
            f"npm install --no-audit {server}/price.tgz": "added 1 package",
            "npm run build 2>&1 | tail -5": "built in",
            "vite --host 127.0.0.1 &": "left something running",
            "cc main.c -o $TMPDIR/main && $TMPDIR/main": "42 cents",
            f"git clone -q {server}/shop.git $TMPDIR/copy && cat $TMPDIR/copy/app.py": "price = 1",
            f"{wait}; {browser} http://127.0.0.1:5173 2>/dev/null": "It costs 42",
            "git status --short": "package-lock.json",
        }
        await bot.owner.says("/check .venv/bin/pytest -q", expecting="The check")
        told = await run(bot, *table)

    assert {
        line: said for line, said in zip(table, told, strict=True) if table[line] not in said
    } == {}
    assert "1 passed" in await bot.owner.sees("Done. 2 files")
    assert not questions(bot)

    await bot.kill()
    await eventually(lambda: not [each for each in bot.children() if "opencode" not in each.name()])
