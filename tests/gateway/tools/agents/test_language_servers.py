"""Errors after an edit, from real language servers in a real sandbox."""

import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from hydra_gateway.tools.agents import after_edit
from hydra_gateway.tools.agents.after_edit import AfterEdit
from hydra_gateway.tools.agents.file_tools import FileTools
from tests.support.coding import require, require_agent
from tests.support.sandbox import SYSTEM_PATH, sandbox_in
from tests.support.waits import eventually

SERVERS = Path(sys.prefix) / "language-servers" / "node_modules" / ".bin"
PYTHON = ("pyproject.toml", "", "py", "def price() -> {}: ...\n".format, "int", "str")
PYTHON_USE = "from lib import price\n\ntotal: int = price()\n"
TYPESCRIPT = ("tsconfig.json", "{}", "ts", "export let price: {}\n".format, "number", "string")
TYPESCRIPT_USE = "import { price } from './lib'\n\nexport const total: number = price\n"


@asynccontextmanager
async def editor(root, *folders):
    async def allow(*arguments):
        pass

    path = os.pathsep.join(map(str, (*folders, SYSTEM_PATH)))
    readable = tuple(each.resolve().parent for each in folders)
    async with sandbox_in(root, environment={"PATH": path}, readable=readable) as sandbox:
        tools = FileTools(sandbox, allow, allow, AfterEdit(formats=False))

        async def write(name, text):
            if (sandbox.policy.directory / name).exists():
                await tools.call("read", {"filePath": name})
            return (await tools.call("write", {"filePath": name, "content": text})).text

        yield write, tools
        await tools.after_edit.stop_servers()
        await eventually(lambda: not sandbox.jobs())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "language", "use"),
    [("pyright-langserver", PYTHON, PYTHON_USE), ("tsserver", TYPESCRIPT, TYPESCRIPT_USE)],
    ids=["pyright", "tsserver"],
)
async def test_errors_follow_edits_to_other_files(tmp_path, monkeypatch, program, language, use):
    monkeypatch.setattr(after_edit, "_SECONDS", 120)
    require_agent(program, SERVERS)
    settings, contents, ending, library, right, wrong = language
    async with editor(tmp_path, SERVERS, require("node").parent) as (write, tools):
        await write(f"my app é/{settings}", contents)
        lib, main = f"my app é/lib.{ending}", f"my app é/main.{ending}"
        assert "\n" not in await write(lib, library(wrong))
        assert f"main.{ending}:3:14: Type" in await write(main, use)
        await write(lib, library(right))
        assert "\n" not in await write(main, use + "\n")
        assert len(tools.sandbox.jobs()) == 1


@pytest.mark.parametrize(
    ("then", "note"),
    [
        ("exit 1", "failed"),
        (r"printf 'Content-Length: 2\r\n\r\n[]'; sleep 60", "failed"),
        (r"printf 'Content-Length: 99999999999\r\n\r\n'; sleep 60", "failed"),
        ("sleep 60", "did not answer in time"),
    ],
)
async def test_a_broken_server_is_confined_and_loses_no_edit(tmp_path, monkeypatch, then, note):
    monkeypatch.setattr(after_edit, "_SECONDS", 10 if note == "failed" else 1)
    (server := tmp_path / "work" / ".venv" / "bin" / "pyright-langserver").parent.mkdir(
        parents=True
    )
    server.write_text(f"#!/bin/sh\ntouch inside {tmp_path}/outside\n{then}\n")
    server.chmod(0o755)
    async with editor(tmp_path) as (write, _):
        assert f"pyright {note}" in await write("a.py", "a = 1\n")
        await write("b.py", "b = 1\n")
        assert "pyright" not in await write("c.py", "c = 1\n")

    assert {"a.py", "inside"} <= {each.name for each in (tmp_path / "work").iterdir()}
    assert not (tmp_path / "outside").exists()
