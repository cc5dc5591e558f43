"""The agent's file tools, against a real sandbox."""

import asyncio
import errno
import io
import os
import random
import re
import resource
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path

import httpx
import PIL.Image
import pytest

from hydra_gateway.tools.agents import text_edits
from hydra_gateway.tools.agents.file_tools import FileTools
from hydra_gateway.tools.agents.toolbox import ToolFailed
from tests.support.coding import git, require
from tests.support.sandbox import SYSTEM_PATH, sandbox_in


class Agent:
    def __init__(self, sandbox):
        self.sandbox, self.work = sandbox, sandbox.policy.directory
        self.reads, self.writes, self.meanwhile = [], [], lambda: None
        self.tools = FileTools(sandbox, self._before_read, self._before_write)

    async def _before_read(self, path):
        self.reads.append(path)
        if path.name == ".env":
            raise ToolFailed("Denied.")

    async def _before_write(self, changes):
        diffs = (text_edits.unified_diff(each.path, each.before, each.after) for each in changes)
        self.writes.append(([each.path for each in changes], "".join(diffs)))
        self.meanwhile()

    async def __call__(self, tool, **arguments):
        return (await self.tools.call(tool, arguments)).text

    async def fails(self, tool, **arguments):
        with pytest.raises(ToolFailed) as failure:
            await self(tool, **arguments)
        return str(failure.value)

    def has(self, name, data):
        (path := self.work / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return path


@pytest.fixture
async def agent(tmp_path):
    (tmp_path / "key").write_text("private")
    async with sandbox_in(tmp_path) as sandbox:
        yield Agent(sandbox)


def patch(body):
    return f"*** Begin Patch\n{body}\n*** End Patch"


async def test_pages_of_a_long_file_join_up_and_fit_a_result(agent):
    lines = [f"é{n}" * (n // 2000 * 9) for n in range(3000)]
    agent.has("a", "\r\n".join(lines))
    seen, offset = [], "1"
    while offset:
        page = await agent("read", filePath="a", offset=offset)
        assert len(page.encode()) <= 45_000 and len(page.splitlines()) <= 1900
        seen += re.findall(r"^(\d+): (.*)$", page, re.MULTILINE)
        offset = "".join(re.findall(r"offset=(\d+)", page))
    assert seen == [(str(n), line) for n, line in enumerate(lines, 1)]
    assert "3,000 lines" in await agent.fails("read", filePath="a", offset=4000)


async def test_read_tells_kinds_of_file_apart(agent):
    PIL.Image.new("RGB", (3000, 30)).save(picture := io.BytesIO(), "PNG")
    agent.has("d/a.png", picture.getvalue())
    agent.has("a.pdf", b"%PDF-1.4")
    agent.has("long", "x" * 10**7 + "\nnext")
    agent.has("program", b"\x7fELF\0")
    os.mkfifo(agent.work / "pipe")
    for name, kind in (("d/a.png", "image/jpeg"), ("a.pdf", "application/pdf")):
        assert (await agent.tools.call("read", {"filePath": name})).attachments[0][0] == kind
    assert "a.pdf\nd/\nlong\n" in await agent("read", filePath=".")
    assert "cut short)\n2: next" in await agent("read", filePath="long")
    assert "too large" in await agent.fails("edit", filePath="long", oldString="n", newString="")
    assert "binary" in await agent.fails("read", filePath="program")
    assert f"mean:\n{agent.work}/program" in await agent.fails("read", filePath="programs")
    assert "regular" in await agent.fails("read", filePath="pipe")
    assert "regular" in await agent.fails("write", filePath="pipe", content="")
    assert "directory" in await agent.fails("write", filePath="d", content="")


@pytest.mark.parametrize("path", ["../key", "link", "folder/key"])
async def test_nothing_outside_is_reached(agent, tmp_path, path):
    (agent.work / "link").symlink_to(tmp_path / "key")
    (agent.work / "folder").symlink_to(tmp_path)
    for failure in (
        await agent.fails("read", filePath=path),
        await agent.fails("write", filePath=path, content="x"),
        await agent.fails("edit", filePath=path, oldString="private", newString="x"),
        await agent.fails("grep", pattern=".", path=path),
        await agent.fails("apply_patch", patchText=patch(f"*** Delete File: {path}")),
    ):
        assert "outside the sandbox" in failure and "`unconfined`" in failure
    assert (tmp_path / "key").read_text() == "private"


@pytest.mark.slow
async def test_a_link_swapped_all_the_while_leads_to_no_secret(agent, tmp_path):
    agent.has("plain", "public")
    secret = agent.has(".env", "private")
    script = 'while :; do for to in plain ../key .env; do ln -sfn "$to" link; done; done'
    swapper, seen = asyncio.create_task(agent.sandbox.call(("sh", "-c", script))), ""
    try:
        for _ in range(100):
            secret.write_text("private")
            for tool in ("read", "grep", "write"):
                with suppress(ToolFailed):
                    given = {"filePath": "link", "path": "link", "pattern": "p"}
                    seen += await agent(tool, **given, content="public")
    finally:
        swapper.cancel()
    assert "public" in seen and "private" not in seen
    assert (tmp_path / "key").read_text() == "private"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"\xef\xbb\xbfa\r\nb\r\n", "a\nb", "a\nx\nb", b"\xef\xbb\xbfa\r\nx\r\nb\r\n"),
        (b"a\r\nb\nc\nd", "b", "x", b"a\r\nx\nc\nd"),
        (b"caf\xe9 = 1\n\xff\n", "caf\ufffd = 1", "caf\ufffd = 2", b"caf\xe9 = 2\n\xff\n"),
        (b"a  \nb\nc\n", "a\nb\n", "a\nx\n", b"a  \nx\nc\n"),
        (b"a \nb\nc\n", "a\nb\n", "", b"c\n"),
        (b"  if a:\n    b\n", "if a:\n  b", "if a:\n  b\nc", b"  if a:\n    b\n  c\n"),
        (b"f {\n\tb\n}\n", "f {\n    b", "f {\n    b\n        c", b"f {\n\tb\n\t\tc\n}\n"),
        (b"a\n", "a", r"\1$&", b"\\1$&\n"),
        (b"", "", "new", b"new"),
        (b"a\n", "", "new", "oldString is empty"),
        (b"aaa", "aa", "b", "more than one place"),
        (b" a\n b\n  a\n  b\n", "a\nb", "c", "more than one place"),
        (b"if a:\n  b\nc\n", "if a:\n  b\n  c", "if a:\n  b\n  d", "indented differently"),
        (b"a\nsecret\nc\n", "a\nsecrets\nc", "x", "not in the file"),
    ],
)
async def test_an_edit_changes_what_was_meant_or_nothing(agent, before, old, new, after):
    (file := agent.has("a", before)).chmod(0o751)
    if isinstance(after, str):
        assert after in await agent.fails("edit", filePath="a", oldString=old, newString=new)
        assert (file.read_bytes(), agent.writes) == (before, [])
    else:
        await agent("edit", filePath="a", oldString=old, newString=new)
        assert (file.read_bytes(), file.stat().st_mode & 0o777) == (after, 0o751)


