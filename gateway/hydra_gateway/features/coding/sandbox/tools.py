"""The shell and file tools that an agent gets in a sandboxed folder, in place of its own."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra_gateway.base.folders import ATTACHED
from hydra_gateway.base.redaction import MASK, Redactor
from hydra_gateway.base.timing import MINUTE
from hydra_gateway.features.coding.sandbox.confined_shell import ConfinedResult, ConfinedShell
from hydra_gateway.features.coding.sandbox.obstacles import looks_refused
from hydra_gateway.features.coding.sandbox.plugin_guard import PluginGuard
from hydra_gateway.features.coding.sandbox.shared_packages import own_packages
from hydra_gateway.features.coding.sessions.secret_files import holds_secrets, project_secrets
from hydra_gateway.features.coding.sessions.workplaces import Workplace
from hydra_gateway.tools.agents.after_edit import AfterEdit
from hydra_gateway.tools.agents.events import Action, ToolRequest
from hydra_gateway.tools.agents.file_tools import DEFINITIONS, FileTools
from hydra_gateway.tools.agents.sandbox_files import Change, SandboxFiles, in_thread
from hydra_gateway.tools.agents.text_edits import unified_diff
from hydra_gateway.tools.agents.toolbox import ToolDefinition, ToolFailed, ToolResult
from hydra_gateway.tools.files.attachments import SavedFile
from hydra_gateway.tools.sandbox.policy import SandboxError
from hydra_gateway.tools.sandbox.shell import Shell

_USUAL_SECONDS, _LONGEST_SECONDS = 2 * MINUTE, 45 * MINUTE
_MOST_LINES = 1500
_BASH = ToolDefinition(
    "Run a bash command in the project folder, with no terminal and no input. Prefer the file "
    "tools for reading, searching and editing.\n"
    "It runs in a sandbox, without asking the user. It can write the project folder, $TMPDIR and "
    "package caches, and read the system and its toolchains. $HOME is a private, temporary folder. "
    "git works as usual, but cannot push. The network goes through a proxy, which asks the user "
    "about each new host. The user's own servers, sockets, logins and other files are out of reach."
    "\nA server started with `&` keeps running, and later commands reach it on localhost.",
    {
        "type": "object",
        "properties": {
            "command": {"type": "string"},
            "workdir": {"type": "string", "description": "Where to run it. Use this, not cd."},
            "timeout": {"type": "integer", "description": "In milliseconds; 120000 by default."},
            "unconfined": {
                "type": "boolean",
                "description": "Ask the user to run it outside the sandbox. Only for what the "
                "sandbox refuses, such as Docker, ssh, Xcode or a file elsewhere.",
            },
        },
        "required": ["command"],
    },
)
TOOLS = {"bash": _BASH, **DEFINITIONS}
_REFUSED = "The user said no. Do not try it again."
_ENDED = "The sandbox ended, with all that ran in it. Try again."
_WHY = (
    "If the sandbox caused that (only the project and $TMPDIR can be written; the user's home, "
    "servers and sockets are out of reach) and there is no way round it, ask the user by running "
    "the command again with unconfined set to true."
)


class SandboxTools:
    def __init__(
        self,
        place: Workplace,
        confined: ConfinedShell,
        shell: Shell,
        guard: PluginGuard,
        decide: Callable[[ToolRequest], Awaitable[bool]],
        before_call: Callable[[], Awaitable[None]],
        before_change: Callable[[], Awaitable[None]],
        after_edit: AfterEdit,
    ) -> None:
        """`decide` is asked only about what leaves the sandbox, or could not be undone."""
        self._place, self._confined, self._shell = place, confined, shell
        self._decide, self._before_call, self._before_change = decide, before_call, before_change
        self._guard = guard
        self._files: FileTools | None = None
        # Elsewhere each edit is shown first, and no command runs unasked.
        self._after_edit = after_edit if place.worktree else None

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        await self._before_call()
        try:
            async with self._guard.call():
                if tool == "bash":
                    return ToolResult(await self._bash(arguments))
                return await self._file_tool(tool, arguments)
        except SandboxError:
            raise ToolFailed(_ENDED) from None

    async def output_of(self, line: str) -> str:
        """For a command's template, before the prompt is sent."""
        try:
            async with self._guard.call(by_the_model=False):
                return await self._bash({"command": line})
        except (ToolFailed, SandboxError) as failure:
            return f"({failure})"

    async def read_bytes(self, path: str, most: int) -> bytes:
        await self._before_call()
        try:
            async with self._guard.call(), self._confined.lease() as running:
                files = SandboxFiles(running.sandbox)
                await self._before_read(real := await files.real(files.absolute(path)))
                async with files.open(real) as descriptor:
                    return await in_thread(descriptor, lambda file: file.read(most))
        except SandboxError:
            raise ToolFailed(_ENDED) from None

    async def copy_in(self, files: Sequence[SavedFile]) -> tuple[SavedFile, ...]:
        """Attachments lie in Hydra's home, so commands get a copy of each."""
        copies = []
        for file in files:
            async with self._guard.call(by_the_model=False), self._confined.lease() as running:
                source = file.original or file.path
                copy = running.sandbox.temporary / ATTACHED / source.parent.name / source.name
                with suppress(OSError):
                    await running.sandbox.write(copy, await asyncio.to_thread(source.read_bytes))
            copies.append(replace(file, original=copy))
        return tuple(copies)

    async def _file_tool(self, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        async with self._confined.lease() as running:
            if not self._files or self._files.sandbox is not running.sandbox:
                if self._files and self._after_edit:
                    await self._after_edit.stop_servers()
                self._files = FileTools(
                    running.sandbox, self._before_read, self._before_write, self._after_edit
                )
            return await self._files.call(tool, arguments)

    async def _bash(self, arguments: Mapping[str, Any]) -> str:
        line, workdir, seconds = _understood(arguments)
        unconfined = arguments.get("unconfined") in (True, "true")
        folder = self._place.directory / workdir
        if unconfined or not self._place.worktree:
            await self._ask(ToolRequest("", Action.SHELL, "", line, workdir, unconfined=unconfined))
        await self._before_change()
        notes: list[str] = []
        try:
            if unconfined:
                await own_packages(self._place)
                result = await self._shell.run(line, folder, seconds)
            else:
                confined = await self._confined.run(line, seconds, folder, leave_jobs=True)
                result, notes = confined.shell, _notes(confined)
        except OSError as error:
            raise ToolFailed(f"It could not be started in {folder}: {error.strerror}.") from None
        if self._after_edit:
            await self._after_edit.stop_servers()
        lines = result.output.splitlines()
        whole = "\n".join(lines[-_MOST_LINES:]) or "(no output)"
        secrets = await asyncio.to_thread(project_secrets, self._place.directory)
        if (output := Redactor(secrets).clean(whole)) != whole:
            notes.append(f"Values from a .env file are shown as {MASK}. The files are unchanged.")
        if result.was_cut or len(lines) > _MOST_LINES:
            where = f" The whole is in {result.log}." if result.log else ""
            notes.append(f"That is only the end of the output.{where}")
        if result.failure:
            notes.insert(0, f"The command {result.failure}.")
        return "\n".join((output, *(f"[{note}]" for note in notes)))

    async def _before_read(self, path: Path) -> None:
        if holds_secrets(path):
            await self._ask(ToolRequest("", Action.READ, "open", paths=(str(path),)))

    async def _before_write(self, changes: Sequence[Change]) -> None:
        if not self._place.worktree:
            named = tuple(str(each.path) for each in changes)
            diffs = (unified_diff(each.path, each.before, each.after) for each in changes)
            diff = await asyncio.to_thread("".join, diffs)
            await self._ask(ToolRequest("", Action.EDIT, "edit", paths=named, diff=diff))
        await self._before_change()

    async def _ask(self, request: ToolRequest) -> None:
        if not await self._decide(request):
            raise ToolFailed(_REFUSED)


def _understood(arguments: Mapping[str, Any]) -> tuple[str, str, float]:
    line, workdir = arguments.get("command"), arguments.get("workdir") or ""
    if not isinstance(line, str) or not isinstance(workdir, str) or "\0" in line + workdir:
        raise ToolFailed("Give `command`, and any `workdir`, as text with no NUL character.")
    try:
        seconds = float(arguments.get("timeout") or 0) / 1000
    except (TypeError, ValueError):
        raise ToolFailed("Give `timeout` as a number of milliseconds.") from None
    return line, workdir, min(seconds, _LONGEST_SECONDS) if seconds > 0 else _USUAL_SECONDS


def _notes(confined: ConfinedResult) -> list[str]:
    """What the model cannot tell from the output."""
    result = confined.shell
    notes = [f"The user refused the connection to {host}." for host in confined.refused]
    notes += (
        f"The user allowed {host}. If the command gave up waiting for that, run it again."
        for host in confined.allowed
    )
    if confined.unanswered:
        hosts = ", ".join(map(str, confined.unanswered))
        notes.append(f"It also reached for {hosts}, which the user has not allowed yet.")
    if result.left_jobs:
        notes.append(f"It left something running, whose further output goes to {result.log}.")
    if confined.met_a_mount:
        notes.append("A package folder could not be moved or removed. Now it can: run it again.")
    if confined.git_failure:
        notes.append(f"Its commits were not put on the session's branch: {confined.git_failure}")
    if not confined.refused and looks_refused(result.output):
        notes.append(_WHY)
    return notes
