"""ACP's tool calls, which arrive in pieces, as steps and requests."""

import asyncio
import difflib
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from acp.schema import FileEditToolCallContent, ToolCallProgress, ToolCallStart, ToolCallUpdate

from hydra_gateway.tools.agents.events import Action, Step, ToDo, ToolRequest

_VERBS = {
    "read": "Read",
    "edit": "Edit",
    "delete": "Delete",
    "move": "Move",
    "search": "Search",
    "execute": "Run",
    "fetch": "Fetch",
}
# As `identify` spells a tool of the `hydra` server, and as OpenCode and Copilot title it.
_HYDRA_TOOL = re.compile(r"(?:mcp__hydra__|hydra(?:-\d+)?_|hydra-)(\w+)")
_HYDRA_VERBS = {
    "bash": "Run",
    "read": "Read",
    "glob": "Search",
    "grep": "Search",
    "send_file": "Send",
    "screenshot": "Look at",
}
_HYDRA_VERBS |= dict.fromkeys(("write", "edit", "apply_patch"), "Edit")
_PATH_KEYS = ("fileName", "filePath", "filepath", "file_path", "path")


@dataclass
class ToolCall:
    id: str
    kind: str = "other"
    title: str = ""
    tool: str = ""
    """Its first title, which is given before the model has chosen any argument."""
    arguments: dict[str, Any] = field(default_factory=dict)
    paths: tuple[str, ...] = ()
    started: asyncio.Event = field(default_factory=asyncio.Event)
    finished: bool = False

    @property
    def hydra_tool(self) -> str:
        """Its name on the `hydra` server, if it is a call to that."""
        # The title of a command or an edit can be the model's to choose.
        named = self.kind not in ("execute", "edit") and _HYDRA_TOOL.fullmatch(self.tool)
        return named[1] if named else ""

    def identify(self, meta: Mapping[str, Any]) -> None:
        """Take the tool's name from where each agent puts it."""
        match meta, self.arguments:
            case {"claudeCode": {"toolName": str(name)}}, _:
                self.tool = name
            case {"gemini-cli": {"mcp": {"server_name": server, "tool_name": name}}}, _:
                self.tool = f"mcp__{server}__{name}"
            case {"is_mcp_tool_call": True}, {"server": server, "tool": name}:  # Codex.
                self.tool, self.kind = f"mcp__{server}__{name}", "other"
                self.arguments = dict(self.arguments.get("arguments") or {})

    def apply(self, update: ToolCallStart | ToolCallProgress) -> None:
        self.kind = update.kind or self.kind
        self.title = update.title or self.title
        self.tool = self.tool or self.title
        self.arguments = _arguments(update) or self.arguments
        self.paths = tuple(place.path for place in update.locations or ()) or self.paths
        self.identify(update.field_meta or {})
        self.finished = update.status in ("completed", "failed")
        if self.arguments or update.status not in (None, "pending"):
            self.started.set()

    def step(self) -> Step | None:
        """The call as a progress step, or None until it is known what the call works on."""
        if not self.arguments and not self.finished:
            return None
        named = (self.arguments.get(key) for key in ("pattern", "url", *_PATH_KEYS))
        target = _command(self.arguments) or next(filter(None, named), None) or self.title
        if self.hydra_tool:
            verb = _HYDRA_VERBS.get(self.hydra_tool, "Use")
            return Step(self.id, verb, self.hydra_tool if target == self.title else str(target))
        return Step(self.id, _VERBS.get(self.kind, "Use"), str(target))

    def to_do_items(self) -> list[tuple[str, str]] | None:
        """Each item's text and status, if this call writes the agent's to-do list."""
        if not isinstance(items := self.arguments.get("todos"), list) or self.tool != "todowrite":
            return None
        return [
            (str(each.get("content") or each.get("description") or ""), str(each.get("status")))
            for each in items
            if isinstance(each, dict)
        ]

    def request(self, asked: ToolCallUpdate) -> ToolRequest:
        self.identify(asked.field_meta or {})
        arguments = self.arguments | _arguments(asked)
        kind, title = asked.kind or self.kind, asked.title or self.title
        if self.tool.startswith("mcp__") and self.kind == "other":
            kind = "other"  # Codex asks about one as about a command.
        diffs = [each for each in asked.content or () if isinstance(each, FileEditToolCallContent)]
        paths = [place.path for place in asked.locations or ()] + [diff.path for diff in diffs]
        paths += [str(arguments[key]) for key in _PATH_KEYS if arguments.get(key)]
        unique = tuple(dict.fromkeys(paths or self.paths))
        # OpenCode first asks about a command's outside folders, under another kind.
        if "execute" in (kind, self.kind) or {"command", "directories"} <= _arguments(asked).keys():
            folder = str(arguments.get("workdir") or arguments.get("cwd") or "")
            outside = tuple(map(str, arguments.get("directories") or ()))
            command = _command(arguments) or title
            return ToolRequest(self.id, Action.SHELL, title, command, folder, outside)
        if kind in ("edit", "delete", "move"):
            patch = "".join(map(_unified, diffs)) or str(arguments.get("diff", ""))
            verb = _VERBS[kind].lower()
            return ToolRequest(self.id, Action.EDIT, verb, paths=unique, diff=patch)
        if "parentDir" in arguments or (kind == "read" and unique):
            return ToolRequest(self.id, Action.READ, "open", paths=unique)
        if kind == "search" and "pattern" in arguments:
            include = str(arguments.get("include") or "")
            return ToolRequest(
                self.id, Action.READ, "search", paths=unique or (".",), include=include
            )
        shown = json.dumps(arguments, ensure_ascii=False, indent=1) if arguments else ""
        return ToolRequest(
            self.id, Action.OTHER, self.title or title, shown, paths=unique, tool=self.tool
        )


def to_do(items: Sequence[tuple[str, str]]) -> ToDo:
    """From each item's text and status."""
    kept = [each for each in items if each[1] != "cancelled"]
    left = [each for each in kept if each[1] != "completed"]
    now = min(left, key=lambda each: each[1] != "in_progress", default=("", ""))
    return ToDo(len(kept) - len(left) + 1, len(kept), now[0])


def _arguments(update: ToolCallStart | ToolCallProgress | ToolCallUpdate) -> dict[str, Any]:
    given = update.raw_input if isinstance(update.raw_input, dict) else {}
    return {} if given.keys() == {"cwd"} else given


def _command(arguments: dict[str, Any]) -> str:
    command = arguments.get("command") or ""
    return shlex.join(map(str, command)) if isinstance(command, list) else str(command)


def _unified(diff: FileEditToolCallContent) -> str:
    lines = difflib.unified_diff(
        (diff.old_text or "").splitlines(), diff.new_text.splitlines(), diff.path, diff.path, n=2
    )
    return "".join(line.removesuffix("\n") + "\n" for line in lines)