async def test_overlapping_edits_all_land(agent):
    file = agent.has("a", "".join(f"<{n}>" * 2 for n in range(9)))
    edits = ({"oldString": f"<{n}>", "newString": "x", "replaceAll": "true"} for n in range(9))
    await asyncio.gather(*(agent("edit", filePath="a", **edit) for edit in edits))
    assert file.read_text() == "x" * 18


async def test_a_file_that_changed_during_the_question_is_left_and_the_rest_undone(agent):
    first, second = agent.has("a", "1\n"), agent.has("b", "1\n")
    agent.meanwhile = lambda: second.write_text("theirs")
    body = "*** Add File: c\n+c\n*** Update File: a\n-1\n+2\n*** Update File: b\n-1\n+2"
    assert "changed meanwhile" in await agent.fails("apply_patch", patchText=patch(body))
    assert (first.read_text(), second.read_text()) == ("1\n", "theirs")
    assert not (agent.work / "c").exists()


async def test_a_write_that_finds_no_room_spoils_nothing(agent):
    file, limits = agent.has("a", "old"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        failures = [await agent.fails("write", filePath=n, content="x" * 2**21) for n in "ab"]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all(os.strerror(errno.EFBIG) in failure for failure in failures)
    assert (file.read_text(), os.listdir(agent.work)) == ("old", ["a"])  # noqa: PTH208


async def test_a_patch_adds_moves_and_deletes_with_one_question(agent):
    agent.has("run", "a\r\nb\r\n").chmod(0o755)
    kept = agent.has("kept", "k")
    (agent.work / "link").symlink_to("kept")
    body = "*** Add File: d/-new\n+x\n\n+y\n*** Update File: run\n*** Move to: e/run\n@@\n-b\n+c"
    await agent("apply_patch", patchText=patch(f"{body}\n\n*** Delete File: link"))
    assert (agent.work / "d/-new").read_text() == "x\n\ny\n"
    assert (agent.work / "e/run").read_bytes() == b"a\r\nc\r\n"
    assert os.access(agent.work / "e/run", os.X_OK)
    assert sorted(agent.work.iterdir()) == [agent.work / "d", agent.work / "e", kept]
    [(paths, _)] = agent.writes
    assert paths == [agent.work / name for name in ("d/-new", "run", "e/run", "link")]


@pytest.mark.parametrize(
    ("hunks", "after"),
    [
        ("@@ def b\n-    x\n+    y", "def a():\n    x\ndef b():\n    y\n"),
        ("@@\n-    x\n+    y\n*** End of File", "def a():\n    x\ndef b():\n    y\n"),
        ("@@ def a():\n def a():\n+    y", "def a():\n    y\n    x\ndef b():\n    x\n"),
        (
            "@@ -3,2 +3,2 @@\n def b():\n    x\n+    y\n ",
            "def a():\n    x\ndef b():\n    x\n    y\n",
        ),
        ("@@\n+z", "def a():\n    x\ndef b():\n    x\nz\n"),
        ("@@\n-def b():\n+B\n@@\n-def a():\n+A", "A\n    x\nB\n    x\n"),
        ("@@\n-x\n+y", None),
        ("@@ def c\n-    x", None),
        ("@@\nx", None),
    ],
)
async def test_a_hunk_goes_where_it_was_meant_or_nothing_changes(agent, hunks, after):
    file = agent.has("a", before := "def a():\n    x\ndef b():\n    x\n")
    text = patch(f"*** Add File: new\n+n\n*** Update File: a\n{hunks}")
    await (agent if after else agent.fails)("apply_patch", patchText=text)
    assert (file.read_text(), (agent.work / "new").exists()) == (after or before, bool(after))


async def test_patches_of_real_source_give_the_result_and_a_diff_that_applies(agent, tmp_path):
    chance = random.Random(1)
    for source in sorted(Path(httpx.__file__).parent.glob("_[a-u]*.py")):
        old = source.read_text().splitlines()
        new = old.copy()
        for at in chance.sample(range(len(old)), 4):
            new[at : at + chance.randrange(3)] = [f"    changed = {at}"]
        file = agent.has("a.py", source.read_bytes())
        hunks = "\n".join([*unified_diff(old, new, n=8, lineterm="")][2:])
        await agent("apply_patch", patchText=patch(f"*** Update File: a.py\n{hunks}"))
        assert file.read_text().splitlines() == new, source
        (diff := tmp_path / "diff").write_text(agent.writes[-1][1])
        git(agent.work, "apply", "--reverse", f"-p{len(agent.work.parts)}", diff)
        assert file.read_bytes() == source.read_bytes()


async def test_searches_take_patterns_as_text_and_show_no_secrets(agent):
    require("rg", SYSTEM_PATH)
    for name in (".env", "d/.ENV.local", ".git/config"):
        agent.has(name, "--key=private")
    example, odd = agent.has(".env.example", "--key=x"), agent.has("d/[a] $(b).py", "\n--key\n")
    (agent.work / "link").symlink_to(".env")
    everything = f"{example}:\n  Line 1: --key=x\n\n{odd}:\n  Line 2: --key"
    assert await agent("grep", pattern="--key") == everything
    assert await agent("grep", pattern="--key", include="*") == everything
    assert await agent("grep", pattern="key", path=str(odd)) == f"{odd}:\n  Line 2: --key"
    assert "secrets" in await agent.fails("grep", pattern="key", path="link")
    assert "regex" in await agent.fails("grep", pattern="(")
    assert await agent("glob", pattern="--help") == "No files match."
    for pattern in ("*.py", "./d/*.py", f"{agent.work}/**/*.py"):
        assert await agent("glob", pattern=pattern) == str(odd)
    agent.has("many", ("é" * 999 + "\n") * 5000)
    assert len((await agent("grep", pattern="é")).encode()) <= 45_000


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("read", {}, "Send filePath as text"),
        ("read", {"filePath": "a\0"}, "NUL"),
        ("read", {"filePath": "a", "offset": -1}, "whole number"),
        ("read", {"filePath": "a" * 99_999}, "a" * 99),
        ("write", {"filePath": "a", "content": {}}, "Send content as text"),
        ("write", {"filePath": "a", "content": "\ud800"}, "surrogate"),
        ("apply_patch", {"patchText": "--- a"}, "*** Begin Patch"),
        ("list", {}, "no tool"),
    ],
    ids=lambda value: str(value)[:12].encode(errors="replace").decode(),
)
async def test_bad_arguments_are_told_what_to_send(agent, tool, arguments, advice):
    assert advice in await agent.fails(tool, **arguments)
