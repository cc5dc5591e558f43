"""The agent's file tools, under OpenCode's names. Every access goes through the sandbox."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import field, replace
from pathlib import Path
from typing import Any

from hydra_channels.frozen import frozen
from hydra_gateway.tools.agents import apply_patch, file_reader, file_search, text_edits
from hydra_gateway.tools.agents.after_edit import AfterEdit
from hydra_gateway.tools.agents.sandbox_files import (
    MOST_EDITED_BYTES,
    Change,
    SandboxFiles,
    entries,
    in_thread,
    is_folder,
)
from hydra_gateway.tools.agents.toolbox import ToolDefinition, ToolFailed, ToolResult, define
from hydra_gateway.tools.sandbox.sandbox import Sandbox

_FILE = ("string", "An absolute path, or one from the working directory")
DEFINITIONS: Mapping[str, ToolDefinition] = {
    "read": define(
        "Read a text file, list a folder, or look at a picture or a PDF. Each line comes as "
        "`number: text`. A long file comes in pages, and each says how to go on.",
        1,
        filePath=_FILE,
        offset=("integer", "The first line to show, counting from 1"),
        limit=("integer", "The most lines to show; leave it out for a full page"),
    ),
    "write": define(
        "Create a file and its folders, or replace all of a file's text. A file keeps its kind of "
        "line end. To change a part, use edit.",
        2,
        filePath=_FILE,
        content=("string", "The whole text"),
    ),
    "edit": define(
        "Replace text in a file. Copy oldString exactly, with its indent and without read's line "
        "numbers. It must occur once, so include enough lines, or set replaceAll.",
        3,
        filePath=_FILE,
        oldString=("string", "The text to replace; empty to create a new file"),
        newString=("string", "What to put in its place"),
        replaceAll=("boolean", "Replace every occurrence"),
    ),
    "apply_patch": define(
        "Add, change, move and delete files, all or none. Give about three unchanged lines round "
        "each change, and the hunks in the file's order. `Move to` and the text after @@ are "
        "optional. `*** End of File` after a hunk ties it to the end.\n\n"
        "*** Begin Patch\n*** Add File: notes.txt\n+each new line\n*** Update File: old.py\n"
        "*** Move to: new.py\n@@ def total():\n     unchanged\n-    removed\n+    added\n"
        "*** Delete File: unused.txt\n*** End Patch",
        1,
        patchText=("string", "The whole patch"),
    ),
    "glob": define(
        "Find up to 100 files by name.",
        1,
        pattern=("string", "A glob, such as **/*.py or src/**/*.{ts,tsx}"),
        path=("string", "The folder to search; the working directory if left out"),
    ),
    "grep": define(
        "Find up to 100 lines in files, with their paths and numbers. It skips .env files and "
        "what git ignores.",
        1,
        pattern=("string", "A regular expression, in ripgrep's syntax"),
        path=("string", "The folder or file to search; the working directory if left out"),
        include=("string", "A glob for the files to search, such as *.{ts,tsx}"),
    ),
}
_FILE_TEXT = ("content", "oldString", "newString", "patchText")


@frozen
class FileTools:
    """For one prompt. Calls that change files take turns, so none loses another's edit."""

    sandbox: Sandbox
    before_read: Callable[[Path], Awaitable[None]]
    """Given a file's real path, before it is shown or moved. It may wait, or raise ToolFailed."""
    before_write: Callable[[Sequence[Change]], Awaitable[None]]
    """Given the changes, before any is made. It may wait, or raise ToolFailed."""
    after_edit: AfterEdit | None = None
    _changes: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        try:
            result = await self._call(tool, _checked(tool, arguments))
        except ToolFailed as error:
            error.args = (_fitted(str(error)),)
            raise
        return replace(result, text=_fitted(result.text))

    @property
    def _files(self) -> SandboxFiles:
        return SandboxFiles(self.sandbox)

    async def _call(self, tool: str, given: dict[str, Any]) -> ToolResult:
        if tool == "read":
            offset, limit = given.get("offset") or 1, given.get("limit") or file_reader.MOST_LINES
            return await self._read(await self._real(given["filePath"]), offset, limit)
        if tool == "glob":
            found = file_search.glob(self._files, given["pattern"], given.get("path", ""))
            return ToolResult(await found)
        if tool == "grep":
            path, include = given.get("path", ""), given.get("include", "")
            return ToolResult(await file_search.grep(self._files, given["pattern"], path, include))
        plan = {"write": self._write, "edit": self._edit, "apply_patch": self._patch}[tool]
        async with self._changes:
            async with self._looking_for_programs(given.get("filePath")):
                changes = [each for each in await plan(given) if each.before != each.after]
                if not changes:
                    return ToolResult("Nothing changed: the text is that already.")
                await self.before_write(changes)
            notes = []
            if self.after_edit:
                both = [await self.after_edit.formatted(self.sandbox, each) for each in changes]
                changes, notes = [each for each, _ in both], [note for _, note in both if note]
            await self._files.save(changes)
            if self.after_edit:  # In turn too, or a server could be left with the older text.
                notes += await self.after_edit.errors(self.sandbox, changes)
        return ToolResult("\n".join((*map(_summary, changes), *notes)))

    @asynccontextmanager
    async def _looking_for_programs(self, path: str | None) -> AsyncIterator[None]:
        """Find the file's formatter and language servers meanwhile, which takes a shell."""
        if not (self.after_edit and path):
            yield
            return
        look = self.after_edit.look_for_programs(self.sandbox, self._files.absolute(path))
        looking = asyncio.create_task(look)
        try:
            yield
            await looking
        finally:
            looking.cancel()
            await asyncio.gather(looking, return_exceptions=True)

    async def _read(self, path: Path, offset: int, limit: int) -> ToolResult:
        async with self._files.open(path) as descriptor:
            if is_folder(descriptor):
                return file_reader.read_folder(await entries(descriptor), path, offset, limit)
        await self.before_read(path)
        async with self._files.open(path) as descriptor:
            return await in_thread(
                descriptor, lambda file: file_reader.read_file(file, path, offset, limit)
            )

    async def _write(self, given: dict[str, Any]) -> list[Change]:
        file = await self._files.load(await self._real(given["filePath"]))
        return [await _overwritten(file, given["content"])]

    async def _edit(self, given: dict[str, Any]) -> list[Change]:
        old, new, everywhere = given["oldString"], given["newString"], "replaceAll" in given
        if old == new:
            raise ToolFailed("oldString and newString are the same. Send the changed text.")
        file = await self._files.load(await self._real(given["filePath"]))
        if old:
            return [await self._edited(file, lambda t: text_edits.replace(t, old, new, everywhere))]
        if file.before:
            raise ToolFailed("oldString is empty, but the file is not. Fill it in, or use write.")
        return [replace(file, after=new.encode())]

    async def _patch(self, given: dict[str, Any]) -> list[Change]:
        planned: dict[Path, Change] = {}

        async def current(path: Path) -> Change:
            return planned.get(path) or await self._files.load(path)

        async def remove(name: str) -> None:
            """A link goes, and what it leads to stays."""
            path = self._files.absolute(name)
            path = await self._files.real(path.parent) / path.name
            file = planned.get(path) or await self._files.load(await self._real(name), os.O_RDONLY)
            if file.after is None:
                raise await self._files.missing(path)
            planned[path] = replace(file, path=path, after=None)

        async def plan(patch: apply_patch.FilePatch) -> None:
            if patch.action == "Delete":
                await remove(patch.path)
                return
            file = await current(await self._real(patch.path))
            if patch.action == "Add":
                file = await _overwritten(file, apply_patch.patched("", patch))
            elif patch.hunks:
                file = await self._edited(file, lambda text: apply_patch.patched(text, patch))
            if patch.move_to and (path := await self._real(patch.move_to)) != file.path:
                if (target := await current(path)).after is not None:
                    raise ToolFailed(f"{path} exists. Delete it first, or move to another name.")
                await remove(patch.path)
                await self.before_read(file.path)  # Under its new name, anyone may read it.
                file = replace(target, after=file.after, mode=file.mode)
            planned[file.path] = file

        for patch in await asyncio.to_thread(apply_patch.parse, given["patchText"]):
            await plan(patch)
            if sum(len(each.before or b"") for each in planned.values()) > 4 * MOST_EDITED_BYTES:
                raise ToolFailed("These files are too large for one patch. Split it.")
        return list(planned.values())

    async def _edited(self, file: Change, edit: Callable[[str], str]) -> Change:
        if (data := file.after) is None:
            raise await self._files.missing(file.path)
        if file_reader.is_binary(data):
            raise ToolFailed(f"{file.path} is a binary file. Change it with the bash tool.")
        work = asyncio.to_thread(lambda: text_edits.stored(edit(text_edits.shown(data)), data))
        return replace(file, after=await work)

    async def _real(self, path: str) -> Path:
        return await self._files.real(self._files.absolute(path))


