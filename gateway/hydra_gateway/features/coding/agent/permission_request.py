"""An agent's request to use a tool, put exactly as an owner needs to see it."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from hydra_channels.escapes import code
from hydra_channels.frozen import frozen
from hydra_gateway.features.coding.agent.shell_grants import simple_commands
from hydra_gateway.features.coding.sessions.secret_files import holds_secrets
from hydra_gateway.tools.agents.events import Action, ToolRequest
from hydra_gateway.tools.files.attachments import SavedFile
from hydra_gateway.tools.workspace.agent_config import steers_tools
from hydra_gateway.tools.workspace.worktree import Worktree

_BY_ENDING = re.compile(r"(?:\*\*/)?\*\.(\w+|\{[\w,]+\})")


@frozen
class PermissionRequest:
    heading: str
    exact: str = ""
    language: str = ""
    always_allows: list[str] | None = None
    """What "Always here" would allow; None where no rule could be safe."""
    ordinary: bool = False
    """It reads or edits the project's own files, and none that hold secrets or steer tools."""


def inside(path: str, directory: Path) -> Path | None:
    real = (directory / path).resolve()  # A link in the project can point anywhere.
    return real.relative_to(directory) if real.is_relative_to(directory) else None


def reads_attachment(request: ToolRequest, files: Sequence[SavedFile]) -> bool:
    attached = {str(path) for file in files for path in (file.path, file.path.parent)}
    return request.action is Action.READ and attached.issuperset(request.paths or ("",))


def touches_hidden_files(request: ToolRequest, worktree: Worktree) -> bool:
    """Whether an otherwise ordinary request touches what no diff would show. Blocks."""
    with worktree.git() as git:
        if request.action is Action.EDIT:
            places = [inside(path, worktree.directory) or Path() for path in request.paths]
            hides = any(each.name.lower() == ".gitignore" or holds_secrets(each) for each in places)
            return hides or bool(git.ignored(map(str, places)))
        if not request.include:
            return False
        ignored = git.paths("ls-files", "-z", "-oi", "--exclude-standard", "--directory")
    secret = [name.lower() for name in ignored if holds_secrets(Path(name))]
    by_ending = _BY_ENDING.fullmatch(request.include.lower())
    endings = tuple(f".{each}" for each in by_ending[1].strip("{}").split(",")) if by_ending else ""
    return any(name.endswith(endings) for name in secret)


def describe(request: ToolRequest, directory: Path) -> PermissionRequest:
    def shown(path: str) -> str:
        relative = inside(path, directory)
        return str((directory / path).resolve() if relative is None else relative)

    paths = list(dict.fromkeys(map(shown, request.paths)))
    named = ", ".join(map(code, paths))
    places = [inside(path, directory) for path in request.paths]
    match request.action:
        case Action.SHELL:
            folder, line = shown(request.folder), request.command
            line = line if folder == "." else f"cd {shlex.quote(folder)}\n{line}"
            reach = f", reaching into {named}" if named else ""
            if request.unconfined:
                reach = " outside the sandbox, with all your files, logins and network"
            return PermissionRequest(f"Wants to run this{reach}", line, "sh", simple_commands(line))
        case Action.EDIT:
            ordinary = bool(places) and all(p is not None and not steers_tools(p) for p in places)
            diff = re.sub(rf"(?m)^(---|\+\+\+) {re.escape(str(directory))}/", r"\1 ", request.diff)
            always_allows = ["any file in the project"] if ordinary else None
            return PermissionRequest(
                f"Wants to {request.title} {named}", diff, "diff", always_allows, ordinary
            )
        case Action.READ:
            ordinary = bool(places) and all(p is not None and not holds_secrets(p) for p in places)
            return PermissionRequest(
                f"Wants to {request.title} {named}", always_allows=paths, ordinary=ordinary
            )
    use = " ".join(f"{request.title} {request.command}".split())
    return PermissionRequest(f"Wants to use {code(request.title)}", request.command, "json", [use])