async def _overwritten(file: Change, text: str) -> Change:
    if not file.after or file_reader.is_binary(file.after) or "\r" in text:
        return replace(file, after=text.encode())
    return replace(file, after=await asyncio.to_thread(text_edits.stored, text, file.after))


def _summary(change: Change) -> str:
    verb = "Created" if change.before is None else "Deleted" if change.after is None else "Changed"
    return f"{verb} {change.path}"


def _checked(tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments in their right types, without those that are null or false."""
    if tool not in DEFINITIONS:
        raise ToolFailed(f"There is no tool {tool}. Use one of {', '.join(DEFINITIONS)}.")
    schema = DEFINITIONS[tool].parameters
    checked: dict[str, Any] = {}
    for name, about in schema["properties"].items():
        value, kind, required = arguments.get(name), about["type"], name in schema["required"]
        if not required and value in (None, ""):
            continue
        if kind == "string" and isinstance(value, str) and (value or name in _FILE_TEXT):
            if re.search("[\ud800-\udfff]", value) or ("\0" in value and name not in _FILE_TEXT):
                raise ToolFailed(f"Send {name} without a NUL or half of a surrogate pair.")
            checked[name] = value
        elif kind == "integer" and (number := re.fullmatch(r"(\d{1,15})(\.0)?", str(value))):
            checked[name] = int(number[1])
        elif kind == "boolean" and str(value).lower() in ("true", "false"):
            checked |= {name: True} if str(value).lower() == "true" else {}
        else:
            wanted = {"integer": "a whole number, 1 or more", "boolean": "true or false"}
            raise ToolFailed(f"Send {name} as {wanted.get(kind, 'text')}. {about['description']}.")
    return checked


def _fitted(text: str) -> str:
    """Valid UTF-8, within a ToolResult's size. File names can be any bytes, and long."""
    data = text.encode(errors="replace")
    kept = b"\n".join(data[:44_900].split(b"\n")[:1899])
    return kept.decode(errors="ignore") + ("" if kept == data else "\n(Cut short.)")
